"""The part of a failing command's output that is worth reading."""

from __future__ import annotations

import re
from collections.abc import Iterable

from .text import listing, printable

FIRST_LINES, LAST_LINES, MOST_PICKED = 40, 60, 40
LONGEST_LINE = 300
NAMES_A_FAILURE = re.compile(
    r"^\W*(?:FAIL(?:ED|URE)?|ERROR|not ok)\b|\b(?:FAILED|panicked at|AssertionError)\b|"
    r"^\s*[●✕✖✗\u00d7] |\berror(?:\[\w+\]| TS\d+)?: "
)


def excerpt(output: str, failed_tests: Iterable[str] = ()) -> str:
    """Its start, its end, and the lines between them that name a failure."""
    redrawn = (line.rstrip("\r").rpartition("\r")[2] for line in output.strip().split("\n"))  # as progress bars are
    lines = [_shortened(printable(line)) for line in redrawn]
    middle = lines[FIRST_LINES:-LAST_LINES]
    if len(middle) > MOST_PICKED:
        picked = list(dict.fromkeys(filter(NAMES_A_FAILURE.search, middle)))[:MOST_PICKED]
        note = f"[{len(middle)} lines left out{', but for these:' if picked else ''}]"
        lines[FIRST_LINES:-LAST_LINES] = [note, *picked, "[…]"] if picked else [note]
    names = sorted(name.strip(":") for name in failed_tests)
    return "\n".join([f"Failing tests: {listing(names, MOST_PICKED)}", *lines] if names else lines)


def _shortened(line: str) -> str:
    return line if len(line) <= 2 * LONGEST_LINE else f"{line[:LONGEST_LINE]}…{line[-LONGEST_LINE:]}"
