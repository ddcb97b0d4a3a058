"""Putting a report together from what the journal keeps of some runs."""

from __future__ import annotations

import time
from pathlib import Path

from ..model.report import Outcome, Report, Span, TaskReport
from ..model.task import Problem
from ..rules.graph import Backlog, cycles, waves
from ..store.reading import Look
from ..store.runs import RunRow, Runs, SpanRow
from ..store.source import Source
from ..store.states import States
from ..system.errors import BucketError
from ..system.orphans import alive
from .standing import Standing

RESUME = {"loop": "loop", "ask": "ask --resume"}


class Reporter:
    """Each report shows the tasks as they stand now, whatever the runs said of them."""

    def __init__(self, source: Source, states: States, runs: Runs) -> None:
        self.source, self.states, self.runs = source, states, runs

    def of_run(self, run: int | None = None, backlog: Backlog | None = None) -> Report:
        """By default, the last."""
        row = self.runs.get(run)
        if run and not row:
            was_pruned = (last := self.runs.get()) and run < last.id
            raise BucketError(f"run {run} is too old, and has been pruned" if was_pruned else f"there is no run {run}")
        if row and row.command == "ask":  # its tasks are in its plan, and not in the source
            return self._build([row], 0, None, [])
        return self._build(
            [row] if row else [], 0, backlog or read_if_possible(self.source), row.selected if row else []
        )

    def after(self, look: Look) -> Report:
        """All that came after that look. Until something has, it is what that look covered."""
        as_of, is_news = time.time(), not look.at or self.runs.has_news(look.at)
        report = self.since(look.at if is_news else look.since)
        report.as_of, report.is_news = as_of, is_news
        return report

    def since(self, moment: float) -> Report:
        as_of, rows, backlog = time.time(), self.runs.eventful_since(moment), read_if_possible(self.source)
        needs_no_source = bool(rows) and all(row.command == "ask" for row in rows) and not backlog.tasks
        report = self._build(rows, moment, None if needs_no_source else backlog, [])
        report.since, report.as_of = moment, as_of
        for task in report.needs_you:
            if not task.in_run:
                task.cost_usd, task.unpriced_calls = self.runs.cost_of(task.id)
        return report

    def _build(self, rows: list[RunRow], since: float, backlog: Backlog | None, selected: list[str]) -> Report:
        report, tasks = _header(rows), self._entries(rows, since)
        report.project = self.source.project.config.root.name
        standing = Standing(self.source, self.states, self.runs)
        if backlog:
            standing.update(tasks, backlog, selected)
            report.problems = [str(problem) for problem in self.source.problems(backlog) if problem.error]
        standing.finish(tasks)
        report.tasks = _in_merge_order(tasks)
        report.notices = list(dict.fromkeys([*report.notices, *(t for row in rows for t in self.runs.notices(row.id))]))
        kept = self.states.journal.recall("kept") or {}
        report.kept = {path: why for path, why in kept.items() if Path(path).exists()}
        for row in rows:
            _add_run(report, tasks, row, self.runs.spans(row.id))
        return report

    def _entries(self, rows: list[RunRow], since: float) -> dict[str, TaskReport]:
        """The last word on each task. That a later run passed a landed task over is no news."""
        tasks: dict[str, TaskReport] = {}
        for row in rows:
            for name, fields in self.runs.outcomes(row.id, since).items():
                entry = TaskReport(name, **fields, in_run=True, run=row.id)
                if not (entry.outcome == Outcome.SKIPPED and name in tasks and tasks[name].outcome == Outcome.MERGED):
                    tasks[name] = entry
        return tasks


def read_if_possible(source: Source) -> Backlog:
    """The night's report must not depend on the source being in reach in the morning."""
    try:
        return source.read()
    except BucketError as error:
        return Backlog([Problem("the source cannot be read", str(error))])


def _ending(row: RunRow) -> tuple[str, str]:
    if row.stopped or alive(row.owner):
        return row.stopped or "interrupted", row.reason or ""
    return "interrupted", f"the run was killed; `bucket {RESUME[row.command]}` picks up where it was"


def _header(rows: list[RunRow]) -> Report:
    if not rows:
        return Report()
    *earlier, last = rows
    report = Report(last.id, last.base, *_ending(last), runs=[row.id for row in rows], started=rows[0].started)
    report.running = not last.stopped and bool(alive(last.owner))
    endings = {_ending(row): row.id for row in earlier if _ending(row)[1] not in ("", report.reason)}
    for (stopped, reason), run in endings.items():
        if stopped == "halted":
            report.earlier_halts.append({"run": run, "reason": reason})
        else:
            report.notices.append(f"run {run}: {reason}")
    return report


def _in_merge_order(tasks: dict[str, TaskReport]) -> list[TaskReport]:
    pulls = {name: task.depends_on for name, task in tasks.items() if task.outcome == Outcome.PR}
    stacked = any(need in pulls for needs in pulls.values() for need in needs) and not cycles(pulls)
    ordered = [name for layer in waves(pulls) for name in layer] if stacked else list(pulls)
    return [task for name, task in tasks.items() if name not in pulls] + [tasks[name] for name in ordered]


def _add_run(report: Report, tasks: dict[str, TaskReport], run: RunRow, rows: list[SpanRow]) -> None:
    report.ended = max([run.ended or run.started, *(row.ended or row.started for row in rows)])
    report.seconds += report.ended - run.started
    for row in rows:
        span = Span(row.task, row.phase, row.slot, row.started, row.ended or report.ended, run.id)
        report.spans.append(span)
        if row.called_agent:
            report.agent_calls += 1
            _charge(report, row.cost_usd)
        task = tasks.get(span.task)
        if not task or not span.slot:
            continue
        task.seconds += span.ended - span.started
        if row.tokens is not None:
            task.tokens = (task.tokens or 0) + row.tokens
        if row.called_agent:
            _charge(task, row.cost_usd)


def _charge(payer: Report | TaskReport, dollars: float | None) -> None:
    if dollars is None:
        payer.unpriced_calls += 1
    else:
        payer.cost_usd = round((payer.cost_usd or 0) + dollars, 6)
