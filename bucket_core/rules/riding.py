"""Whether one change carries another's work, however it got there: merged, cherry-picked or copied. Pure."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

SOME, MUCH = 100, 500
"""In bytes. Two agents may well write the same few lines."""
Lines = frozenset[bytes]


class FileChange(NamedTuple):
    blob: str | None
    size: int
    added: Lines = frozenset()
    removed: Lines = frozenset()
    """Both are empty for a binary or very large file."""


Files = Mapping[str, FileChange]


def carries(ours: Files, theirs: Files, not_in_base: Callable[[Lines], Collection[bytes]]) -> bool:
    """All of their change, a file just as it leaves it, or a good part of its new lines, in any file."""
    if theirs and all(path in ours and _includes(ours[path], change) for path, change in theirs.items()):
        return True
    blobs = {change.blob for change in ours.values()}
    added = frozenset().union(*(change.added for change in ours.values()))
    for path, change in theirs.items():
        if change.size and path in ours and ours[path].blob == change.blob:
            return True
        if change.size >= SOME and not change.added and not change.removed and change.blob in blobs:
            return True
        shared = change.added & added
        is_a_good_part = _weight(shared) >= max(SOME, min(MUCH, _weight(change.added) / 2))
        if is_a_good_part and _weight(not_in_base(shared)) >= SOME:
            return True
    return False


def _includes(ours: FileChange, theirs: FileChange) -> bool:
    has_lines = bool(theirs.added or theirs.removed)
    return ours.blob == theirs.blob or (has_lines and theirs.added <= ours.added and theirs.removed <= ours.removed)


def _weight(lines: Collection[bytes]) -> int:
    return sum(map(len, lines))
