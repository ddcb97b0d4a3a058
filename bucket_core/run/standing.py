"""Bringing a report's entries up to date: a person may have acted on a task since a run dealt with it."""

from __future__ import annotations

from dataclasses import replace

from ..model.report import READY_TO_RUN, Outcome, TaskReport
from ..model.state import Stage, TaskState
from ..model.task import Task, bucket_in
from ..pulls.stale import as_it_stands
from ..rules.graph import Backlog
from ..rules.plan import Hold
from ..rules.reporting import commands_for, evidence_in
from ..store.planning import planner_for
from ..store.reading import LANDED_BY_HAND, Reading
from ..store.runs import Runs
from ..store.source import Source
from ..store.states import States


class Standing:
    def __init__(self, source: Source, states: States, runs: Runs) -> None:
        self.source, self.states, self.runs = source, states, runs
        self.unfinished, self.settled = states.unfinished(), Reading(states.journal).settled()

    def update(self, entries: dict[str, TaskReport], backlog: Backlog, selected: list[str]) -> None:
        """By the source and the base. It adds an entry for each open task, or for those that are `selected`."""
        planner = planner_for(self.source.project.config, self.states, backlog)
        pulls = {name: state.pull for name, state in self.unfinished.items() if state.pull}
        with self.source.using_git():
            for name, pull in pulls.items():
                self.unfinished[name] = replace(self.unfinished[name], pull=as_it_stands(self.source, pull, pulls))
        is_whole = not any(problem.error for problem in backlog.problems)
        for name, entry in entries.items():
            if task := backlog.tasks.get(name):
                if task.closed:
                    self._close(entry, f"closed since the run ({task.status})")
            elif is_whole and not bucket_in(name):  # a source may leave closed tasks out
                self._close(entry, "its source no longer lists it")
        for task in backlog.tasks.values():
            if not task.closed and (task.id in entries or not selected or task.id in selected):
                entries[task.id] = self._open(task, planner.hold(task), entries.get(task.id))

    def finish(self, entries: dict[str, TaskReport]) -> None:
        """By the journal alone."""
        for name, entry in entries.items():
            state = self.unfinished.get(name)
            commands = commands_for(entry, state)
            if bucket_in(name):
                if entry.outcome == Outcome.MERGED and state and state.stage is Stage.BLOCKED:
                    entry.outcome, entry.reason = Outcome.BLOCKED, state.reason
                if entry.outcome == Outcome.BLOCKED:
                    commands = ['bucket ask --resume "your answer"']
                if entry.outcome == Outcome.MERGED and not entry.commit:  # it was built in place
                    commands = []
            entry.next, entry.alternatives = commands[0] if commands else None, commands[1:]
            decided_on = Outcome.MERGED if self.settled.get(name) == LANDED_BY_HAND else self.settled.get(name)
            entry.settled = entry.settled or decided_on == entry.outcome

    def _close(self, entry: TaskReport, reason: str) -> None:
        landing = self.states.journal.landings(entry.id).get(entry.id)
        if entry.outcome == Outcome.MERGED:
            if landing and landing.superseded and not landing.commit:
                entry.outcome, entry.reason = Outcome.SKIPPED, f"taken back, and {reason}"
        elif landing and landing.commit and self.settled.get(entry.id) == LANDED_BY_HAND:
            entry.outcome, entry.reason = Outcome.MERGED, "a person landed it"
            entry.commit, entry.branch = landing.commit, None
        elif entry.outcome != Outcome.SKIPPED:
            entry.outcome, entry.reason = Outcome.SKIPPED, reason

    def _open(self, task: Task, hold: Hold | None, entry: TaskReport | None) -> TaskReport:
        outcome, reason = hold or Hold(Outcome.WAITING, READY_TO_RUN)
        state = self.unfinished.get(task.id)
        if entry is None:
            entry = TaskReport(task.id, task.title, outcome, reason, depends_on=task.depends_on)
            if state and outcome in (Outcome.PR, Outcome.BLOCKED):
                entry = self._from_an_earlier_run(entry, state)
        elif entry.outcome != outcome and not _is_only_unclosed(entry, outcome, state):
            entry.branch = None if entry.outcome == Outcome.MERGED else entry.branch
            entry.outcome, entry.reason, entry.settled = outcome, reason, False
        if state:
            entry.attempts = entry.attempts or state.failures
        if entry.outcome == Outcome.PR:
            _show_pull(entry, state)
        return entry

    def _from_an_earlier_run(self, entry: TaskReport, state: TaskState) -> TaskReport:
        earlier = self.runs.last_outcome(entry.id)
        entry = replace(entry, **evidence_in(state, succeeded=entry.outcome == Outcome.PR))
        entry.asked, entry.attempts = earlier.get("asked", []), earlier.get("attempts", 0)
        entry.branch = earlier.get("branch") if earlier.get("outcome") != Outcome.MERGED else None
        return entry


def _is_only_unclosed(entry: TaskReport, outcome: str, state: TaskState | None) -> bool:
    """It has landed, and its source has yet to hear of that."""
    is_done = state is None or state.stage is Stage.DONE
    return entry.outcome == Outcome.MERGED and outcome != Outcome.BLOCKED and is_done


def _show_pull(entry: TaskReport, state: TaskState | None) -> None:
    if not state or not state.pull:
        entry.reason = "it is in review, but this clone has no record of its pull request"
        return
    entry.branch, entry.reason = state.pull.branch, state.pull.outline
    if state.pull.stale:
        entry.verified, entry.flags = [], [*entry.flags, {"kind": "stale", "text": state.pull.stale}]
