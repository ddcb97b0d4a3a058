"""What a report says and in what order, whatever its format."""

from __future__ import annotations

import time
from typing import NamedTuple

from bucket_core import Report, TaskReport, abridged, duration, money, one_line, printable

LABELS = {"pr": "pull request"}
ENDINGS = {"drained": "finished", "budget": "stopped at a limit", "halted": "HALTED", "interrupted": "was interrupted"}
LONGEST_LIST = 30


class Item(NamedTuple):
    kind: str
    heading: str
    lines: tuple[str, ...] = ()
    output: str = ""
    """Text of several lines, to be shown as it is."""
    commands: tuple[str, ...] = ()


def headline(report: Report) -> str:
    if not report.run:
        return "No run yet."
    state = "is running" if report.running else ENDINGS[report.stopped]
    when = time.strftime("%a %H:%M", time.localtime(report.started))
    counts = f"{len(report.having('merged'))} landed, {len(report.needs_you) + len(report.problems)} for you"
    cost = f"cost {money(report.cost_usd, report.unpriced_calls)}" if report.agent_calls else "no agent calls"
    return f"Run {report.run} {state}: {counts}, {cost} ({when}, {duration(report.ended - report.started)})"


def sections(report: Report) -> list[tuple[str, list[Item]]]:
    halt = [Item("blocked", "The run halted", output=printable(report.reason))] if report.stopped == "halted" else []
    needs = [_need(task) for task in report.needs_you] + [Item("blocked", one_line(p, 500)) for p in report.problems]
    notes = [report.reason] if report.reason and not halt else []
    notes += [*report.notices, *(f"kept for inspection: {path} ({why})" for path, why in report.kept.items())]
    found = [
        ("Needs you", halt + needs),
        ("Landed", [_landed(task) for task in report.having("merged")]),
        ("Not run", _brief(report.having("waiting", "skipped"))),
        ("Notes", [Item("note", one_line(note, 1200)) for note in notes]),
    ]
    return [(title, items) for title, items in found if items]


def _name(task: TaskReport) -> str:
    return one_line(task.id if task.title in ("", task.id) else f"{task.id}: {task.title}")


def _evidence(task: TaskReport) -> tuple[str, ...]:
    """What Bucket saw is kept apart from what agents said."""
    if not task.attempts or not task.in_run:
        return ()
    cost = money(task.cost_usd, task.unpriced_calls) + (f", {task.tokens} tokens" if task.tokens else "")
    lines = [f"{duration(task.seconds)}, {task.attempts} attempt(s), cost {cost}"]
    if task.outcome in ("merged", "pr"):
        lines.append(f"Bucket verified: {'; '.join(task.verified) or 'nothing, as no verify command ran'}")
    lines += [f"Proven: {task.proof_text}"] if task.proof == "proven" else []
    lines += [f"The reviewer said: {task.verdict}"] if task.verdict else []
    lines += [f"The agent said: {task.claimed}"] if task.claimed else []
    return tuple(one_line(line) for line in lines)


def _flags(task: TaskReport) -> tuple[str, ...]:
    """Those that the task's reason does not give already."""
    reasons = (flag["text"].partition("\n")[0] for flag in task.flags)
    return tuple(one_line(f"Flag: {reason}", 600) for reason in reasons if reason not in task.reason)


def _details(task: TaskReport) -> list[str]:
    """What the flags show beneath their first line, such as the edit of a test."""
    details = dict.fromkeys(flag["text"].partition("\n")[2] for flag in task.flags)
    return [printable(detail) for detail in details if detail not in task.reason]


def _need(task: TaskReport) -> Item:
    branch = (f"branch {task.branch}",) if task.branch else ()
    heading = f"{_name(task)} [{LABELS.get(task.outcome, task.outcome)}]"
    output = abridged(task.reason) if task.outcome == "blocked" else task.reason
    logs = (one_line(f"all of its output: bucket logs {task.id}"),) if output != task.reason else ()
    commands = tuple(filter(None, [task.next, *task.alternatives]))
    output = "\n\n".join([printable(output), *_details(task)])
    return Item(task.outcome, heading, logs + branch + _flags(task) + _evidence(task), output, commands)


def _landed(task: TaskReport) -> Item:
    return Item(
        "merged", _name(task), (one_line(task.reason), *_flags(task), *_evidence(task)), "\n\n".join(_details(task))
    )


def _brief(tasks: list[TaskReport]) -> list[Item]:
    items = [Item("note", one_line(f"{task.id}: {task.reason}", 400)) for task in tasks[:LONGEST_LIST]]
    more = len(tasks) - len(items)
    return [*items, Item("note", f"and {more} more", commands=("bucket plan",))] if more else items
