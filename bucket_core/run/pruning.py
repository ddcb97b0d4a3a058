"""Deleting old logs and runs. `docs/morning.md` states the bounds."""

from __future__ import annotations

import os
import time
from pathlib import Path

from ..git.shell import log_path
from ..model.config import Config
from ..model.state import Stage
from ..rules.graph import Backlog
from ..store.reading import PERSON, Reading
from ..store.runs import Runs
from ..store.states import States

DAY = 24 * 3600
KEPT_FOR, UNREAD_KEPT_FOR = 30 * DAY, 180 * DAY
MOST_EMPTY_RUNS = 100
ALL_LOGS = 512 * 2**20


def prune(config: Config, states: States, runs: Runs, backlog: Backlog) -> list[Path]:
    """Returns the logs that it has deleted."""
    if not states.journal.file.exists():
        return []
    reading, now = Reading(states.journal), time.time()
    # The last report that was read is shown again until there is news.
    unread_since = max(reading.last_look(PERSON).since, now - UNREAD_KEPT_FOR)
    runs.forget(min(now - KEPT_FOR, unread_since), MOST_EMPTY_RUNS)
    reading.forget_finished()
    return _prune_logs(config, states, backlog, now - KEPT_FOR)


def _open_ids(states: States, backlog: Backlog) -> set[str]:
    # The backlog of `ask` is its plan, and that of a run which halted early is empty.
    unlisted = {name for name, stage in states.stages().items() if stage is not Stage.DONE} - backlog.tasks.keys()
    return unlisted | {name for name, task in backlog.tasks.items() if not task.closed}


def _prune_logs(config: Config, states: States, backlog: Backlog, before: float) -> list[Path]:
    """Beyond the bound on their size, those of finished tasks go first, and of those the oldest."""
    folder = log_path(config, "queue").parent
    logs = {Path(entry.path): entry.stat() for place in (folder, folder / "failures") for entry in _files_in(place)}
    total = sum(status.st_size for status in logs.values())
    if total <= ALL_LOGS and all(status.st_mtime >= before for status in logs.values()):
        return []
    needed = {log_path(config, name).name for name in _open_ids(states, backlog)}

    def is_needed(path: Path) -> bool:
        return path.name.removesuffix(".1") in needed

    deleted = []
    for path in sorted(logs, key=lambda path: (is_needed(path), logs[path].st_mtime)):
        if total > ALL_LOGS or (logs[path].st_mtime < before and not is_needed(path)):
            path.unlink(missing_ok=True)
            total -= logs[path].st_size
            deleted.append(path)
    return deleted


def _files_in(folder: Path) -> list[os.DirEntry[str]]:
    if not folder.is_dir():
        return []
    return [entry for entry in os.scandir(folder) if entry.name.endswith((".log", ".log.1"))]
