"""Running a task's verify commands on other commits, for the checks that come after verify."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace

from ..model import results
from ..model.change import Change
from ..model.config import Check
from ..model.job import Job
from ..model.results import Result
from ..model.testing import CommandRun, Rerun, Selection, TestCounts
from .blame import SURROUNDINGS
from .verifier import Verifier


class WorktreeReruns:
    """Implements `Reruns`."""

    def __init__(
        self, verifier: Verifier, job: Job, run: Callable[[Job], Result], plan_commits: Collection[str]
    ) -> None:
        self._verifier, self._job, self._run = verifier, job, run
        self._checks = {check.run: check for check in job.checks}
        self.git, self.plan_commits = verifier.host.git, frozenset(plan_commits)
        shared = verifier.shared(job.checks, job.detect)
        self.commands = [command for command, check in self._checks.items() if check in shared]
        self._whole_runs: dict[tuple[str, str], CommandRun] = {}
        """By commit and command. The verifier keeps only the last few, of all tasks."""
        self.own_commands = [command for command in self._checks if command not in self.commands]

    def is_quiet(self, command: str) -> bool:
        return self._verifier.remembered.quiet.get(command, False)

    def run(
        self,
        command: str,
        commit: str,
        *,
        only: Selection | None = None,
        timeout: float | None = None,
        again: bool = False,
    ) -> CommandRun:
        remembered = self._verifier.remembered
        if not again and (known := self._recall(commit, command)):
            return known
        check = self._checks.get(command) or Check.model_validate(command)
        job = replace(self._job, control=commit, checks=(check,), rerun=Rerun(only, timeout))
        with self._verifier.blame.turns.take(alone=again) as turn:
            result = self._run(job)
        assert isinstance(result, results.Reran)
        if not again and turn.had_company and SURROUNDINGS.search(result.run.output):
            return self.run(command, commit, only=only, timeout=timeout, again=True)
        if only is None and result.run.is_set_up and not result.run.timed_out:
            remembered.note(commit, {command: result.run})
            self._whole_runs[commit, command] = result.run
        return result.run

    def _recall(self, commit: str, command: str) -> CommandRun | None:
        if known := self._verifier.remembered.find(commit, command):
            self._whole_runs[commit, command] = known
        return self._whole_runs.get((commit, command))

    def count_tests(self, change: Change) -> TestCounts | None:
        """From the runs that have been made anyway. `None` if no command reports its tests."""
        commands = [command for command in self.commands if not self.is_quiet(command)]
        if not commands:
            return None
        start = self.git("merge-base", change.base, change.commit)
        before, after = (self._tests_run(commit, commands) for commit in (start, change.commit))
        return TestCounts(before, after) if after is not None and (before or after) else None

    def _tests_run(self, commit: str, commands: list[str]) -> int | None:
        runs = [self._recall(commit, command) for command in commands]
        if None in runs:
            return None
        return len({name for run in runs if run for name in run.having("passed", "failed")})
