"""Changing a task's state: in the source, in the user's checkout and in the journal."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime
from functools import cached_property

from ..backlog.source import Source
from ..errors import BucketError
from ..events import Event, Notice
from ..model import BLOCKED, PARKED, READY, Task, TaskUpdate
from ..project.opening import Project
from ..project.plugins import PluginError
from ..repo.base import Base, Landing
from ..repo.site import Site
from ..system.text import printable, safe_name
from .records import Overlay, Phase


def timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Ledger:
    """Leaving it as a context commits the task files that were changed."""

    def __init__(self, project: Project, emit: Callable[[Event], None]) -> None:
        self.project, self.config = project, project.config
        self.site = Site(project, emit)
        self.source = Source(project)
        self.git, self.journal = self.site.git, self.source.journal
        self._stamps: dict[str, tuple[Task, str]] = {}

    def __enter__(self) -> Ledger:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.flush()
        finally:
            self.git.close()

    @cached_property
    def base(self) -> Base:
        if not self.project.git_dir:
            raise BucketError(f"{self.config.root} is not in a git repository. Run `git init` and make a commit.")
        return Base(self.git, self.config, self.journal, self.site.notice)

    def branch_of(self, task_id: str) -> str:
        return self.config.branch.replace("{id}", safe_name(task_id))

    def landing_of(self, task_id: str) -> Landing | None:
        """Git is the truth: a task that has landed is not run again, unless its id now names a different spec."""
        landing, record = self.base.landings().get(task_id), self.journal.record(task_id)
        if not landing or landing.commit == record.superseded or not (task := self.source.view(task_id)):
            return None
        cut_short = record.progress and record.progress.phase is Phase.LAND
        return landing if cut_short or landing.digest in ("", task.digest) else None

    def flush(self) -> None:
        for task, _ in list(self._stamps.values()):
            try:
                self._write_stamp(task)
            except BucketError as error:
                self.site.emit(Notice(str(error)))
        if self.project.git_dir:
            self.base.commit_edits()

    def _editing(self, task: Task, summary: str) -> AbstractContextManager[None]:
        return self.base.editing(task.path, summary) if task.path and self.project.git_dir else nullcontext()

    def stamp(self, task: Task) -> None:
        """Note that the spec is ready. It is written with the task's next change, which saves a commit."""
        if self.source.can_update:
            self._stamps[task.id] = (task, timestamp())

    def _write_stamp(self, task: Task) -> None:
        if (stamp := self._stamps.pop(task.id, None)) and self.source.stored(task.id):
            self.update(task, TaskUpdate(verified_at=stamp[1]), f"{task.id} is ready")

    def update(self, task: Task, update: TaskUpdate, summary: str) -> None:
        self._write_stamp(task)
        if self.source.can_update:
            with self._editing(task, summary), self.source.lock:
                self._confirm("bucket_update_task", task=task, update=update)
            return
        stored = self.source.stored(task.id) if update.body is not None else None
        with self.journal.editing(task.id) as record:
            overlay = record.overlay = record.overlay or Overlay()
            if update.status:
                overlay.status, overlay.reason = update.status, update.reason
            if update.body is not None and stored:
                overlay.body, overlay.body_of = update.body, stored.digest

    def _confirm(self, hook: str, **arguments: object) -> None:
        if not self.project.ask("source", hook, bool, **arguments):
            raise PluginError(f"plugin `{self.project.seats['source']}`: {hook} returned False")

    def set_status(self, task: Task, status: str, reason: str = "") -> None:
        verbs = {PARKED: "park", BLOCKED: "block", READY: "reopen"}
        reason = printable(self.site.secrets.redact(reason))
        self.update(task, TaskUpdate(status, reason), f"{verbs.get(status, 'update')} {task.id}")
        with self.journal.editing(task.id) as record:
            record.blocked, record.revising = status == BLOCKED, status == READY

    def close(self, task: Task, note: str) -> None:
        self._write_stamp(task)
        with self._editing(task, f"close {task.id}"), self.source.lock:
            self._confirm("bucket_close_task", task=task, note=note)
        with self.journal.editing(task.id) as record:
            record.progress = record.overlay = None
            record.landed = record.landed or "closed"
            record.failures, record.cost_usd, record.last_failure, record.answers = 0, 0, "", []

    def create(self, task: Task) -> Task:
        if not self.project.answers("source", "bucket_create_task"):
            raise BucketError(
                f"the source `{self.config.source}` cannot create tasks. Add it with the source's own tool."
            )
        created: Task = self.project.ask("source", "bucket_create_task", Task, task=task)
        return created

    def reopen(self, task: Task, answer: str = "") -> None:
        """Give a task fresh attempts, and pass a person's words on to its agent."""
        landing = self.base.landings().get(task.id) if self.project.git_dir else None
        with self.journal.editing(task.id) as record:
            if answer:
                record.answers.append(answer)
            record.failures, record.cost_usd, record.progress = 0, 0, None
            record.landed, record.superseded = "", landing.commit if landing else ""
        self.set_status(task, READY)
