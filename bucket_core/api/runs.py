"""Looking at runs, stopping one, and clearing up after them."""

from __future__ import annotations

import os
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from ..model.report import Report
from ..project.load import Project
from ..project.locate import locate, state_dir
from ..run.signals import STOP, STOP_NOW
from ..store.journal import Journal
from ..store.runs import Runs, SpanRow
from .reports import reporting


class Status(NamedTuple):
    report: Report
    active: list[SpanRow]
    """The phases under way, each with its `slot`, `task`, `phase`, `started` and `action`."""
    counts: dict[str, int]
    """How many of the other tasks have each outcome."""


def running_pid(folder: Path) -> int | None:
    with closing(Journal(folder)) as journal:
        return Runs(journal).active_pid()


def run_status(project: Project, wait: float = 0) -> Status:
    """What the current run is doing, after waiting up to `wait` seconds for it to end."""
    deadline = time.monotonic() + wait
    while time.monotonic() < deadline and running_pid(project.config.state_dir):
        time.sleep(0.2)
    with reporting(project) as (reporter, _):
        report = reporter.of_run()
        spans = reporter.runs.spans(report.run) if report.running else []
    active = sorted((span for span in spans if span.ended is None), key=lambda span: span.slot)
    busy = {name for span in active for name in span.task.split(", ")}
    return Status(report, active, Counter(task.outcome for task in report.tasks if task.id not in busy))


def stop_run(project: Project | str | os.PathLike[str] | None = None, *, now: bool = False) -> bool:
    """Let running tasks finish or, with `now`, end their agents. False if no run is active.

    Given a folder, it loads no plugin, so a broken one cannot keep a run from being stopped.
    """
    pid = running_pid(project.config.state_dir if isinstance(project, Project) else state_dir(*locate(project)))
    if pid:
        os.kill(pid, STOP_NOW if now else STOP)
    return bool(pid)


def clean_up(project: Project) -> dict[str, str | None]:
    """Remove idle worktrees, merged branches and old logs. Returns each with the reason for keeping it, or `None`."""
    from ..run.cleaning import remove_unneeded
    from ..run.pruning import prune
    from ..run.session import Session

    with Session(project) as session:
        results = remove_unneeded(session.stacks, session.pool)
        deleted = prune(session.config, session.states, session.runs, session.source.read_if_possible())
        return results | dict.fromkeys(map(str, deleted))
