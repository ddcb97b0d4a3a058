"""The report for a terminal."""

from __future__ import annotations

from textwrap import indent

import click

from bucket_core import Report

from .outline import headline, sections

COLORS = {"blocked": "red", "parked": "yellow", "pr": "cyan", "merged": "green"}


def render(report: Report, color: bool = True) -> str:
    lines = [click.style(headline(report), bold=True)]
    for title, items in sections(report):
        lines += ["", click.style(title, bold=True, underline=True)]
        for item in items:
            lines.append("  " + click.style(item.heading, fg=COLORS.get(item.kind)))
            lines += [indent(item.output, "      ")] if item.output else []
            lines += ["      " + click.style(line, dim=True) for line in item.lines]
            lines += ["      " + click.style(f"$ {command}", bold=True) for command in item.commands]
    text = "\n".join(lines) + "\n"
    return text if color else click.unstyle(text)
