"""What a report says of one task, whatever its format. What Bucket saw is kept apart from what agents said."""

from __future__ import annotations

import shlex
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from bucket_core import TaskReport, abridged, duration, listing, money, one_line, printable

LABELS = {"pr": "pull request", "merged": "landed"}
MOST_FILES, MOST_LISTED = 12, 40


class Flag(NamedTuple):
    kind: str
    reason: str
    detail: str
    is_in_full_in_reason: bool
    """It has several lines, and the task's reason gives all of them."""


class Criterion(NamedTuple):
    met: bool | None
    """`None` if no reviewer spoke of it."""
    text: str
    evidence: str = ""

    @property
    def verdict(self) -> str:
        return {True: "Met", False: "Not met", None: "Asked for"}[self.met]


@dataclass
class Card:
    kind: str
    heading: str
    label: str = ""
    summary: str = ""
    """The rest in one line, for where there is no room."""
    output: str = ""
    """Text of several lines, to be shown as it is."""
    flags: list[Flag] = field(default_factory=list)
    facts: list[tuple[str, str]] = field(default_factory=list)
    criteria: list[Criterion] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
    task: TaskReport | None = None


def card_of(task: TaskReport) -> Card:
    heading = one_line(task.id if task.title in ("", task.id) else f"{task.id}: {task.title}")
    card = Card(task.outcome, heading, LABELS.get(task.outcome, task.outcome), _summary(task), task=task)
    card.flags, card.facts, card.criteria = _flags(task), _facts(task), _criteria(task)
    card.commands = [command for command in (task.next, *task.alternatives) if command]
    if task.outcome == "merged":
        return card
    shown = abridged(task.reason) if task.outcome == "blocked" else task.reason
    if shown != task.reason:
        card.facts.append(("All of its output", one_line(f"bucket logs {shlex.quote(task.id)}", 600)))
    card.output = printable(shown)
    # Its reason often is a flag, or several in a row. Each is told once.
    alone = [flag for flag in card.flags if not flag.is_in_full_in_reason]
    card.output = "\n".join(line for line in card.output.split("\n") if not _only_repeats(line, alone))
    card.flags = [flag for flag in card.flags if flag.detail or flag.reason not in card.output]
    return card


def _only_repeats(line: str, flags: list[Flag]) -> bool:
    rest = line
    for flag in flags:
        rest = rest.replace(flag.reason, "")
    return rest != line and not rest.strip("; ")


def _flags(task: TaskReport) -> list[Flag]:
    flags: list[Flag] = []
    for flag in task.flags[:MOST_LISTED]:
        reason, _, detail = printable(flag["text"]).partition("\n")
        is_in_reason = bool(detail) and detail in task.reason
        detail = "" if is_in_reason or any(detail == earlier.detail for earlier in flags) else detail
        flags.append(Flag(one_line(flag["kind"], 40), one_line(reason, 1000), detail, is_in_reason))
    return flags


def _lines(task: TaskReport) -> str:
    return "" if task.lines_added is None else f"+{task.lines_added} -{task.lines_removed}"


def _files(task: TaskReport, most: int) -> str:
    """Those that it deletes come first."""
    deleted = set(task.deleted)
    names = [*(f"{path} (deleted)" for path in task.deleted), *(path for path in task.files if path not in deleted)]
    count, listed = task.files_changed or 0, one_line(listing(names, most), 1000)
    return f"{count} files: {listed}" if count > most else listed


def _tests(task: TaskReport) -> str:
    if task.tests_after is None:
        return ""
    return f"{task.tests_after}" if task.tests_before is None else f"{task.tests_before} → {task.tests_after}"


def _cost(task: TaskReport) -> str:
    return money(task.cost_usd, task.unpriced_calls) if task.cost_usd is not None or task.unpriced_calls else ""


def _summary(task: TaskReport) -> str:
    if task.outcome != "merged" or (task.settled and not task.verdict and not task.verified):
        return one_line(task.reason, 200)
    parts = [
        " in ".join(filter(None, [_lines(task), _files(task, 3)])),
        _tests(task) and f"tests {_tests(task)}",
        task.proof or _without_proof(task),
        f"{len(task.setbacks)} setback(s)" if task.setbacks else "",
        f"{len(task.findings)} nit(s)" if task.findings else "",
        one_line(f"flags: {', '.join(dict.fromkeys(flag['kind'] for flag in task.flags))}") if task.flags else "",
        _cost(task) if task.cost_usd is not None else "",
        "settled" if task.settled else "",
    ]
    return "; ".join(filter(None, parts))


def _without_proof(task: TaskReport) -> str:
    if task.verified:
        return one_line(f"Bucket verified: {'; '.join(task.verified)}", 80) + "; no proof"
    return "not verified" if task.attempts else one_line(task.reason)


def _facts(task: TaskReport) -> list[tuple[str, str]]:
    was_verified = (
        task.outcome in ("merged", "pr") and task.attempts and not any(f["kind"] == "stale" for f in task.flags)
    )
    is_a_flag = any(flag["kind"] == task.proof for flag in task.flags)
    is_its_reason = task.outcome == "blocked" and len(task.setbacks) == 1
    setbacks = {} if is_its_reason else Counter(task.setbacks)
    spent = [f"cost {_cost(task)}" if _cost(task) else "", f"{task.tokens:,} tokens" if task.tokens else ""]
    spent += [duration(task.seconds) if task.seconds else "", f"{task.attempts} attempt(s)" if task.attempts else ""]
    facts = [
        ("Outcome", task.reason if task.outcome == "merged" else ""),
        ("Branch", "" if task.outcome == "merged" else task.branch or ""),
        ("Changed", " in ".join(filter(None, [_lines(task), _files(task, MOST_FILES)]))),
        ("Tests run", _tests(task)),
        ("Bucket verified", "; ".join(task.verified) or "nothing, as no verify command ran" if was_verified else ""),
        *(("On the way", text if times == 1 else f"{text} ({times} times)") for text, times in setbacks.items()),
        (str(task.proof).capitalize(), "" if is_a_flag else task.proof_text),
        ("The reviewer said", task.verdict),
        *((f"Its {found['severity']}", found["text"]) for found in task.findings[:MOST_LISTED]),
        ("The agent said", one_line(task.claimed, 400)),
        ("Spent", ", ".join(filter(None, spent))),
    ]
    return [(label, one_line(text, 1200)) for label, text in facts if text]


def _criteria(task: TaskReport) -> list[Criterion]:
    """The reviewer words them in its own way. If it spoke of fewer than the task has, those are all given too."""
    said = [
        Criterion(bool(item["met"]), one_line(item["criterion"], 500), one_line(item["evidence"], 600))
        for item in task.criteria[:MOST_LISTED]
    ]
    if len(said) >= len(task.asked):
        return said
    known = {item.text.casefold().rstrip(".") for item in said}
    return said + [
        Criterion(None, one_line(text, 500)) for text in task.asked if text.casefold().rstrip(".") not in known
    ]
