"""A worktree's own git folder. It borrows the user's objects, and has copies of their refs, settings and hooks."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from ..system.files import delete, write_note
from .host import Host

FOLDERS = ("objects", "refs", "info", "hooks", "modules")
FILTER_DATA = ("git-crypt", "crypt")
"""Where git-crypt and transcrypt keep what their filters need."""
LASTING = (*FOLDERS, *FILTER_DATA, "lfs", "config", "shallow", "packed-refs", "HEAD")
"""These are emptied, written again, or hold only what can be had again."""
REDIRECTS = ("commondir", "config.worktree", "gitdir")


class PrivateGit:
    def __init__(self, host: Host, worktree: Path, notes: Path) -> None:
        self.host, self.folder = host, worktree / ".git"
        self.excluded: dict[str, list[str]] = {}
        """Paths that git is to ignore here, on top of the user's own excludes, by who put them there."""
        self._lent_refs, self._fresh_index = notes / "refs", notes / "index"

    @property
    def exists(self) -> bool:
        return (self.folder / "HEAD").is_file()

    def renew(self, commit: str, branch: str | None) -> None:
        """Forget all that was done here. The index is that of the last checkout, so no flag in it can hide a file."""
        self.restore_settings()
        for name in set(os.listdir(self.folder)) - set(LASTING):
            delete(self.folder / name)
        for name in set(os.listdir(self.folder / "objects")) - {"info"}:
            delete(self.folder / "objects" / name)
        for folder, _, names in os.walk(self.folder / "refs"):
            for name in names:  # git removes an empty folder that is in a ref's way
                os.unlink(os.path.join(folder, name))
        if self._fresh_index.exists():
            shutil.copy2(self._fresh_index, self.folder / "index")
        self.lend_refs()
        self.point_at(commit, branch)

    def note_checkout(self) -> None:
        self.forget_checkout()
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
        write_note(self._lent_refs, packed)
        for name, target in symbolic.items():
            self._write(name, os.fsencode(f"ref: {target}\n"))

    def lent_commits(self) -> set[str]:
        return {line.partition(b" ")[0].decode() for line in _read(self._lent_refs).splitlines()}

    def branch_under(self, name: str) -> str | None:
        found = re.search(re.escape(os.fsencode(f" refs/heads/{name}/")) + rb"\S+", _read(self._lent_refs))
        return os.fsdecode(found[0]).removeprefix(" refs/heads/") if found else None

    def has_other_refs(self, branch: str | None) -> bool:
        """Whether anyone has left this branch here, or made or moved another, a tag or a stash."""
        if _read(self.folder / "packed-refs") != _read(self._lent_refs) or (self.folder / "worktrees").exists():
            return True
        if b"\tcheckout: " in _read(self.folder / "logs/HEAD"):
            return True
        for folder, subfolders, names in os.walk(self.folder / "refs"):
            subfolders[:] = [name for name in subfolders if Path(folder, name) != self.folder / "refs/remotes"]
            if any(Path(folder, name) != self.folder / f"refs/heads/{branch}" for name in names):
                return True
        return False

    def restore_settings(self) -> None:
        """Call after any command of the project's. Bucket's git runs outside the sandbox, and obeys these files."""
        theirs = self.host.git_dir
        if self.folder.is_symlink() or not self.folder.is_dir():
            delete(self.folder)
            self.folder.mkdir(parents=True)
        if self.host.project.confined or self.host.config.wrap:
            self._remove_links()
        with os.scandir(self.folder) as entries:
            is_folder = {entry.name: entry.is_dir(follow_symlinks=False) for entry in entries}
        for name in is_folder.keys() & REDIRECTS:
            delete(self.folder / name)
        for name in (name for name in FOLDERS if not is_folder.get(name)):
            delete(self.folder / name)
            (self.folder / name).mkdir()
        self._write("config", self.host.lent_config)
        self._write("objects/info/alternates", os.fsencode(theirs / "objects") + b"\n")
        for name in ("shallow", "info/attributes", "info/grafts"):
            self._write(name, _read(theirs / name))
        self._write_excludes()
        self._copy_hooks(theirs / "hooks")
        for name in (name for name in FILTER_DATA if os.path.isdir(theirs / name)):
            delete(self.folder / name)
            shutil.copytree(theirs / name, self.folder / name)

    def exclude(self, origin: str, paths: list[str]) -> None:
        if self.excluded.get(origin) != paths:
            self.excluded[origin] = paths
            self._write_excludes()

    def _write_excludes(self) -> None:
        paths = [path for listed in self.excluded.values() for path in listed]
        self._write("info/exclude", _read(self.host.git_dir / "info/exclude") + _patterns(paths))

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
        for name in os.listdir(ours):
            delete(ours / name)
        names = os.listdir(theirs) if theirs.is_dir() else []
        for hook in (theirs / name for name in names if not name.endswith(".sample")):
            if not hook.exists():
                continue
            if hook.is_symlink():  # the script may look for its helpers beside its real path
                in_worktree = (ours / hook.readlink()).exists()
                (ours / hook.name).symlink_to(hook.readlink() if in_worktree else hook.resolve())
            elif hook.is_dir():
                shutil.copytree(hook, ours / hook.name, ignore_dangling_symlinks=True)
            else:
                shutil.copy(hook, ours)

    def _write(self, name: str, content: bytes) -> None:
        """With no content, there is no file."""
        file = self.folder / name
        if _read(file) == content:
            return
        delete(file)
        if content:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)


def _read(file: Path) -> bytes:
    return file.read_bytes() if os.path.isfile(file) else b""


def _patterns(paths: Iterable[str]) -> bytes:
    escaped = (re.sub(r"[\\*?\[ ]", r"\\\g<0>", path).replace("\n", "?") for path in paths)
    return os.fsencode("".join(f"\n/{path}" for path in escaped) + "\n")
