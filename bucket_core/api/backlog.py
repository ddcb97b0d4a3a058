"""Reading the backlog. This module stays light, so that `bucket list` starts quickly."""

from __future__ import annotations

from ..model.task import Problem, Task
from ..project.load import Project
from ..store.source import Source


def list_tasks(project: Project, *, closed: bool = False) -> list[Task]:
    """The open tasks, and with `closed` the others too. Bodies may be left out."""
    return Source(project).read().listing(closed)


def view_task(project: Project, name: str) -> Task:
    """One task with its body, by its id, an alias or its file's name."""
    return Source(project).find(name)


def check_backlog(project: Project) -> list[Problem]:
    """Unreadable files, duplicate ids, unknown dependencies and cycles."""
    source = Source(project)
    return source.problems(source.read())
