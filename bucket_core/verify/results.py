"""Running one verify command so that its test runners report each test."""

from __future__ import annotations

import os
import shlex
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

from ..git.shell import Shell
from ..model.agent import Completed
from ..model.config import Check
from ..model.testing import CommandRun, Reporting, Rerun, TestResult, TestRunner
from ..project.blame import blaming
from ..system.excerpt import excerpt
from ..system.files import delete, private_dir
from .junit import cases_in, has_failed, name_of


class Observed(NamedTuple):
    done: Completed
    run: CommandRun
    cases: list[Element] | None
    """Those of the JUnit file, if it wrote one."""
    by_runner: bool
    """Whether a test runner's own reporter gave the results."""


def observe(shell: Shell, check: Check, task_id: str, rerun: Rerun | None = None) -> Observed:
    runners: list[TestRunner] = shell.host.project.plugins.gather("bucket_test_runners", TestRunner)
    delete(folder := shell.scratch / "reports")
    only, timeout = rerun or Rerun()
    reporting = Reporting(check.run, shell.cwd, private_dir(folder), check.junit, only, is_rerun=bool(rerun))
    for runner in runners:
        with blaming("prepare", type(runner).__module__):
            runner.prepare(reporting)
    report = shell.cwd / check.junit if check.junit else None
    if report and report.resolve().is_relative_to(shell.cwd):
        report.unlink(missing_ok=True)
    stale, started = _stamp(report), time.monotonic()
    done = shell.line(check.run, task_id, _script(reporting), timeout)
    seconds, reporting.output = time.monotonic() - started, done.stdout
    cases = cases_in(report) if report and _stamp(report) != stale and not done.timed_out else None
    reported: list[TestResult] = []
    for runner in runners:
        with blaming("read", type(runner).__module__):
            reported += runner.read(reporting)
    tests = _by_id(reported or _from_junit(cases or [], shell.cwd), may_be_retried=not done.code and only is None)
    output = excerpt(done.stdout) if done.code else ""
    return Observed(
        done, CommandRun(not done.code, tests, seconds, bool(done.timed_out), output), cases, bool(reported)
    )


def _by_id(results: Iterable[TestResult], may_be_retried: bool) -> dict[str, TestResult]:
    """A command may run a test twice: in another mode, or once more after it failed."""
    tests: dict[str, TestResult] = {}
    for test in results:
        earlier = tests.get(test.id)
        if not earlier or (test.outcome != "skipped" and (may_be_retried or earlier.outcome != "failed")):
            tests[test.id] = test
    return tests


def _script(reporting: Reporting) -> str:
    """The shell sets its own variables, so that they hold under any `wrap` that shows the folder."""
    if not reporting.prelude:
        return reporting.command
    (file := reporting.folder / "prelude.sh").write_bytes(os.fsencode("\n".join(dict.fromkeys(reporting.prelude))))
    quoted = shlex.quote(str(file))
    return f"if [ -r {quoted} ]; then . {quoted}; fi; {reporting.command}"


def _stamp(file: Path | None) -> int | None:
    return file.stat().st_mtime_ns if file and file.is_file() else None


def _from_junit(cases: list[Element], cwd: Path) -> Iterator[TestResult]:
    seen: dict[str, int] = {}
    for case in cases:
        name = name_of(case).removeprefix("::")
        seen[name] = seen.get(name, 0) + 1
        name += f" ({seen[name]})" if seen[name] > 1 else ""
        file = os.path.relpath(cwd / case.get("file", ""), cwd) if case.get("file") else ""
        # Such a file may name the source that was tested, so only its name can make it a test file.
        result = TestResult(file, name, "failed" if has_failed(case) else "passed", inline=True)
        yield result._replace(outcome="skipped") if case.find("skipped") is not None else result
