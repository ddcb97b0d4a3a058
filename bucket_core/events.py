"""Everything that happens in a run, as `bucket_event` delivers it."""

from __future__ import annotations

from dataclasses import dataclass, field
from time import time as now
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .engine.report import Report
    from .project.config import Config


@dataclass(frozen=True)
class Event:
    time: float = field(default_factory=now, kw_only=True)


@dataclass(frozen=True)
class RunStarted(Event):
    config: Config = field(repr=False)
    base: str


@dataclass(frozen=True)
class Planned(Event):
    """The queue changed: the ready tasks in order, and how many wait for others."""

    ready: tuple[str, ...]
    waiting: int


@dataclass(frozen=True)
class PhaseStarted(Event):
    """`slot` counts from 1. The merge queue is slot 0, and its `task_id` may name several tasks."""

    task_id: str
    phase: str
    slot: int


@dataclass(frozen=True)
class AgentAction(Event):
    task_id: str
    text: str


@dataclass(frozen=True)
class PhaseFinished(Event):
    task_id: str
    phase: str
    slot: int
    started: float
    called_agent: bool = False
    cost_usd: float | None = None
    tokens: int | None = None


@dataclass(frozen=True)
class TaskFinished(Event):
    task_id: str
    outcome: str
    reason: str


@dataclass(frozen=True)
class Notice(Event):
    """Something that a person should know. It is repeated in the report."""

    text: str


@dataclass(frozen=True)
class RunFinished(Event):
    report: Report
