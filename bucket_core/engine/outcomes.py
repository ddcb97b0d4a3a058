"""What follows when a task leaves a slot or the merge queue."""

from __future__ import annotations

import json
import threading

from ..backlog import gate
from ..backlog.plan import Outcome
from ..errors import BucketError
from ..events import TaskFinished
from ..model import BLOCKED, DONE, PARKED, READY, REVIEW, Task
from ..repo.branch import task_ref
from ..system.text import abridged, matches, printable
from .job import End, Ending, Job
from .pulls import Pulls
from .records import Progress
from .run import Run


class Outcomes:
    def __init__(self, run: Run) -> None:
        self.run, self.ledger, self.journal = run, run.ledger, run.journal
        self._landed: list[Job] = []
        self._lock = threading.Lock()

    def settle(self, ending: Ending) -> str:
        """Write the ending down wherever it belongs, and return the task's status."""
        job, end, reason = ending
        if end is End.MERGED:
            return self._merged(job, reason)
        if end is End.PR:
            pull = Pulls(self.ledger).open(job, reason)
            self.report(job.task, Outcome.PR, "\n".join(filter(None, [pull.url, reason, pull.note])), job.progress, 1)
            return REVIEW
        if end in (End.QUEUED, End.RETURNED):
            with self.journal.editing(job.task.id) as record:
                record.progress = job.progress
            return READY
        if end in (End.PARKED, End.PAUSED, End.WITHDRAWN):
            outcome = {End.PARKED: Outcome.PARKED, End.PAUSED: Outcome.WAITING, End.WITHDRAWN: Outcome.SKIPPED}[end]
            self.report(job.task, outcome, reason)
            return PARKED if end is End.PARKED else READY
        return self._failed(job, end, reason)

    def _merged(self, job: Job, commit: str) -> str:
        task, where = job.task, f"{self.ledger.base.name} as {commit[:10]}"
        with self._lock:
            self._landed.append(job)
        self.report(task, Outcome.MERGED, f"landed on {where}", job.progress, 1)
        if inputs := [path for path in job.progress.paths if matches(path, self.run.config.setup_inputs)]:
            self.run.notice(f"{inputs[0]} changed, so your checkout may need: {'; '.join(self.run.config.setup)}")
        self.close_landed(task, commit)
        return DONE

    def close_landed(self, task: Task, commit: str) -> None:
        with self.journal.editing(task.id) as record:
            record.landed = commit
        try:
            self.ledger.close(task, f"Landed by Bucket on {self.ledger.base.name} as {commit[:10]}.")
        except BucketError as error:
            self.run.check_disk()
            self.run.notice(f"{task.id} landed, but its source could not close it. The next run tries again. {error}")

    def _failed(self, job: Job, end: End, reason: str) -> str:
        task = job.task
        self.run.check_disk()
        with self.journal.editing(task.id) as record:
            record.failures, record.progress = record.failures + 1, None
            record.last_failure = f"it asked: {reason}" if end is End.ASKED else reason
        if end in (End.FAILED, End.REJECTED) and record.failures < self.run.config.max_attempts:
            self.report(task, Outcome.WAITING, f"attempt {record.failures} failed: {reason}")
            return READY
        if why := gate.withdrawn(self.run.source.view(task.id)):
            self.report(task, Outcome.SKIPPED, f"given up, because {why}")
            return READY
        if self.run.git.resolve(task_ref("saved", task.id)):
            path = self.run.keep(task.id, job.progress.tip, f"{task.id}: edits that could not be committed")
            reason = f"{reason}\nThe edits are laid out in {path}"
        self.ledger.set_status(task, BLOCKED, reason if end is End.ASKED else abridged(reason, 1, 6))
        self.report(task, Outcome.BLOCKED, reason)
        return BLOCKED

    def report(self, task: Task, outcome: Outcome, reason: str, done: Progress | None = None, more: int = 0) -> None:
        reason = printable(self.run.site.secrets.redact(reason))
        branch = self.ledger.branch_of(task.id)
        entry = {
            "title": self.run.site.secrets.redact(task.title),
            "outcome": outcome,
            "reason": reason,
            "attempts": self.journal.record(task.id).failures + more,
            "branch": branch if self.run.project.git_dir and self.run.git.resolve(f"refs/heads/{branch}") else None,
            "depends_on": task.depends_on,
        }
        if done:
            entry |= {"verified": done.passed, "verdict": done.verdict, "claimed": done.summary}
        self.journal.write("REPLACE INTO outcomes VALUES (?, ?, ?)", self.run.id, task.id, json.dumps(entry))
        self.run.emit(TaskFinished(task.id, outcome, reason))

    def tidy_up(self) -> None:
        """Commit the task files, and delete the refs of landed work. Done now and then, for many tasks at once."""
        self.ledger.base.commit_edits()
        with self._lock:
            jobs, self._landed = self._landed, []
        if not jobs:
            return
        git, commands = self.run.git, []
        in_use = set(git.checkouts().values())
        for job in jobs:
            commands += [f"delete {task_ref(kind, job.task.id)}\n" for kind in ("pin", "saved-on", "unresolved")]
            if job.branch not in in_use and git.resolve(f"refs/heads/{job.branch}") == job.progress.tip:
                commands.append(f"delete refs/heads/{job.branch} {job.progress.tip}\n")
        git.run("update-ref", "--stdin", stdin="".join(dict.fromkeys(commands)))
