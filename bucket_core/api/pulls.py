"""Looking at, publishing, revising and rejecting pull requests. Nothing here lands one."""

from __future__ import annotations

import shlex
from dataclasses import replace
from typing import NamedTuple

from ..model import results
from ..model.report import Outcome
from ..model.state import PullRequest
from ..model.task import READY, Task, TaskUpdate
from ..project.blame import Returns
from ..project.load import Project
from ..pulls.open import Proposer
from ..pulls.stack import lowest_first
from ..pulls.stale import as_it_stands
from ..pulls.sync import Fate, PullSync
from ..run.session import Session
from ..store.reading import Reading
from ..system.errors import BucketError, Declined
from ..system.git import PLAIN_DIFF
from .arguments import Name, as_text
from .tasks import reopen


class ListedPull(NamedTuple):
    id: str
    state: Fate
    pull: PullRequest


class ShownPull(NamedTuple):
    pull: PullRequest
    diff: str
    merge_first: list[str]
    merge_command: str
    land_command: str = ""
    """For a local pull request."""


def list_pulls(project: Project) -> list[ListedPull]:
    """In the order in which to merge them."""
    with Session(project) as session:
        session.base.tip()
        pulls, tasks, sync = session.stacks.all(), session.source.read().tasks, PullSync(session.stacks, session.host)
        return [
            ListedPull(
                name, sync.fate(name, tasks.get(name), pulls[name])[0], as_it_stands(session.source, pulls[name], pulls)
            )
            for name in lowest_first(pulls)
        ]


def show_pull(project: Project, name: Name) -> ShownPull:
    with Session(project) as session:
        stacks, base, task_id = session.stacks, session.base.tip(), session.source.read().resolve(as_text(name))
        pull = as_it_stands(session.source, stacks.get(task_id), stacks.all())
        below, tip = stacks.among(pull.stacked_on), stacks.tip_of(pull)
        span = f"{session.starts.bridge(task_id, base, tip)}...{tip}"
        diff = session.host.git("diff", "--stat", "-p", *PLAIN_DIFF, span, "--")
        land = f"bucket land {shlex.quote(task_id)}"
        merge = f"git switch {shlex.quote(session.base.name)} && git merge --no-ff {shlex.quote(pull.branch)}"
        onto = stacks.combine(base, *map(stacks.tip_of, below.values())) or base
        if not session.starts.is_clean(task_id, onto, tip):  # git would bring back what the base has dropped
            merge = land
    if pull.url:
        offered = (
            project.ask("forge", "bucket_merge_command", Returns(str | None), url=pull.url)
            if "forge" in project.seats
            else None
        )
        merge, land = offered or f"open {pull.url}", ""
    return ShownPull(replace(pull, description=pull.text), diff, list(below), merge, land)


def publish_pull(project: Project, name: Name) -> PullRequest:
    """Push a local pull request and open it on the forge. If that cannot be done, its `note` says why."""
    if "forge" not in project.seats:
        raise BucketError("no forge is set, so pull requests stay local. Set `forge`; `bucket plugins` lists them.")
    with Session(project) as session:
        task = session.source.find(as_text(name))
        pull = Proposer(session.stacks, session.pool, session.runs).published(task, session.stacks.get(task.id))
        session.bookkeeper.settle(task, results.PullUpdated({"url": pull.url, "note": pull.note}))
        if not pull.note:
            session.writer.update(task, TaskUpdate(pr_url=pull.url), f"link the pull request of task {task.id}")
    return pull


def _still_open(session: Session, task: Task) -> PullRequest:
    """A person may have merged it since the last run, and then turning it down would take nothing out."""
    pull = session.stacks.get(task.id)
    commit = PullSync(session.stacks, session.host).taken_by(task.id, pull, session.base.tip())
    if commit and not session.source.landings.is_reverted(task.id, commit):
        raise Declined(
            f"{session.base.name} has the pull request of {task.id} already, since {commit[:10]}. "
            f"To take it out: bucket undo {shlex.quote(task.id)}"
        )
    return pull


def revise_pull(project: Project, name: Name, feedback: str = "") -> Task:
    """Send it back to its agent, on the same branch. Without feedback, the forge's reviews and red checks are used."""
    with Session(project) as session:
        backlog = session.source.read()
        task = session.source.find(as_text(name), backlog)
        pull = _still_open(session, task)
        if not feedback and pull.url and "forge" in project.seats:
            feedback = project.ask("forge", "bucket_pull_feedback", Returns(str | None), url=pull.url) or ""
        if not feedback.strip() and pull.stale:  # the queue finds the conflict or the failure, and hands that on
            for _, result in PullSync(session.stacks, session.host).restack(backlog, task.id):
                session.bookkeeper.settle(task, result)
                return task.model_copy(update={"status": READY})
        if not feedback.strip():
            raise BucketError(
                f'there is no feedback to pass on. Give some: bucket pr revise {task.id} "what to change"'
            )
        return reopen(session, task, f"Feedback on the pull request:\n{feedback}")


def reject_pull(project: Project, name: Name, reason: str = "no reason was given") -> list[str]:
    """Turn it down; its branch stays. Returns the ids of the tasks that this blocks."""
    blocked = []
    with Session(project) as session:
        backlog = session.source.read()
        task_id = backlog.find(as_text(name)).id
        _still_open(session, backlog.tasks[task_id])
        for task, result in PullSync(session.stacks, session.host).reject(backlog, task_id, reason):
            session.bookkeeper.settle(task, result)
            if isinstance(result, results.Stranded):
                blocked.append(task.id)
        Reading(session.journal).settle(task_id, Outcome.BLOCKED)
    return blocked
