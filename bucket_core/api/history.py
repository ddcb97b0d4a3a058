"""Landing a task on a person's word, and taking one back."""

from __future__ import annotations

from typing import NamedTuple

from ..ask.state import Build
from ..project.load import Project
from ..run.by_hand import by_hand
from .arguments import Name, as_text


class Committed(NamedTuple):
    id: str
    commit: str
    base: str
    files: list[str]
    """Those that the commit changed."""


def land_task(project: Project, name: Name) -> Committed:
    """Verify a task's branch or local pull request on the newest base, and land it. No agent is called."""
    with by_hand(project, "land") as person:
        task, commit = person.land(as_text(name))
        return Committed(task.id, commit, person.base.name, person.git.changed(f"{commit}^", commit))


def undo_task(project: Project, name: Name, why: str = "") -> Committed:
    """Revert a landed task, if the base passes verify without it, and block it. `retry` passes `why` on."""
    with by_hand(project, "undo") as person:
        build = Build.approved_last(person.runner.journal)
        planned = [build.plan.task(bucket) for bucket in build.plan.buckets] if build else []
        task, commit = person.undo(as_text(name), why, planned)
        return Committed(task.id, commit, person.base.name, person.git.changed(f"{commit}^", commit))
