"""The third check: the new and changed tests, on the old code."""

from __future__ import annotations

from collections.abc import Iterator

from bucket_core import CommandRun, Objection, Selection, TestResult

from .comparison import Comparison
from .names import function_of
from .parts import TEST_MODULE
from .selection import new_tests_concerned
from .wording import code, counted, either, named

WITHOUT = "without this change"


def proof_of(comparison: Comparison, bought: list[Objection]) -> list[Objection]:
    """Nothing is said of a change that has no code, or where there are no tests and none are required."""
    was_edited_to_pass = any(objection.action == "pr" for objection in bought)  # such a test is no evidence
    sides, reruns, required = comparison.sides, comparison.reruns, comparison.config.require_proof
    if not sides.code or not (required or comparison.reporting or reruns.own_commands or sides.project_has_tests):
        return []
    for command in [*reruns.commands, *reruns.own_commands]:
        evidence = not bought and _turned_green(comparison, command)
        if evidence := evidence or _fails_on_old_code(comparison, command, was_edited_to_pass):
            return [Objection("note", evidence, "proven")]
    reason = f"no {'new test' if was_edited_to_pass else 'test'} fails {WITHOUT}"
    reason += "" if sides.tests or was_edited_to_pass else ", and it adds none"
    if required:
        return [Objection("pr", f"{reason}, which `require_proof` leaves to a person", "unproven")]
    return [Objection("note", reason, "unproven")]


def own_checks_that_passed(comparison: Comparison) -> Iterator[Objection]:
    for command in comparison.reruns.own_commands:
        before = comparison.before(command)
        if before.ok and not before.having("failed"):
            yield Objection("note", f"its own check {code(command)} already passes on the base", "check-passed-before")


def _turned_green(comparison: Comparison, command: str) -> str:
    """What a person wrote to fail, and the change has made pass."""
    before, after = comparison.before(command), comparison.after(command)
    if fixed := [after.tests[name] for name in before.having("failed") & after.having("passed")]:
        return f"{named(fixed)} {either(fixed, 'fails', 'fail')} {WITHOUT}"
    is_untouched = not comparison.sides.tests and before.is_set_up
    return _command_fails(comparison, command) if is_untouched and after.ok and not before.ok else ""


def _command_fails(comparison: Comparison, command: str) -> str:
    whose = "its own check " if command in comparison.reruns.own_commands else ""
    return f"{whose}{code(command)} fails {WITHOUT}"


def _fails_on_old_code(comparison: Comparison, command: str, new_only: bool) -> str:
    sides = comparison.sides
    if command in comparison.reporting and comparison.after(command).tests:
        return _tests_that_fail(comparison, command, new_only)
    if command in comparison.reruns.own_commands:
        is_concerned = not comparison.before(command).ok
    else:
        is_concerned = comparison.may_run_tests(command, sides.tests)
    if not is_concerned or not sides.tests or new_only:
        return ""
    run = comparison.run(command, sides.old_code_with_new_tests())
    return _command_fails(comparison, command) if run.is_set_up and not run.ok and comparison.after(command).ok else ""


def _tests_that_fail(comparison: Comparison, command: str, new_only: bool) -> str:
    sides, old, after = comparison.sides, comparison.old_tests(command), comparison.after(command)
    new = [test for test in after.tests.values() if test.outcome == "passed" and test.id not in old]
    passing = new if new_only else [test for test in after.tests.values() if test.outcome == "passed"]
    only = new_tests_concerned(comparison, after)
    concerned = new or _among(passing, only)

    def failing_in(run: CommandRun, is_whole: bool) -> str:
        failing = [test for test in passing if test.id in run.tests and run.tests[test.id].outcome == "failed"]
        failing = failing or _never_ran(run, concerned, is_whole)
        return _described(failing, set(new), run) if failing else ""

    needs_all = bool(set(sides.tests) - comparison.test_files)  # a data file or a helper may be what changed
    if only:
        run = comparison.run(command, sides.old_code_with_new_tests(), only)
        if evidence := failing_in(run, is_whole=False):
            return evidence
        needs_all |= not run.ok and any(test.id not in run.tests for test in concerned)  # an earlier step stopped it
    if needs_all and (evidence := failing_in(comparison.run(command, sides.old_code_with_new_tests()), is_whole=True)):
        return evidence
    in_new_files = [test for test in new if test.inline] if _adds_rust_tests(comparison) else []
    return _described(in_new_files, set(new), CommandRun(ok=False)) if in_new_files else ""


def _among(tests: list[TestResult], only: Selection) -> list[TestResult]:
    return [
        test for test in tests if test.file in only and function_of(test) in (only[test.file] or [function_of(test)])
    ]


def _never_ran(run: CommandRun, tests: list[TestResult], is_whole: bool) -> list[TestResult]:
    """Those that did not load or did not end."""
    broken = {test.file for test in run.tests.values() if not test.name}
    if not run.is_set_up:
        return []
    all_broke = run.timed_out or "" in broken or (is_whole and not run.tests and not run.ok)
    return [test for test in tests if test.id not in run.tests and (all_broke or test.file in broken)]


def _adds_rust_tests(comparison: Comparison) -> bool:
    """The tests inside a new source file cannot be had without it."""
    versions = comparison.versions
    added = [path for path in comparison.sides.code if path.endswith(".rs") and not versions.has(versions.old, path)]
    return any(TEST_MODULE.search(versions.text(versions.new, path)) for path in added)


def _described(failing: list[TestResult], new: set[TestResult], run: CommandRun) -> str:
    counts = {"new test": len(new.intersection(failing)), "changed test": len(set(failing) - new)}
    subject = " and ".join(counted(number, noun) for noun, number in counts.items() if number)
    sentence = f"{subject} {either(failing, 'fails', 'fail')} {WITHOUT}"
    if run.timed_out:
        return f"{sentence}, by running out of time"
    return sentence if any(test.id in run.tests for test in failing) else f"{sentence}, by not loading"
