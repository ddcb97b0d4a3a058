"""The report as Markdown, in which task and agent text stays text."""

from __future__ import annotations

import re
from textwrap import indent

from bucket_core import Report

from .cards import Card
from .outline import headline, sections


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>#|~&!])", r"\\\1", text)


def render(report: Report) -> str:
    blocks = [f"# {_escaped(headline(report))}"]
    for section in sections(report):
        blocks.append(f"## {section.title}")
        if section.is_brief:
            blocks.append("\n".join(map(_brief, section.cards)))
        else:
            blocks += [block for card in section.cards for block in _in_full(card)]
    return "\n\n".join(blocks) + "\n"


def _brief(card: Card) -> str:
    return f"- **{_escaped(card.heading)}** {_escaped(card.summary)}".rstrip()


def _in_full(card: Card) -> list[str]:
    lines = [f"Flag ({flag.kind}): {flag.reason}" for flag in card.flags]
    lines += [f"{label}: {text}" for label, text in card.facts]
    lines += [
        f"{c.verdict}: {c.text}" + (f" (the reviewer: {c.evidence})" if c.evidence else "") for c in card.criteria
    ]
    heading = f"{card.heading} [{card.label}]" if card.label else card.heading
    code = [card.output, *(flag.detail for flag in card.flags), "\n".join(f"$ {command}" for command in card.commands)]
    item = f"- **{_escaped(heading)}**" + "".join(f"\\\n  {_escaped(line)}" for line in lines)
    return [item, *(indent(text, " " * 6) for text in code if text)]
