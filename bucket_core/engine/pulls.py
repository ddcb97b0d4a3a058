"""Pull requests: describing, stacking and publishing them. Nothing here merges one."""

from __future__ import annotations

import shlex
from typing import TYPE_CHECKING

from ..backlog.readiness import CRITERIA, GOAL
from ..backlog.spec import NOTE, Spec
from ..errors import BucketError
from ..forge import Proposal
from ..model import REVIEW, Task, TaskUpdate
from ..repo.branch import task_ref
from ..system.text import matches, money, one_line, printable, safe_name
from .ledger import Ledger
from .records import PullRequest

if TYPE_CHECKING:
    from .job import Job

LONGEST_DESCRIPTION = 60_000
"""GitHub refuses a body of more than 65,536 characters."""


class Pulls:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.project, self.git, self.journal = ledger, ledger.project, ledger.git, ledger.journal
        self.base = ledger.base

    def all(self) -> dict[str, PullRequest]:
        return {name: record.pull for name, record in self.journal.records("pull").items() if record.pull}

    def get(self, task_id: str) -> PullRequest:
        if not (pull := self.journal.record(task_id).pull):
            raise BucketError(f"`{task_id}` has no open pull request. `bucket pr list` shows those that are.")
        return pull

    def tip_of(self, pull: PullRequest) -> str:
        return self.git.resolve(f"refs/heads/{pull.branch}") or pull.tip

    def _published_base(self) -> str | None:
        if "forge" not in self.project.seats:
            return None
        commit: str | None = self.project.ask("forge", "bucket_published_commit", str | None, branch=self.base.name)
        return commit

    def trunk(self) -> str:
        """Where a pull request starts. Bucket's own unpushed task-file commits are left out, so it can be pushed."""
        tip = self.base.tip()
        if published := self._published_base():
            shared = self.git.run("merge-base", tip, published).text
            if shared and all(matches(path, self.ledger.source.paths) for path in self.git.changed(shared, tip)):
                return shared
        return tip

    def below(self, task: Task) -> dict[str, PullRequest]:
        return {name: pull for name in task.depends_on if (pull := self.journal.record(name).pull)}

    def stack(self, task: Task) -> tuple[str | None, list[str]]:
        """The trunk with the open pull requests that the task depends on; no commit if they conflict."""
        below = self.below(task)
        return self.git.combine(*[*map(self.tip_of, below.values()), self.trunk()]), list(below)

    def hold(self, task_id: str, tip: str) -> None:
        self.journal.hold(task_id, self.git.commits(tip, f"^{self.base.tip()}"))

    def open(self, job: Job, why: str) -> PullRequest:
        task, progress = job.task, job.progress
        self.hold(task.id, progress.tip)
        self.git.set_ref(task_ref("pin", task.id), progress.tip)  # outlives a deleted branch
        redact = self.ledger.site.secrets.redact
        description = printable(redact(self._describe(job, why)))[:LONGEST_DESCRIPTION]
        with self.journal.editing(task.id) as record:
            record.pull = pull = PullRequest(
                branch=job.branch,
                base=self.base.name,
                tip=progress.tip,
                onto=progress.onto,
                title=one_line(redact(task.title or task.id)),
                description=description,
                why=why,
                stacked_on=progress.stacked_on,
                url=record.pull.url if record.pull else "",
                verdict=progress.verdict,
                summary=progress.summary,
            )
            record.pull_only, record.revising = record.pull_only or why, False
        if "forge" in self.project.seats:
            pull = self.publish(task)
        self.ledger.update(task, TaskUpdate(REVIEW), f"{task.id} is in review")
        with self.journal.editing(task.id) as record:
            record.progress = None
        return pull

    def _describe(self, job: Job, why: str) -> str:
        spec, progress = Spec(job.task.body), job.progress
        goal, criteria = spec.find(*GOAL), spec.find(*CRITERIA)
        totals = "SELECT sum(cost_usd), count(*) - count(cost_usd) FROM spans WHERE task = ? AND called_agent"
        notes = NOTE.findall(job.task.body)
        if not notes and (job.task.auto_defined or self.journal.record(job.task.id).auto_defined):
            notes = ["> AUTO-DEFINED: an agent wrote part of this task's spec. Check the spec as well as the code."]
        verified = "\n".join(f"- passed: `{line}`" for line in progress.passed) or "No verify commands are set."
        parts = [
            *notes,
            f"Task `{job.task.id}`. This is a pull request because {why}.",
            f"Merge first: {', '.join(progress.stacked_on)}." if progress.stacked_on else "",
            f"## Goal\n\n{(goal.text if goal else spec.opening)[:20_000]}",
            f"## Acceptance criteria\n\n{criteria.text[:20_000]}" if criteria else "",
            f"## Verified by Bucket\n\n{verified}",
            f"## Review\n\nVerdict: {progress.verdict or 'not reviewed'}",
            f"## The agent's own account\n\n{progress.summary}" if progress.summary else "",
            f"## Cost\n\n{money(*self.journal.rows(totals, job.task.id)[0])}",
        ]
        return "\n\n".join(filter(None, parts)) + "\n"

    def publish(self, task: Task) -> PullRequest:
        """Push and open it if that is safe. Otherwise it stays local, and its `note` says why."""
        pull = self.get(task.id)
        try:
            url, note = (
                self.project.ask("forge", "bucket_publish_pull", str, proposal=self._proposal(task.id, pull)),
                "",
            )
        except BucketError as error:
            why = self.ledger.site.secrets.redact(str(error))
            url, note = pull.url, f"not pushed: {why}\nThen: bucket pr publish {shlex.quote(task.id)}"
        if url and not note:
            self.ledger.update(task, TaskUpdate(pr_url=url), f"{task.id} is in review")
        with self.journal.editing(task.id) as record:
            record.pull = pull = pull.model_copy(update={"url": url, "note": note})
        return pull

    def _proposal(self, task_id: str, pull: PullRequest) -> Proposal:
        name, tip, published = self.base.name, self.tip_of(pull), self._published_base()
        if not published:
            raise BucketError(f"the remote is not known to have `{name}`. Push or fetch it.")
        if not self.git.contains(published, self.git("merge-base", tip, self.base.tip())):
            raise BucketError(f"it holds unpushed commits of your local `{name}`. Push `{name}` first.")
        below = {other: found for other in pull.stacked_on if (found := self.journal.record(other).pull)}
        if local := [other for other, found in below.items() if not found.url or found.note]:
            raise BucketError(f"it stacks on {', '.join(local)}, which must be published first.")
        target = next((_public_name(other, found) for other, found in below.items()), name)
        return Proposal(_public_name(task_id, pull), tip, target, pull.title, pull.description)

    def revise(self, task: Task, feedback: str) -> None:
        """Send a pull request back to its agent, on the same branch."""
        pull = self.get(task.id)
        if not feedback and pull.url and self.project.answers("forge", "bucket_pull_feedback"):
            feedback = self.project.ask("forge", "bucket_pull_feedback", str | None, url=pull.url) or ""
        if not feedback.strip():
            raise BucketError(
                f'there is no feedback to pass on. Give some: bucket pr revise {task.id} "what to change"'
            )
        self.ledger.reopen(task, f"Feedback on the pull request:\n{feedback}")


def _public_name(task_id: str, pull: PullRequest) -> str:
    return pull.branch if pull.branch.startswith("bucket/") else f"bucket/{safe_name(task_id)}"
