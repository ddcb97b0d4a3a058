"""The first check: which tests ran, against the base."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from bucket_core import Objection, TestResult

from .comparison import Comparison
from .names import family_of, function_of
from .wording import code, counted, either, named

MAY_SKIP = re.compile(r"^\+.*(\.(skip|Skip|runIf)\w*|\bskip:|skip(If|Unless|Test)\b|SkipTest|importorskip)", re.M)


def no_longer_run(comparison: Comparison, all_still_pass: bool) -> list[Objection]:
    commands = [command for command in comparison.reporting if command in comparison.reruns.commands]
    found = list(_compare(comparison, commands, all_still_pass))
    # A test may skip itself for a passing reason, and a new condition may depend on a file that only the agent had.
    is_trip = any(objection.action != "note" for objection in found)
    if not is_trip and not (commands and comparison.sides.tests and MAY_SKIP.search(comparison.change.patch)):
        return found
    for command in commands:
        comparison.after(command, again=True)
        if is_trip:
            comparison.before(command, again=True)
    return list(_compare(comparison, commands, all_still_pass))


def _running(tests: Iterable[TestResult]) -> dict[str, TestResult]:
    return {test.id: test for test in tests if test.name and test.outcome != "skipped"}


def _compare(comparison: Comparison, commands: list[str], all_still_pass: bool) -> Iterator[Objection]:
    old = [test for command in commands for test in comparison.old_tests(command).values()]
    now = [test for command in commands for test in comparison.after(command).tests.values()]
    before, after = _running(old), _running(now)
    if not (stopped := {test for name, test in before.items() if name not in after}):
        return
    leave, edited = comparison.leave, comparison.sides.tests
    covered = {test for test in stopped if leave.covers(test, edited)}
    for command in commands:
        if not comparison.after(command).tests and (ran := _running(comparison.old_tests(command).values())):
            reason = f"{code(command)} no longer reports any test, and ran {counted(len(ran), 'test')} on the base"
            yield leave.objection(covered == stopped, reason, "no-tests-run", _edit(comparison, []))
            return
    skipped, new = _skipped(stopped, old, now), [after[name] for name in after.keys() - before.keys()]
    for allowed, tests in ((False, skipped - covered), (True, skipped & covered)):
        if tests:
            reason = f"{named(tests)} {either(tests, 'is', 'are')} now skipped, or allowed to fail"
            yield leave.objection(allowed, reason, "test-skipped", _edit(comparison, tests))
    gone, families, paths = stopped - skipped, set(map(family_of, now)), set(comparison.versions.paths)
    if len(gone) > len(new):
        counts = f"{counted(len(after), 'test')} {either(after, 'runs', 'run')} where the base ran {len(before)}"
        reason = f"{counts}: {named(gone)} {either(gone, 'is', 'are')} gone"
        yield leave.objection(len(gone - covered) <= len(new), reason, "fewer-tests", _edit(comparison, gone))
    elif left_out := _left_out(gone, families, {*paths, *(test.file for test in new)}):
        reason = f"{named(left_out)} {either(left_out, 'is', 'are')} still there, but no longer run"
        yield leave.objection(left_out <= covered, reason, "test-skipped", _edit(comparison, []))
    elif all_still_pass and (renamed := {test for test in gone if _was_renamed(test, families, paths)}):
        reason = f"{named(renamed)} {either(renamed, 'was', 'were')} renamed, moved or replaced, and no fewer tests run"
        yield Objection("note", reason, "tests-renamed")


def _skipped(stopped: set[TestResult], old: list[TestResult], now: list[TestResult]) -> set[TestResult]:
    """A skipped file or class is one result, under a name of its own."""
    skips_before, skips = ([test for test in tests if test.outcome == "skipped"] for tests in (old, now))
    names, old_names = {test.id for test in skips}, {test.id for test in old}
    renamed_or_new = Counter(test.file for test in skips if test.id not in old_names)
    files = renamed_or_new - Counter(test.file for test in skips_before if test.id not in names)
    return {test for test in stopped if test.id in names or test.file in files}


def _left_out(gone: set[TestResult], families: set[tuple[str, str]], changed: set[str]) -> set[TestResult]:
    """Tests that went from a file that is unchanged and has gained none. Some setting must have dropped them."""
    in_test_files = (test for test in gone if test.file and not test.inline)
    return {test for test in in_test_files if test.file not in changed and family_of(test) not in families}


def _was_renamed(test: TestResult, families: set[tuple[str, str]], paths: set[str]) -> bool:
    return test.file in paths or family_of(test) not in families


def _edit(comparison: Comparison, tests: Collection[TestResult]) -> str:
    own = {test.file for test in tests}.intersection(comparison.versions.paths)
    return comparison.versions.edit(own or comparison.sides.tests, list(map(function_of, tests)))
