"""Everything that happens, as `bucket_event` delivers it."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from time import time as now
from typing import Any

from .config import Config
from .report import Report


@dataclass(frozen=True)
class Event:
    time: float = field(default_factory=now, kw_only=True)

    def as_json(self) -> dict[str, Any]:
        """Plain data for `json.dumps`: the class's name under `event`, and then its fields."""
        values = {entry.name: _plain(getattr(self, entry.name)) for entry in fields(self)}
        return {"event": type(self).__name__, **values}


def _plain(value: object) -> object:
    if isinstance(value, Config):
        return value.model_dump(mode="json", by_alias=True)
    if isinstance(value, Report):
        return value.as_json()
    return list(value) if isinstance(value, tuple) else value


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
class TaskChanged(Event):
    """Bucket wrote to the source, in a run or for a command such as `new`, `close` or `retry`."""

    task_id: str
    status: str
    reason: str = ""
    created: bool = False


@dataclass(frozen=True)
class Notice(Event):
    """Something that a person should know. It is repeated in the report."""

    text: str


@dataclass(frozen=True)
class RunFinished(Event):
    report: Report
