"""Showing a task's change to the plugins."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import replace

from ..git.host import Host
from ..model.change import Change, Objection
from ..model.job import Assignment
from ..model.results import Checked
from ..system.globs import matches

LARGEST_PATCH = 400_000
"""For a reviewer. Plugins get all of it."""


class ChangeChecker:
    def __init__(self, host: Host, task_paths: Sequence[str]) -> None:
        self.host, self.project, self.task_paths = host, host.project, task_paths
        self._lock = threading.Lock()

    def check(self, assignment: Assignment, paths: list[str], patch: str, base: str = "", commit: str = "") -> Checked:
        task_files = [path for path in paths if matches(path, self.task_paths)]
        change = Change(assignment.task, list(paths), patch, task_files, assignment.state.attempt.summary, base, commit)
        with self._lock:
            objections = self.project.plugins.gather(
                "bucket_check_change", Objection, config=self.project.config, change=change
            )
        if len(patch) > LARGEST_PATCH:
            patch = f"{patch[:LARGEST_PATCH]}\n[cut here; see all of it with: git diff {base}...{commit}]"
        shown = (
            replace(objection, reason=self.host.shown(objection.reason).strip() or objection.action)
            for objection in objections
        )
        return Checked(tuple(paths), tuple(dict.fromkeys(shown)), patch)
