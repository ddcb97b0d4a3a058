"""The pool of warm worktrees, and the worktrees that are kept for a person to look at."""

from __future__ import annotations

import itertools
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from ..system import orphans
from ..system.errors import BucketError, Halt, Interrupted
from ..system.files import delete, private_dir, try_lock
from ..system.git import GitError
from ..system.text import safe_name
from .base import Refused
from .branch import Branch
from .host import Host
from .linked import convert_linked_worktrees
from .saving import NotSaved, Saver
from .shelf import Shelf
from .status import with_other_content
from .worktree import Worktree

QUEUE = "bucket-queue"


class Pool:
    """Each worktree has a file lock, so several commands can share the pool. Its number is its `BUCKET_SLOT`."""

    def __init__(self, host: Host, first_slot: int = 1) -> None:
        self.host, self.first_slot = host, first_slot
        self._idle: list[Worktree] = []
        self._held: dict[Worktree, BinaryIO] = {}
        self._lock = threading.Lock()

    @cached_property
    def home(self) -> Path:
        convert_linked_worktrees(self.host)
        return self.host.home

    def take(self) -> Worktree:
        with self._lock:
            if self._idle:
                return self._idle.pop()
        return next(filter(None, (self.claim(f"bucket-{number}") for number in itertools.count(self.first_slot))))

    def queue(self) -> Worktree | None:
        """The worktree that no agent ever gets."""
        return next((held for held in list(self._held) if held.path.name == QUEUE), None) or self.claim(QUEUE)

    def give_back(self, worktree: Worktree) -> None:
        """A worktree whose work could not be saved stays out of use until a later run saves it."""
        if not worktree.lease.exists():
            with self._lock:
                self._idle.append(worktree)

    @contextmanager
    def borrowed(self) -> Iterator[Worktree]:
        worktree = self.take()
        try:
            yield worktree
        finally:
            self.give_back(worktree)

    @contextmanager
    def for_hooks(self, commit: str, untouched: bool = False) -> Iterator[Worktree]:
        with self.borrowed() as worktree:
            if untouched:
                worktree.remove()
            worktree.prepare_for_hooks(commit)
            yield worktree

    @contextmanager
    def temporary(self) -> Iterator[Worktree]:
        """A worktree that nothing has warmed, with a slot of its own."""
        slot = self.take()
        with tempfile.TemporaryDirectory(prefix="trial-", dir=self.home, ignore_cleanup_errors=True) as folder:
            worktree = Worktree(self.host, Path(folder) / slot.path.name, slot.shell.slot)
            try:
                yield worktree
            finally:
                worktree.remove()
                self.give_back(slot)

    def claim(self, name: str) -> Worktree | None:
        """Take a worktree over from whoever used it last, saving anything that they left."""
        if not (lock := try_lock(private_dir(self.home / f"{name}.d") / "lock")):
            return None
        slot = 0 if name == QUEUE else int(name.removeprefix("bucket-"))
        worktree = Worktree(self.host, self.home / name, slot)
        self._held[worktree] = lock
        try:
            self._salvage(worktree)
        except (NotSaved, Refused):
            pass  # the work is kept, and the task's next call gets it back
        except (BucketError, OSError) as error:
            if isinstance(error, Halt) or not worktree.lease.exists():
                raise
            self.host.notice(f"{worktree.path} holds work that could not be saved, and is kept: {error}")
            return None
        return worktree

    def _salvage(self, worktree: Worktree) -> None:
        in_use = worktree.home / "in-use"
        crashed = in_use.exists()
        if crashed:
            orphans.end_orphans(self.host.config.state_dir)
        if not worktree.path.exists():
            worktree.lease.unlink(missing_ok=True)
        elif not crashed and not worktree.lease.exists():
            self._move_aside_if_unsaved(worktree)
        in_use.touch()
        if worktree.lease.exists():
            worktree.private.restore_settings()
            self.host.secrets.learn(worktree.path, worktree.copies.stamps)  # they may have been rotated since
            Saver(worktree).save(finished=False)
        worktree.clean = not crashed

    def _move_aside_if_unsaved(self, worktree: Worktree) -> None:
        if why := self.unsaved(worktree):
            worktree.git.close()
            worktree.path.rename(kept := self.host.rescue_path(worktree.path.name))
            worktree.lease.unlink(missing_ok=True)
            self.host.notice(f"{worktree.path} was moved to {kept}, because {why}")

    def recover(self) -> None:
        """After a crash: save each worktree's work."""
        for name in sorted(marker.parent.stem for marker in self.home.glob("bucket-*.d/in-use")):
            if name == QUEUE:
                self.queue()
            elif worktree := self.claim(name):
                self.give_back(worktree)

    def close(self) -> None:
        for worktree, lock in self._held.items():
            with suppress(BucketError, OSError, Interrupted):
                if not worktree.lease.exists():
                    self._leave(worktree)
            worktree.git.close()
            lock.close()
        self._held, self._idle = {}, []

    def _leave(self, worktree: Worktree) -> None:
        """Whatever is found in it later is then a person's. One that stays marked as in use is simply reset."""
        if worktree.path.exists() and not worktree.clean:
            if not worktree.commit or self.host.control.aborting.is_set():
                return
            worktree.switch(worktree.commit)
        (worktree.home / "in-use").unlink()

    def keep(self, task_id: str, commit: str) -> Path:
        """Lay a task's work out for a person to inspect, with any uncommitted edits. This holds no slot."""
        worktree = Worktree(self.host, self._kept_path(task_id))
        with worktree.git:
            self._move_aside_if_unsaved(worktree)
            worktree.switch(commit)
            Shelf(self.host, task_id).lay_out(worktree)
        return worktree.path

    def has_kept(self, task_id: str) -> bool:
        return self._kept_path(task_id).exists()

    def _kept_path(self, task_id: str) -> Path:
        return self.home / f"kept-{safe_name(task_id)}"

    def adopt_kept(self, task_id: str, branch: str, base: str, message: str) -> None:
        """Put what a person did in a kept worktree onto the task's branch, unless that has moved on since."""
        path, git = self._kept_path(task_id), self.host.git
        if not path.exists() or git.checkout_of(branch):
            return
        worktree = Worktree(self.host, path)
        with worktree.git, suppress(NotSaved):
            tip = git.tip_of(branch)
            if worktree.exists and self.unsaved(worktree) and (not tip or worktree.git.contains(worktree.head(), tip)):
                worktree.private.point_at(worktree.head(), branch)
                place = Branch(worktree, task_id, branch, tip or base)
                place.take_lease(place.tip, message)
                Shelf(self.host, task_id).clear()  # those edits are among these
                place.save()

    def unsaved(self, worktree: Worktree) -> str | None:
        """What would be lost if this worktree were removed."""
        if worktree.lease.exists():
            return "an agent's work in it is not saved yet; the next run tries again"
        if not worktree.exists:
            return None
        worktree.private.restore_settings()
        try:
            state = worktree.status()
        except GitError:  # git has pruned the commit, so only the index can tell
            edited = worktree.git.run("ls-files", "--modified", "--others", "--exclude-standard").data
            return "it holds edits or untracked files" if edited else None
        if with_other_content(worktree.git, state.paths) or worktree.nested.holding_work():
            return "it holds edits or untracked files"
        commits = [state.head, *worktree.own_commits(state.branch)]
        return None if all(map(self.host.git.resolve, commits)) else "it holds commits that your repository lacks"

    def remove_unneeded(self, pattern: str) -> dict[Path, str | None]:
        """Remove the matching worktrees that hold nothing unsaved. For the others, say why they stay."""
        results: dict[Path, str | None] = {}
        for home in sorted(self.home.glob(f"{pattern}.d")):
            worktree = Worktree(self.host, home.with_suffix(""))
            if not (lock := try_lock(home / "lock")):
                results[worktree.path] = "it is in use"
                continue
            with lock, worktree.git:
                results[worktree.path] = self.unsaved(worktree)
                if not results[worktree.path]:
                    worktree.remove()
                    delete(home)
        return results
