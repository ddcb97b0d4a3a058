"""An event as one timestamped line."""

from __future__ import annotations

import time

from bucket_core import Event, Notice, PhaseStarted, RunStarted, TaskFinished, one_line


def describe(event: Event) -> str | None:
    match event:
        case RunStarted():
            text = f"run started on {event.base or 'this folder'}"
        case PhaseStarted():
            text = f"{event.task_id}: {event.phase}"
        case TaskFinished():
            text = f"{event.task_id}: {event.outcome.upper()} {event.reason}"
        case Notice():
            text = f"note: {event.text}"
        case _:
            return None
    return f"{time.strftime('%H:%M:%S', time.localtime(event.time))} {one_line(text, 300)}"
