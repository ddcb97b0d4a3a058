"""Reading the backlog. This module stays light, so that `bucket list` starts quickly."""

from __future__ import annotations

from ..model.task import Problem, Task
from ..project.load import Project
from ..store.source import Source
from .arguments import Name, as_text


def list_tasks(project: Project, *, closed: bool = False) -> list[Task]:
    """The open tasks, and with `closed` the others too. Bodies may be left out."""
    return Source(project).read().listing(closed)


def view_task(project: Project, name: Name) -> Task:
    """One task with its body, by its id, an alias or its file's name."""
    return Source(project).find(as_text(name))


def check_backlog(project: Project) -> list[Problem]:
    """Unreadable files, duplicate ids, unknown dependencies and cycles."""
    source = Source(project)
    return source.problems(source.read())
