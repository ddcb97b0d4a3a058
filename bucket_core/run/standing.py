"""Bringing a report's entries up to date: a person may have acted on a task since a run dealt with it."""

from __future__ import annotations

from dataclasses import replace

from ..git.landing_log import Landing
from ..git.merges import taken_by
from ..model.report import READY_TO_RUN, Outcome, TaskReport
from ..model.state import PullRequest, Stage, TaskState
from ..model.task import Task, bucket_in
from ..pulls.stale import as_it_stands
from ..rules.graph import Backlog
from ..rules.lifecycle import AT_WORK
from ..rules.plan import Hold
from ..rules.reporting import commands_for, evidence_in
from ..store.planning import planner_for
from ..store.reading import Reading
from ..store.runs import Runs
from ..store.source import Source
from ..store.states import States


class Standing:
    def __init__(self, source: Source, states: States, runs: Runs, is_running: bool) -> None:
        self.source, self.states, self.runs, self.is_running = source, states, runs, is_running
        self.unfinished, self.settled = states.unfinished(), Reading(states.journal).settled()
        self._landings: dict[str, Landing] = {}
        self._merged_by_hand: dict[str, str] = {}
        """The pull requests that the base has taken, of which no run has heard yet, each with its commit."""

    def update(self, entries: dict[str, TaskReport], backlog: Backlog, selected: list[str]) -> None:
        """By the source and the base. It adds an entry for each open task, or for those that are `selected`."""
        planner = planner_for(self.source.project.config, self.states, backlog)
        with self.source.using_git():
            self._ask_git()
        is_whole = not any(problem.error for problem in backlog.problems)
        for name, entry in entries.items():
            task = backlog.tasks.get(name)
            if entry.outcome == Outcome.MERGED:
                self._follow_landing(entry, is_open=bool(task and not task.closed))
            elif task and task.closed:
                self._close(entry, f"closed since the run ({task.status})")
            elif not task and is_whole and not bucket_in(name):  # a source may leave closed tasks out
                self._close(entry, "its source no longer lists it")
        for task in backlog.tasks.values():
            is_wanted = task.id in entries or not selected or task.id in selected
            if is_wanted and not task.closed:
                entries[task.id] = self._open(task, planner.hold(task), entries.get(task.id))
            elif is_wanted and self._landed_unrecorded(task.id):
                entries[task.id] = self._as_landed(task)

    def finish(self, entries: dict[str, TaskReport]) -> None:
        """By the journal alone."""
        for name, entry in entries.items():
            if entry.outcome in (Outcome.WAITING, Outcome.SKIPPED):  # in a large backlog, nearly all
                continue
            state = self.unfinished.get(name)
            if bucket_in(name) and entry.outcome == Outcome.MERGED and state and state.stage is Stage.BLOCKED:
                entry.outcome, entry.reason = Outcome.BLOCKED, state.reason
            commands = commands_for(entry, state)
            entry.next, entry.alternatives = commands[0] if commands else None, commands[1:]
            entry.settled = entry.settled or self.settled.get(name) == entry.outcome

    def _ask_git(self) -> None:
        if not self.source.project.git_dir:
            return
        self._landings = self.source.landings.all()
        pulls = {name: state.pull for name, state in self.unfinished.items() if state.pull}
        for name, pull in pulls.items():
            self.unfinished[name] = replace(self.unfinished[name], pull=as_it_stands(self.source, pull, pulls))
            if commit := self._taken_by(name, pull):
                self._merged_by_hand[name] = commit

    def _taken_by(self, name: str, pull: PullRequest) -> str | None:
        git, base = self.source.base.git, self.source.base.find_tip()
        tip = git.tip_of(pull.branch) or pull.tip
        if not base or base in (pull.checked, pull.tried_on) or not (git.resolve(tip) and git.resolve(pull.onto)):
            return None
        commit = taken_by(git, base, pull.onto, tip, pull.checked or pull.tried_on)
        return commit if commit and not self.source.landings.is_reverted(name, commit) else None

    def _follow_landing(self, entry: TaskReport, is_open: bool) -> None:
        """An open task says for itself what has become of it, and so does a bucket that was undone."""
        recorded = self.states.journal.landings(entry.id).get(entry.id)
        landing, state = self._landings.get(entry.id), self.unfinished.get(entry.id)
        if is_open or not recorded or (state and state.stage is Stage.BLOCKED and bucket_in(entry.id)):
            return
        if recorded.superseded and not recorded.commit:
            entry.outcome, entry.reason = Outcome.SKIPPED, f"{entry.reason}, which no longer counts"
        elif landing and landing.lost:
            entry.outcome, entry.reason = Outcome.SKIPPED, f"its commit {landing.commit[:10]} {landing.lost}"
        elif entry.commit and recorded.commit and entry.commit != recorded.commit:
            entry.reason += ", and another version has landed since"
        elif landing:  # a rebase or a squash gives it another commit
            entry.reason = entry.reason.replace((entry.commit or landing.commit)[:10], landing.commit[:10])
            entry.commit = landing.commit

    def _close(self, entry: TaskReport, reason: str) -> None:
        landing = self._landings.get(entry.id)
        commit = landing.commit if landing and not landing.lost else self._merged_by_hand.get(entry.id)
        if commit and self.runs.last_outcome(entry.id).get("outcome") != Outcome.MERGED:
            _landed_by_a_person(entry, commit)
        elif entry.outcome != Outcome.SKIPPED:
            entry.outcome, entry.reason = Outcome.SKIPPED, reason

    def _landed_unrecorded(self, name: str) -> bool:
        """The run was killed just as the base moved. The next one puts that on record."""
        state, landing = self.unfinished.get(name), self._landings.get(name)
        return bool(state and state.stage is Stage.LAND and landing and not landing.lost)

    def _as_landed(self, task: Task) -> TaskReport:
        state, commit = self.unfinished[task.id], self._landings[task.id].commit
        entry = TaskReport(task.id, task.title, Outcome.MERGED, f"landed as {commit[:10]}", commit=commit)
        entry = replace(entry, **evidence_in(state, succeeded=True), attempts=state.failures + 1)
        return replace(entry, verified=list(state.attempt.commands))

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
        if state and state.stage in AT_WORK and self.is_running and not hold:
            entry.reason = f"under way: {state.stage}"
        if entry.outcome == Outcome.PR and task.id in self._merged_by_hand:
            _landed_by_a_person(entry, self._merged_by_hand[task.id])
        elif entry.outcome == Outcome.PR:
            _show_pull(entry, state)
        return entry

    def _from_an_earlier_run(self, entry: TaskReport, state: TaskState) -> TaskReport:
        earlier = self.runs.last_outcome(entry.id)
        entry = replace(entry, **evidence_in(state, succeeded=entry.outcome == Outcome.PR))
        entry.asked, entry.attempts = earlier.get("asked", []), earlier.get("attempts", 0)
        entry.branch = earlier.get("branch") if earlier.get("outcome") != Outcome.MERGED else None
        return entry


def _landed_by_a_person(entry: TaskReport, commit: str) -> None:
    entry.outcome, entry.reason = Outcome.MERGED, f"a person landed it as {commit[:10]}"
    entry.commit, entry.branch, entry.settled = commit, None, True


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
