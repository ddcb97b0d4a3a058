"""What a report says and in what order, whatever its format: first what most needs a person's eye."""

from __future__ import annotations

import time
from typing import NamedTuple

from bucket_core import Report, duration, money, one_line, printable

from .cards import Card, card_of

ENDINGS = {"drained": "finished", "budget": "stopped at a limit", "halted": "HALTED", "interrupted": "was interrupted"}
LONGEST_LIST = 30


class Section(NamedTuple):
    title: str
    cards: list[Card]
    is_brief: bool = False
    """Each card gets one line."""
    commands: tuple[str, ...] = ()
    """For any of them."""


def runs_covered(report: Report) -> str:
    state = "is running" if report.running else ENDINGS[report.stopped]
    if len(report.runs) > 1:
        return f"Runs {report.runs[0]} to {report.run} (the last {state})"
    return f"Run {report.run} {state}"


def cost_of(report: Report) -> str:
    return f"cost {money(report.cost_usd, report.unpriced_calls)}" if report.agent_calls else "no agent calls"


def count_for_you(report: Report) -> int:
    return len(report.needs_you) + len(report.problems) + len(_halts(report))


def headline(report: Report) -> str:
    if not report.run:
        return "No run yet."
    when = time.strftime("%a %d %b %H:%M", time.localtime(report.started))
    flagged = f" ({len(report.flagged)} with flags)" if report.flagged else ""
    counts = f"{len(report.having('merged'))} landed{flagged}, {count_for_you(report)} for you"
    return f"{runs_covered(report)}: {counts}, {cost_of(report)} ({when}, {duration(report.seconds)})"


def sections(report: Report) -> list[Section]:
    problems = [Card("blocked", one_line(problem, 500)) for problem in report.problems]
    set_aside = [task for task in report.having("blocked", "parked", "pr") if task.settled]
    notes = [report.reason] if report.reason and report.stopped != "halted" else []
    notes += [*report.notices, *(f"kept for inspection: {path} ({why})" for path, why in report.kept.items())]
    notes += (
        [] if report.is_news else ["no run has had news since you last read the report, so this one covers the same"]
    )
    if report.earlier_flagged:
        notes.append(
            f"{len(report.earlier_flagged)} earlier task(s) with flags are not settled. `bucket review` has them."
        )
    found = [
        Section("Needs you", [*_halts(report), *map(card_of, report.needs_you), *problems]),
        Section("Landed with flags", list(map(card_of, report.flagged))),
        Section("Landed", list(map(card_of, report.clean)), True, ("bucket report ID", "bucket diff ID")),
        Section("Set aside by you", list(map(card_of, set_aside)), True, ("bucket report ID",)),
        Section("Not run", _not_run(report), True),
        Section("Notes", [Card("note", one_line(note, 1200)) for note in notes], True),
    ]
    return [section for section in found if section.cards]


def _not_run(report: Report) -> list[Card]:
    tasks = report.having("waiting", "skipped")
    cards = [Card("note", one_line(f"{task.id}: {task.reason}", 400)) for task in tasks[:LONGEST_LIST]]
    more = len(tasks) - len(cards)
    return [*cards, Card("note", f"and {more} more, which `bucket plan` lists")] if more else cards


def _halts(report: Report) -> list[Card]:
    halts = [Card("blocked", "The run halted", output=printable(report.reason))] if report.stopped == "halted" else []
    earlier = reversed(report.earlier_halts[-LONGEST_LIST:])
    return halts + [Card("blocked", f"Run {halt['run']} halted", output=printable(halt["reason"])) for halt in earlier]
