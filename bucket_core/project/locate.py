"""Finding a project's checkout, and the folders in which Bucket keeps things for it."""

from __future__ import annotations

import os
from pathlib import Path

from ..system.errors import BucketError
from .settings import read_toml

CONFIG = "bucket.toml"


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


def state_dir(root: Path, git_dir: Path | None) -> Path:
    """Where the journal and the logs are."""
    return git_dir / "bucket" if git_dir else data_dir(root)


def data_dir(anchor: Path) -> Path:
    """This project's folder outside its checkout. Not a cache: it can hold unsaved work."""
    from hashlib import sha256

    from platformdirs import user_state_path

    name = (anchor.parent if anchor.name == ".git" else anchor).name
    return (user_state_path("bucket") / f"{name}-{sha256(os.fsencode(anchor)).hexdigest()[:10]}").resolve()
