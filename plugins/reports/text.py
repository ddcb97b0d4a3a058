"""The report for a terminal."""

from __future__ import annotations

from textwrap import indent

import click

from bucket_core import Report

from .cards import Card, card_of
from .outline import headline, sections

COLORS = {"blocked": "red", "parked": "yellow", "pr": "cyan", "merged": "green"}
MARGIN = " " * 6


def render(report: Report, color: bool = True) -> str:
    lines = [click.style(headline(report), bold=True)]
    for section in sections(report):
        lines += ["", click.style(section.title, bold=True, underline=True)]
        for number, card in enumerate(section.cards):
            if section.is_brief:
                lines.append(
                    f"{_heading(card)}  {click.style(card.summary, dim=True)}" if card.summary else _heading(card)
                )
            else:
                lines += ["", *_in_full(card)] if number else _in_full(card)
        lines += [MARGIN + click.style(f"$ {command}", bold=True) for command in section.commands]
    if report.needs_you or report.flagged:
        lines += ["", f"To settle these one by one: {click.style('bucket review', bold=True)}"]
    text = "\n".join(lines) + "\n"
    return text if color else click.unstyle(text)


def render_tasks(report: Report) -> str:
    return "\n\n".join("\n".join(_in_full(card_of(task))) for task in report.tasks) + "\n"


def _heading(card: Card) -> str:
    return "  " + click.style(card.heading, fg=COLORS.get(card.kind))


def _in_full(card: Card) -> list[str]:
    lines = [_heading(card) + (f" [{card.label}]" if card.label else "")]
    lines += [indent(card.output, MARGIN)] if card.output else []
    for flag in card.flags:
        lines.append(MARGIN + click.style(f"Flag ({flag.kind}): ", fg="yellow") + flag.reason)
        lines += [indent(flag.detail, f"{MARGIN}    ")] if flag.detail else []
    lines += [MARGIN + click.style(f"{label}: ", dim=True) + text for label, text in card.facts]
    for item in card.criteria:
        evidence = f" (the reviewer: {item.evidence})" if item.evidence else ""
        lines.append(MARGIN + click.style(f"{item.verdict}: ", dim=True) + item.text + evidence)
    return lines + [MARGIN + click.style(f"$ {command}", bold=True) for command in card.commands]
