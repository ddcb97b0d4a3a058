"""A log holds what programs print, line by line, and between those lines Bucket's own records.

A record is a separator, one JSON object and a line end. The separator is taken out of what programs print, so that
none of them can forge one.
"""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from .files import append_private, private_dir
from .text import ends_of

SEPARATOR = "\x1e"
LONGEST_TEXT = 400_000
LONGEST_LINE = 8 * 2**20
LARGEST_LOG = 32 * 2**20
"""Beyond this, the next phase starts a new file. One older file is kept."""

Kind = Literal[
    "phase", "prompt", "events", "reply", "command", "failure", "outcome", "printed", "did", "said", "ran", "output"
]


class Record(NamedTuple):
    kind: Kind
    """`events` says that the call's program prints JSON lines. `printed` is a line that is no record."""
    text: str = ""
    attempt: int = 0
    time: float = 0
    """These two are given for a `phase`."""


def older_part(path: Path) -> Path:
    return path.with_name(f"{path.name}.1")


def open_phase(path: Path, title: str, attempt: int = 0) -> BinaryIO:
    private_dir(path.parent)
    with suppress(FileNotFoundError):
        if path.stat().st_size > LARGEST_LOG:
            path.replace(older_part(path))
    log = append_private(path)
    write_record(log, Record("phase", title, attempt, time.time()))
    return log


def write_record(log: BinaryIO, record: Record) -> int:
    """Returns its size."""
    fields = {
        key: value for key, value in record._replace(text=ends_of(record.text, LONGEST_TEXT))._asdict().items() if value
    }
    return log.write(f"{SEPARATOR}{json.dumps(fields, ensure_ascii=False)}\n".encode(errors="replace"))


def read_records(path: Path, more_may_come: Callable[[], bool]) -> Iterator[Record]:
    """From the oldest that is kept. At the end of the file it waits, for as long as more may come."""
    with suppress(FileNotFoundError), older_part(path).open("rb") as file:
        yield from _records_in(file, lambda: False)
    has_moved_on = True
    while has_moved_on:
        with path.open("rb") as file:
            yield from _records_in(file, lambda: more_may_come() and not _was_replaced(file, path))
            has_moved_on = _was_replaced(file, path)


def _was_replaced(file: BinaryIO, path: Path) -> bool:
    try:
        return not os.path.samestat(os.fstat(file.fileno()), path.stat())
    except FileNotFoundError:
        return False


def _records_in(file: BinaryIO, more_may_come: Callable[[], bool]) -> Iterator[Record]:
    is_growing, line = True, b""
    while is_growing:
        is_growing = more_may_come()  # asked first, so that the last reading gets all that was written
        while piece := file.readline(LONGEST_LINE):
            line += piece
            if line.endswith(b"\n") or len(line) >= LONGEST_LINE:
                yield from _parse(line)
                line = b""
        if is_growing:
            time.sleep(0.2)
    yield from _parse(line) if line else ()


def _parse(line: bytes) -> Iterator[Record]:
    """A program's last line may have no end, and then a record follows on the same line."""
    printed, *records = line.decode(errors="replace").removesuffix("\n").split(SEPARATOR)
    if printed or not records:
        yield Record("printed", printed)
    for text in records:
        try:
            yield Record(**json.loads(text))
        except (ValueError, TypeError):  # it was cut short, or the log is of version 1
            yield Record("printed", text)
