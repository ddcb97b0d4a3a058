"""The deciding verify, in the worktree that no agent touches."""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence
from functools import cached_property

from ..git.base import Base
from ..git.copies import SetupError
from ..git.pool import Pool
from ..git.worktree import Worktree
from ..model.config import Check
from ..model.job import Assignment, Tests
from ..model.results import Position, Started
from ..model.state import Policy
from ..model.task import Task
from ..project.detect import detect_commands
from ..project.load import Project
from ..system.errors import Halt, Misconfigured
from ..system.git import GitError
from ..system.globs import matches
from ..system.text import listing
from .blame import Blame, Control
from .commands import Baseline, Verification, commands_for, verify
from .known import in_both, in_either
from .remembered import RememberedRuns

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
REWRITES = (
    "No agent was called for this. Run the verify commands yourself and commit what they change. "
    "If a file changes every time, have git ignore it."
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
        self.host, self.blame = pool.host, Blame(pool.host)
        self.tolerated: dict[str, Tests] = {}
        """What has failed on the base at some time in this run."""
        self.lock = threading.RLock()
        """Held by whoever uses the worktree."""
        self._seen = (0, self.host.project.config.verify)
        self._known_base: str | None = None
        self._baseline: dict[str, Tests] = {}
        self._green = Control("", ())
        self._passed: dict[tuple[str, Runs], Verification] = {}
        self.remembered = RememberedRuns(self.same_code, 4 * self.host.config.jobs + 4)

    @cached_property
    def worktree(self) -> Worktree:
        """`bucket land` or `bucket undo` may have it for a while."""
        deadline = time.monotonic() + self.host.config.timeout
        while not (worktree := self.pool.queue()):
            if self.host.control.aborting.wait(0.2) or time.monotonic() > deadline:
                raise Halt("the merge queue's worktree is in use by another command")
        return worktree

    def same_code(self, old: str, new: str) -> bool:
        """Whether two commits differ in task files alone."""
        return old == new or all(matches(path, self.task_paths) for path in self.host.git.changed(old, new))

    def check_base(self, checks: Sequence[Check], detect: bool = False, again: bool = False) -> bool:
        """Verify the base unless it is known already, and halt if it is red. True if it had to be looked at."""
        tip = self.base.tip()
        if self._known_base and not again and self.same_code(self._known_base, tip):
            return False
        result = self._verify_base(tip, tuple((check, "") for check in self.shared(checks, detect)), detect)
        if result.failure and not self.allow_red:
            self.host.check_disk()
            advice = WAYS_ON + CONFINED if self.host.config.sandbox else WAYS_ON
            raise Halt(f"the base is red: {result.failure}\n\n{REWRITES if result.rewritten else advice}")
        if result.failure:
            self.host.notice("the base is red; only work that makes it green can land")
        self.accept(tip, result)
        if failing := sum(len(tests.failed) for tests in result.tests.values()):
            self.host.notice(f"{failing} test(s) already fail on the base and are tolerated; new failures block")
        return True

    def shared(self, checks: Sequence[Check], detect: bool) -> list[Check]:
        """A command that a plugin gives for one task alone is expected to fail until that task is built."""
        shared = checks if detect else self.host.project.checks(BASE) or ()
        return [check for check in checks if check in shared]

    def _verify_base(self, tip: str, runs: Runs, detect: bool) -> Verification:
        """Whatever fails is tried a second time, and counts only if it fails again."""
        with self.blame.turns.take() as turn:
            first = self._verify(tip, runs, detect, lambda _, tests: tests)
        if first.rewritten or not (first.failure or _has_known_failures(first.tests)):
            return first
        with self.blame.turns.take(alone=True):
            second = self._verify(tip, runs, detect, lambda _, tests: tests)
        if not second.failure and not _has_known_failures(second.tests):
            self.blame.excuse(first.failure or "a test failed on the base", turn.had_company)
            return second
        if first.failure or second.failure:
            return second if second.failure else first
        second.tests = {line: in_both(first.tests.get(line, Tests()), tests) for line, tests in second.tests.items()}
        return second

    def control_for(self, checks: Sequence[Check], detect: bool) -> Control | None:
        """What to run in order to learn whether the surroundings are at fault."""
        green = self._green
        passed = tuple(check for check in self.shared(checks, detect) if check in green.checks)
        return Control(green.commit, passed) if green.commit and (passed or self.host.config.setup) else None

    def recheck_base(self, checks: Sequence[Check], detect: bool) -> None:
        """A person may have made the base red or added a verify line, and no task should pay for that."""
        self.base.tip()
        now = (self.base.foreign_moves, self.host.project.config.verify)
        if self._known_base and now != self._seen:
            with self.lock:
                self.check_base(checks, detect, again=now[1] != self._seen[1])
                self._seen = now

    def accept(self, commit: str, result: Verification) -> None:
        """This commit is the base now."""
        self._known_base, self._baseline = commit, result.tests
        self._green = Control("" if result.failure else commit, tuple(result.passed))
        for line, tests in result.tests.items():
            self.tolerated = self.tolerated | {line: in_either(self.tolerated.get(line, Tests()), tests)}

    def verify_merge(self, commit: str, batch: Sequence[Assignment], to_blame: bool = True) -> Verification:
        """Verify a merge of these tasks into the base. `to_blame` says that a failure will be laid on one of them."""
        first, runs = batch[0], _runs_for(batch)
        if _has_known_failures(self._baseline):
            self.check_base(first.checks, first.detect)  # a test that was fixed on the base is tolerated no longer
        key = (self.host.git.tree(commit), runs)
        if key in self._passed:
            return self._passed[key]
        results: list[Verification] = []

        def verify_change(_repeated: bool) -> str:
            results.append(self._verify(commit, runs, first.detect, self._on_base, first.id))
            return "" if results[-1].rewritten else results[-1].failure

        def verify_control() -> str:
            control = self.control_for(first.checks, first.detect)
            if not control or not self.same_code(control.commit, self.base.tip()):
                return ""  # the base has moved, and is looked at below
            return self._verify(control.commit, tuple((c, "") for c in control.checks), False, self._on_base).failure

        paths = [path for assignment in batch for path in assignment.paths]
        self.blame.judge(verify_change, verify_control if to_blame else None, paths)
        if not results[-1].failure:
            self._passed = dict([*self._passed.items()][-REMEMBERED:]) | {key: results[-1]}
        elif self.check_base(first.checks, first.detect):
            return self.verify_merge(commit, batch, to_blame)
        return results[-1]

    def verify_for(self, task: Task, commit: str, parent: str) -> Verification:
        """The same, for a task that no run has taken on."""
        started = Started(task, Position(commit, parent), False, checks_for(self.host.project, task))
        paths = tuple(self.host.git.changed(parent, commit))
        with self.lock:
            return self.verify_merge(commit, [Assignment(task, "", Policy(), started=started, paths=paths)])

    def verify_as_base(self, commit: str) -> Verification:
        """With the base's own commands, and tolerating what fails on the base now."""
        checks = checks_for(self.host.project, BASE)
        runs = tuple((check, "") for check in checks)
        result = self._verify(commit, runs, False, self._on_base)
        if result.failure and self.check_base(checks):  # this is also its second try
            return self._verify(commit, runs, False, self._on_base)
        return result

    def _on_base(self, check: Check, _tests: Tests) -> Tests | None:
        return self._baseline.get(check.run)

    def _verify(self, commit: str, runs: Runs, detect: bool, baseline: Baseline, task_id: str = "") -> Verification:
        """One try, on the files that a fresh clone would have."""
        if not (runs or detect or self.host.config.setup):
            return Verification()
        worktree = self.worktree
        with worktree.shell.logging("queue", f"verify {commit[:10]}"):
            try:
                worktree.switch(commit)
                worktree.clean = False
                setup, detected = commands_for(worktree.shell, (), detect)
                worktree.set_up(setup, for_verify=True)
            except (SetupError, GitError) as error:  # such as a submodule that cannot be fetched
                return Verification(str(error))
            known = {check for check, _ in runs}
            result = verify(worktree.shell, [*runs, *((c, task_id) for c in detected if c not in known)], baseline)
        if task_id and result.failure:  # the whole output is in the queue's log, among that of other tasks
            with worktree.shell.logging(task_id, f"land on {self.base.name}"):
                worktree.shell.record("failure", result.failure)
        if changed := worktree.rewritten(commit).changed:
            what = f"verify changes tracked files, so it has not passed on these: {listing(changed)}"
            return Verification(f"{what}\n{result.failure}".strip(), rewritten=True)
        self.remembered.note(commit, result.runs)
        return result


def _has_known_failures(results: dict[str, Tests]) -> bool:
    return any(tests.failed for tests in results.values())
