"""Clearing up after a run that died."""

from __future__ import annotations

import time

from ..git.repair import remove_locks
from ..git.task_files import TaskFiles
from ..store.runs import Runs
from ..system import orphans

UNFINISHED_COMMAND = "unfinished-command"
"""A note of when `land` or `undo` began, which is gone once it has ended."""


def recover(runs: Runs, files: TaskFiles) -> None:
    """End its processes, remove its locks, and save what was in its worktrees."""
    host, config = files.host, files.host.config
    orphans.end_orphans(config.state_dir)
    if common := host.project.git_dir:
        ours = [f"refs/heads/{config.branch.replace('{id}', '*')}.lock", "refs/bucket/**/*.lock"]
        folders = [config.root, host.home]
        remove_locks([lock for pattern in ours for lock in common.glob(pattern)], 0, time.time(), folders)
        if since := min(filter(None, [runs.start_of_dead_run(), runs.journal.recall(UNFINISHED_COMMAND)]), default=0):
            remove_locks([common / "packed-refs.lock"], since, time.time(), folders)
        files.pool.recover()
        files.commit()
    runs.bury_dead_runs()
