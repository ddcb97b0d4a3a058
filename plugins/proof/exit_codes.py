"""The second check, for what only an exit code shows: an unknown runner, or a step beside a known one."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from bucket_core import CommandRun, Objection, listing

from .comparison import Comparison
from .selection import readers_of_new_files
from .wording import code, either

COVERS_TOO_LITTLE = re.compile(r"coverage.*(threshold|fail|not (met|reached))|required test coverage", re.I)
NAMES_A_FAILURE = re.compile(r"[1-9]\d* (failing|failed|failures?)\b|\b(not ok|FAILED|AssertionError)\b|fail [1-9]")


def by_exit_code(comparison: Comparison, command: str, only_trips: bool) -> Iterator[Objection]:
    sides, leave = comparison.sides, comparison.leave
    if command in comparison.reruns.own_commands and not sides.calls_a_check(command):
        return  # such as a search of a test file, which its old version is meant to fail
    if not (edited := _needed(comparison, command, kept=())):
        return
    if not comparison.before(command).ok and not sides.base_had_tests:
        return
    kept = list(filter(leave.covers_file, edited))
    objected = _needed(comparison, command, kept) if kept else edited
    if objected or not only_trips:
        paths = objected or edited
        reason = f"{code(command)} passes only because {listing(sorted(paths))} {either(paths, 'was', 'were')} edited"
        yield leave.objection(not objected, reason, "test-edited", comparison.versions.edit(paths))


def _is_failure(run: CommandRun) -> bool:
    """The old tests may well cover too little of the new code, and that is no failure."""
    return not run.ok and not (COVERS_TOO_LITTLE.search(run.output) and not NAMES_A_FAILURE.search(run.output))


def _needed(comparison: Comparison, command: str, kept: Collection[str]) -> set[str]:
    """The edits without which the command fails, leaving out those that are `kept`."""
    sides = comparison.sides
    tests, set_up = set(sides.tests).difference(kept), set(sides.set_up).difference(kept)
    if not comparison.after(command).ok:  # its known failures hide any other
        return set()
    if command not in comparison.reporting:
        commit = sides.with_old(tests) if comparison.may_run_tests(command, tests) else ""
        if commit and _is_failure(comparison.run(command, commit)) and comparison.fails_twice(command, commit):
            return tests
    elif readers_of_new_files(comparison, others := tests - comparison.test_files - set_up) is None:
        # A step beside the known runner may read them.
        run = comparison.run(command, sides.with_old(tests))
        if _is_failure(run) and run.tests and not run.having("failed"):
            set_up |= others
    # The old tests may not suit a threshold or a linter, and the new ones may need a new setting. So both are tried.
    if set_up and not comparison.run(command, sides.with_old(tests | set_up)).ok:
        return set_up if comparison.fails_twice(command, sides.with_old(set_up)) else set()
    return set()
