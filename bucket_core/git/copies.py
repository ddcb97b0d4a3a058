"""The files that one worktree has been given from the user's checkout."""

from __future__ import annotations

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path

from ..system.errors import BucketError
from ..system.files import delete, write_note
from ..system.git import Git, is_ignored
from .host import Host
from .outputs import FOLDER, Stamps, scan, shortened, stamp_of
from .private import PrivateGit


class SetupError(BucketError):
    """A worktree could not be given what `copy` names, or a line of `setup` failed."""


class Copies:
    def __init__(self, host: Host, git: Git, private: PrivateGit, notes: Path) -> None:
        self.host, self.git, self.private, self.worktree, self._file = host, git, private, git.cwd, notes / "copies"
        self.stamps: Stamps = {}
        """File by file, so that a new one beside them is still somebody's work. A large folder is one entry."""
        with suppress(FileNotFoundError, ValueError):
            self.stamps = json.loads(self._file.read_bytes())
        private.excluded["copies"] = list(self.stamps)
        self._agent_files: set[str] = set()

    def forget(self) -> None:
        self.stamps, self._agent_files = {}, set()

    def provide(self) -> None:
        files = self.host.provided()
        self._copy_in([*files.copies, *files.hooks])

    def lend_agent_files(self) -> None:
        """For one call. A fresh clone would lack them, so no verify sees them."""
        before = set(self.stamps)
        self.stamps = {path: stamp_of(self.worktree, path) for path in before}  # setup and verify may have written
        if names := self.host.provided().agent_files:
            self._copy_in(names)
        self._agent_files = self.stamps.keys() - before

    def withdraw_agent_files(self) -> None:
        names, self._agent_files = self._agent_files, set()
        for name in names:
            delete(self.worktree / name)
            with suppress(OSError):
                os.removedirs((self.worktree / name).parent)
            del self.stamps[name]
        if names:
            self.note([])

    def _copy_in(self, names: list[str]) -> None:
        names = [name for name in names if name not in self.stamps and not self.git.resolve(f"HEAD:{name}")]
        for name in names:
            source, target = self.host.config.root / name, self.worktree / name
            if not target.parent.resolve().is_relative_to(self.worktree):
                raise SetupError(f"cannot copy {source}: {target.parent} leads out of the worktree")
            target.parent.mkdir(parents=True, exist_ok=True)
            delete(target)  # never write through a link that an agent left in its place
            if source.is_dir():
                shutil.copytree(source, target, symlinks=True)
            elif source.exists():
                shutil.copy2(source, target)
        self.note([name for name in names if os.path.lexists(self.worktree / name)])

    def note(self, names: list[str]) -> None:
        """These are copies too."""
        present = scan(self.worktree, names)
        files = [path for path, stamp in present.items() if stamp != FOLDER]
        self.stamps |= {path: present[path] for path in shortened(files, present)}
        write_note(self._file, json.dumps(self.stamps).encode())
        self.private.exclude("copies", list(self.stamps))

    def edited(self) -> list[str]:
        """In a large folder, only a new file counts, and only if the user's git would offer to commit it."""
        root, stamps = self.host.config.root, self.stamps
        files = [path for path in stamps if stamp_of(self.worktree, path) not in (stamps[path], FOLDER, [])]
        folders = [path for path in stamps if stamps[path] == FOLDER and not is_ignored(root, path)]
        inside = (path for path, stamp in scan(self.worktree, folders).items() if stamp not in (FOLDER, []))
        return [*files, *(path for path in inside if not os.path.lexists(root / path))]
