"""A task's branch in a worktree, as its phases use it."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath

from ..system.files import delete
from ..system.git import Git, GitError
from .base import Refused
from .repair import CLOCK_SLACK
from .saving import Lease, Saver, modified, move_branch
from .shelf import RESCUED, Shelf
from .shell import Shell
from .status import reflog_of
from .worktree import Worktree


def branch_in_the_way(git: Git, name: str) -> str | None:
    """Git cannot have both `bucket` and `bucket/a`."""
    above = (str(folder) for folder in PurePosixPath(name).parents[:-1])
    return next((branch for branch in above if git.tip_of(branch)), None)


class Branch:
    """Implements `Place`."""

    def __init__(self, worktree: Worktree, task_id: str, name: str, tip: str) -> None:
        self.worktree, self.task_id, self.name, self.tip = worktree, task_id, name, tip
        self.host, self.git, self.shell = worktree.host, worktree.git, worktree.shell
        self.repo = self.host.git
        self._conflicts: dict[str, int] = {}
        self._after_verify = ""
        """The tree as verify last left it, if that is not the tip's."""

    def check_out(self) -> None:
        """What would keep the branch from moving later is found out now, before an agent is paid."""
        if self.repo.tip_of(self.name) and (checkout := self.repo.checkout_of(self.name)):
            raise Refused(f"its branch is checked out in {checkout}")
        self.start_afresh()
        if other := branch_in_the_way(self.repo, self.name) or self.worktree.private.branch_under(self.name):
            raise Refused(f"git cannot make {self.name} while there is a branch {other}. Rename that one.")

    def start_afresh(self, commit: str = "") -> None:
        self.worktree.switch(commit or self.tip, None if commit else self.name)
        self._after_verify = ""

    def fingerprint(self) -> str:
        """It changes with the files, whether they are on the branch or on the shelf."""
        return f"{self.repo.tree(self.tip)} {Shelf(self.host, self.task_id).tree}"

    def changed_since(self, tip: str) -> list[str]:
        return self.repo.changed(tip, self.tip) if tip != self.tip else []

    @contextmanager
    def for_looking(self) -> Iterator[Shell]:
        """For an agent whose edits are thrown away. There is no lease, so a restart throws them away too."""
        self.worktree.copies.lend_agent_files()
        self.worktree.clean = False
        yield self.shell
        self.start_afresh()

    def begin(self, onto: str, message: str, own_file: str | None = None, reviewing: bool = False) -> None:
        """Call before an agent runs."""
        self.worktree.copies.lend_agent_files()
        self.take_lease(onto, message, own_file, reviewing)
        self.worktree.nested.note_state()
        shelf = Shelf(self.host, self.task_id)
        if not (self.worktree.private.folder / "MERGE_HEAD").exists():
            shelf.lay_out(self.worktree)
            shelf.clear()

    def take_lease(self, onto: str, message: str, own_file: str | None = None, reviewing: bool = False) -> None:
        lease = Lease(
            task_id=self.task_id,
            branch=self.name,
            pin=self.tip,
            onto=onto,
            subject=self.host.shown(message),
            own_file=own_file,
            reviewing=reviewing,
            conflicts=self._conflicts,
            since=time.time() - CLOCK_SLACK,
            index=modified(self.worktree.private.folder / "index"),
        )
        lease.write(self.worktree.lease)
        self._conflicts, self.worktree.clean = {}, False

    def save(self, finished: bool = True) -> None:
        saver = Saver(self.worktree)
        try:
            saver.save(finished)
        finally:
            self.tip = saver.saved

    def take_back(self, tip: str) -> None:
        """What was added since is kept for a person."""
        if tip != self.tip:
            self.repo.set_ref(ref := f"{RESCUED}/{self.tip}", self.tip)
            self.host.notice(f"{self.task_id}: the edits of a review that failed do not land, and are kept in {ref}")
            self._move(tip)

    def commits_made(self) -> set[str]:
        """What was committed in this worktree since it was switched to the branch."""
        return {commit for commit, action in reflog_of(self.git) if action.startswith("commit")}

    def merge(self, onto: str, message: str) -> list[str]:
        """Merge `onto` in. Conflicts are left in the files for an agent, and their paths returned."""
        if merged := self.repo.combine(self.tip, onto, message=self.host.shown(message)):
            self._move(merged)
            return []
        self.worktree.clean = False
        result = self.git.run("-c", "rerere.enabled=false", "merge", "-q", "--no-ff", "--no-commit", onto)
        if not (self.worktree.private.folder / "MERGE_HEAD").exists():
            raise GitError(f"git could not merge the base in: {result.output}")
        self.worktree.nested.follow_index()
        conflicts = self.worktree.status().unmerged
        self._conflicts = {path: modified(self.worktree.path / path) for path in conflicts}
        if not conflicts:
            self.take_lease(onto, message)
            self.save()
        return conflicts

    def catch_up(self, onto: str, message: str) -> None:
        """Merge `onto` in if that is free of conflicts."""
        self._move(self.repo.combine(self.tip, onto, message=self.host.shown(message)) or self.tip)

    def _move(self, commit: str) -> None:
        if commit != self.tip:
            move_branch(self.host, self.name, self.tip, commit)
            self.tip = commit
            self.start_afresh()

    def set_up(self, lines: list[str], for_verify: bool = False) -> None:
        self.worktree.set_up(lines, for_verify)

    def after_verify(self) -> list[str]:
        """Drop the new files that verify left. Returns the tracked ones that it changed, which stay so for now."""
        status = self.worktree.rewritten(self.tip, self.name)
        for path in status.untracked:
            delete(self.worktree.path / path)
        untouched = not status.changed and not self._after_verify
        self.worktree.clean = untouched and not self.worktree.private.has_other_refs(self.name)
        if untouched:
            return []
        self.git("update-index", "--add", "--remove", "-z", "--stdin", stdin="".join(f"{p}\0" for p in status.changed))
        before, self._after_verify = self._after_verify or self.tip, self.git("write-tree")
        return self.git.changed(before, self._after_verify)

    def settle_verifys_changes(self, keep: bool, onto: str, message: str, own_file: str | None) -> None:
        if not self._after_verify:
            return
        self._after_verify = ""
        if not keep:
            self.git("reset", "-q", "--hard")
            return
        self.take_lease(onto, message, own_file)
        self.worktree.nested.note_state()
        self.save()
