"""The values that travel with a task through a run."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple, Protocol

from ..agent import AgentResult
from ..model import Task
from ..project.config import Agent, Check
from .records import Phase, Progress


class End(StrEnum):
    """Why a task leaves a slot or the merge queue."""

    QUEUED = "queued"
    RETURNED = "returned"
    """The queue sends it back to its agent."""
    MERGED = "merged"
    PR = "pr"
    FAILED = "failed"
    """Uses an attempt."""
    REJECTED = "rejected"
    """By the reviewer or judge. Uses an attempt."""
    ASKED = "asked"
    DRIFTED = "drifted"
    BROKEN = "broken"
    """No further attempt can help."""
    PARKED = "parked"
    PAUSED = "paused"
    """It goes on from the same phase later."""
    WITHDRAWN = "withdrawn"


@dataclass
class Job:
    """All that a worker needs for the next phase. It holds nothing but plain data."""

    task: Task
    branch: str
    progress: Progress
    slot: int = 1
    checks: list[Check] = field(default_factory=list)
    tolerated: dict[str, set[str]] = field(default_factory=dict)
    """For each verify command, the tests that fail on the base too."""
    reviewer: str | None = "review"
    """The role that judges the work, if any."""
    detect: bool = False
    """Also run whatever verify and setup commands the files suggest."""
    context: dict[str, Any] = field(default_factory=dict)
    """Extra values for the prompt templates."""
    consult: str = ""
    """The role to ask in the consult phase."""
    agent: Agent = field(default_factory=Agent)
    max_cost: float | None = None

    @property
    def role(self) -> str | None:
        """The agent that the next phase calls."""
        phase = self.progress.phase
        special = {Phase.REVIEW: self.reviewer, Phase.CONSULT: self.consult, Phase.VERIFY: None, Phase.LAND: None}
        return special.get(phase, phase.value)


class Step(NamedTuple):
    """What came of one phase. With no `end`, the attempt goes on at `progress.phase`."""

    progress: Progress
    result: AgentResult | None = None
    end: End | None = None
    reason: str = ""


class Ending(NamedTuple):
    job: Job
    end: End
    reason: str = ""


class Workers(Protocol):
    """Runs phases. After `step` returns, the task's branch in the user's repository is at `progress.tip`."""

    def step(self, job: Job) -> Step:
        """Run one phase. Called from one thread per slot. Raise `Interrupted` after `abort`."""

    def release(self, job: Job) -> None:
        """The job has left its slot."""

    def abort(self) -> None:
        """End all running phases now, saving their work."""

    def close(self) -> None: ...
