"""Showing a task's change to the plugins."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace

from ..git.host import Host
from ..git.merges import patch_with_renames
from ..model.change import Change, Objection
from ..model.job import Assignment
from ..model.reruns import Reruns
from ..model.results import Checked, Weighed
from ..project.blame import is_wrapper
from ..rules.patches import files_in
from ..rules.review_patch import for_review, large_files
from ..system.globs import matches

HOOK = "bucket_check_change"


class ChangeChecker:
    def __init__(self, host: Host, task_paths: Sequence[str]) -> None:
        self.host, self.project, self.task_paths = host, host.project, task_paths
        self._lock = threading.Lock()

    def check(self, assignment: Assignment, paths: list[str], patch: str, base: str = "", commit: str = "") -> Checked:
        task_files = [path for path in paths if matches(path, self.task_paths)]
        files, summary = files_in(patch), assignment.state.attempt.summary
        generated = self._marked_generated(large_files(files))
        if {"added", "deleted"} <= {file.status for file in files}:
            git = self.host.git
            files = files_in(patch_with_renames(git, git("merge-base", base, commit), commit))
        files = [file._replace(is_generated=True) if file.path in generated else file for file in files]
        change = Change(assignment.task, list(paths), patch, task_files, summary, base, commit, files)
        with self._lock:
            objections = self._ask(change, None)
        patch = for_review(patch, generated, f"git diff {base}...{commit}")
        return Checked(tuple(paths), objections, patch, change)

    def weigh(self, change: Change, reruns: Reruns) -> Weighed:
        """Tests are slow, so these checks run side by side, unless a wrapper expects one task at a time."""
        is_wrapped = any(map(is_wrapper, self.project.plugins.implementations(HOOK)))
        with self._lock if is_wrapped else nullcontext():
            return Weighed(self._ask(change, reruns))

    def _ask(self, change: Change, reruns: Reruns | None) -> tuple[Objection, ...]:
        """An implementation that takes `reruns` is asked after verify, and any other before it."""
        plugins, shown = self.project.plugins, self.host.shown
        answering = [impl for impl in plugins.implementations(HOOK) if not is_wrapper(impl)]
        late = [impl for impl in answering if "reruns" in impl.argnames]
        if reruns and not late:
            return ()
        others = [impl for impl in answering if impl not in late] if reruns else late
        found = plugins.gather(HOOK, Objection, others, config=self.project.config, change=change, reruns=reruns)
        safe = (replace(o, reason=shown(o.reason).strip() or o.action, detail=shown(o.detail)) for o in found)
        return tuple(dict.fromkeys(safe))

    def _marked_generated(self, paths: list[str]) -> set[str]:
        """By the attributes in the user's checkout, which the change itself cannot set."""
        if not paths:
            return set()
        asked = "".join(f"{path}\0" for path in paths)
        fields = self.host.git.run("check-attr", "-z", "--stdin", "linguist-generated", stdin=asked).text.split("\0")
        return {path for path, value in zip(fields[::3], fields[2::3], strict=False) if value in ("set", "true")}
