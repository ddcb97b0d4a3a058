"""What came of a run, and what needs a person now, as plain data."""

from __future__ import annotations

import json
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..backlog.graph import Backlog, cycles, waves
from ..backlog.plan import Hold, Outcome
from ..backlog.source import Source
from ..errors import BucketError
from ..model import Problem, Task
from .planning import planner_for

NEXT = {
    Outcome.BLOCKED: 'bucket retry {} "your answer or advice"',
    Outcome.PARKED: "bucket define {}",
    Outcome.PR: "bucket pr show {}",
}
EXIT_CODES = {"halted": 3, "interrupted": 130}


@dataclass
class TaskReport:
    id: str
    title: str
    outcome: str
    reason: str
    branch: str | None = None
    attempts: int = 0
    cost_usd: float | None = None
    unpriced_calls: int = 0
    tokens: int | None = None
    seconds: float = 0
    in_run: bool = False
    """Whether this run dealt with it, rather than found it so."""
    next: str | None = None
    """The command with which a person moves it on."""
    depends_on: list[str] = field(default_factory=list)
    verified: list[str] = field(default_factory=list)
    """The commands that Bucket itself saw pass."""
    verdict: str = ""
    claimed: str = ""
    """What the agent said that it did."""


@dataclass
class Span:
    task: str
    phase: str
    slot: int
    started: float
    ended: float


@dataclass
class Report:
    run: int = 0
    base: str = ""
    stopped: str = "drained"
    reason: str = ""
    running: bool = False
    started: float = 0
    ended: float = 0
    cost_usd: float | None = None
    unpriced_calls: int = 0
    agent_calls: int = 0
    tasks: list[TaskReport] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)
    """Worktrees that are kept for inspection, with the reason."""
    spans: list[Span] = field(default_factory=list)

    def having(self, *outcomes: str) -> list[TaskReport]:
        return [task for outcome in outcomes for task in self.tasks if task.outcome == outcome]

    @property
    def needs_you(self) -> list[TaskReport]:
        """Questions and failures, then gaps, then pull requests in merge order."""
        return self.having(Outcome.BLOCKED, Outcome.PARKED, Outcome.PR)

    @property
    def exit_code(self) -> int:
        return EXIT_CODES.get(self.stopped) or int(any(task.in_run for task in self.having(Outcome.BLOCKED)))

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"tasks": list(map(vars, self.tasks)), "spans": list(map(vars, self.spans))}


def build_report(
    source: Source, backlog: Backlog | None = None, run: int | None = None, stop: tuple[str, str] | None = None
) -> Report:
    """The journal's account of a run (by default the last), with each open task as it stands now."""
    journal = source.journal
    rows = journal.rows("SELECT * FROM runs WHERE id = coalesce(?, id) ORDER BY id DESC LIMIT 1", run)
    if run and not rows:
        raise BucketError(f"there is no run {run}")
    report, selected = Report(), set[str]()
    if rows:
        report, selected = _header(rows[0], stop), set(json.loads(rows[0]["selected"]))
    asked = bool(rows) and rows[0]["command"] == "ask"
    backlog = Backlog([]) if asked else backlog or _read(source)
    entries = {
        row[0]: json.loads(row[1])
        for row in journal.rows("SELECT task, data FROM outcomes WHERE run = ? ORDER BY rowid", report.run)
    }
    planner, records = planner_for(source, backlog), journal.records("failures", "pull", "progress")
    tasks = {name: TaskReport(name, **entry, in_run=True) for name, entry in entries.items()}
    for task in backlog.tasks.values():
        if task.id in tasks and task.closed and tasks[task.id].outcome not in (Outcome.MERGED, Outcome.SKIPPED):
            tasks[task.id].outcome, tasks[task.id].reason = Outcome.SKIPPED, f"closed since the run ({task.status})"
        elif not task.closed and (task.id in tasks or not selected or task.id in selected):
            tasks[task.id] = entry = _as_it_stands(task, planner.hold(task), tasks.get(task.id))
            if record := records.get(task.id):
                entry.attempts = entry.attempts or record.failures
                if record.pull and entry.outcome == Outcome.PR:
                    entry.branch = record.pull.branch
                    entry.reason = "\n".join(filter(None, [record.pull.url, record.pull.why, record.pull.note]))
    for entry in tasks.values() if asked else ():
        entry.next = 'bucket ask --resume "your answer"' if entry.outcome == Outcome.BLOCKED else None
    report.tasks = _in_merge_order(tasks)
    report.problems = [str(problem) for problem in source.problems(backlog) if problem.error]
    report.notices = [
        row[0] for row in journal.rows("SELECT text FROM notices WHERE run = ? ORDER BY rowid", report.run)
    ]
    report.kept = {path: why for path, why in (journal.recall("kept") or {}).items() if Path(path).exists()}
    _add_spans(report, tasks, journal.rows("SELECT * FROM spans WHERE run = ? ORDER BY id", report.run))
    return report


def _read(source: Source) -> Backlog:
    """The night's report must not depend on the source being in reach in the morning."""
    try:
        return source.read()
    except BucketError as error:
        return Backlog([Problem("the source cannot be read", str(error))])


def _header(row: Any, stop: tuple[str, str] | None) -> Report:
    stopped, reason, running = row["stopped"], row["reason"], False
    if stop:
        stopped, reason = stop
    elif not stopped:
        from ..system.orphans import alive

        running = bool(alive(row["owner"]))
        stopped, reason = "interrupted", "" if running else "the run was killed; `bucket loop` picks up where it was"
    return Report(row["id"], row["base"], stopped, reason, running, row["started"], row["ended"] or row["started"])


def _as_it_stands(task: Task, hold: Hold | None, entry: TaskReport | None) -> TaskReport:
    outcome, reason = hold or Hold(Outcome.WAITING, "ready to run")
    if entry is None:
        entry = TaskReport(task.id, task.title, outcome, reason, depends_on=task.depends_on)
    elif entry.outcome not in (outcome, Outcome.MERGED):
        entry.outcome, entry.reason = outcome, reason
    if entry.outcome in NEXT:
        entry.next = NEXT[Outcome(entry.outcome)].format(shlex.quote(task.id))
    return entry


def _in_merge_order(tasks: dict[str, TaskReport]) -> list[TaskReport]:
    pulls = {name: task.depends_on for name, task in tasks.items() if task.outcome == Outcome.PR}
    stacked = any(need in pulls for needs in pulls.values() for need in needs) and not cycles(pulls)
    ordered = [name for layer in waves(pulls) for name in layer] if stacked else list(pulls)
    return [task for name, task in tasks.items() if name not in pulls] + [tasks[name] for name in ordered]


def _add_spans(report: Report, tasks: dict[str, TaskReport], rows: list[Any]) -> None:
    report.ended = max([report.ended, *(row["ended"] or row["started"] for row in rows)])
    for row in rows:
        span = Span(row["task"], row["phase"], row["slot"], row["started"], row["ended"] or report.ended)
        report.spans.append(span)
        task = tasks.get(span.task) if span.slot else None
        report.agent_calls += bool(row["called_agent"])
        if task:
            task.seconds += span.ended - span.started
            task.tokens = task.tokens if row["tokens"] is None else (task.tokens or 0) + row["tokens"]
        payers: list[Report | TaskReport] = [report, task] if task else [report]
        for payer in payers if row["called_agent"] else ():
            if row["cost_usd"] is None:
                payer.unpriced_calls += 1
            else:
                payer.cost_usd = round((payer.cost_usd or 0) + row["cost_usd"], 6)
