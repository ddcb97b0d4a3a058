"""What the executors share beyond `request.run`."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable, Sequence
from typing import Any

from bucket_core import Finding

Json = dict[str, Any]


def json_lines(on_event: Callable[[Json], bool | None]) -> Callable[[str], bool | None]:
    """An `on_line` for agents that print one JSON object a line. Any other line is only logged."""

    def on_line(line: str) -> bool | None:
        try:
            event = json.loads(line) if line.startswith("{") else None
        except (ValueError, RecursionError):
            return None
        return on_event(event) if event else None

    return on_line


def installed(argv: Sequence[str], fix: str) -> Finding:
    """A relative path is looked up in each worktree, so it cannot be checked here."""
    found = ("/" in argv[0] and not argv[0].startswith("/")) or bool(shutil.which(argv[0]))
    return Finding(found, f"`{argv[0]}` is {'installed' if found else 'not installed, or not on the PATH'}", fix)
