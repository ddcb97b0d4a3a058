"""Writing to the work source, and committing the task files that this changes."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from datetime import UTC, datetime

from ..git.task_files import TaskFiles
from ..model.events import TaskChanged
from ..model.task import BLOCKED, DONE, PARKED, READY, REVIEW, Task, TaskUpdate
from ..project.blame import PluginError, Returns
from ..system.errors import BucketError
from .journal import Overlay
from .source import Source

SUMMARIES = {PARKED: "park task {}", BLOCKED: "block task {}", READY: "reopen task {}", REVIEW: "put task {} in review"}


class TaskWriter:
    def __init__(self, source: Source, files: TaskFiles) -> None:
        self.source, self.files, self.base, self.host = source, files, files.base, files.host
        self.has_written = False
        self._stamps: dict[str, tuple[Task, str]] = {}

    def create(self, task: Task) -> Task:
        project = self.source.project
        if not project.answers("source", "bucket_create_task"):
            raise BucketError(f"the source `{project.config.source}` cannot create tasks. Add it with its own tool.")
        with self.source.lock:
            created: Task = project.ask("source", "bucket_create_task", Returns(Task), task=task)
        self.host.emit(TaskChanged(created.id, created.status, created=True))
        return created

    def set_status(self, task: Task, status: str, reason: str = "", pr_url: str | None = None) -> None:
        reason = self.host.shown(reason)
        tip = self.base.find_tip()
        self.update(task, TaskUpdate(status, reason, pr_url=pr_url), SUMMARIES[status].format(task.id))
        if self.source.can_update and task.path and tip:
            in_a_commit = status != READY and self.base.git.resolve(f"{tip}:{task.path}")
            self.source.journal.set_overlay(task.id, Overlay(status, reason, written_on=tip) if in_a_commit else None)
        self.host.emit(TaskChanged(task.id, status, reason))

    def close(self, task: Task, note: str) -> None:
        """A task that is closed already, as by the commit that landed it, is left as it is."""
        summary = f"close task {task.id}"
        if task.closed:
            self._stamps.pop(task.id, None)
        self._write_stamp(task)
        if not self._belongs_on_base(task):
            with nullcontext() if task.closed else self._editing(task, summary):
                self._confirm("bucket_close_task", task=task, note=note)
        elif not task.closed:
            self._commit_to_base(task, TaskUpdate(DONE, note), summary)
        self.source.journal.set_overlay(task.id, None)
        self.host.emit(TaskChanged(task.id, DONE, note))

    def update(self, task: Task, update: TaskUpdate, summary: str) -> None:
        self._write_stamp(task)
        if self.source.can_update and self._belongs_on_base(task):
            self._commit_to_base(task, update, summary)
            return
        if self.source.can_update:
            with self._editing(task, summary):
                self._confirm("bucket_update_task", task=task, update=update)
            return
        overlay = self.source.journal.overlay(task.id) or Overlay()
        if update.status:
            overlay = overlay._replace(status=update.status, reason=update.reason)
        if update.body is not None and (stored := self.source.stored(task.id)):
            overlay = overlay._replace(body=update.body, body_of=stored.digest)
        self.source.journal.set_overlay(task.id, overlay)

    def edited(self, task: Task, content: bytes, update: TaskUpdate) -> bytes | None:
        """What the task's file would hold after the update, if its source can tell."""
        project, stamp = self.source.project, self._stamps.get(task.id)
        if not project.answers("source", "bucket_edit_task_file"):
            return None
        update = replace(update, verified_at=stamp[1]) if stamp else update
        with self.source.lock:
            after: bytes | None = project.ask(
                "source", "bucket_edit_task_file", Returns(bytes | None), path=task.path, content=content, update=update
            )
        return after

    def _belongs_on_base(self, task: Task) -> bool:
        """Whether writing its file in the checkout would put a status into another branch."""
        if not task.path or not self.source.away:
            return False
        return any(self.base.git.resolve(f"{commit}:{task.path}") for commit in (self.base.ref, "HEAD"))

    def _commit_to_base(self, task: Task, update: TaskUpdate, summary: str) -> None:
        self.files.commit_to_base(task, summary, lambda content: self.edited(task, content, update))

    def stamp(self, task: Task) -> None:
        """Note that the spec is ready. It is written with the task's next change, which saves a commit."""
        if self.source.can_update:
            self.has_written = True
            self._stamps[task.id] = (task, datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"))

    def flush(self) -> None:
        """Write the stamps that are left, and commit the task files."""
        for task, _ in list(self._stamps.values()):
            try:
                if self.source.stored(task.id):
                    self._write_stamp(task)
            except BucketError as error:
                self.host.notice(str(error))
        self.commit()

    def commit(self) -> None:
        """Without the stamps that are left, which are not worth a commit to a run."""
        if self.source.project.git_dir:
            self.files.commit()

    def _write_stamp(self, task: Task) -> None:
        if (stamp := self._stamps.pop(task.id, None)) and not self._belongs_on_base(task):
            self.update(task, TaskUpdate(verified_at=stamp[1]), f"note that task {task.id} is ready")

    def _editing(self, task: Task, summary: str) -> AbstractContextManager[None]:
        return self.files.editing(task.path, summary) if task.path and self.source.project.git_dir else nullcontext()

    def _confirm(self, hook: str, **arguments: object) -> None:
        project, self.has_written = self.source.project, True
        if not self.source.ask(hook, Returns(bool), **arguments):
            raise PluginError(f"plugin `{project.seats['source']}`: {hook} returned False")
