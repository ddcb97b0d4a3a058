"""Reading a task's log."""

from __future__ import annotations

import time
from collections.abc import Iterator
from pathlib import Path

from ..git.shell import log_path
from ..project.load import Project
from ..store.source import Source
from ..system.errors import BucketError
from ..system.logs import read_records
from ..system.transcript import raw_lines, readable_lines, within
from .arguments import Name, as_text
from .runs import running_pid


def read_log(
    project: Project,
    name: Name,
    *,
    raw: bool = False,
    attempt: int | None = None,
    phase: str | None = None,
    follow: bool = False,
) -> Iterator[str]:
    """Its lines, fit for a terminal. With `follow` they go on for as long as the run does."""

    def more_may_come() -> bool:
        return follow and bool(running_pid(project.config.state_dir))

    path = _path_of(project, as_text(name))
    while not path.exists() and more_may_come():
        time.sleep(0.2)
    if not path.exists():
        raise BucketError(f"there is no log for {as_text(name)}: nothing has run for it, or its log has been pruned")
    records = within(read_records(path, more_may_come), attempt, phase and phase.lower())
    return raw_lines(records) if raw else readable_lines(records)


def _path_of(project: Project, name: str) -> Path:
    path = log_path(project.config, name)
    if not path.exists():  # a bucket of `ask`, by its short name
        path = max(path.parent.glob(f"ask-??????-{path.name}"), key=lambda log: log.stat().st_mtime, default=path)
    return path if path.exists() or name == "queue" else log_path(project.config, Source(project).read().find(name).id)
