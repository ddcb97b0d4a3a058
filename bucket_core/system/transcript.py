"""A log's records as lines for a person.

Only a heading starts in the first column, and what a task or a program wrote is indented furthest.
"""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterable, Iterator

from .logs import Record
from .text import abridged, one_line, printable

LABELS = {
    "prompt": "The prompt:",
    "said": "It said:",
    "ran": "It ran:",
    "output": "That gave:",
    "did": "It reported:",
    "reply": "Its reply:",
    "command": "Bucket ran:",
    "failure": "That failed:",
    "outcome": "The outcome:",
    "printed": "Output:",
}
RAW_OPENINGS = {"printed": "", "command": "$ ", "reply": "\n--- reply ---\n", "failure": "\n--- failed ---\n"}
LONGEST_LINE = 2000


def within(records: Iterable[Record], attempt: int | None, phase: str | None) -> Iterator[Record]:
    is_wanted = attempt is None and phase is None
    for record in records:
        if record.kind == "phase":
            is_wanted = attempt in (None, record.attempt) and phase in (None, record.text.partition(" ")[0])
        if is_wanted:
            yield record


def raw_lines(records: Iterable[Record]) -> Iterator[str]:
    """What the programs printed, with only enough around it to tell whose it is."""
    for record in records:
        if record.kind == "phase":
            yield f"\n=== {_when(record)} {one_line(record.text)} ==="
        elif record.kind in RAW_OPENINGS:
            yield RAW_OPENINGS[record.kind] + printable(record.text.rstrip("\r").replace("\r", "\n"))


def readable_lines(records: Iterable[Record]) -> Iterator[str]:
    hides_events, last_kind, gap = False, "", ""
    recent: deque[str] = deque(maxlen=2000)
    for record in records:
        kind, text = record.kind, record.text
        if kind in ("phase", "prompt", "command", "events"):
            hides_events = kind == "events"
            recent.clear()
        if kind == "phase":
            attempt = f"Attempt {record.attempt}: " if record.attempt else ""
            yield f"{gap}=== {attempt}{one_line(text)} ({_when(record)}) ==="
            last_kind, gap = kind, "\n"
        elif kind in LABELS and not (kind == "printed" and hides_events and text.startswith("{")):
            if kind == "reply" and _repeats(text, recent):
                continue
            if kind != last_kind or kind not in ("printed", "did"):
                yield f"  {LABELS[kind]}"
            if kind in ("said", "printed"):
                recent.append(text[-LONGEST_LINE:])
            yield from _indented(abridged(text, 10, 20) if kind == "output" else text)
            last_kind = kind


def _when(record: Record) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(record.time))


def _repeats(reply: str, recent: Iterable[str]) -> bool:
    return "".join(printable(reply[-LONGEST_LINE:]).split()) in "".join(printable("".join(recent)).split())


def _indented(text: str) -> Iterator[str]:
    for line in text.split("\n"):
        shown = printable(line.rstrip("\r").rpartition("\r")[2])  # a progress bar draws its line again and again
        more = len(shown) - LONGEST_LINE
        yield f"      {shown[:LONGEST_LINE]}{f' [and {more} more characters]' if more > 0 else ''}".rstrip()
