"""Which tests a change to the test side concerns. In doubt, more of them are run."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from pathlib import PurePosixPath

from bucket_core import CommandRun

from .comparison import Comparison
from .names import function_of

MOST_NEW_FILES = 100
LISTINGS = ("glob", "Glob", "listdir", "iterdir", "scandir", "walk", "Walk", "readdir", "ReadDir", "read_dir", "/*")
Names = set[str] | None
"""Test functions, or `None` for the whole file."""


def old_tests_concerned(comparison: Comparison, edited: Collection[str], before: CommandRun) -> dict[str, Names] | None:
    """`None` is the whole suite, which a helper, a fixture, a data file or a setting may concern."""
    versions, others = comparison.versions, set(edited) - comparison.test_files
    readers = readers_of_new_files(comparison, others)
    if readers is None:
        return None
    selected: dict[str, Names] = dict.fromkeys(readers)
    its_files = {test.file for test in before.tests.values()}
    functions = {(test.file, function_of(test)) for test in before.tests.values()}
    for path in comparison.test_files.intersection(edited):
        names: Names = None
        if path.endswith(".py"):
            edit = comparison.python_edit(path)
            if edit.reaches_out:
                return None
            if edit.old_tests is not None:  # a new function may override an inherited test
                names = edit.old_tests | {name for name in edit.changed if (path, name) in functions}
        if path.endswith(".go"):  # the tests of a package are one program
            selected |= {file: None for file in its_files if os.path.dirname(file) == os.path.dirname(path)}
        elif versions.has(versions.old, path) and (names is None or names):
            users = _users_of(comparison, path)
            if not comparison.test_files.issuperset(users):
                return None
            selected = {path: names} | selected | dict.fromkeys(users)
    # Whatever has turned green is tried, wherever it is.
    selected |= {test.file: None for test in before.tests.values() if test.outcome == "failed"}
    if "" in selected:
        return None
    return {file: names for file, names in selected.items() if file in its_files}


def readers_of_new_files(comparison: Comparison, paths: Collection[str]) -> set[str] | None:
    """The old test files that may come upon these helpers or data files. `None` if anything else may.

    An old file finds a new one only by its name, its ending or its folder, or by listing a folder.
    """
    versions, sides = comparison.versions, comparison.sides
    if not paths:
        return set()
    if len(paths) > MOST_NEW_FILES or not comparison.test_files:  # of a runner that only writes JUnit, little is known
        return None
    if any(sides.is_loaded_unasked(p) or versions.has(versions.old, p) for p in paths):
        return None
    files = list(map(PurePosixPath, paths))
    words = {file.suffix for file in files} - {"", ".py"} | {part for file in files for part in file.parent.parts}
    readers = set(filter(sides.is_run_by_verify, versions.mentioning([*words - {"test", "tests"}, *LISTINGS])))
    readers.update(versions.mentioning({file.name.partition(".")[0] for file in files}))
    return readers if readers <= comparison.test_files else None


def _users_of(comparison: Comparison, path: str) -> set[str]:
    """The other files of the test side that may import this one, or one that does."""
    users, waiting = {path}, [path]
    while waiting:
        stem, suffix = os.path.splitext(os.path.basename(waiting.pop()))
        found = set(filter(comparison.sides.is_test, comparison.versions.mentioning([stem], suffix))) - users
        importing = re.compile(rf"\b(import|from|require|mod|use)\b.*\b{re.escape(stem)}\b").search
        found = {file for file in found if importing(comparison.versions.text(comparison.versions.old, file))}
        users |= found
        waiting += found
    return users - {path}


def new_tests_concerned(comparison: Comparison, after: CommandRun) -> dict[str, Names]:
    """The new and changed tests, in the test files that were edited."""
    selected = dict[str, Names]()
    its_files = {test.file for test in after.tests.values() if not test.inline}
    for path in its_files.intersection(comparison.sides.tests):
        names = comparison.python_edit(path).new_tests if path.endswith(".py") else None
        if names is None or names:
            selected[path] = names
    return selected
