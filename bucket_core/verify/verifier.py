"""The deciding verify, in the worktree that no agent touches."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from functools import cached_property

from ..git.base import Base
from ..git.pool import Pool
from ..git.worktree import SetupError, Worktree
from ..model.config import Check
from ..model.job import Assignment
from ..model.task import Task
from ..project.detect import detect_commands
from ..project.load import Project
from ..system.errors import Halt, Misconfigured
from ..system.globs import matches
from .commands import Baseline, Tests, Verification, commands_for, verify

BASE = Task(id="base", title="The base branch")
REMEMBERED = 32
NO_VERIFY = (
    "no verify commands are set, so nothing could be shown to work. Run `bucket init`, or add to bucket.toml:\n"
    '  verify = ["your test command"]    (or verify = [] to say on purpose that there is none)'
)
WAYS_ON = (
    "No agent was called for this. To go on, do one of these:\n"
    "  - fix the base, or the `verify` and `setup` lines of bucket.toml\n"
    "  - have the command write a JUnit file (pytest --junitxml=junit.xml), so that known failures are tolerated;\n"
    "    it must not stop at the first failure, nor have another command after it in its line\n"
    "  - run `bucket loop --allow-red` with a task that fixes it"
)
CONFINED = "\n  - it ran in the sandbox: list any folder that it must write under `caches`"

Runs = tuple[tuple[Check, str], ...]
"""Checks, each with the `BUCKET_TASK_ID` that it gets."""


def checks_for(project: Project, task: Task, detect: bool = False) -> tuple[Check, ...]:
    checks = project.checks(task)
    if checks is None and detect:
        # What the base already has keeps running, even if the task removes the files that suggested it.
        return tuple(map(Check.model_validate, detect_commands(project.config.root)["verify"]))
    if checks is None:
        raise Misconfigured(NO_VERIFY)
    return checks


def _runs_for(batch: Sequence[Assignment]) -> Runs:
    """A line that names `BUCKET_TASK_ID` runs once for each task. Any other runs once, for the first that has it."""
    runs: dict[tuple[Check, str], str] = {}
    for assignment in batch:
        for check in assignment.checks:
            runs.setdefault((check, assignment.id if "BUCKET_TASK_ID" in check.run else ""), assignment.id)
    return tuple((check, task_id) for (check, _), task_id in runs.items())


class Verifier:
    def __init__(self, pool: Pool, base: Base, task_paths: list[str], allow_red: bool = False) -> None:
        self.pool, self.base, self.task_paths, self.allow_red = pool, base, task_paths, allow_red
        self.host = pool.host
        self.tolerated: dict[str, set[str]] = {}
        """Tests that have failed on the base at some time in this run."""
        self.lock = threading.RLock()
        """Held by whoever uses the worktree."""
        self._moves_seen = 0
        self._known_base: str | None = None
        self._baseline: dict[str, Tests] = {}
        self._passed: dict[tuple[str, Runs], Verification] = {}

    @cached_property
    def worktree(self) -> Worktree:
        if not (worktree := self.pool.queue()):
            raise Halt("the merge queue's worktree is in use by another command")
        return worktree

    def same_code(self, old: str, new: str) -> bool:
        """Whether two commits differ in task files alone."""
        return old == new or all(matches(path, self.task_paths) for path in self.host.git.changed(old, new))

    def check_base(self, checks: Sequence[Check], detect: bool = False) -> bool:
        """Verify the base unless it is known already, and halt if it is red. True if it had to be looked at."""
        tip = self.base.tip()
        if self._known_base and self.same_code(self._known_base, tip):
            return False
        # A command that a plugin gives for one task alone is expected to fail until that task is built.
        shared = checks if detect else self.host.project.checks(BASE) or ()
        runs = tuple((check, "") for check in checks if check in shared)
        result = self._verify(tip, runs, detect, lambda check, tests: tests if check.runs_to_the_end else None)
        if result.failure and not self.allow_red:
            self.host.check_disk()
            advice = WAYS_ON + CONFINED if self.host.config.sandbox else WAYS_ON
            raise Halt(f"the base is red: {result.failure}\n\n{advice}")
        if result.failure:
            self.host.notice("the base is red; only work that makes it green can land")
        self.accept(tip, result)
        if failing := sum(len(tests.failed) for tests in result.tests.values()):
            self.host.notice(f"{failing} test(s) already fail on the base and are tolerated; new failures block")
        return True

    def recheck_base(self, checks: Sequence[Check], detect: bool) -> None:
        """A person may have made the base red, and no task should pay for that."""
        self.base.tip()
        moves = self.base.foreign_moves
        if self._known_base and moves != self._moves_seen:
            with self.lock:
                self.check_base(checks, detect)
                self._moves_seen = moves

    def accept(self, commit: str, result: Verification) -> None:
        """This commit is the base now."""
        self._known_base, self._baseline = commit, result.tests
        for line, tests in result.tests.items():
            self.tolerated = self.tolerated | {line: self.tolerated.get(line, set()) | tests.failed}

    def verify_merge(self, commit: str, batch: Sequence[Assignment]) -> Verification:
        """Verify a merge of these tasks into the base."""
        first, runs = batch[0], _runs_for(batch)
        if any(tests.failed for tests in self._baseline.values()):
            self.check_base(first.checks, first.detect)  # a test that was fixed on the base is tolerated no longer
        key = (self.host.git.tree(commit), runs)
        if key in self._passed:
            return self._passed[key]
        result = self._verify(commit, runs, first.detect, lambda check, _: self._baseline.get(check.run), first.id)
        if not result.failure:
            self._passed = dict([*self._passed.items()][-REMEMBERED:]) | {key: result}
        elif self.check_base(first.checks, first.detect) and self.tolerated:
            return self.verify_merge(commit, batch)
        return result

    def _verify(self, commit: str, runs: Runs, detect: bool, baseline: Baseline, task_id: str = "") -> Verification:
        if not (runs or detect or self.host.config.setup):
            return Verification()
        worktree = self.worktree
        worktree.switch(commit)
        worktree.clean = False
        setup, detected = commands_for(worktree.shell, (), detect)
        known = {check for check, _ in runs}
        with worktree.shell.logging("queue", f"verify {commit[:10]}"):
            try:
                worktree.set_up(setup)
            except SetupError as error:
                return Verification(str(error))
            return verify(worktree.shell, [*runs, *((c, task_id) for c in detected if c not in known)], baseline)
