"""One change, the commit that it started from, and what verify says of each and of mixtures of the two."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import cached_property

from bucket_core import Change, CommandRun, Config, Reruns, Selection, TestResult

from .leave import Leave
from .sides import Sides
from .versions import Versions

LINTER = re.compile(r"\b(\w*lint\w*|ruff|mypy|pyright|flake8|black|isort|tsc|prettier|clippy|\w*fmt|vet|type-?check)\b")
PATIENCE, SPARE_SECONDS = 3, 10


class Comparison:
    def __init__(self, config: Config, change: Change, reruns: Reruns) -> None:
        self.config, self.change, self.reruns = config, change, reruns
        self.versions = Versions(reruns.git, change)
        self.leave = Leave(change.task, reruns.plan_commits, self.versions)
        self._before: dict[str, CommandRun] = {}
        self._after: dict[str, CommandRun] = {}

    def before(self, command: str, again: bool = False) -> CommandRun:
        if again or command not in self._before:
            self._before[command] = self.reruns.run(command, self.versions.old, again=again)
        return self._before[command]

    def after(self, command: str, again: bool = False) -> CommandRun:
        if again or command not in self._after:
            self._after[command] = self.reruns.run(command, self.versions.new, again=again)
        return self._after[command]

    def run(self, command: str, commit: str, only: Selection | None = None, again: bool = False) -> CommandRun:
        """With a time limit, since a test may hang on code that it was not written for."""
        usual = max(self.before(command).seconds, self.after(command).seconds)
        limit = (PATIENCE * usual + SPARE_SECONDS) * (2 if again else 1)
        return self.reruns.run(command, commit, only=only, timeout=limit, again=again)

    def fails_twice(self, command: str, commit: str) -> bool:
        return not self.run(command, commit).ok and not self.run(command, commit, again=True).ok

    @cached_property
    def reporting(self) -> list[str]:
        """The commands from which each test's result is known."""
        return list(filter(self.reruns.reports_tests, [*self.reruns.commands, *self.reruns.own_commands]))

    @cached_property
    def test_files(self) -> set[str]:
        """Those from which a runner has run tests, whatever they are called."""
        runs = [run(command) for command in self.reporting for run in (self.before, self.after)]
        return {test.file for run in runs for test in run.tests.values() if test.file and not test.inline}

    @cached_property
    def sides(self) -> Sides:
        return Sides(self.config, self.versions, self.reruns, self.test_files)

    def may_run_tests(self, command: str, changed: Collection[str]) -> bool:
        """For a command that reports none: whether these changes to the test side could matter to it."""
        is_linter = LINTER.search(command) and not re.search(
            r"test|spec", re.sub(r"\s(tests?|specs?)/\S*", "", command)
        )
        return not is_linter and bool(set(changed) - self.test_files)


def function_of(test: TestResult) -> str:
    return test.name.partition("[")[0].rpartition("::")[2]
