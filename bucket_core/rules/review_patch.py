"""A change as a reviewer is shown it. No one file may crowd out the others. Pure."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from ..model.change import ChangedFile
from .patches import files_in

LARGEST_PATCH = 200_000
ALWAYS_SHOWN = 3000
"""A generated file's change is shown like any other, if it has no more characters than this."""
GENERATED_MARK = re.compile(
    r"^@@ -[01]\b.*\n(?:.*\n){0,5}?[ +].{0,200}(?:@generated|(?i:generated).{0,200}DO NOT EDIT)", re.M
)


def large_files(files: Iterable[ChangedFile]) -> list[str]:
    return [file.path for file in files if len(file.patch) > ALWAYS_SHOWN]


def for_review(patch: str, marked_generated: Collection[str], command: str) -> str:
    """`command` shows the whole change."""
    parts = []
    for file in files_in(patch):
        part = file.patch
        generated = file.is_generated or file.path in marked_generated or GENERATED_MARK.search(part[:3000])
        parts.append(_cut(part, 0, "looks generated") if generated and len(part) > ALWAYS_SHOWN else part)
    most = _fair_size([len(part) for part in parts])
    shown = "".join(part if len(part) <= most else _cut(part, most, "is long") for part in parts)
    if len(shown) > 2 * LARGEST_PATCH:  # there are too many files even to mention
        shown = shown[: 2 * LARGEST_PATCH] + "\n"
    return shown if shown == patch else f"{shown}[To see all of a file's change: {command} -- FILE]"


def _fair_size(sizes: list[int]) -> int:
    """The size to which the longest parts must be cut, so that all of them fit."""
    left = LARGEST_PATCH
    for number, size in enumerate(sorted(sizes)):
        if size > (share := left // (len(sizes) - number)):
            return share
        left -= size
    return LARGEST_PATCH


def _cut(part: str, size: int, why: str) -> str:
    kept = part[: max(part.rfind("\n", 0, size), part.find("\n")) + 1]
    rest = "\n" + re.sub(r"^(?:\+\+\+|---) .*\n", "", part[len(kept) :], count=0 if size else 2, flags=re.M)
    added, removed = rest.count("\n+"), rest.count("\n-")
    return f"{kept}[This file {why}, so {added} added and {removed} removed lines are left out.]\n"
