"""Reading tasks from the work source, with the state that the journal keeps for it."""

from __future__ import annotations

import re
import threading
from functools import cached_property
from typing import TYPE_CHECKING

from ..model.task import DONE, READY, Problem, Task
from ..project.blame import Returns
from ..project.load import Project
from ..rules.graph import Backlog
from ..system.errors import BucketError
from ..system.globs import from_top

if TYPE_CHECKING:
    from .journal import Journal

STATUS_FAMILIES = ("open", "planning", "in-progress", "closed", "")


class Source:
    def __init__(self, project: Project, journal: Journal | None = None) -> None:
        self.project, self._journal = project, journal
        self.can_update = project.answers("source", "bucket_update_task")
        # Sources need not be thread-safe.
        self.lock = threading.RLock()
        self._closed: dict[str, Task] = {}

    @cached_property
    def journal(self) -> Journal:
        from .journal import Journal

        return self._journal or Journal(self.project.config.state_dir)

    @cached_property
    def paths(self) -> list[str]:
        """Globs for the files that hold tasks."""
        with self.lock:
            patterns = self.project.ask("source", "bucket_task_paths", Returns(list | None, str))
        return [from_top(pattern) for pattern in patterns or []]

    def read(self) -> Backlog:
        with self.lock:
            entries = self.project.ask("source", "bucket_list_tasks", Returns(list, Task | Problem))
        if not self.can_update:
            entries = [self._overlaid(entry) if isinstance(entry, Task) else entry for entry in entries]
        backlog = Backlog(entries)
        wanted = {name for task in backlog.tasks.values() if not task.closed for name in task.depends_on}
        for name in sorted(wanted - backlog.tasks.keys()):
            if task := self._unlisted(name):
                backlog.tasks[name] = task
        return backlog

    def _unlisted(self, name: str) -> Task | None:
        """A dependency that is missing from the listing may simply be closed."""
        if name not in self._closed:
            try:
                task = self.view(name)
            except BucketError:  # many sources answer an unknown id with an error
                task = None
            if task is None and not self.can_update and self.journal.is_done(name):
                task = Task(id=name, status=DONE)
            if task is None or not task.closed:
                return None
            self._closed[name] = task
        return self._closed[name]

    def view(self, task_id: str) -> Task | None:
        """The task as it reads at this moment."""
        task = self.stored(task_id)
        return task if task is None or self.can_update else self._overlaid(task)

    def stored(self, task_id: str) -> Task | None:
        with self.lock:
            task: Task | None = self.project.ask("source", "bucket_view_task", Returns(Task | None), task_id=task_id)
        return task

    def find(self, name: str, backlog: Backlog | None = None) -> Task:
        """The task that a user means, with its body."""
        backlog = backlog or self.read()
        task = self.view(backlog.find(name).id)
        if task is None:
            raise BucketError(f"the source lists `{name}` but cannot show it")
        return backlog.resolved(task)

    def _overlaid(self, task: Task) -> Task:
        if task.status != READY or not (overlay := self.journal.overlay(task.id)):
            return task
        body = overlay.body if task.has_digest(overlay.body_of) else task.body
        return task.model_copy(update={"status": overlay.status, "reason": overlay.reason, "body": body})

    def problems(self, backlog: Backlog) -> list[Problem]:
        """Everything wrong in the backlog, by file and line where the source has those."""
        found = list(backlog.problems)
        for task_id, (key, message) in backlog.faults.items():
            tasks = backlog.duplicates.get(task_id, [backlog.tasks[task_id]])
            found += [Problem(self._where(task, key), message) for task in tasks]
        for task in backlog.tasks.values():
            family = task.status.partition("/")[0]
            if family not in STATUS_FAMILIES or (family == "open" and task.status != READY):
                message = f"unknown status `{task.status}`. Use {READY}, planning/*, in-progress or closed/*."
                found.append(Problem(self._where(task, "stat"), message))
        return found

    def _where(self, task: Task, key: str) -> str:
        if not task.path:
            return task.id
        data = (self.project.config.root / task.path).read_bytes()
        line = re.search(rb"^" + key[:6].encode(), data, re.M | re.I)
        return task.path + ":" + str(data.count(b"\n", 0, line.start() if line else 0) + 1)
