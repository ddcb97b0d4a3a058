"""Progress on stderr: a live view on a terminal, and timestamped lines anywhere else."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from bucket_core import hookimpl

if TYPE_CHECKING:
    from bucket_core import Event


class Terminal:
    def __init__(self) -> None:
        self.live: Callable[[Event], None] | None = None

    @hookimpl
    def bucket_event(self, event: Event) -> None:
        from bucket_core import RunFinished, RunStarted

        from .lines import describe

        if isinstance(event, RunStarted) and sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
            from .live import LiveView

            self.live = LiveView(event).hear
        if self.live:
            self.live(event)
        elif line := describe(event):
            with suppress(OSError):  # a closed pipe must not stop the night's work
                print(line, file=sys.stderr, flush=True)
        if isinstance(event, RunFinished):
            self.live = None
