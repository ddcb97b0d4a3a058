"""Running the verify commands and judging what they say."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from ..project.config import Check
from ..repo.shell import Shell
from ..system.text import tail


class Tests(NamedTuple):
    """The test ids in one JUnit file."""

    ran: set[str]
    failed: set[str]


@dataclass
class Verification:
    failure: str = ""
    """Empty when everything passed."""
    passed: list[str] = field(default_factory=list)
    tests: dict[str, Tests] = field(default_factory=dict)


Baseline = Callable[[Check, Tests], Tests | None]
"""The base's results for a command, against which new results are judged."""


def verify(shell: Shell, checks: list[Check], baseline: Baseline, task_id: str = "") -> Verification:
    """Stop at the first command that fails twice in a row."""
    verification = Verification()
    for check in checks:
        failure, tests = _run(shell, check, baseline, task_id)
        if failure:
            failure, tests = _run(shell, check, baseline, task_id)
            if failure:
                return Verification(failure)
            shell.site.notice(f"flaky: `{check.run}` failed and then passed on the same code")
        known = f" (but for {len(tests.failed)} known failures)" if tests and tests.failed else ""
        verification.passed.append(check.run + known)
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
