"""Keeping the loop's picture of the backlog fresh, at a cost that stays small however large the backlog is."""

from __future__ import annotations

import time
from collections.abc import Collection

from ..git.base import Refused
from ..landing.history import already_landed, closing_note
from ..model import results
from ..model.state import Stage, TaskState
from ..model.task import BLOCKED, DONE, READY, Task
from ..project.blame import may_pass
from ..pulls.sync import PullSync
from ..rules.graph import Backlog
from ..rules.plan import Planner
from ..store.planning import planner_for
from ..system.errors import BucketError, Halt
from .epics import close_finished_epics
from .records import STATUS_AT, Bookkeeper

READING_SHARE = 20
"""The source is read again once this many times as long has passed as the last reading took."""
SHORTEST_GAP = 0.5
PULL_POLL = 60
CHANGES_STATUS = (results.PullMerged, results.PullFinished, results.Stranded, results.Restacked, results.Readied)


class BacklogWatch:
    def __init__(self, bookkeeper: Bookkeeper, sync: PullSync, first: Backlog, only: set[str]) -> None:
        self.bookkeeper, self.sync, self.only = bookkeeper, sync, only
        self.source, self.states, self.base, self.host = bookkeeper.source, bookkeeper.states, sync.base, sync.host
        self.planner: Planner = planner_for(self.host.project.config, self.states, first)
        self.fresh = False
        """Whether nothing has happened since the last reading."""
        self._first: Backlog | None = first
        self._due = self._polled = 0.0
        self._moves_seen = -1
        self._landed: set[str] = set()

    @property
    def backlog(self) -> Backlog:
        return self.planner.backlog

    def with_needs(self, task: Task) -> Task:
        """With the ids of all that it needs, inferred ones included."""
        backlog = self.backlog
        return task.model_copy(update={"depends_on": backlog.needs(backlog.resolved(task))})

    def refresh(self, busy: Collection[str], force: bool = False) -> None:
        started, is_first = time.monotonic(), self._first is not None
        if started < self._due and not force:
            return
        try:
            backlog, self._first = self._first or self.source.read(), None
        except BucketError as error:
            if force or isinstance(error, Halt):
                raise
            self.host.notice(f"the source could not be read, so the last listing is used for now: {error}")
            self._due = started + PULL_POLL
            return
        self._due = time.monotonic() + max((time.monotonic() - started) * READING_SHARE, SHORTEST_GAP)
        self.base.tip()
        if self._moves_seen != self.base.foreign_moves or started - self._polled > PULL_POLL:
            self._moves_seen, self._polled = self.base.foreign_moves, started
            self._landed |= self.source.landings.all().keys()
            if self._follow_pull_requests(backlog, busy):
                backlog = self.source.read()
        for name in (self._landed & backlog.tasks.keys()) - backlog.duplicates.keys() - set(busy):
            status = backlog.tasks[name].status
            if status in (READY, BLOCKED) and self._close_if_landed(name, status):
                backlog.set_status(name, DONE)
        if is_first:
            self._record_landings_of_a_killed_run(backlog)
        close_finished_epics(self.bookkeeper, backlog)
        self.adopt(backlog)

    def _record_landings_of_a_killed_run(self, backlog: Backlog) -> None:
        """The commit that lands a task also closes it, so no run would look at it again."""
        for name, state in self.states.unfinished().items():
            task = backlog.tasks.get(name)
            landing = self.source.landings.of(name) if state.stage is Stage.LAND and task and task.closed else None
            if task and landing and not landing.lost:
                reason, note = f"landed on {self.base.name} as {landing.commit[:10]}", closing_note(self.base.name)
                landed = results.Landed(reason, landing.commit, note, state.attempt.commands, tip=state.attempt.tip)
                self.bookkeeper.settle(self.source.written(name) or task, landed)

    def _follow_pull_requests(self, backlog: Backlog, busy: Collection[str]) -> bool:
        """True if a task's status has changed."""
        changed = set()
        for name, news in self.sync.follow_up(backlog, busy):
            try:
                for task, result in news:
                    self.bookkeeper.settle(task, result)
                    if isinstance(result, CHANGES_STATUS):
                        changed.add(task.id)
            except BucketError as error:
                if not may_pass(error) and not isinstance(error, Refused):
                    raise
                self.host.notice(f"the pull request of {name} could not be followed up, and will be later: {error}")
        if self.only:
            self.only |= changed
        return bool(changed)

    def _close_if_landed(self, name: str, status: str) -> bool:
        state = self.states.get(name)
        # `land` may have been killed before it could close a blocked task.
        statuses = (READY, BLOCKED) if state.stage is Stage.BLOCKED and not state.landed else (READY,)
        if status not in statuses or not self.source.landings.of(name):
            return False
        try:
            task = self.source.view(name)
        except BucketError:  # its start looks again, and reports the error if it is still there
            return False
        if not task or task.status not in statuses:
            return False
        if result := already_landed(task, self.source):
            only_closing_failed = state.landed == result.commit and self.bookkeeper.runs.has_outcome(name)
            state = self.bookkeeper.settle(task, self.bookkeeper.record(task, state) if only_closing_failed else result)
            return state.stage is Stage.DONE
        if earlier := self.source.landings.of(name):
            self.bookkeeper.settle(task, results.Superseded(earlier.commit))
        return False

    def hurry(self) -> None:
        """The picture has turned out to be stale."""
        self._due = 0

    def adopt(self, backlog: Backlog) -> None:
        self.planner, self.fresh = planner_for(self.host.project.config, self.states, backlog), True

    def plan_again(self) -> None:
        """With what the journal knows now, and the same reading."""
        self.planner = planner_for(self.host.project.config, self.states, self.backlog)

    def learn(self, task_id: str, state: TaskState) -> None:
        """Apply what the run itself has just done, without reading the source."""
        self.fresh = False
        if state.stage is Stage.DONE:
            self._landed.add(task_id)
        if state.pull:
            self.planner.stackable = {*self.planner.stackable, task_id}
        status = STATUS_AT.get(state.stage, READY) if state.recorded or state.stage is Stage.DONE else READY
        if status != READY and task_id in self.backlog.tasks:
            self.backlog.set_status(task_id, status)
        if status == DONE:
            close_finished_epics(self.bookkeeper, self.backlog, [task_id])
