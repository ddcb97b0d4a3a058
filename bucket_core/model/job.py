"""What travels with a task through a run, and what a worker is given."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from .agent import AgentResult
from .change import Change
from .config import Agent, Check
from .message import Style
from .results import Result, Started
from .state import Policy, Stage, TaskState
from .task import Task
from .testing import Rerun


@dataclass(frozen=True)
class Assignment:
    """A task that a run has taken on. Other threads get a snapshot, and only the engine makes a new one."""

    task: Task
    branch: str
    policy: Policy
    detect: bool = False
    """Also run whatever verify and setup commands the files suggest."""
    context: Mapping[str, object] = field(default_factory=dict)
    """Further values for the prompt templates."""
    plan_commits: tuple[str, ...] = ()
    """Under `ask`, those that the same plan has landed."""
    state: TaskState = field(default_factory=TaskState)
    slot: int = 0
    started: Started | None = None
    """How its start found it."""
    paths: tuple[str, ...] = ()
    patch: str = field(default="", repr=False)
    """As the reviewer is to see it."""
    change: Change | None = None
    """As the plugins last saw it."""

    @property
    def id(self) -> str:
        return self.task.id

    @property
    def checks(self) -> tuple[Check, ...]:
        return self.started.checks if self.started else ()


class Tests(NamedTuple):
    """What one verify command said of its tests."""

    ran: frozenset[str] = frozenset()
    failed: frozenset[str] = frozenset()
    exit_codes: frozenset[int] = frozenset()
    complaints: frozenset[str] = frozenset()
    """Lines of its output that tell of a failure and belong to no test, without their numbers."""
    stopped_early: bool = False


@dataclass(frozen=True)
class Job:
    """One phase of an attempt, for a worker. It holds nothing but plain data."""

    task: Task
    stage: Stage
    role: str | None
    """The agent that the phase calls, if any."""
    branch: str
    tip: str
    onto: str
    slot: int = 1
    attempt: int = 0
    """Its number since the task was last retried."""
    checks: tuple[Check, ...] = ()
    tolerated: Mapping[str, Tests] = field(default_factory=dict)
    """For each verify command, what fails on the base too."""
    afresh: bool = False
    """For verify: first drop all that a fresh clone would lack."""
    catch_up: bool = False
    """For verify: first merge `onto` in."""
    control: str = ""
    """For verify: run it on this commit instead, which is known to have passed. For prove: the commit to try."""
    rerun: Rerun | None = None
    """For prove: how to run its one check."""
    detect: bool = False
    style: Style = field(default_factory=Style)
    """For the commits that Bucket makes on the branch."""
    context: Mapping[str, object] = field(default_factory=dict)
    agent: Agent = field(default_factory=Agent)
    max_cost: float | None = None
    max_tokens: int | None = None
    session: str = ""
    """An earlier call's, to go on with if that is possible."""
    builder: str | None = None
    """The agent that is wanted for building it, if not the usual one."""

    @property
    def has_anchor(self) -> bool:
        """Whether it is a bucket of a plan."""
        return "anchor" in self.context

    @property
    def subject(self) -> str:
        """What events call it."""
        return self.task.id


@dataclass(frozen=True)
class Question:
    """One agent call, in a worktree whose changes are thrown away. It has no branch and no state."""

    role: str
    about: Task | str
    """The task concerned, or else a word that names the call in logs."""
    commit: str
    context: Mapping[str, object] = field(default_factory=dict)
    slot: int = 1
    agent: Agent = field(default_factory=Agent)
    max_cost: float | None = None
    max_tokens: int | None = None
    session: str = ""
    schema: dict[str, Any] | None = None
    """Of the reply."""

    @property
    def subject(self) -> str:
        """What events call it. The brackets keep its cost apart from that of a task with the same name."""
        return f"({self.about})" if isinstance(self.about, str) else self.about.id

    @property
    def task(self) -> Task:
        """For executors and prompts, which are always handed one."""
        return Task(id=self.about) if isinstance(self.about, str) else self.about


class Workers(Protocol):
    """Runs phases and questions. Each slot calls from a thread of its own."""

    def reserve(self, task_id: str) -> None:
        """Wait until the task has a place to run in. It keeps that until `release`, and `step` gets one if need be."""

    def step(self, job: Job) -> Result:
        """Run one phase, and leave the branch in the user's repository at its new tip.

        Raise `Interrupted` after `abort`.
        """

    def answer(self, question: Question) -> AgentResult: ...

    def commits_made(self, task_id: str) -> set[str]:
        """What was committed in the task's worktree since it got it."""

    def release(self, task_id: str) -> None:
        """The task has left its slot."""

    def abort(self) -> None:
        """End all running phases now, saving their work."""

    def close(self) -> None: ...
