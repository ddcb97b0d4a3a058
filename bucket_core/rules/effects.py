"""What a transition asks the engine to do, and the ways in which one ends."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..model.report import Outcome
from ..model.state import Stage, TaskState


@dataclass(frozen=True)
class Perform:
    """Do the work of this stage. It ends in exactly one result."""

    stage: Stage


@dataclass(frozen=True)
class Record:
    """Tell the source of the stage at which the task now rests. It ends in exactly one result."""


@dataclass(frozen=True)
class Announce:
    """Put this in the run's report."""

    outcome: Outcome
    reason: str
    succeeded: bool = False
    """The current attempt got there, so it counts and its evidence is shown."""


Effect = Perform | Record | Announce
Move = tuple[TaskState, list[Effect]]


def perform(state: TaskState, stage: Stage) -> Move:
    return replace(state, stage=stage, recorded=True), [Perform(stage)]


def rest(state: TaskState, stage: Stage, reason: str = "") -> Move:
    """The journal knows first and the source second, so a crash between the two repeats only the write."""
    return replace(state, stage=stage, reason=reason, recorded=False), [Record()]


def leave(state: TaskState, outcome: Outcome, reason: str) -> Move:
    """Back to the schedule. The source says ready already."""
    return replace(state, stage=Stage.READY, recorded=True), [Announce(outcome, reason)]
