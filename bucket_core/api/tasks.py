"""Adding, closing and retrying tasks."""

from __future__ import annotations

from pydantic import ValidationError

from ..model import results
from ..model.config import complaints
from ..model.state import Stage
from ..model.task import BLOCKED, DONE, DRAFT, HUMAN_ONLY, OFF_BASE, READY, REVIEW, SUPERVISED, Task
from ..project.load import Project
from ..run.epics import close_finished_epics
from ..run.session import Session
from ..store.source import IF_DONE
from ..system.errors import BucketError
from ..system.text import one_line, slugify
from .arguments import Name, Names, as_list, as_text


def create_task(
    project: Project,
    title: str,
    *,
    goal: str | None = None,
    criteria: Names = (),
    depends_on: Names = (),
    autonomy: str = SUPERVISED,
    verify: Names = (),
) -> Task:
    """It is ready if it has a criterion or a `verify` line, and otherwise a draft to fill in."""
    title, lines = one_line(title, 500), [line for line in as_list(verify) if line.strip()]
    criteria = as_list(criteria) or [f"`{one_line(line, 500)}` passes." for line in lines]
    if not title:
        raise BucketError("the title is empty")
    items = "".join(f"- [ ] {criterion}\n" for criterion in criteria or ["TBD"])
    body = f"## Goal\n\n{goal or (title if criteria else 'TBD')}\n\n## Acceptance criteria\n\n{items}"
    with Session(project) as session:
        needs = [session.source.find(as_text(name)).id for name in as_list(depends_on)]
        status = READY if criteria else DRAFT
        try:
            keys = {"status": status, "autonomy": autonomy, "depends_on": needs, "verify": lines}
            task = Task.model_validate({"id": slugify(title), "title": title, "body": body, **keys})
        except ValidationError as error:
            raise BucketError("\n".join(complaints(error, Task))) from None
        created = session.writer.create(task)
        if created.verify != task.verify:
            raise BucketError(f"{created.id} was added, but without its `verify` lines: its source has no such field")
        if earlier := session.source.landings.of(created.id):  # of a task that has been deleted
            session.bookkeeper.settle(created, results.Superseded(earlier.commit))
        return created


def close_task(project: Project, name: Name, note: str = "Closed by hand.") -> Task:
    """Mark a task as done."""
    with Session(project) as session:
        backlog = session.source.read()
        task = session.source.find(as_text(name), backlog)
        if not task.closed:
            landing = session.source.landings.of(task.id)
            lost = landing.commit if landing and (landing.lost or task.status == BLOCKED) else ""
            session.bookkeeper.settle(session.source.written(task.id) or task, results.Closed(note, lost))
            backlog.set_status(task.id, DONE)
            close_finished_epics(session.bookkeeper, backlog, [task.id])
    return task if task.closed else task.model_copy(update={"status": DONE, "reason": ""})


def retry_task(project: Project, name: Name, answer: str = "") -> Task:
    """Give a task fresh attempts, and pass the answer on to its agent."""
    return retry_tasks(project, [name], answer)[0]


def retry_tasks(project: Project, names: Names | None = None, answer: str = "") -> list[Task]:
    """The same for several tasks, or with `None` for all that are blocked. If one cannot be retried, none is."""
    with Session(project) as session:
        backlog = session.source.read()
        if names is None:
            names = [t.id for t in backlog.tasks.values() if t.status == BLOCKED and t.autonomy != HUMAN_ONLY]
        tasks = {task.id: task for name in as_list(names) if (task := session.source.find(name, backlog))}
        for task in tasks.values():
            written = session.source.written(task.id) or task
            _refuse_unless_retriable(written if written.closed else task, session.source.can_update)
        return [reopen(session, task, answer) for task in tasks.values()]


def _refuse_unless_retriable(task: Task, can_reopen: bool) -> None:
    if task.autonomy == HUMAN_ONLY:
        raise BucketError(f"{task.id} is human-only, so the loop never runs it")
    if task.status == REVIEW:
        raise BucketError(f'{task.id} has an open pull request. Use: bucket pr revise {task.id} "feedback"')
    if task.status == OFF_BASE:
        raise BucketError(f"{task.id} is held back: {task.reason}")
    if task.status not in (BLOCKED, READY, DONE):
        raise BucketError(
            f"{task.id} is {task.status or 'without a status'}, not blocked. Try: bucket define {task.id}"
        )
    if task.closed and not can_reopen:
        raise BucketError(f"{task.id} is closed. Reopen it in its source, then run this again.")


def reopen(session: Session, task: Task, answer: str) -> Task:
    if session.base.find_tip():
        session.base.tip()  # it refuses a task's branch, where the status would be lost
    landing = session.source.landings.of(task.id)
    if session.project.git_dir and session.states.get(task.id).stage is Stage.BLOCKED:
        session.adopt_kept(task)
    if landing and task.status == BLOCKED and (landing.lost or IF_DONE in task.reason):
        answer = f"An earlier version landed, but {task.reason.partition(IF_DONE)[0]}\n{answer}".strip()
    written = session.source.written(task.id) or task
    session.bookkeeper.settle(written, results.Retried(answer, landing.commit if landing else ""))
    return task.model_copy(update={"status": READY, "reason": ""})
