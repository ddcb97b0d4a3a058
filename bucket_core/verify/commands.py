"""Running the verify commands and judging what they say."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from ..git.shell import Shell
from ..model.config import Check
from ..project.detect import detect_commands
from ..system.text import tail


class Tests(NamedTuple):
    """The test ids in one JUnit file."""

    ran: set[str]
    failed: set[str]


@dataclass
class Verification:
    failure: str = ""
    """Empty when everything passed."""
    passed: dict[Check, str] = field(default_factory=dict)
    """Each command that passed, with its line for the report."""
    tests: dict[str, Tests] = field(default_factory=dict)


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
    """Run each check with its `BUCKET_TASK_ID`, and stop at the first that fails twice in a row."""
    verification = Verification()
    for check, task_id in checks:
        failure, tests = _run(shell, check, baseline, task_id)
        if failure:
            failure, tests = _run(shell, check, baseline, task_id)
            if failure:
                return Verification(failure)
            shell.host.notice(f"flaky: `{check.run}` failed and then passed on the same code")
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
    tests = read_junit(report) if report and _stamp(report) != stale and not done.timed_out else None
    failed = f"`{check.run}` failed with exit code {done.code}\n{tail(done.stdout)}" if done.code else ""
    known = baseline(check, tests or Tests(set(), set())) if report else None
    if not known or not known.failed or (failed and not tests):
        return failed, tests
    if vanished := sorted(known.ran - (tests.ran if tests else set())):
        return f"`{check.run}` no longer runs these tests of the base: {', '.join(vanished[:20])}", tests
    if tests and (new := sorted(tests.failed - known.failed)):
        return f"`{check.run}` has new failures: {', '.join(new[:20])}\n{tail(done.stdout)}", tests
    return ("" if tests and tests.failed else failed), tests


def _stamp(file: Path | None) -> int | None:
    return file.stat().st_mtime_ns if file and file.is_file() else None


def read_junit(file: Path) -> Tests | None:
    try:
        cases = list(ElementTree.parse(file).iter("testcase"))
    except (OSError, ElementTree.ParseError):
        return None
    tests = Tests(set(), set())
    for case in cases:
        name = f"{case.get('classname', '')}::{case.get('name', '')}"
        if case.find("skipped") is None:
            tests.ran.add(name)
        if case.find("failure") is not None or case.find("error") is not None:
            tests.failed.add(name)
    # Pytest stops at a collection error, so such a file says nothing about the other tests.
    stopped = any(error.get("message") == "collection failure" for case in cases for error in case.iter("error"))
    return None if stopped else tests
