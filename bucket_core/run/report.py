"""Putting a report together from what the journal keeps of some runs."""

from __future__ import annotations

import time
from pathlib import Path

from ..model.report import Outcome, Report, Span, TaskReport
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
            [row] if row else [], 0, backlog or self.source.read_if_possible(), row.selected if row else []
        )

    def after(self, look: Look) -> Report:
        report = self.since(self.start_after(look))
        report.is_news = not look.at or report.since == look.at
        return report

    def start_after(self, look: Look) -> float:
        """Where that look ended. Until something has happened since, it is where that look began."""
        return look.at if self.runs.has_news(look.at) else look.since

    def since(self, moment: float) -> Report:
        as_of, rows, backlog = time.time(), self.runs.eventful_since(moment), self.source.read_if_possible()
        needs_no_source = bool(rows) and all(row.command == "ask" for row in rows) and not backlog.tasks
        report = self._build(rows, moment, Backlog([]) if needs_no_source else backlog, [])
        report.since, report.as_of = moment, as_of
        for task in report.needs_you:
            if not task.in_run:
                task.cost_usd, task.unpriced_calls = self.runs.cost_of(task.id)
        return report

    def _build(self, rows: list[RunRow], since: float, backlog: Backlog | None, selected: list[str]) -> Report:
        report, tasks = _header(rows), self._entries(rows, since)
        report.project = self.source.project.config.root.name
        earlier = self._earlier_flagged(since, tasks, backlog) if since and backlog else {}
        standing, tasks = Standing(self.source, self.states, self.runs, report.running), tasks | earlier
        if backlog:
            standing.update(tasks, backlog, selected)
            report.problems = [str(problem) for problem in self.source.problems(backlog) if problem.error]
        standing.finish(tasks)
        as_they_stand = [tasks.pop(name) for name in earlier]
        report.earlier_flagged = [t for t in as_they_stand if t.outcome == Outcome.MERGED and not t.settled]
        report.tasks = _in_merge_order(tasks)
        runs_by_notice = {text: row.id for row in rows for text in self.runs.notices(row.id)}
        report.notices += [text if run == report.run else f"run {run}: {text}" for text, run in runs_by_notice.items()]
        kept = self.states.journal.recall("kept") or {}
        report.kept = {path: why for path, why in kept.items() if Path(path).exists()}
        for row in rows:
            _add_run(report, tasks, row, self.runs.spans(row.id), since)
        return report

    def _earlier_flagged(self, before: float, newer: dict[str, TaskReport], backlog: Backlog) -> dict[str, TaskReport]:
        """A task that is open again has an entry of its own."""
        entries = (TaskReport(name, **fields, run=run) for name, run, fields in self.runs.flagged_landings(before))
        is_open = {name for name, task in backlog.tasks.items() if not task.closed}
        return {e.id: e for e in entries if e.worries and e.id not in newer and e.id not in is_open}

    def _entries(self, rows: list[RunRow], since: float) -> dict[str, TaskReport]:
        """The last word on each task."""
        return {
            name: TaskReport(name, **fields, in_run=True, run=row.id)
            for row in rows
            for name, fields in self.runs.outcomes(row.id, since).items()
        }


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
    # Runs that fail alike differ in their output's timings, so only the first line counts.
    latest = {_ending(row)[1].partition("\n")[0]: row for row in rows}
    for row in earlier:
        stopped, reason = _ending(row)
        if reason and latest[reason.partition("\n")[0]] is row:
            if stopped == "halted":
                report.earlier_halts.append({"run": row.id, "reason": reason})
            else:
                report.notices.append(f"run {row.id}: {reason}")
    return report


def _in_merge_order(tasks: dict[str, TaskReport]) -> list[TaskReport]:
    pulls = {name: task.depends_on for name, task in tasks.items() if task.outcome == Outcome.PR}
    stacked = any(need in pulls for needs in pulls.values() for need in needs) and not cycles(pulls)
    ordered = [name for layer in waves(pulls) for name in layer] if stacked else list(pulls)
    return [task for name, task in tasks.items() if name not in pulls] + [tasks[name] for name in ordered]


def _add_run(report: Report, tasks: dict[str, TaskReport], run: RunRow, rows: list[SpanRow], since: float) -> None:
    """A run that watches may have been in an earlier report too. A task is still charged with all its calls."""
    report.ended = max([run.ended or run.started, *(row.ended or row.started for row in rows)])
    report.seconds += max(report.ended - max(run.started, since), 0)
    for row in rows:
        span = Span(row.task, row.phase, row.slot, row.started, row.ended or report.ended, run.id)
        is_covered = not row.ended or row.ended > since
        report.spans += [span] if is_covered else []
        if row.called_agent and is_covered:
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
