"""What a verify command said of each test, and how a plugin learns that from a test runner."""

from __future__ import annotations

import os
import shlex
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

Selection = Mapping[str, Collection[str] | None]
"""Test files, each with the names of the test functions to run, or `None` for all of them."""


class TestResult(NamedTuple):
    file: str
    """From the top of the repository. Empty if the runner does not say."""
    name: str
    """Within that file. Empty for the failure of the file as a whole, as when it does not load."""
    outcome: Literal["passed", "failed", "skipped"]
    """A test that is allowed to fail counts as skipped."""
    inline: bool = False
    """It lives in a file that is not all tests, as a doctest does."""

    @property
    def id(self) -> str:
        return "::".join(filter(None, [self.file, self.name]))


@dataclass(frozen=True)
class CommandRun:
    """One run of one verify command."""

    ok: bool
    """Whether it exited with 0."""
    tests: Mapping[str, TestResult] = field(default_factory=dict)
    """By id. Empty if it used no runner that Bucket knows."""
    seconds: float = 0
    timed_out: bool = False
    output: str = ""
    """An excerpt, if it failed."""
    is_set_up: bool = True
    """False if `setup` failed, so that it never ran."""

    def having(self, *outcomes: str) -> set[str]:
        return {name for name, test in self.tests.items() if test.outcome in outcomes}


@dataclass(frozen=True)
class TestCounts:
    """How many tests ran and were not skipped, without a change and with it."""

    __test__ = False

    before: int | None
    after: int


@dataclass
class Reporting:
    """One verify command, as a `TestRunner` sees it."""

    command: str
    """The shell line. A runner may change it."""
    cwd: Path
    folder: Path
    """Empty, outside the worktree, and writable by the command: for reporters and their reports."""
    junit: str | None = None
    """The JUnit file that the user expects the command to write."""
    only: Selection | None = None
    """The tests that are wanted, if not all. It does no harm to run more."""
    is_rerun: bool = False
    """No verify depends on it, so it should go on after a failure."""
    prelude: list[str] = field(default_factory=list)
    """Shell lines that run before the command, in the same shell."""
    output: str = ""
    """Once it has run."""

    def read_file(self, path: str) -> str:
        """A file of the worktree, as text. Empty if there is none."""
        file = self.cwd / path
        return file.read_text("utf-8-sig", "replace") if os.path.isfile(file) else ""

    def prepend(self, variable: str, value: str | Path, separator: str = ":") -> None:
        """Put a value in front of what an environment variable holds."""
        self.prelude.append(f'export {variable}={shlex.quote(str(value))}"${{{variable}:+{separator}${variable}}}"')


class TestRunner:
    """Both methods are called for every verify command, whatever it runs, so they must do no harm to any."""

    __test__ = False

    def prepare(self, reporting: Reporting) -> None:
        """See to it that the runner, if the command starts it, reports each test."""

    def read(self, reporting: Reporting) -> Iterable[TestResult]:
        """In the order in which they ran. Nothing, if the command did not use this runner."""
        raise NotImplementedError


class Rerun(NamedTuple):
    """How to run a verify command for a plugin."""

    only: Selection | None = None
    timeout: float | None = None
