"""Printing. Text from tasks and agents never reaches the terminal as control codes."""

from __future__ import annotations

import errno
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from itertools import chain, islice
from typing import TextIO

import click

from ..system.text import one_line, printable

JSON_STREAM = "bucket.json"


@contextmanager
def _unless_closed(stream: TextIO) -> Iterator[None]:
    """A terminal or a pipe that has gone must change neither the work nor the exit code."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EIO, errno.EPIPE):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def flush() -> None:
    """Python would do this as it exits, and turn a failure into exit code 120."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with _unless_closed(stream):
            stream.flush()


def say(text: str = "") -> None:
    with _unless_closed(sys.stdout):
        click.echo(printable(text))


def warn(text: str) -> None:
    with _unless_closed(sys.stderr):
        click.echo(printable(text), err=True)


def say_styled(text: str) -> None:
    """For text that a renderer has already made safe."""
    with _unless_closed(sys.stdout):
        click.echo(text, nl=False, color=False if os.environ.get("NO_COLOR") else None)


def page(lines: Iterable[str]) -> None:
    """For lines that have been made safe. More than fit the terminal go through the user's pager."""
    import shutil

    rest, height = (f"{line}\n" for line in lines), shutil.get_terminal_size().lines - 2
    first = list(islice(rest, max(height, 1)))
    if len(first) >= height and sys.stdout.isatty():
        return click.echo_via_pager(chain(first, rest), color=False if os.environ.get("NO_COLOR") else None)
    say_styled("".join(first))
    while text := "".join(islice(rest, 1000)):
        say_styled(text)


def reserve_stdout(context: click.Context, _parameter: click.Parameter, as_json: bool) -> bool:
    """With `--json`, whatever a plugin prints goes to stderr."""
    if as_json:
        root = context.find_root()
        root.meta[JSON_STREAM] = sys.stdout
        root.with_resource(redirect_stdout(sys.stderr))
    return as_json


def say_json(document: object) -> None:
    import json

    stream = click.get_current_context().meta.get(JSON_STREAM) or sys.stdout
    with _unless_closed(stream):
        click.echo(json.dumps(document), stream)


def table(rows: Iterable[Sequence[str]]) -> str:
    """Columns padded to line up. The last is left as long as it is."""
    cells = [[cell if cell.isprintable() else one_line(cell) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), 60) for column in zip(*cells, strict=True)][:-1]
    return "\n".join("  ".join([*map(str.ljust, row, widths), row[-1]]).rstrip() for row in cells)
