"""Whose demands a task may change: those that a person allowed, and under `ask` those that its own plan wrote."""

from __future__ import annotations

from collections.abc import Collection

from bucket_core import Objection, Task, TestResult, matches

from .names import function_of
from .versions import Versions


class Leave:
    def __init__(self, task: Task, plan_commits: Collection[str], versions: Versions) -> None:
        self.given, self.plan_commits, self.versions = task.changes_tests, set(plan_commits), versions
        self._by_plan: dict[tuple[str, str], bool] = {}

    def names(self, path: str) -> bool:
        return self.given if isinstance(self.given, bool) else matches(path, self.given)

    def covers_file(self, path: str) -> bool:
        return self.names(path) or self._plan_wrote(path)

    def covers(self, test: TestResult, edited: Collection[str]) -> bool:
        """Of a test whose file is not known, all that can be asked is whether each `edited` file is covered."""
        if not test.file:
            return self.given is True or (bool(edited) and all(map(self.covers_file, edited)))
        word = function_of(test).rpartition(" > ")[2]
        return self.covers_file(test.file) or (bool(word) and self._plan_wrote(test.file, word))

    def _plan_wrote(self, path: str, word: str = "") -> bool:
        """Whether its commits alone have changed the file or, with a word, put that in it."""
        if self.plan_commits and (path, word) not in self._by_plan:
            options = ["--first-parent", "--no-patch", "--no-show-signature", "--format=%H"]
            options += [f"-S{word}"] if word else []
            commits = set(self.versions.git("log", *options, self.versions.old, "--", f":(literal){path}").split())
            self._by_plan[path, word] = bool(commits or not word) and commits <= self.plan_commits
        return self._by_plan.get((path, word), False)

    def objection(self, allowed: bool, reason: str, kind: str, detail: str = "") -> Objection:
        if not allowed:
            return Objection("pr", reason, kind, detail)
        why = "the task allows it" if self.given else "the same plan wrote those tests"
        return Objection("note", f"{reason} ({why})", kind, detail)
