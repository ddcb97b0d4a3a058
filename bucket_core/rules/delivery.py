"""Merge, pull request or withdrawn: where a task's work may go."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple

from ..model import results
from ..model.state import Policy, Stage, TaskState
from ..model.task import AUTONOMOUS, HUMAN_ONLY, OFF_BASE, READY, Task
from .evidence import next_stage

AUTO_DEFINED = "its spec was auto-defined"


class Route(Enum):
    MERGE = auto()
    PULL_REQUEST = auto()
    WITHDRAWN = auto()


class Delivery(NamedTuple):
    route: Route
    reason: str = ""


def decide(task: Task | None, state: TaskState, deliver: str) -> Delivery:
    """Of what the task said when it started and what it says now, the stricter wins."""
    if reason := withdrawn(task):
        return Delivery(Route.WITHDRAWN, reason)
    assert task
    if reason := pull_only(task, state, deliver, fresh=False) or state.attempt.objected("pr"):
        return Delivery(Route.PULL_REQUEST, reason)
    return Delivery(Route.MERGE)


def obstacle(task: Task | None, state: TaskState, policy: Policy) -> results.Result | None:
    """Why a task, as it reads at this moment, may not land. Whoever moves the base asks this last."""
    delivery = decide(task, state, policy.deliver)
    if task is None or delivery.route is Route.WITHDRAWN:
        return results.Withdrawn(f"not landed, because {delivery.reason}")
    if state.stage is not Stage.LAND or next_stage(state.attempt, policy) is not Stage.LAND:
        return results.Withdrawn("not landed, because a command changed it meanwhile")
    if task.digest != state.attempt.spec:
        return results.SpecChanged()
    return results.NeedsPerson(delivery.reason) if delivery.route is Route.PULL_REQUEST else None


def withdrawn(task: Task | None) -> str:
    """Why a task, as it reads now, must not be worked on or land at all."""
    if task is None:
        return "the task no longer exists"
    if task.autonomy == HUMAN_ONLY:
        return "it is human-only"
    if task.status == OFF_BASE:
        return task.reason
    if task.status != READY:
        return f"its status is {task.status or 'not set'}"
    return ""


def pull_only(task: Task, state: TaskState, deliver: str, fresh: bool) -> str:
    """Why only a person may merge the task's commits. Once true, it stays true until the branch is `fresh`."""
    if task.auto_defined:
        return AUTO_DEFINED
    if task.autonomy == AUTONOMOUS:
        return f"its autonomy is {AUTONOMOUS}"
    if deliver == "pr":
        return 'deliver = "pr"'
    if state.auto_defined:
        return AUTO_DEFINED
    return "" if fresh else state.pull_only
