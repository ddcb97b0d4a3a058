"""Writing down where a task has come to rest: in its source, and in the run's report."""

from __future__ import annotations

import threading
import time
from contextlib import suppress
from typing import Any

from ..git.pool import Pool
from ..git.shelf import Shelf, task_ref
from ..git.shell import log_path
from ..model import results
from ..model.events import TaskFinished
from ..model.report import Outcome
from ..model.results import Result
from ..model.state import Attempt, Ending, Stage, TaskState
from ..model.task import BLOCKED, DONE, HUMAN_ONLY, PARKED, READY, REVIEW, Task
from ..rules import delivery
from ..rules.effects import Announce, Record
from ..rules.readiness import criteria_in
from ..rules.reporting import evidence_in
from ..rules.spec import Spec
from ..store.reading import Reading
from ..store.runs import Runs
from ..store.states import States
from ..store.tasks import TaskWriter
from ..system import logs
from ..system.errors import BucketError, Halt
from ..system.files import append_private
from ..system.globs import matches
from ..system.text import abridged, one_line

MOST_ASKED = 40
STATUS_AT = {
    Stage.READY: READY,
    Stage.PARKED: PARKED,
    Stage.BLOCKED: BLOCKED,
    Stage.PULL_REQUEST: REVIEW,
    Stage.DONE: DONE,
}


def _became_human_only(before: Task, now: Task) -> bool:
    return now.autonomy == HUMAN_ONLY and before.autonomy != HUMAN_ONLY


class Bookkeeper:
    def __init__(self, states: States, writer: TaskWriter, runs: Runs, pool: Pool) -> None:
        self.states, self.writer, self.runs, self.pool = states, writer, runs, pool
        self.source, self.host, self.git = writer.source, writer.host, writer.host.git
        self._landed_tips: dict[str, str] = {}
        self._lock = threading.Lock()

    def settle(self, task: Task, result: Result) -> TaskState:
        """Apply a result to a task that is not at work, and see its effects through in this thread."""
        state, effects = self.states.apply(task.id, result)
        for effect in effects:
            if isinstance(effect, Announce):
                self.announce(task, state, effect)
            elif isinstance(effect, Record):
                state = self.settle(task, self.record(task, state))
        return state

    # The source.

    def record(self, task: Task, state: TaskState) -> Result:
        if state.stage is Stage.DONE and state.landed:
            return self._close_landed(task, state)
        if state.stage is Stage.DONE:
            self.writer.close(task, state.reason)
            return results.Recorded()
        current = self.source.written(task.id)
        if not current or current.status != task.status or _became_human_only(task, current):
            return results.Withdrawn(f"left as it is, because {delivery.withdrawn(current) or 'a person changed it'}")
        if state.stage is Stage.BLOCKED:
            return self._block(task, state)
        if state.stage is Stage.PULL_REQUEST and state.pull:
            self.writer.set_status(task, REVIEW, pr_url=state.pull.url or None)
        else:
            self.writer.set_status(task, STATUS_AT[state.stage], state.reason)
        return results.Recorded()

    def _close_landed(self, task: Task, state: TaskState) -> Result:
        try:
            current = self.source.written(task.id)
            if current and not current.closed and current.digest != task.digest:
                return results.SpecChanged()
            self.writer.close(current if current and current.closed else task, state.reason)
        except Halt:
            raise
        except BucketError as error:
            self.host.check_disk()
            self.host.notice(f"{task.id} landed, but its source could not close it. The next run tries again. {error}")
            return results.Delayed(str(error))
        if state.attempt.landed_tip:
            with self._lock:
                self._landed_tips[task.id] = state.attempt.landed_tip
        return results.Recorded()

    def _block(self, task: Task, state: TaskState) -> Result:
        remark = ""
        if self.host.project.git_dir and state.attempt.tip and Shelf(self.host, task.id).holds_edits:
            path = self.keep(task.id, state.attempt.tip, f"{task.id}: edits that could not be committed")
            remark = f"The edits are laid out in {path}"
        reason = f"{state.reason}\n{remark}".strip()
        in_full = state.ending in (Ending.ASKED, Ending.UNDONE)
        self.writer.set_status(task, BLOCKED, reason if in_full else abridged(reason, 1, 6))
        return results.Recorded(remark)

    def keep(self, task_id: str, commit: str, reason: str) -> str:
        """Lay work out for inspection, and list it in reports."""
        path, journal = str(self.pool.keep(task_id, commit)), self.states.journal
        journal.note("kept", (journal.recall("kept") or {}) | {path: reason})
        return path

    def tidy_up(self) -> None:
        """Commit the task files, and delete the refs of landed work. Done now and then, for many tasks at once."""
        self.writer.files.commit()
        with self._lock:
            tips, self._landed_tips = self._landed_tips, {}
        if not tips:
            return
        in_use, commands = set(self.git.checkouts().values()), []
        for task_id, tip in tips.items():
            commands += [f"delete {task_ref(kind, task_id)}\n" for kind in ("pin", "saved-on", "unresolved")]
            branch = self.host.config.branch_of(task_id)
            if branch not in in_use and self.git.tip_of(branch) == tip:
                commands.append(f"delete refs/heads/{branch} {tip}\ndelete {task_ref('start', task_id)}\n")
        self.git.run("update-ref", "--stdin", stdin="".join(commands))

    # The report.

    def announce(self, task: Task, state: TaskState, news: Announce) -> None:
        shown, attempt = self.host.shown, state.attempt
        branch = self.host.config.branch_of(task.id)
        entry: dict[str, Any] = {
            "title": shown(task.title),
            "outcome": news.outcome,
            "reason": shown(news.reason),
            "attempts": state.failures + 1 if news.succeeded else state.failures,
            "branch": branch if self.host.project.git_dir and self.git.tip_of(branch) else None,
            "depends_on": task.depends_on,
            "commit": state.landed or None,
            "finished": time.time(),
            **evidence_in(state, news.succeeded),
        }
        if attempt.paths:
            entry["asked"] = [one_line(shown(item), 500) for item in criteria_in(Spec(task.body))[:MOST_ASKED]]
        if self.runs.current and news.outcome is not Outcome.SKIPPED:
            Reading(self.states.journal).unsettle(task.id)
        entry["settled"] = news.outcome is Outcome.MERGED and bool(state.pull)  # only a person can have merged it
        self.runs.save_outcome(task.id, entry)
        self._log(task.id, news.outcome, entry["reason"])
        self.host.emit(TaskFinished(task.id, news.outcome, entry["reason"]))
        if news.succeeded and news.outcome is Outcome.MERGED:
            self._mention_setup(attempt)

    def _log(self, task_id: str, outcome: Outcome, reason: str) -> None:
        path = log_path(self.host.config, task_id)
        if path.exists() and outcome is not Outcome.SKIPPED:
            with suppress(OSError), append_private(path) as log:  # on a full disk the news must still get out
                logs.write_record(log, logs.Record("outcome", f"{outcome}: {abridged(reason)}"))

    def _mention_setup(self, attempt: Attempt) -> None:
        config = self.host.config
        if inputs := [path for path in attempt.paths if matches(path, config.setup_inputs)]:
            self.host.notice(f"{inputs[0]} changed, so your checkout may need: {'; '.join(config.setup)}")
