"""Running the verify commands and judging what they say."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..git.shell import Shell
from ..model.config import Check
from ..model.job import Tests
from ..model.testing import CommandRun
from ..project.detect import detect_commands
from ..system.excerpt import excerpt
from .failure_log import keep_failure
from .known import beyond_known_failures, read_tests
from .results import Observed, observe


@dataclass
class Verification:
    failure: str = ""
    """Empty when everything passed."""
    passed: dict[Check, str] = field(default_factory=dict)
    """Each command that passed, with its line for the report."""
    tests: dict[str, Tests] = field(default_factory=dict)
    runs: dict[str, CommandRun] = field(default_factory=dict)
    """Of each command that was run, whether it passed or not."""
    rewritten: bool = False
    """The failure is that it changed tracked files."""


Baseline = Callable[[Check, Tests], Tests | None]
"""The base's results for a command, against which new results are judged."""


class Commands(NamedTuple):
    setup: list[str]
    checks: list[Check]


def commands_for(shell: Shell, checks: Iterable[Check], detect: bool) -> Commands:
    """With `detect`, also those that the files in the shell's folder suggest."""
    setup = shell.host.config.setup
    if not detect:
        return Commands(setup, list(checks))
    found = detect_commands(shell.cwd)
    return Commands(
        setup or found["setup"], list(dict.fromkeys([*checks, *map(Check.model_validate, found["verify"])]))
    )


def verify(shell: Shell, checks: Iterable[tuple[Check, str]], baseline: Baseline) -> Verification:
    """Run each check once, with its `BUCKET_TASK_ID`, and stop at the first that fails."""
    verification = Verification()
    for check, task_id in checks:
        observed = observe(shell, check, task_id)
        verification.runs[check.run] = observed.run
        tests = _tests_in(observed, check, shell.cwd)
        known = baseline(check, tests or Tests()) if tests or check.junit else None
        if fault := _fault(observed, tests, known):
            headline, output = f"`{check.run}` {fault}", observed.done.stdout
            if task_id:
                keep_failure(shell, task_id, headline, output)
            failed = (tests.failed if tests else observed.run.having("failed")) - (known or Tests()).failed
            return Verification(f"{headline}\n{excerpt(output, failed)}", runs=verification.runs)
        remark = f" (but for {len(tests.failed)} known failures)" if tests and tests.failed else ""
        verification.passed[check] = check.run + remark
        if tests:
            verification.tests[check.run] = tests
    return verification


def _tests_in(observed: Observed, check: Check, folder: Path) -> Tests | None:
    """Without a JUnit file, failures can be known only of a command that exits with 0 in spite of them."""
    if observed.cases is not None:
        return read_tests(observed.cases, check, observed.done, folder)
    failed = frozenset(observed.run.having("failed"))
    return Tests(failed=failed, exit_codes=frozenset([0])) if failed and observed.run.ok else None


def _fault(observed: Observed, tests: Tests | None, known: Tests | None) -> str:
    fault = f"failed with exit code {observed.done.code}" if observed.done.code else ""
    if known and known.failed and (tests or not fault):
        all_loaded = observed.by_runner and all(test.name for test in observed.run.tests.values())
        return beyond_known_failures(tests or Tests(), known, all_loaded) or ("" if tests and tests.failed else fault)
    if not fault and observed.run.having("failed"):
        return "exits with code 0, but its tests fail"
    return fault
