"""The plan's buckets, in the seat of the work source."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ..hookspecs import hookimpl
from ..model.task import Task
from ..project.load import Project
from ..store.source import Source
from .plan import Plan


class PlanSource:
    """Every bucket is always ready: the schedule knows which are built, and the journal keeps the rest."""

    def __init__(self, plan: Plan, task_paths: list[str]) -> None:
        self.tasks = {task.id: task for task in map(plan.task, plan.buckets)}
        self.task_paths = task_paths

    @hookimpl
    def bucket_list_tasks(self) -> list[Task]:
        return list(self.tasks.values())

    @hookimpl
    def bucket_view_task(self, task_id: str) -> Task | None:
        return self.tasks.get(task_id)

    @hookimpl
    def bucket_close_task(self) -> bool:
        return True

    @hookimpl
    def bucket_update_task(self) -> bool:
        return True

    @hookimpl
    def bucket_task_paths(self) -> list[str]:
        """The real source's files, which stay a person's to change."""
        return self.task_paths


@contextmanager
def with_plan_as_source(project: Project, plan: Plan) -> Iterator[Project]:
    name = project.plugins.register("ask:plan", PlanSource(plan, Source(project).paths))
    try:
        yield replace(project, seats=project.seats | {"source": name})
    finally:
        project.plugins.manager.unregister(name=name)
