"""Whether a task has landed: a fact about the base as it is now. The journal only says what to look for."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterable
from functools import cached_property

from ..git.base_branch import BaseBranch
from ..git.committed_tasks import CommittedTasks
from ..git.landing_log import Landing, LandingLog
from ..git.merges import is_taken_out
from ..git.objects import read_commit
from ..model.task import BLOCKED, DONE, READY, Task
from ..system.git import literal
from ..system.text import one_line
from .journal import Journal, Recorded

SAVE_EVERY = 30
REFERENCES = ("This reverts commit", "changes made to ", "Bucket-")


class Landings:
    def __init__(self, base: BaseBranch, journal: Journal, tasks: CommittedTasks) -> None:
        self.base, self.git, self.journal, self.tasks = base, base.git, journal, tasks
        self._lock = threading.Lock()
        self._lacking: dict[tuple[str, str, str], bool] = {}
        self._losses: dict[str, tuple[object, str]] = {}
        self._saved = -float(SAVE_EVERY)

    @cached_property
    def _log(self) -> LandingLog:
        return LandingLog(self.base, self.tasks)

    def last(self, task_id: str) -> Landing | None:
        """Even if a person has since said that it no longer counts."""
        return self._look_up([task_id], self.journal.landings(task_id)).get(task_id)

    def of(self, task_id: str) -> Landing | None:
        recorded = self.journal.landings(task_id)
        return self._counting(self._look_up([task_id], recorded), recorded).get(task_id)

    def is_reverted(self, task_id: str, commit: str) -> bool:
        """For a commit that landed the task, and of which the journal has not heard yet."""
        landing = self._look_up([task_id], {task_id: Recorded(commit)}).get(task_id)
        return bool(landing and landing.reverted_by)

    def all(self) -> dict[str, Landing]:
        recorded = self.journal.landings()
        return self._counting(self._look_up(None, recorded), recorded)

    def _look_up(self, ids: Iterable[str] | None, recorded: dict[str, Recorded]) -> dict[str, Landing]:
        with self._lock:
            if not (tip := self.base.find_tip()):
                return {}
            log = self._log
            log.catch_up(tip)
            names = ids or {**log.named, **log.renamed, **recorded}
            found = {name: log.landing(name, *recorded.get(name, Recorded())[:2]) for name in names}
            found |= {name: self._before_rename(name) for name in log.renamed.keys() & found.keys() if not found[name]}
            if ids is None and time.monotonic() - self._saved > SAVE_EVERY:
                log.save()
                self._saved = time.monotonic()
        return {name: landing for name, landing in found.items() if landing}

    def _before_rename(self, task_id: str) -> Landing | None:
        former_id, renamed_by = self._log.renamed[task_id]
        recorded = self.journal.landings(former_id)
        landing = self._log.landing(former_id, *recorded.get(former_id, Recorded())[:2])
        if not landing or self.git.contains(landing.commit, renamed_by):  # another task has taken that id
            return None
        return self._counting({former_id: landing._replace(former_id=former_id)}, recorded).get(former_id)

    def _counting(self, found: dict[str, Landing], recorded: dict[str, Recorded]) -> dict[str, Landing]:
        return {
            name: landing._replace(was_undone=True) if recorded.get(name, Recorded()).was_undone else landing
            for name, landing in found.items()
            if name not in recorded or not self._is_superseded(landing, recorded[name])
        }

    def _is_superseded(self, landing: Landing, recorded: Recorded) -> bool:
        """A rebase gives the landing another name, but keeps the time at which it was written."""
        superseded = recorded.superseded
        if recorded.was_undone and not landing.reverted_by:
            return False  # a person has dropped or reverted the undo
        if not superseded or landing.commit == superseded:
            return bool(superseded)
        ours, theirs = (read_commit(self.git, commit).authored for commit in (landing.commit, superseded))
        return ours < theirs or (ours == theirs and not self.git.contains(landing.commit, superseded))

    def is_for(self, task: Task, landing: Landing) -> bool:
        """Whether an open task is the one that landed, and not a new or rewritten one under the same id."""
        since = f"{landing.commit}..{self.base.ref}"
        changes = self.git.commits(since, "--", *literal([task.path])) if task.path and "\n" not in task.path else []
        if not all(self.git.resolve(f"{commit}:{task.path}") for commit in changes):
            return False  # its file was deleted meanwhile
        if not landing.digest or task.has_digest(landing.digest):
            return True
        older = self.tasks.at(landing.commit, task.path)  # an uncommitted edit was built, and then stashed or dropped
        return bool(older and older.digest == task.digest)

    def loss(self, task: Task, landing: Landing) -> str:
        """How the base has lost the work of a task that its source does not hold back, if it has."""
        if task.status == DONE and not landing.lost:
            return ""
        tip = self.base.find_tip() or landing.commit
        key = (tip, task.status, task.path, landing)
        if self._losses.get(task.id, (None, ""))[0] != key:
            self._losses[task.id] = (key, self._loss(task, landing, tip))
        return self._losses[task.id][1]

    def _loss(self, task: Task, landing: Landing, tip: str) -> str:
        if task.status == DONE and self._is_closed_all_the_same(task, landing, tip):
            return ""
        if landing.reverted_by:
            at_revert = self.tasks.at(landing.reverted_by, task.path)
            if task.status == READY and at_revert and at_revert.status == BLOCKED:
                return ""  # a person has reopened it since the undo, perhaps in another clone
            said = read_commit(self.git, landing.reverted_by).message
            return f"{landing.lost} ({one_line(_without_references(said), 500)})"
        # Later work may remove what a finished task added. Only if the task was reopened too is that a revert.
        if not landing.lost and is_taken_out(self.git, landing.commit, tip, self.tasks.is_task_file):
            return f"has been taken out of {self.base.name} again"
        return landing.lost

    def lacks_write(self, path: str, since: str) -> bool:
        """Whether the commit of a status was dropped: nothing has touched the file since the base was at `since`."""
        tip, git = self.base.find_tip(), self.git
        if not tip or not since or not git.resolve(since) or not git.resolve(f"{tip}:{path}"):
            return False
        if self.base.at_home() and not self.base.is_as_committed(self.base.config.root / path, f"{tip}:{path}"):
            return False
        if (path, since, tip) not in self._lacking:
            newer = git("rev-list", "--left-only", "--cherry-pick", f"{tip}...{since}", "--", *literal([path]))
            self._lacking[path, since, tip] = not newer
        return self._lacking[path, since, tip]

    def _is_closed_all_the_same(self, task: Task, landing: Landing, tip: str) -> bool:
        """Its file was closed again after a revert had opened it, or is all that is left to go by."""

        def closed_in(commit: str) -> bool:
            entry = self.tasks.at(commit, task.path)
            return bool(entry and entry.closed)

        if revert := landing.reverted_by:
            return closed_in(f"{revert}^") and not closed_in(revert)
        return not self.git.resolve(landing.commit) and closed_in(tip)


def _without_references(message: str) -> str:
    lines = [line for line in message.split("\n") if not line.startswith(REFERENCES)]
    return ". ".join(line.rstrip(".") for line in "\n".join(lines).strip().split("\n\n") if line.strip())
