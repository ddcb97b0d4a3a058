"""Has unittest's runner write each test's result for Bucket, and run only those that Bucket asks for."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from functools import wraps
from types import ModuleType
from typing import Any


def attach(runner: ModuleType) -> None:
    run = runner.TextTestRunner.run

    @wraps(run)
    def run_and_report(self: Any, suite: Any) -> Any:
        reporting: Any = __import__("bucket_reporting")
        if not reporting.begin():
            return run(self, suite)
        if reporting.IS_RERUN:
            self.failfast = False
        if reporting.ONLY is not None:
            suite = _selected(suite, reporting.wants)
        started, make_result, rows = [], self._makeResult, []

        def make_watched_result() -> Any:
            result = make_result()
            start = result.startTest

            def start_test(test: Any) -> None:
                started.append(test)
                start(test)

            result.startTest = start_test
            return result

        self._makeResult = make_watched_result
        try:
            result = run(self, suite)
            rows = list(_rows(started, result))
            return result
        finally:
            self._makeResult = make_result
            reporting.finish(rows)

    runner.TextTestRunner.run = run_and_report


def _is_load_failure(test: Any) -> bool:
    """Or a module that skips itself."""
    return type(test).__name__ in ("_FailedTest", "ModuleSkipped")


def _file_of(test: Any) -> str:
    if _is_load_failure(test):
        files = (os.path.join(folder, *test._testMethodName.split(".")) + ".py" for folder in sys.path)
        return next((os.path.abspath(file) for file in files if os.path.isfile(file)), "")
    if hasattr(test, "_dt_test"):
        return os.path.abspath(test._dt_test.filename or "")
    module = type(test).__module__
    if type(test).__name__ == "_ErrorHolder":  # such as `setUpClass (module.Class)`
        module = test.id().rpartition("(")[2].rstrip(")")
        module = module if module in sys.modules else module.rpartition(".")[0]
    file = None if module.startswith("unittest.") else getattr(sys.modules.get(module), "__file__", None)
    return os.path.abspath(file) if file else ""


def _selected(suite: Any, wants: Any) -> Any:
    import unittest

    def leaves(test: Any) -> list[Any]:
        return [leaf for part in test for leaf in leaves(part)] if type(test) is unittest.TestSuite else [test]

    def is_wanted(test: Any) -> bool:
        if not isinstance(test, unittest.TestCase):  # a suite of the project's own kind, such as a parallel one
            return True
        return bool(wants(_file_of(test), None if _is_load_failure(test) else test._testMethodName))

    class Nothing(unittest.TestCase):
        """From Python 3.12 a run with no tests fails, and the commands after it must still run."""

        unreported = True

        def runTest(self) -> None:
            pass

    return unittest.TestSuite(list(filter(is_wanted, leaves(suite))) or [Nothing()])


def _rows(started: list[Any], result: Any) -> Iterator[tuple[str, str, str, bool]]:
    # By identity, since tests that differ only in their data may be equal.
    tests = {id(test): (test, "passed") for test in started if not hasattr(test, "unreported")}
    for test, _ in [*result.skipped, *result.expectedFailures]:
        if not hasattr(test, "test_case"):  # a subtest
            tests[id(test)] = (test, "skipped")
    for test in [*(test for test, _ in [*result.failures, *result.errors]), *result.unexpectedSuccesses]:
        test = getattr(test, "test_case", test)
        tests[id(test)] = (test, "failed")
    for test, outcome in tests.values():
        file, module = _file_of(test), type(test).__module__
        name = test.id()
        if name.startswith(module + "."):
            name = name[len(module) + 1 :].replace(".", "::", 1)
        inline = hasattr(test, "_dt_test") or module == "__main__" or _is_load_failure(test)
        yield file, "" if file and outcome == "failed" and _is_load_failure(test) else name, outcome, inline
