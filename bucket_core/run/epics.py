"""Closing an epic with its last child."""

from __future__ import annotations

from collections.abc import Collection

from ..git.base import Refused
from ..model import results
from ..model.state import Stage
from ..model.task import DONE, Task
from ..project.blame import may_pass
from ..rules.graph import Backlog
from ..rules.plan import closes_by_itself
from ..system.errors import BucketError
from .records import Bookkeeper

NOTE = "Closed with its last child."


def close_finished_epics(bookkeeper: Bookkeeper, backlog: Backlog, just_closed: Collection[str] = ()) -> None:
    """In the source, and in this reading of it."""
    closed = set(just_closed)
    while epic := _next_finished(bookkeeper, backlog, closed):
        try:
            current = bookkeeper.source.view(epic.id)
            if not current or not closes_by_itself(current):
                return
            bookkeeper.settle(current, results.Closed(NOTE))
        except BucketError as error:
            if not may_pass(error) and not isinstance(error, Refused):
                raise
            return bookkeeper.host.notice(f"the epic {epic.id} is finished, but could not be closed yet: {error}")
        bookkeeper.host.notice(f"the epic {epic.id} is closed, with its last child")
        backlog.set_status(epic.id, DONE)
        closed.add(epic.id)


def _next_finished(bookkeeper: Bookkeeper, backlog: Backlog, just_closed: set[str]) -> Task | None:
    tasks, states = backlog.tasks, bookkeeper.states
    for name in sorted(backlog.epics & tasks.keys() - backlog.duplicates.keys() - just_closed):
        if not closes_by_itself(epic := tasks[name]):
            continue
        children = backlog.children[name]
        parts = [tasks.get(part) for part in [*children, *epic.depends_on]]
        if not all(part and part.closed for part in parts) or all(tasks[child].status != DONE for child in children):
            continue
        state = states.get(name)
        was_reopened = state.stage is Stage.DONE and state.recorded and not just_closed.intersection(children)
        awaits_a_pull = any(states.get(child).pull for child in children)
        if not was_reopened and not awaits_a_pull and not _may_have_more(bookkeeper, backlog, epic):
            return epic
    return None


def _may_have_more(bookkeeper: Bookkeeper, backlog: Backlog, epic: Task) -> bool:
    """A file that cannot be read may be one of its children."""
    root, names = bookkeeper.host.config.root, [name.encode() for name in (epic.id, *epic.aliases)]
    files = (root / problem.file for problem in backlog.problems if problem.error)
    return any(not file.is_file() or any(name in file.read_bytes() for name in names) for file in files)
