"""Printing. Text from tasks and agents never reaches the terminal as control codes."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout

import click

from ..system.text import one_line, printable

JSON_STREAM = "bucket.json"


def say(text: str = "") -> None:
    click.echo(printable(text))


def warn(text: str) -> None:
    click.echo(printable(text), err=True)


def say_styled(text: str) -> None:
    """For text that a renderer has already made safe."""
    click.echo(text, nl=False, color=False if os.environ.get("NO_COLOR") else None)


def reserve_stdout(context: click.Context, _parameter: click.Parameter, as_json: bool) -> bool:
    """With `--json`, whatever a plugin prints goes to stderr."""
    if as_json:
        root = context.find_root()
        root.meta[JSON_STREAM] = sys.stdout
        root.with_resource(redirect_stdout(sys.stderr))
    return as_json


def say_json(document: object) -> None:
    import json

    click.echo(json.dumps(document), click.get_current_context().meta.get(JSON_STREAM))


def table(rows: Iterable[Sequence[str]]) -> str:
    """Columns padded to line up. The last is left as long as it is."""
    cells = [[cell if cell.isprintable() else one_line(cell) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), 60) for column in zip(*cells, strict=True)][:-1]
    return "\n".join("  ".join([*map(str.ljust, row, widths), row[-1]]).rstrip() for row in cells)
