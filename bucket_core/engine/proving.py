"""The worktree that no agent touches, where a commit proves itself before it becomes the base."""

from __future__ import annotations

import threading
from functools import cached_property

from ..errors import Halt, Misconfigured
from ..model import Task
from ..project.config import Check
from ..repo.worktree import SetupFailed, Worktree
from ..system.text import matches
from .attempt import commands_for
from .bench import logging_to
from .job import Job
from .run import Run
from .verify import Baseline, Tests, Verification, verify

BASE = Task(id="base", title="The base branch")
NO_VERIFY = (
    "no verify commands are set, so nothing could be shown to work. Run `bucket init`, or add to bucket.toml:\n"
    '  verify = ["your test command"]    (or verify = [] to say on purpose that there is none)'
)
WAYS_ON = (
    "No agent was called for this. To go on, do one of these:\n"
    "  - mend the base, or the `verify` and `setup` lines of bucket.toml\n"
    "  - have the command write a JUnit file (pytest --junitxml=junit.xml), so that known failures are tolerated;\n"
    "    it must not stop at the first failure, nor have another command after it in its line\n"
    "  - run `bucket loop --allow-red` with a task that mends it"
)


class ProvingGround:
    def __init__(self, run: Run, allow_red: bool = False) -> None:
        self.run, self.allow_red = run, allow_red
        self.tolerated: dict[str, set[str]] = {}
        """Tests that have failed on the base at some time in this run."""
        self.lock = threading.RLock()
        """Held by whoever uses the worktree."""
        self._moves = 0
        self._base: str | None = None
        self._baseline: dict[str, Tests] = {}
        self._passed: dict[tuple[str, tuple[Check, ...]], Verification] = {}

    @cached_property
    def worktree(self) -> Worktree:
        if not (worktree := self.run.bench.pool.queue()):
            raise Halt("the merge queue's worktree is in use by another command")
        return worktree

    def checks_for(self, task: Task) -> list[Check]:
        if (checks := self.run.project.checks(task)) is None:
            raise Misconfigured(NO_VERIFY)
        return checks

    def same_code(self, old: str, new: str) -> bool:
        """Whether two commits differ in task files alone."""
        return old == new or all(matches(path, self.run.source.paths) for path in self.run.git.changed(old, new))

    def check_base(self, job: Job) -> bool:
        """Verify the base unless it is known already, and halt if it is red. True if it had to be looked at."""
        tip = self.run.ledger.base.tip()
        if self._base and self.same_code(self._base, tip):
            return False
        # A command that a plugin gives for this task alone is expected to fail until the task is built.
        shared = [check for check in job.checks if job.detect or check in (self.run.project.checks(BASE) or [])]
        result = self._verify(tip, shared, job, lambda check, tests: tests if check.runs_to_the_end else None)
        if result.failure and not self.allow_red:
            self.run.check_disk()
            confined = "\n  - it ran in the sandbox: list any folder that it must write under `caches`"
            raise Halt(f"the base is red: {result.failure}\n\n{WAYS_ON}{confined * bool(self.run.config.sandbox)}")
        if result.failure:
            self.run.notice("the base is red; only work that makes it green can land")
        self.accept(tip, result)
        if failing := sum(len(tests.failed) for tests in result.tests.values()):
            self.run.notice(f"{failing} test(s) already fail on the base and are tolerated; new failures block")
        return True

    def recheck_base(self, job: Job) -> None:
        """A person may have made the base red, and no task should pay for that."""
        base = self.run.ledger.base
        base.tip()
        if (moves := base.foreign_moves) != self._moves:
            with self.lock:
                self.check_base(job)
                self._moves = moves

    def accept(self, commit: str, result: Verification) -> None:
        """This commit is the base now."""
        self._base, self._baseline = commit, result.tests
        for line, tests in result.tests.items():
            self.tolerated = self.tolerated | {line: self.tolerated.get(line, set()) | tests.failed}

    def prove(self, commit: str, jobs: list[Job]) -> Verification:
        """Verify a merge of these jobs into the base."""
        if any(tests.failed for tests in self._baseline.values()):
            self.check_base(jobs[0])  # a test that was mended on the base must not be tolerated any more
        checks = list(dict.fromkeys(check for job in jobs for check in job.checks))
        key = (self.run.git.tree(commit), tuple(checks))
        if key in self._passed:
            return self._passed[key]
        result = self._verify(commit, checks, jobs[0], lambda check, _: self._baseline.get(check.run))
        if result.failure and self.check_base(jobs[0]) and self.tolerated:
            return self.prove(commit, jobs)
        if not result.failure:
            self._passed = dict([*self._passed.items()][-32:]) | {key: result}
        return result

    def _verify(self, commit: str, checks: list[Check], job: Job, baseline: Baseline) -> Verification:
        if not (checks or job.detect or self.run.config.setup):
            return Verification()
        worktree = self.worktree
        worktree.switch(commit)
        worktree.clean = False
        setup, checks = commands_for(worktree.shell, checks, job.detect)
        with logging_to(worktree.shell, "queue", f"verify {commit[:10]}"):
            try:
                worktree.set_up(setup)
            except SetupFailed as error:
                return Verification(str(error))
            return verify(worktree.shell, checks, baseline)
