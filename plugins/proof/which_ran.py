"""The first check: which tests ran, against the base."""

from __future__ import annotations

from collections.abc import Iterator

from bucket_core import CommandRun, Objection, TestResult

from .comparison import Comparison, function_of
from .wording import code, counted, either, named


def no_longer_run(comparison: Comparison, all_still_pass: bool) -> list[Objection]:
    commands = [command for command in comparison.reporting if command in comparison.reruns.commands]
    found = list(_compare(comparison, commands, all_still_pass))
    if all(objection.action == "note" for objection in found):
        return found
    # A test may have skipped itself for a passing reason, or for a file that only the agent's worktree had.
    for command in commands:
        comparison.before(command, again=True)
        comparison.after(command, again=True)
    return list(_compare(comparison, commands, all_still_pass))


def _running(runs: list[CommandRun]) -> dict[str, TestResult]:
    return {test.id: test for run in runs for test in run.tests.values() if test.name and test.outcome != "skipped"}


def _compare(comparison: Comparison, commands: list[str], all_still_pass: bool) -> Iterator[Objection]:
    before, after = (_running([run(command) for command in commands]) for run in (comparison.before, comparison.after))
    if not (stopped := [test for name, test in before.items() if name not in after]):
        return
    leave, edited = comparison.leave, comparison.sides.tests
    covered = {test for test in stopped if leave.covers(test, edited)}
    if silent := [c for c in commands if _running([comparison.before(c)]) and not comparison.after(c).tests]:
        ran = counted(len(_running([comparison.before(silent[0])])), "test")
        reason = f"{code(silent[0])} no longer reports any test, and ran {ran} on the base"
        yield leave.objection(len(covered) == len(stopped), reason, "no-tests-run", _edit(comparison, []))
        return
    now_skipped = {name for command in commands for name in comparison.after(command).having("skipped")}
    skipped = [test for test in stopped if test.id in now_skipped]
    for allowed in (False, True):
        if tests := [test for test in skipped if (test in covered) == allowed]:
            reason = f"{named(tests)} {either(tests, 'is', 'are')} now skipped, or allowed to fail"
            yield leave.objection(allowed, reason, "test-skipped", _edit(comparison, tests))
    gone, new = [test for test in stopped if test.id not in now_skipped], after.keys() - before.keys()
    if len(gone) > len(new):
        counts = f"{counted(len(after), 'test')} {either(after, 'runs', 'run')} where the base ran {len(before)}"
        reason = f"{counts}: {named(gone)} {either(gone, 'is', 'are')} gone"
        yield leave.objection(len(set(gone) - covered) <= len(new), reason, "fewer-tests", _edit(comparison, gone))
    elif gone and all_still_pass:
        reason = f"{named(gone)} {either(gone, 'was', 'were')} renamed, moved or replaced, and no fewer tests run"
        yield Objection("note", reason, "tests-renamed")


def _edit(comparison: Comparison, tests: list[TestResult]) -> str:
    own = {test.file for test in tests}.intersection(comparison.versions.paths)
    return comparison.versions.edit(own or comparison.sides.tests, list(map(function_of, tests)))
