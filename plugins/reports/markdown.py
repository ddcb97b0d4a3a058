"""The report as Markdown, in which task and agent text stays text."""

from __future__ import annotations

import re
from textwrap import indent

from bucket_core import Report

from .outline import headline, sections


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>#|~&!])", r"\\\1", text)


def render(report: Report) -> str:
    blocks = [f"# {_escaped(headline(report))}"]
    for title, items in sections(report):
        blocks.append(f"## {title}")
        for item in items:
            blocks.append(f"- **{_escaped(item.heading)}**" + "".join(f"\\\n  {_escaped(line)}" for line in item.lines))
            commands = "\n".join(f"$ {command}" for command in item.commands)
            blocks += [indent(text, " " * 6) for text in (item.output, commands) if text]
    return "\n\n".join(blocks) + "\n"
