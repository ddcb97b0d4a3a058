"""What `bucket review` goes through, and what a person has decided so far."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal, NamedTuple

from ..model.report import Outcome, Report, TaskReport
from ..model.state import Ending, TaskState
from ..model.task import bucket_in
from ..project.load import Project
from ..store.reading import PERSON, REVIEW, Look
from ..store.source import Source
from ..system.errors import BucketError
from ..system.git import Git
from .arguments import Names, as_list
from .reports import reporting

Action = Literal["keep", "undo", "land", "revise", "reject", "answer", "define", "close"]


class ReviewItem(NamedTuple):
    task: TaskReport
    actions: list[Action]
    """What a person can do with it as it stands."""
    tip: str | None
    """Of its branch."""


class Review(NamedTuple):
    report: Report
    items: list[ReviewItem]
    """In the order of the report. Those that are settled come last."""


def read_review(project: Project, *, everything: bool = False) -> Review:
    """It goes back to the start of a review that was left, or else to that of the last report that was read.

    Older work is in it for as long as it needs a person, or has worries that nobody has settled.
    """
    with reporting(project) as (reporter, reading), Git(project.config.root, hooks=False) as git:
        left = reading.last_look(REVIEW)
        look = left if left.at else reading.last_look(PERSON)
        report = reporter.since(0 if everything else look.since)
        resting = report.having(Outcome.BLOCKED, Outcome.PARKED, Outcome.PR)
        states, items = reporter.states.unfinished(), []
        for task in sorted(
            [*resting, *report.flagged, *report.earlier_flagged, *report.clean], key=lambda task: task.settled
        ):
            tip = git.tip_of(project.config.branch_of(task.id)) if project.git_dir else None
            items.append(ReviewItem(task, _actions(task, states.get(task.id, TaskState()), tip), tip))
    return Review(report, items)


def _actions(task: TaskReport, state: TaskState, tip: str | None) -> list[Action]:
    if bucket_in(task.id):  # `bucket ask --resume` carries a plan on
        return ["keep", "undo"] if task.outcome == Outcome.MERGED and task.commit else ["keep"]
    if task.outcome == Outcome.MERGED:
        return ["keep", "undo", "revise"]
    if task.outcome == Outcome.PARKED:
        return ["define", "keep"]
    if task.outcome == Outcome.PR and state.pull:
        return ["revise", "reject", "keep"] if state.pull.url else ["land", "revise", "reject", "keep"]
    if task.outcome == Outcome.PR:
        return ["keep"]
    has_work = tip and (task.files or tip != state.attempt.tip) and state.ending is not Ending.UNDONE
    return ["answer", "land", "close", "keep"] if has_work else ["answer", "close", "keep"]


def keep_tasks(project: Project, names: Names) -> list[TaskReport]:
    """Say that tasks are fine as they are: landed, or set aside. Until there is news of them, they need nobody."""
    with reporting(project) as (reporter, reading):
        report = reporter.since(0)
        tasks = [find_entry(project, report, name) for name in as_list(names)]
        for task in tasks:
            if task.outcome in (Outcome.WAITING, Outcome.SKIPPED):
                raise BucketError(f"there is nothing to keep of {task.id}: {task.reason}")
        for task in tasks:
            reading.settle(task.id, task.outcome)
    return [replace(task, settled=True) for task in tasks]


def find_entry(project: Project, report: Report, name: str) -> TaskReport:
    entries = {task.id: task for task in report.tasks}
    if name in entries:
        return entries[name]
    if buckets := [task for task in report.tasks if bucket_in(task.id) == name]:
        return buckets[-1]
    if (task_id := Source(project).read().find(name).id) not in entries:
        raise BucketError(f"{task_id} is closed, and no run that is on record has dealt with it")
    return entries[task_id]


def note_review(project: Project, review: Review, *, is_finished: bool) -> None:
    """One that is not finished stays whole, whatever reports are read meanwhile."""
    report = review.report
    with reporting(project) as (reporter, reading):
        if not report.run:
            return
        reading.note_look(REVIEW, None if is_finished else Look(report.since, report.as_of))
        last = reading.last_look(PERSON)
        if is_finished and last.at < report.as_of:
            reading.note_look(PERSON, Look(reporter.start_after(last), report.as_of))
