"""The base branch and the user's checkout: the only code that writes to either."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from ..project.locate import checked_out
from ..system import orphans
from ..system.errors import BucketError
from ..system.files import admin_dir, locked, private_dir
from ..system.git import literal
from ..system.text import tail
from .base_branch import BaseBranch
from .host import Host
from .repair import remove_locks, undo_fast_forward
from .status import reflog_of

UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")
NOTHING_WRITTEN = ("would be overwritten", "\nAborting", ".lock'")
"""What git says when it refuses a fast-forward before it has touched a file."""


class Refused(BucketError):
    """The checkout is in no state to take this now. Nothing was changed."""


class Notes(Protocol):
    """Where a write to the checkout is noted before it begins."""

    def note(self, key: str, value: object) -> None: ...
    def recall(self, key: str) -> Any: ...


class Base(BaseBranch):
    def __init__(self, host: Host, journal: Notes) -> None:
        super().__init__(host.project, host.git)
        self.journal, self.notice = journal, host.notice
        self.timeout = host.hook_timeout
        self.foreign_moves = 0
        self.foreign_paths: list[str] = []
        """What those moves changed, in order."""
        self._last = self._fetched = ""
        self._expected: set[str] = set()
        self.in_process = threading.RLock()
        """Held while this process writes to the checkout."""

    def tip(self) -> str:
        if (tip := self.git.resolve(self.ref)) and tip == self._last:
            return tip
        with self.in_process:  # a commit of our own may be half way
            if not (tip := self.git.resolve(self.ref) or self._follow_rename()):
                raise BucketError(self._missing())
            if not self.config.base and self._is_a_task_branch():
                raise BucketError(
                    f"`{self.name}` is a task's branch. Switch to your own, or set `base` in bucket.toml."
                )
            if self._last and tip != self._last and tip not in self._expected:
                self.foreign_moves += 1
                self.foreign_paths += self.git.changed(self._last, tip)
                if tip != self._fetched:
                    self.notice(f"{self.name} was moved to {tip[:10]} from outside this run")
            if tip != self._last:
                self._last, self._expected = tip, set()
        return tip

    def _follow_rename(self) -> str | None:
        here = f"refs/heads/{checked_out(self.config.root)}"
        renamed = f"Branch: renamed {self.ref} to {here}"
        if self.config.base or not self._last or renamed not in (action for _, action in reflog_of(self.git, here)):
            return None
        self.name = here.removeprefix("refs/heads/")
        return self.git.resolve(self.ref)

    def _is_a_task_branch(self) -> bool:
        before, _, after = self.config.branch.partition("{id}")
        return "/" in self.name and self.name.startswith(before) and self.name.endswith(after)

    def expect(self, commit: str) -> None:
        """The base is at this commit, or is about to be, by Bucket's own doing."""
        self._expected.add(commit)

    def _missing(self) -> str:
        if not self.name:
            return 'HEAD is detached, so there is no base branch. Check one out, or set base = "main" in bucket.toml.'
        if self.git.branch() == self.name:
            return f"`{self.name}` has no commit yet. Make one: git add -A && git commit -m 'Start'"
        if not self.config.base:
            return f"the base branch `{self.name}` is gone. Check out the one that takes its place, and run this again."
        return f"the base branch `{self.name}` does not exist. Create it, or correct `base` in bucket.toml."

    @contextmanager
    def writing(self) -> Iterator[None]:
        """The one lock that all commands share. Whoever takes it first repairs a write that was cut short."""
        with locked(private_dir(self.config.state_dir) / "base.lock"), self.in_process:
            if write := self.journal.recall("checkout-write"):
                self._repair(Path(write["checkout"]), write["since"], write.get("move"))
                self.journal.note("checkout-write", None)
            yield

    def repair(self) -> None:
        """Call before reading tasks, since a landing that was cut short may have closed one."""
        if self.journal.recall("checkout-write"):
            with self.writing():
                pass

    def _repair(self, checkout: Path, since: float, move: list[str] | None) -> None:
        orphans.end_orphans(self.config.state_dir)
        if not checkout.is_dir():
            return
        admin, common = admin_dir(checkout), self.config.state_dir.parent
        locks = [*admin.glob("*.lock"), common / f"{self.ref}.lock", common / "packed-refs.lock"]
        remove_locks(locks, since, since + self.git.timeout, [checkout])
        with self.git.at(checkout) as git:
            if git.branch() != self.name:
                return
            if move and self.git.resolve(self.ref) == move[0]:
                undo_fast_forward(git, move[0], move[1], since)
            if not move and (paths := self.journal.recall("task-edits")):
                git("reset", "-q", "--", *literal(paths))

    @contextmanager
    def journalled(self, checkout: Path, move: list[str] | None = None) -> Iterator[None]:
        """Wraps a write to the checkout, so that one which is cut short can be repaired."""
        self.journal.note("checkout-write", {"checkout": str(checkout), "since": time.time(), "move": move})
        yield
        self.journal.note("checkout-write", None)

    def checkout(self) -> Path | None:
        """Where the base is checked out. Raises while a person is in the middle of something with it."""
        checkouts = {self.config.root: self.name} if self.at_home() else self.git.checkouts()
        for path, branch in checkouts.items():
            if not (path / ".git").exists():
                continue
            admin = admin_dir(path)
            # During a rebase or a bisection HEAD is detached, but the branch is still spoken for.
            held = [admin / name for name in ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")]
            if any(file.is_file() and file.read_text().strip() in (self.ref, self.name) for file in held) or (
                branch == self.name and any((admin / name).exists() for name in UNDER_WAY)
            ):
                raise Refused(f"a merge, rebase or bisection is under way in {path}")
        return next((path for path, branch in checkouts.items() if branch == self.name and path.is_dir()), None)

    def has_edits_to(self, path: str) -> bool:
        """Whether a person's uncommitted edits of this file would be in the way of a fast-forward."""
        checkout = self.checkout()
        return checkout is not None and not self.is_as_committed(checkout / path, f"{self.ref}:{path}")

    def advance(self, old: str, new: str, is_verified: bool = True) -> None:
        """Fast-forward. The caller holds `writing` and has seen the tip at `old`.

        Other people's commits count as a move from outside, after which a run verifies the base again.
        """
        checkout = self.checkout()
        if is_verified:
            self.expect(new)
        else:
            self._fetched = new
        merge = ("merge", "-q", "--ff-only", "--no-squash", "--no-overwrite-ignore", "--no-autostash", new)
        for pause in (0.1, 0.5, 0):  # an editor that polls `git status` holds the index for a moment
            with self.journalled(checkout or self.config.root, [old, new]):
                since = time.time()
                if checkout is None:
                    result = self.git.run("update-ref", "-m", "bucket: land", self.ref, new, old)
                else:
                    result = self.git.run("-C", str(checkout), *merge)
                if result.code and not any(words in result.errors for words in NOTHING_WRITTEN):
                    self._repair(checkout or self.config.root, since, [old, new])
            if self.git.contains(self.tip(), new):
                return
            if ".lock'" not in result.errors:
                break
            time.sleep(pause)
        raise Refused(f"git cannot fast-forward {self.name}: {tail(result.output, 1000)}")
