"""One change, the commit that it started from, and what verify says of each and of mixtures of the two."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import cached_property

from bucket_core import Change, CommandRun, Config, Reruns, Selection, TestResult

from .leave import Leave
from .python_edits import Edit, compare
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
        self._edits: dict[str, Edit] = {}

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
        reruns = self.reruns
        # The change may have silenced a command that nothing else has run, as the base does not run a task's own.
        unsure = [c for c in reruns.commands if not reruns.is_quiet(c) or self._base_is_unverified]
        return [c for c in [*unsure, *reruns.own_commands] if self.before(c).tests or self.after(c).tests]

    @property
    def _base_is_unverified(self) -> bool:
        """As under `ask`, when the commands are found in the files."""
        return self.config.verify is None

    def is_partial(self, command: str) -> bool:
        """Whether the base may have stopped before it had run all of its tests."""
        return not self.before(command).ok and self.after(command).ok

    def old_tests(self, command: str) -> dict[str, TestResult]:
        """The base's. Those that it did not get to are learnt by running them on the new code."""
        before = self.before(command).tests
        if not self.is_partial(command) or not self.sides.tests:
            return dict(before)
        return {**self.run(command, self.sides.with_old(self.sides.tests)).tests, **before}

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
        steps = re.split(r"&&|\|\||[;\n]", re.sub(r"\s(tests?|specs?)/\S*", "", command))
        others = [step for step in steps if not LINTER.search(step) or re.search(r"test|spec", step)]
        return any(step.split()[:1] not in ([], ["cd"]) for step in others) and bool(set(changed) - self.test_files)

    def python_edit(self, path: str) -> Edit:
        if path not in self._edits:
            old, new = (self.versions.text(commit, path) for commit in (self.versions.old, self.versions.new))
            self._edits[path] = compare(old, new)
        return self._edits[path]
