"""Finding a project's checkout, and the folders in which Bucket keeps things for it."""

from __future__ import annotations

import os
import re
from pathlib import Path

from ..system.errors import BucketError
from ..system.files import admin_dir, delete, private_dir
from .settings import read_toml

CONFIG = "bucket.toml"
AWKWARD = r"[^\w.-]"


def locate(start: str | os.PathLike[str] | None = None) -> tuple[Path, Path | None]:
    """The top of the checkout that holds `start`, and its git common directory."""
    here = Path(start or "").expanduser().resolve()
    if not here.exists():
        raise BucketError(f"there is no folder {here}")
    folders = [here, *here.parents]
    top = next((folder for folder in folders if (folder / ".git").exists()), None)
    configured = next((folder for folder in folders if (folder / CONFIG).is_file()), None)
    if top is None:
        return configured or here, None
    if configured and configured != top and configured.is_relative_to(top):
        raise BucketError(f"{configured / CONFIG} must be at the top of its repository. Move it to {top}.")
    if (top / ".git").is_dir():
        return top, (top / ".git").resolve()
    return _from_linked_worktree(top)


def _from_linked_worktree(top: Path) -> tuple[Path, Path]:
    """Tasks and config belong with the base branch, so its checkout wins over the one that we stand in."""
    from ..system.git import Git

    with Git(top) as git:
        checkouts = git.checkouts()
        common = Path(git("rev-parse", "--path-format=absolute", "--git-common-dir")).resolve()
    main = next(iter(checkouts))
    root = main if not (top / CONFIG).is_file() and (main / CONFIG).is_file() else top
    base = read_toml(root / CONFIG).get("base")
    on_base = (path for path, branch in checkouts.items() if base and branch == base and (path / CONFIG).is_file())
    return next(on_base, root), common


def checked_out(root: Path) -> str | None:
    """The branch that a checkout is on. Git is started only if HEAD's file cannot tell."""
    head = os.fsdecode((admin_dir(root) / "HEAD").read_bytes()).strip()
    if head.endswith("/.invalid"):
        from ..system.git import Git

        return Git(root, hooks=False).branch()
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref: refs/heads/") else None


def state_dir(root: Path, git_dir: Path | None) -> Path:
    """Where the journal and the logs are."""
    return git_dir / "bucket" if git_dir else data_dir(root)


def data_dir(anchor: Path) -> Path:
    """This project's folder outside its checkout."""
    from hashlib import sha256

    from platformdirs import user_state_path

    name = (anchor.parent if anchor.name == ".git" else anchor).name
    return (user_state_path("bucket") / f"{name}-{sha256(os.fsencode(anchor)).hexdigest()[:10]}").resolve()


def pool_dir(root: Path, git_dir: Path | None) -> Path:
    """Where the worktrees are. Not a cache: it can hold unsaved work, and so it follows a repository that is moved."""
    usual = data_dir(git_dir or root)
    folder = _plain_folder(usual.parent) / re.sub(AWKWARD, "-", usual.name)
    if git_dir:
        note = private_dir(git_dir / "bucket") / "pool"
        old_git_dir, _, old_folder = os.fsdecode(note.read_bytes() if note.exists() else b"").partition("\0")
        if old_folder and not os.path.exists(old_git_dir) and os.path.isdir(old_folder) and not folder.exists():
            _move_pool(Path(old_folder), folder)
        note.write_bytes(os.fsencode(f"{git_dir}\0{folder}"))
    return private_dir(folder)


def _plain_folder(usual: Path) -> Path:
    """Makefiles and scripts break on a path with a space, as in macOS's `Application Support`."""
    for folder in (usual, (Path.home() / ".local/state/bucket").resolve()):
        if not re.search(r"\s", str(folder)):
            return folder
    shared = private_dir(Path(f"/var/tmp/bucket-{os.getuid()}"))
    if shared.is_symlink() or shared.stat().st_uid != os.getuid():
        raise BucketError(f"{shared} is not yours. Set XDG_STATE_HOME to a folder whose path has no space.")
    return shared.resolve()


def _move_pool(old: Path, new: Path) -> None:
    import shutil

    shutil.move(old, private_dir(new.parent) / new.name)
    for scratch in new.glob("*.d/scratch"):  # what is there names its own path
        delete(scratch)
