"""Tests, in plain words."""

from __future__ import annotations

from collections.abc import Collection

from bucket_core import TestResult, listing, one_line


def named(tests: Collection[TestResult]) -> str:
    names = sorted(test.name or test.file or "a test file" for test in tests)
    if len(set(names)) < len(names):
        names = sorted(test.id for test in tests)
    return listing(map(code, names))


def code(text: str) -> str:
    return f"`{one_line(text, 120)}`"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def either(things: Collection[object], one: str, several: str) -> str:
    return one if len(things) == 1 else several
