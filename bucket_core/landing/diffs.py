"""One task's own change, wherever it is now: on its branch, or in the base."""

from __future__ import annotations

from typing import NamedTuple

from ..git.host import Host
from ..git.landing_log import Landing
from ..git.merges import patch_as_text, patch_with_renames
from ..git.shelf import Shelf, tip_of_work
from ..git.starts import Starts
from ..model.change import ChangedFile
from ..model.report import Outcome, TaskReport
from ..model.state import Stage
from ..rules.patches import files_in
from ..store.source import Source
from ..store.states import States
from ..system.errors import BucketError
from .landed import LandedChange, find_landed_task

LARGEST_HIDDEN = 2**20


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
        backlog = self.source.read_if_possible()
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
            landing = self.source.landings.last(entry.id)
            if entry.outcome == Outcome.MERGED and entry.commit and landing and landing.commit != entry.commit:
                span = LandedChange(self.source, entry.id, Landing(entry.commit)).own_commit(entry.commit)
                if span:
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
        return tip_of_work(self.git, self.host.config, task_id)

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
        """A `.gitattributes` can make git call text binary, and the change itself may have written that."""
        files = files_in(patch_with_renames(self.git, old, new))
        hidden = {name for file in files if self._is_text(file, old, new) for name in (file.old_path, file.path)}
        if hidden:
            as_text = {file.path: file for file in files_in(patch_as_text(self.git, old, new, hidden))}
            files = [as_text.get(file.path, file) for file in files]
        redact = self.host.secrets.redact
        return [f._replace(path=redact(f.path), patch=redact(f.patch.removesuffix("\n")) + "\n") for f in files]

    def _is_text(self, file: ChangedFile, old: str, new: str) -> bool:
        """For one that git has called binary. Git's own test is for a NUL near the start."""
        versions = (f"{old}:{file.old_path}", f"{new}:{file.path}")
        if not file.is_binary or any(self.git.size(name) > LARGEST_HIDDEN for name in versions):
            return False
        return all(b"\0" not in (self.git.read(name) or b"")[:8000] for name in versions)
