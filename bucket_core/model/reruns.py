"""What a check that comes after verify is given."""

from __future__ import annotations

from typing import Protocol

from ..system.git import Git
from .testing import CommandRun, Selection


class Reruns(Protocol):
    """Runs a task's verify commands on any commit: in its worktree, after `setup`, on what a fresh clone would have."""

    git: Git
    """The user's repository, in which to read commits and make new ones."""
    commands: list[str]
    """The verify commands that hold for every task."""
    own_commands: list[str]
    """Those of this task alone."""
    plan_commits: frozenset[str]
    """Under `ask`, the commits that the same plan has landed."""

    def is_quiet(self, command: str) -> bool:
        """Whether it has passed in this run, and has never reported a test. This runs nothing."""

    def run(
        self,
        command: str,
        commit: str,
        *,
        only: Selection | None = None,
        timeout: float | None = None,
        again: bool = False,
    ) -> CommandRun:
        """A run of the same code is recalled, unless `again`. That also keeps every other verify waiting."""
