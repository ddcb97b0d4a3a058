"""A diff in a terminal. What a terminal would obey or hide is shown by its name."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import click

from ..model.change import ChangedFile
from ..system.text import visible

COLORS = {"+": "green", "-": "red", "@": "cyan"}


def stat_lines(files: Sequence[ChangedFile]) -> Iterator[str]:
    for file in files:
        name = f"{file.old_path} -> {file.path}" if file.status == "renamed" else file.path
        counts = "binary" if file.is_binary else f"+{file.added} -{file.removed}"
        yield f"  {counts:>13}  {file.status:<7}  {visible(name)}"


def patch_lines(files: Sequence[ChangedFile], for_terminal: bool) -> Iterator[str]:
    """In a pipe, a CRLF line end stays as it is, so that the patch still applies."""
    for file in files:
        in_header = True
        for line in file.patch.removesuffix("\n").split("\n"):
            in_header = in_header and not line.startswith("@@")
            if not for_terminal:
                yield visible(line.removesuffix("\r")) + ("\r" if line.endswith("\r") else "")
            else:
                yield click.style(visible(line), bold=in_header, fg=None if in_header else COLORS.get(line[:1]))
