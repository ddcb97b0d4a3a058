"""Putting a run's report together from the journal and the source."""

from __future__ import annotations

import shlex
from dataclasses import replace
from pathlib import Path

from ..model.report import Outcome, Report, Span, TaskReport
from ..model.state import Ending, Stage, TaskState
from ..model.task import Problem, Task
from ..pulls.stale import as_it_stands
from ..rules.graph import Backlog, cycles, waves
from ..rules.plan import Hold
from ..store.planning import planner_for
from ..store.runs import RunRow, Runs, SpanRow
from ..store.source import Source
from ..store.states import States
from ..system.errors import BucketError
from ..system.orphans import alive

RESUME = {"loop": "loop", "ask": "ask --resume"}
NEXT = {
    Outcome.BLOCKED: 'bucket retry {} "your answer or advice"',
    Outcome.PARKED: "bucket define {}",
    Outcome.PR: "bucket pr show {}",
}


def build_report(
    source: Source, states: States, runs: Runs, backlog: Backlog | None = None, run: int | None = None
) -> Report:
    """The journal's account of a run (by default the last), with each open task as it stands now."""
    row = runs.get(run)
    if run and not row:
        raise BucketError(f"there is no run {run}")
    report = _header(row) if row else Report()
    tasks = {name: TaskReport(name, **entry, in_run=True) for name, entry in runs.outcomes(report.run).items()}
    if row and row.command == "ask":
        for entry in tasks.values():
            entry.next = 'bucket ask --resume "your answer"' if entry.outcome == Outcome.BLOCKED else None
    else:
        backlog = backlog or _read(source)
        _bring_up_to_date(tasks, backlog, source, states, row.selected if row else [])
        report.problems = [str(problem) for problem in source.problems(backlog) if problem.error]
    report.tasks = _in_merge_order(tasks)
    report.notices = runs.notices(report.run)
    report.kept = {path: why for path, why in (states.journal.recall("kept") or {}).items() if Path(path).exists()}
    _add_spans(report, tasks, runs.spans(report.run))
    return report


def _read(source: Source) -> Backlog:
    """The night's report must not depend on the source being in reach in the morning."""
    try:
        return source.read()
    except BucketError as error:
        return Backlog([Problem("the source cannot be read", str(error))])


def _header(row: RunRow) -> Report:
    report = Report(row.id, row.base, row.stopped or "interrupted", row.reason or "")
    report.started, report.ended = row.started, row.ended or row.started
    report.running = not row.stopped and bool(alive(row.owner))
    if not row.stopped and not report.running:
        report.reason = f"the run was killed; `bucket {RESUME[row.command]}` picks up where it was"
    return report


def _bring_up_to_date(
    tasks: dict[str, TaskReport], backlog: Backlog, source: Source, states: States, selected: list[str]
) -> None:
    planner, unfinished = planner_for(source.project.config, states, backlog), states.unfinished()
    pulls = {name: state.pull for name, state in unfinished.items() if state.pull}
    with source.using_git():
        unfinished |= {
            name: replace(unfinished[name], pull=as_it_stands(source, p, pulls)) for name, p in pulls.items()
        }
    for task in backlog.tasks.values():
        entry = tasks.get(task.id)
        if task.closed:
            if entry and entry.outcome not in (Outcome.MERGED, Outcome.SKIPPED):
                entry.outcome, entry.reason = Outcome.SKIPPED, f"closed since the run ({task.status})"
        elif entry or not selected or task.id in selected:
            tasks[task.id] = _as_it_stands(task, planner.hold(task), entry, unfinished.get(task.id))


def _as_it_stands(task: Task, hold: Hold | None, entry: TaskReport | None, state: TaskState | None) -> TaskReport:
    outcome, reason = hold or Hold(Outcome.WAITING, "ready to run")
    if entry is None:
        entry = TaskReport(task.id, task.title, outcome, reason, depends_on=task.depends_on)
    elif entry.outcome != outcome and (entry.outcome != Outcome.MERGED or outcome is Outcome.BLOCKED):
        entry.branch = None if entry.outcome == Outcome.MERGED else entry.branch
        entry.outcome, entry.reason = outcome, reason
    if entry.outcome == Outcome.PR and not (state and state.pull):
        entry.reason = "it is in review, but this clone has no record of its pull request"
    elif entry.outcome in NEXT:
        entry.next = NEXT[Outcome(entry.outcome)].format(shlex.quote(task.id))
    if state and entry.outcome == Outcome.BLOCKED:
        entry.alternatives = _other_ways_on(shlex.quote(task.id), state)
    if state:
        entry.attempts = entry.attempts or state.failures
    if state and not entry.in_run and entry.outcome in (Outcome.PR, Outcome.BLOCKED):
        entry.files, entry.flags = state.attempt.files, state.flags
        if proof := state.attempt.proof:
            entry.proof, entry.proof_text = proof.kind, proof.reason
    if state and state.pull and entry.outcome == Outcome.PR:
        entry.branch, entry.reason = state.pull.branch, state.pull.outline
        if state.pull.stale:
            entry.verified, entry.flags = [], [*entry.flags, {"kind": "stale", "text": state.pull.stale}]
    return entry


def _other_ways_on(name: str, state: TaskState) -> list[str]:
    if state.stage is Stage.BLOCKED and state.ending is Ending.UNREVIEWED:
        return [f"bucket retry {name}", f"bucket land {name}"]
    return [f"bucket close {name}"] if state.changed_nothing else []


def _in_merge_order(tasks: dict[str, TaskReport]) -> list[TaskReport]:
    pulls = {name: task.depends_on for name, task in tasks.items() if task.outcome == Outcome.PR}
    stacked = any(need in pulls for needs in pulls.values() for need in needs) and not cycles(pulls)
    ordered = [name for layer in waves(pulls) for name in layer] if stacked else list(pulls)
    return [task for name, task in tasks.items() if name not in pulls] + [tasks[name] for name in ordered]


def _add_spans(report: Report, tasks: dict[str, TaskReport], rows: list[SpanRow]) -> None:
    report.ended = max([report.ended, *(row.ended or row.started for row in rows)])
    for row in rows:
        span = Span(row.task, row.phase, row.slot, row.started, row.ended or report.ended)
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
