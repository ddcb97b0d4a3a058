"""Showing a task's change to the plugins."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import replace

from ..git.host import Host
from ..model.change import Change, Objection
from ..model.job import Assignment
from ..model.results import Checked
from ..rules.review_patch import for_review, large_files
from ..system.globs import matches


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
        patch = for_review(patch, self._marked_generated(large_files(patch)), f"git diff {base}...{commit}")
        shown = (
            replace(objection, reason=self.host.shown(objection.reason).strip() or objection.action)
            for objection in objections
        )
        return Checked(tuple(paths), tuple(dict.fromkeys(shown)), patch)

    def _marked_generated(self, paths: list[str]) -> set[str]:
        """By the attributes in the user's checkout, which the change itself cannot set."""
        if not paths:
            return set()
        asked = "".join(f"{path}\0" for path in paths)
        fields = self.host.git.run("check-attr", "-z", "--stdin", "linguist-generated", stdin=asked).text.split("\0")
        return {path for path, value in zip(fields[::3], fields[2::3], strict=False) if value in ("set", "true")}
