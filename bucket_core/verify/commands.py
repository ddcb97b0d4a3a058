"""Running the verify commands and judging what they say."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..git.shell import Shell
from ..model.config import Check
from ..model.job import Tests
from ..project.detect import detect_commands
from ..system.excerpt import excerpt
from .failure_log import keep_failure
from .known import beyond_known_failures, read_tests


@dataclass
class Verification:
    failure: str = ""
    """Empty when everything passed."""
    passed: dict[Check, str] = field(default_factory=dict)
    """Each command that passed, with its line for the report."""
    tests: dict[str, Tests] = field(default_factory=dict)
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
        failure, tests = _run(shell, check, baseline, task_id)
        if failure:
            return Verification(failure)
        known = f" (but for {len(tests.failed)} known failures)" if tests and tests.failed else ""
        verification.passed[check] = check.run + known
        if tests:
            verification.tests[check.run] = tests
    return verification


def _run(shell: Shell, check: Check, baseline: Baseline, task_id: str) -> tuple[str, Tests | None]:
    report = shell.cwd / check.junit if check.junit else None
    if report and report.resolve().is_relative_to(shell.cwd):
        report.unlink(missing_ok=True)
    stale = _stamp(report)
    done = shell.line(check.run, task_id)
    is_new = report and _stamp(report) != stale and not done.timed_out
    tests = read_tests(report, check, done, shell.cwd) if report and is_new else None
    known = baseline(check, tests or Tests()) if report else None
    fault = f"failed with exit code {done.code}" if done.code else ""
    if known and known.failed and (tests or not fault):
        fault = beyond_known_failures(tests or Tests(), known) or ("" if tests and tests.failed else fault)
    if not fault:
        return "", tests
    headline = f"`{check.run}` {fault}"
    if task_id:
        keep_failure(shell, task_id, headline, done.stdout)
    new_failures = (tests or Tests()).failed - (known or Tests()).failed
    return f"{headline}\n{excerpt(done.stdout, new_failures)}", tests


def _stamp(file: Path | None) -> int | None:
    return file.stat().st_mtime_ns if file and file.is_file() else None
