"""The parts of a test's name."""

from __future__ import annotations

from bucket_core import TestResult


def function_of(test: TestResult) -> str:
    return test.name.partition("[")[0].rpartition("::")[2]


def family_of(test: TestResult) -> tuple[str, str]:
    """What the cases of one test share. Their own names may differ from run to run."""
    return test.file, test.name.partition("/" if test.file.endswith(".go") else "[")[0]
