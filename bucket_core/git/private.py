"""A worktree's own git folder. It borrows the user's objects, and has copies of their refs, settings and hooks."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..system.files import delete
from .host import Host

CACHES = ("modules", "lfs")
"""What outlasts a task. Both hold only what can be had again."""
REDIRECTS = ("commondir", "config.worktree", "gitdir", "info/grafts")


class PrivateGit:
    def __init__(self, host: Host, worktree: Path, notes: Path) -> None:
        self.host, self.folder = host, worktree / ".git"
        self.excluded: list[str] = []
        """Paths that git is to ignore here, on top of the user's own excludes."""
        self._lent_refs, self._fresh_index = notes / "refs", notes / "index"

    @property
    def exists(self) -> bool:
        return (self.folder / "HEAD").is_file()

    def renew(self, commit: str, branch: str | None) -> None:
        """Forget all that was done here. The index is that of the last checkout, so no flag in it can hide a file."""
        if self.folder.is_dir() and not self.folder.is_symlink():
            for entry in self.folder.iterdir():
                if entry.name not in CACHES:
                    delete(entry)
        self.restore_settings()
        if self._fresh_index.exists():
            shutil.copy2(self._fresh_index, self.folder / "index")
        self.lend_refs()
        self.point_at(commit, branch)

    def note_checkout(self) -> None:
        shutil.copy2(self.folder / "index", self._fresh_index)

    def forget_checkout(self) -> None:
        self._fresh_index.unlink(missing_ok=True)

    def point_at(self, commit: str, branch: str | None) -> None:
        if branch:
            self._write(f"refs/heads/{branch}", f"{commit}\n".encode())
        self._write("HEAD", os.fsencode(f"ref: refs/heads/{branch}\n" if branch else f"{commit}\n"))

    def lend_refs(self) -> None:
        packed, symbolic = self.host.refs()
        self._write("packed-refs", packed)
        self._lent_refs.write_bytes(packed)
        for name, target in symbolic.items():
            self._write(name, os.fsencode(f"ref: {target}\n"))

    def lent_commits(self) -> set[str]:
        return {line.partition(b" ")[0].decode() for line in _read(self._lent_refs).splitlines()}

    def branch_under(self, name: str) -> str | None:
        found = re.search(re.escape(os.fsencode(f" refs/heads/{name}/")) + rb"\S+", _read(self._lent_refs))
        return os.fsdecode(found[0]).removeprefix(" refs/heads/") if found else None

    def has_other_refs(self, branch: str | None) -> bool:
        """Whether anyone has made or moved a branch, a tag or a stash here, apart from this branch."""
        if _read(self.folder / "packed-refs") != _read(self._lent_refs):
            return True
        for folder, subfolders, names in os.walk(self.folder / "refs"):
            subfolders[:] = [name for name in subfolders if Path(folder, name) != self.folder / "refs/remotes"]
            if any(Path(folder, name) != self.folder / f"refs/heads/{branch}" for name in names):
                return True
        return False

    def restore_settings(self) -> None:
        """Call after any command of the project's. Bucket's git runs outside the sandbox, and obeys these files."""
        theirs = self.host.git_dir
        if self.folder.is_symlink() or self.folder.is_file():
            self.folder.unlink()
        self._remove_links()
        for name in ("objects/info", "refs", "info", *CACHES):
            if not (self.folder / name).is_dir():
                delete(self.folder / name)
                (self.folder / name).mkdir(parents=True)
        for name in REDIRECTS:
            delete(self.folder / name)
        self._write("config", self.host.lent_config)
        self._write("objects/info/alternates", os.fsencode(theirs / "objects") + b"\n")
        self._write("info/exclude", _read(theirs / "info/exclude") + _patterns(self.excluded))
        self._write("info/attributes", _read(theirs / "info/attributes"))
        if (theirs / "shallow").exists():
            self._write("shallow", _read(theirs / "shallow"))
        else:
            delete(self.folder / "shallow")
        self._copy_hooks(theirs / "hooks")

    def _remove_links(self) -> None:
        """Git would write through them, to wherever they lead."""
        for folder, subfolders, names in os.walk(self.folder):
            for path in (os.path.join(folder, name) for name in [*subfolders, *names]):
                if os.path.islink(path):
                    os.unlink(path)
            if folder == str(self.folder):
                subfolders[:] = [name for name in subfolders if name not in ("modules", "hooks")]

    def _copy_hooks(self, theirs: Path) -> None:
        """Copies, so that a tool which installs its hooks here leaves the user's alone."""
        ours = self.folder / "hooks"
        delete(ours)
        ours.mkdir()
        for hook in theirs.iterdir() if theirs.is_dir() else ():
            if hook.suffix == ".sample" or not hook.exists():
                continue
            if hook.is_symlink():  # the script may look for its helpers beside its real path
                in_worktree = (ours / hook.readlink()).exists()
                (ours / hook.name).symlink_to(hook.readlink() if in_worktree else hook.resolve())
            elif hook.is_dir():
                shutil.copytree(hook, ours / hook.name, ignore_dangling_symlinks=True)
            else:
                shutil.copy(hook, ours)

    def _write(self, name: str, content: bytes) -> None:
        file = self.folder / name
        with suppress(OSError):
            if file.read_bytes() == content:
                return
        delete(file)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)


def _read(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""


def _patterns(paths: Iterable[str]) -> bytes:
    escaped = (re.sub(r"[\\*?\[ ]", r"\\\g<0>", path).replace("\n", "?") for path in paths)
    return os.fsencode("".join(f"\n/{path}" for path in escaped) + "\n")
