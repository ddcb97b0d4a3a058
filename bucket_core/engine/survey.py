"""Keeping the loop's picture of the backlog fresh, at a cost that stays small however large the backlog is."""

from __future__ import annotations

import time
from collections.abc import Collection

from ..backlog.graph import Backlog
from ..backlog.plan import Outcome, Planner
from ..errors import BucketError
from ..model import BLOCKED, DONE, READY, REVIEW, Task
from .infer import infer_dependencies
from .outcomes import Outcomes
from .planning import planner_for
from .pull_fates import Fates
from .run import Run
from .starting import Starter

READING_SHARE = 20
"""The source is read again once this many times as long has passed as the last reading took."""
PULL_POLL = 60


class Survey:
    def __init__(self, run: Run, starter: Starter, outcomes: Outcomes, first: Backlog, only: set[str]) -> None:
        self.run, self.starter, self.outcomes, self.only = run, starter, outcomes, only
        self.base, self.fates = run.ledger.base, Fates(starter.pulls)
        self.planner: Planner = planner_for(run.source, first)
        self.fresh = False
        """Whether nothing has happened since the last reading."""
        self._first: Backlog | None = first
        self._due = self._polled = 0.0
        self._moves = -1
        self._landed: set[str] = set()
        self._inferred_for: set[str] = set()

    @property
    def backlog(self) -> Backlog:
        return self.planner.backlog

    def refresh(self, busy: Collection[str], force: bool = False) -> None:
        if not force and time.monotonic() < self._due:
            return
        started = time.monotonic()
        try:
            backlog, self._first = self._first or self.run.source.read(), None
        except BucketError as error:
            if force:
                raise
            self.run.notice(f"the source could not be read, so the last listing is used for now: {error}")
            self._due = started + PULL_POLL
            return
        self._due = time.monotonic() + (time.monotonic() - started) * READING_SHARE
        self.base.tip()
        if self._moves != self.base.foreign_moves or started - self._polled > PULL_POLL:
            self._moves, self._polled = self.base.foreign_moves, started
            self._landed |= self.base.landings().keys()
            if self._follow_pull_requests(backlog, busy):
                backlog = self.run.source.read()
        for name in (self._landed & backlog.tasks.keys()) - backlog.duplicates.keys() - set(busy):
            if backlog.tasks[name].status == READY and self._close_if_landed(backlog.tasks[name]):
                backlog.tasks[name] = backlog.tasks[name].model_copy(update={"status": DONE})
        ready = {task.id for task in backlog.tasks.values() if task.status == READY}
        if self.run.config.infer_dependencies and not ready <= self._inferred_for:
            infer_dependencies(self.starter.crew, backlog)
            self._inferred_for = ready
        self._adopt(backlog)

    def _follow_pull_requests(self, backlog: Backlog, busy: Collection[str]) -> bool:
        changed = list(self.fates.follow_up(backlog, busy))
        for task, outcome, reason in changed:
            self.outcomes.report(task, outcome, reason)
            if self.only:
                self.only.add(task.id)
        return bool(changed)

    def _close_if_landed(self, task: Task) -> bool:
        if not (landing := self.run.ledger.landing_of(task.id)):
            if earlier := self.base.landings().get(task.id):
                with self.run.journal.editing(task.id) as record:
                    record.superseded, record.landed = earlier.commit, ""
            return False
        progress = self.run.journal.record(task.id).progress
        if not self.run.journal.rows("SELECT 1 FROM outcomes WHERE run = ? AND task = ?", self.run.id, task.id):
            reason = f"it had already landed as {landing.commit[:10]}; `bucket retry {task.id}` would run it again"
            self.outcomes.report(task, Outcome.MERGED, reason, progress, bool(progress))
        self.outcomes.close_landed(task, landing.commit)
        return True

    def _trust_journal(self, backlog: Backlog) -> None:
        """On another branch the task files may be old, so `open/ready` there is not a person reopening a task."""
        for name, record in self.run.journal.records("pull", "landed", "blocked").items():
            in_review = record.pull and not record.revising
            status = DONE if record.landed else BLOCKED if record.blocked else REVIEW if in_review else READY
            if (task := backlog.tasks.get(name)) and task.status == READY:
                backlog.tasks[name] = task.model_copy(update={"status": status})

    def hurry(self) -> None:
        """The picture has turned out to be stale."""
        self._due = 0

    def reread(self) -> None:
        """For the report: read, and follow nothing up."""
        self._adopt(self.run.source.read())

    def _adopt(self, backlog: Backlog) -> None:
        if not self.base.at_home():
            self._trust_journal(backlog)
        self.planner, self.fresh = planner_for(self.run.source, backlog), True

    def learn(self, task_id: str, status: str) -> None:
        """Apply what the run itself has just done, without reading the source."""
        self.fresh = False
        if status == DONE:
            self._landed.add(task_id)
        if status == REVIEW:
            self.planner.stackable = {*self.planner.stackable, task_id}
        if status != READY and (task := self.backlog.tasks.get(task_id)):
            self.backlog.tasks[task_id] = task.model_copy(update={"status": status})
