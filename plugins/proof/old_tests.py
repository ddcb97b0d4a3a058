"""The second check: the base's tests and test set-up, on the new code."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from bucket_core import CommandRun, Objection, TestResult, listing

from .comparison import Comparison
from .exit_codes import by_exit_code
from .names import family_of, function_of
from .selection import old_tests_concerned
from .wording import either, named


def bought_by_edits(comparison: Comparison) -> list[Objection]:
    sides, reruns, found = comparison.sides, comparison.reruns, list[Objection]()
    if not sides.tests and not sides.set_up:
        return []
    for command in [*reruns.commands, *reruns.own_commands]:
        by_test = list(_by_test(comparison, command)) if command in comparison.reporting else []
        found += by_test
        if all(objection.action == "note" for objection in by_test):
            found += by_exit_code(comparison, command, only_trips=bool(by_test))
    return found


def _by_test(comparison: Comparison, command: str) -> Iterator[Objection]:
    leave, edited = comparison.leave, comparison.sides.tests
    broken = _broken(comparison, command, edited)
    objected = [test for test in broken if not leave.covers(test, edited)]
    if objected and any(map(leave.names, edited)):  # it may pass through an edit that is allowed, such as of its data
        objected = _broken(comparison, command, [path for path in edited if not leave.names(path)])
        objected = [test for test in objected if not leave.covers(test, edited)]
    for allowed, tests in ((False, objected), (True, sorted(set(broken) - set(objected)))):
        if tests:
            own_files = {test.file for test in tests}.intersection(edited)
            shown = own_files | (set(edited) - comparison.test_files) or edited
            edit = comparison.versions.edit(shown, list(filter(None, map(function_of, tests))))
            yield leave.objection(allowed, _explained(comparison, command, tests, shown), "test-edited", edit)


def _broken(comparison: Comparison, command: str, restored: Collection[str]) -> list[TestResult]:
    """The old tests that fail on the new code, but not as the change has them. A nameless one stands for them all."""
    before, after = comparison.before(command), comparison.after(command)
    only = None if comparison.is_partial(command) else old_tests_concerned(comparison, restored, before)
    if not restored or only == {}:
        return []

    def failures(run: CommandRun, is_part: bool = False) -> list[TestResult]:
        failed = [run.tests[name] for name in sorted(run.having("failed") - after.having("failed"))]
        old = [test for test in failed if test.id in before.tests or not (test.inline and test.name and test.file)]
        # A step that fails on a part of the suite, such as a coverage threshold, may keep later tests from running.
        is_in_doubt = is_part and not run.ok and after.ok
        was_cut_short = run.timed_out or is_in_doubt or (before.tests and not run.tests)
        return old or ([TestResult("", "", "failed")] if was_cut_short else [])

    commit = comparison.sides.with_old(restored)
    if not (first := failures(comparison.run(command, commit, only), is_part=only is not None)):
        return []
    # All of them and alone, since a test may be flaky, or need the tests that run before it.
    second = failures(comparison.run(command, commit, again=True))
    families = set(map(family_of, first))
    return [test for test in second if family_of(test) in families] if all(test.name for test in first) else second


def _explained(comparison: Comparison, command: str, tests: list[TestResult], edited: Collection[str]) -> str:
    passing = comparison.after(command).having("passed")
    still_there = [test for test in tests if test.id in passing]
    gone = [test for test in tests if test.name and test.id not in passing]
    files = [test for test in tests if test.file and not test.name]
    cause = f"{listing(sorted(edited))} {either(edited, 'was', 'were')} edited"
    sentences = []
    if still_there:
        itself = all(_was_edited(comparison, test) for test in still_there)
        why = either(still_there, "it was edited", "they were edited") if itself else cause
        sentences.append(f"{named(still_there)} {either(still_there, 'passes', 'pass')} only because {why}")
    if gone:
        fate = either(gone, "fails on the new code, and no longer runs", "fail on the new code, and no longer run")
        sentences.append(f"{named(gone)} {fate}")
    if files and all(test.file.endswith(".go") for test in files):  # one fault fails all the files of a package
        sentences.append(f"the base's tests do not build or finish on the new code, and {cause}")
    elif files:
        sentences.append(f"the base's {named(files)} {either(files, 'does', 'do')} not load or finish on the new code")
    return "; ".join(sentences) or f"the base's tests do not run to their end on the new code, and {cause}"


def _was_edited(comparison: Comparison, test: TestResult) -> bool:
    return test.file.endswith(".py") and function_of(test) in comparison.python_edit(test.file).changed
