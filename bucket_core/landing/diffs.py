"""One task's own change, wherever it is now: on its branch, or in the base."""

from __future__ import annotations

from typing import NamedTuple

from ..git.host import Host
from ..git.landing_log import Landing
from ..git.merges import patch_with_renames
from ..git.shelf import Shelf, task_ref
from ..git.starts import Starts
from ..model.change import ChangedFile
from ..model.report import Outcome, TaskReport
from ..model.state import Stage
from ..rules.patches import files_in
from ..store.source import Source
from ..store.states import States
from ..system.errors import BucketError
from .landed import LandedChange, find_landed_task


class TaskDiff(NamedTuple):
    id: str
    where: str
    """Where the change is, in words."""
    files: list[ChangedFile]

    @property
    def patch(self) -> str:
        return "".join(file.patch for file in self.files)


class Diffs:
    def __init__(self, host: Host, source: Source, states: States, starts: Starts) -> None:
        self.host, self.git, self.source, self.states, self.starts = host, host.git, source, states, starts

    def named(self, name: str) -> TaskDiff:
        backlog = self.source.read()
        is_unlisted_work = backlog.resolve(name) not in backlog.tasks and self._tip_of(name)  # as a bucket of `ask` is
        task_id = name if is_unlisted_work else find_landed_task(self.source, backlog, name).id
        if not (found := self._now(task_id)):
            raise BucketError(f"{task_id} has changed nothing: it has not landed, and has no work on a branch")
        return found

    def of_entry(self, entry: TaskReport) -> list[ChangedFile]:
        """The change that a report tells of, even if the task has been built again since. Empty if git has none."""
        if not self.host.project.git_dir or not (entry.files or entry.branch or entry.outcome == Outcome.MERGED):
            return []
        try:
            if entry.outcome == Outcome.MERGED and entry.commit:
                change = LandedChange(self.source, entry.id, Landing(entry.commit))
                if span := change.own_commit(entry.commit):
                    return self._files(*span)
            found = self._now(entry.id)
        except BucketError:  # the rest of the report stands without it
            return []
        return found.files if found else []

    def _now(self, task_id: str) -> TaskDiff | None:
        landing = self.source.landings.last(task_id)
        if landing and not landing.lost and self.states.get(task_id).stage is Stage.DONE:
            return self._landed(task_id, landing)
        return self._on_branch(task_id) or (self._landed(task_id, landing) if landing else None)

    def _tip_of(self, task_id: str) -> str | None:
        return self.git.tip_of(self.host.config.branch_of(task_id)) or self.git.resolve(task_ref("pin", task_id))

    def _on_branch(self, task_id: str) -> TaskDiff | None:
        if not (tip := self._tip_of(task_id)):
            return None
        start = self.starts.fork(task_id, self.starts.base.tip(), tip)
        if not start or not (files := self._files(start, tip)):
            pull = self.states.get(task_id).pull  # a person may have merged it, and no run has seen that yet
            if not pull or not (files := self._files(pull.onto, tip)):
                return None
        where = f"on {self.host.config.branch_of(task_id)}"
        if Shelf(self.host, task_id).holds_edits:
            where += ", without some edits that could not be committed"
        return TaskDiff(task_id, where, files)

    def _landed(self, task_id: str, landing: Landing) -> TaskDiff:
        commit, change = landing.commit, LandedChange(self.source, task_id, landing)
        if not self.git.resolve(commit):
            raise BucketError(f"{task_id} landed as {commit[:10]}, but git no longer has that commit")
        where = f"landed as {commit[:10]}" + (f", which {landing.lost}" if landing.lost else "")
        if not (span := change.span(self.states.get(change.landed_as))):
            span, where = (f"{commit}^", commit), f"{where}, together with other work that is shown too"
        return TaskDiff(task_id, where, self._files(*span))

    def _files(self, old: str, new: str) -> list[ChangedFile]:
        patch = patch_with_renames(self.git, old, new)
        return files_in(self.host.secrets.redact(f"{patch}\n")) if patch else []
