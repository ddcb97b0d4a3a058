"""Autonomy for trackers that have labels but no field for it."""

from __future__ import annotations

import re
from collections.abc import Iterable

STRICTEST_FIRST = ("human-only", "autonomous/pr", "supervised")


def autonomy_from(labels: Iterable[str]) -> str:
    """`autonomy:LEVEL`, or the bare level. A level that does not exist is passed on, to be reported as an error."""
    found = (re.fullmatch(r"autonomy: *(.+)|(human-only|supervised|autonomous/.+)", label.lower()) for label in labels)
    levels = {match[1] or match[2] for match in found if match}
    return min(levels - set(STRICTEST_FIRST), default=None) or min(
        levels, key=STRICTEST_FIRST.index, default="supervised"
    )
