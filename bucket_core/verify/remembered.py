"""What verify has said of recent commits, so that nobody runs it again to find out."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping

from ..model.testing import CommandRun


class RememberedRuns:
    def __init__(self, same_code: Callable[[str, str], bool], most_commits: int) -> None:
        self.same_code, self.most_commits = same_code, most_commits
        self.quiet: dict[str, bool] = {}
        """For each command that has passed or has reported tests: whether it has never reported any."""
        self._runs: dict[str, dict[str, CommandRun]] = {}
        """By commit and command, the last used last."""
        self._lock = threading.Lock()

    def note(self, commit: str, runs: Mapping[str, CommandRun]) -> None:
        with self._lock:
            self._runs[commit] = {**self._runs.pop(commit, {}), **runs}
            for command, run in runs.items():
                if run.ok or run.tests:
                    self.quiet[command] = self.quiet.get(command, True) and not run.tests
            if len(self._runs) > self.most_commits:
                del self._runs[next(iter(self._runs))]

    def commands_on(self, commit: str) -> list[str]:
        with self._lock:
            return list(self._runs.get(commit, ()))

    def find(self, commit: str, command: str) -> CommandRun | None:
        with self._lock:
            known = {other: runs[command] for other, runs in self._runs.items() if command in runs}
        if commit in known:
            return known[commit]
        if "BUCKET_TASK_ID" in command:  # another commit was verified for another task
            return None
        for other in reversed(known):
            if self.same_code(other, commit):
                self.note(commit, {command: known[other]})
                return known[other]
        return None
