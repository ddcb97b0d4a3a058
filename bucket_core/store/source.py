"""Reading tasks from the work source, as the base and the journal say that they stand."""

from __future__ import annotations

import re
import shlex
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..model.task import BLOCKED, DONE, READY, REVIEW, Problem, Task
from ..project.blame import Returns
from ..project.load import Project
from ..project.locate import checked_out
from ..rules.graph import Backlog
from ..system.errors import BucketError
from ..system.globs import from_top, matches

if TYPE_CHECKING:
    from ..git.base_branch import BaseBranch
    from ..git.landing_log import Landing
    from .base_tasks import BaseTasks
    from .journal import Journal
    from .landings import Landings

IF_DONE = "\nIf it is done all the same: bucket close "
STATUS_FAMILIES = ("open", "planning", "in-progress", "closed", "")


class Source:
    def __init__(self, project: Project, journal: Journal | None = None, base: BaseBranch | None = None) -> None:
        self.project, self._journal, self._base = project, journal, base
        self.can_update = project.answers("source", "bucket_update_task")
        # Sources need not be thread-safe.
        self.lock = threading.RLock()
        self._closed: dict[str, Task] = {}
        self._looked_for: set[str] = set()
        self.outlast: Callable[[Callable[[], Any]], Any] = lambda request: request()
        """A run puts something here that waits while the source is unavailable."""

    def ask(self, hook: str, returns: Returns, **arguments: object) -> Any:
        def request() -> Any:
            with self.lock:
                return self.project.ask("source", hook, returns, **arguments)

        return self.outlast(request)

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

    def is_task_file(self, path: str) -> bool:
        return matches(path, self.paths)

    # Git is imported only once it is needed, since a command that reads no task loads this module too.

    @cached_property
    def base(self) -> BaseBranch:
        from ..git.base_branch import BaseBranch
        from ..system.git import Git

        return self._base or BaseBranch(self.project, Git(self.project.config.root, hooks=False))

    @cached_property
    def landings(self) -> Landings:
        from ..git.committed_tasks import CommittedTasks
        from .landings import Landings

        return Landings(self.base, self.journal, CommittedTasks(self.base.git, self.paths, self.parse))

    @cached_property
    def _on_base(self) -> BaseTasks:
        from .base_tasks import BaseTasks

        can_parse = self.project.answers("source", "bucket_read_task_file")
        return BaseTasks(self.base, self.paths, self.parse if can_parse else None)

    @contextmanager
    def using_git(self) -> Iterator[None]:
        """A source that has started a git of its own ends it again."""
        try:
            yield
        finally:
            if not self._base and "base" in vars(self):
                self.base.git.close()

    @property
    def away(self) -> bool:
        """Whether the checkout is on another branch than the base."""
        if not self.project.git_dir:
            return False
        name = self._base.name if self._base else self.project.config.base
        return bool(name) and checked_out(self.project.config.root) != name

    def parse(self, path: str, content: bytes) -> Task | Problem | None:
        if not self.project.answers("source", "bucket_read_task_file"):
            return None
        with self.lock:
            returns = Returns(Task | Problem | None)
            entry: Task | Problem | None = self.project.ask(
                "source", "bucket_read_task_file", returns, path=path, content=content
            )
        return entry

    def read(self) -> Backlog:
        with self.using_git():
            entries = self._on_base.listing(self._list) if self.away else self._list()
            ids = set(self.journal.overlaid())
            entries = [self._overlaid(e) if isinstance(e, Task) and e.id in ids else e for e in entries]
            backlog = Backlog(entries)
            wanted = {name for task in backlog.tasks.values() if not task.closed for name in task.depends_on}
            for name in sorted(wanted - backlog.tasks.keys()):
                if task := self._unlisted(name):
                    backlog.tasks[name] = task
            if self.project.git_dir:
                self._mark_lost_work(backlog)
        return backlog

    def read_if_possible(self) -> Backlog:
        """For looking at work that is done, which must not depend on the source being in reach."""
        try:
            return self.read()
        except BucketError as error:
            return Backlog([Problem("the source cannot be read", str(error))])

    def _list(self) -> list[Task | Problem]:
        return list(self.ask("bucket_list_tasks", Returns(list, Task | Problem)))

    def _unlisted(self, name: str) -> Task | None:
        """A dependency that is missing from the listing may simply be closed."""
        if name not in self._closed:
            try:
                task = self.written(name)
            except BucketError:  # many sources answer an unknown id with an error
                task = None
            if task is None and not self.can_update and self.journal.is_done(name):
                task = Task(id=name, status=DONE)
            if task is None or not task.closed:
                return None
            self._closed[name] = task
        return self._closed[name]

    def _mark_lost_work(self, backlog: Backlog) -> None:
        tasks = backlog.tasks
        for name, landing in self.landings.all().items():
            if landing.lost and name not in tasks and (name in self._closed or name not in self._looked_for):
                self._looked_for.add(name)
                tasks |= {name: task} if (task := self._unlisted(name)) else {}
            if name in tasks:
                tasks[name] = self._unless_lost(tasks[name], landing)
        for task in [task for task in tasks.values() if task.parent and not task.closed]:
            self._reopen_epics_of(task, backlog)

    def _reopen_epics_of(self, task: Task, backlog: Backlog) -> None:
        """An epic that closed with its last child is not done while the base lacks that child's work."""
        epic = backlog.tasks.get(backlog.resolve(task.parent or ""))
        if epic and epic.status == DONE and (landing := self.landings.last(task.id)) and landing.lost:
            while epic and epic.status == DONE:
                backlog.set_status(epic.id, READY)
                epic = backlog.tasks.get(backlog.resolve(epic.parent or ""))

    def _unless_lost(self, task: Task, landing: Landing) -> Task:
        """Nothing is written, so the task is done again as soon as the base has its commit back."""
        if task.status == BLOCKED and landing.was_undone and not landing.lost:
            return task.model_copy(update={"status": DONE, "reason": ""})
        if task.status not in (READY, REVIEW, DONE) or not (loss := self.landings.loss(task, landing)):
            return task
        if task.status != DONE and landing.digest:
            whole = task if task.body else self.written(task.id)
            if not whole or not whole.has_digest(landing.digest):
                return task
        name = shlex.quote(task.id)
        reason = f"its commit {landing.commit[:10]} {loss}.{IF_DONE}{name}"
        return task.model_copy(update={"status": BLOCKED, "reason": reason})

    def view(self, task_id: str) -> Task | None:
        """The task as it stands at this moment."""
        with self.using_git():
            task = self.written(task_id)
            landing = self.landings.of(task_id) if task and self.project.git_dir else None
            return self._unless_lost(task, landing) if task and landing else task

    def written(self, task_id: str) -> Task | None:
        """With the status that it was last given, whatever has become of its landing."""
        task = self.stored(task_id)
        return task and self._overlaid(task)

    def stored(self, task_id: str) -> Task | None:
        entry = self._on_base.view(task_id, lambda: self._view(task_id)) if self.away else self._view(task_id)
        if isinstance(entry, Problem):
            raise BucketError(str(entry))
        return entry

    def _view(self, task_id: str) -> Task | None:
        task: Task | None = self.ask("bucket_view_task", Returns(Task | None), task_id=task_id)
        return task

    def task_in(self, path: str) -> Task:
        listed = next((task for task in self.read().tasks.values() if task.path == path), None)
        return (listed and self.written(listed.id)) or Task(id=path)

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
        if self.can_update and not (task.path and self.landings.lacks_write(task.path, overlay.written_on)):
            return task  # a person has reopened it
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
        file = self.project.config.root / task.path
        data = file.read_bytes() if file.is_file() else b""  # only the base may have it
        line = re.search(rb"^" + key[:6].encode(), data, re.M | re.I)
        return task.path + ":" + str(data.count(b"\n", 0, line.start() if line else 0) + 1)
