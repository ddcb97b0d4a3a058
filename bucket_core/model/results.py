"""Results: the facts that move a task from one stage to the next. None of them says what happens next."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .agent import AgentResult
from .change import Change, Objection
from .config import Check, Config
from .message import Style
from .review import Review
from .state import PullRequest
from .task import Gap, Task
from .testing import CommandRun, TestCounts


class Position(NamedTuple):
    """Where a task's branch stands."""

    tip: str
    onto: str
    stacked_on: tuple[str, ...] = ()


class Work(NamedTuple):
    """What a phase did to the branch."""

    position: Position
    edited: bool = False
    """Whether the agent changed it."""
    notes: tuple[tuple[str, str], ...] = ()
    rewritten: bool = False
    """Whether verify changed it."""
    flags: tuple[Objection, ...] = ()


@dataclass(frozen=True)
class Result:
    work: Work | None = field(default=None, kw_only=True)
    agent: AgentResult | None = field(default=None, kw_only=True)
    """The agent call behind it, if there was one."""


@dataclass(frozen=True)
class Explained(Result):
    reason: str


# From the schedule, and from the start of an attempt.


class Picked(Result):
    """The source says that it is ready, and a slot is free."""


@dataclass(frozen=True)
class Started(Result):
    task: Task
    position: Position
    fresh: bool
    """The branch holds nothing that the base lacks."""
    checks: tuple[Check, ...] = ()
    gaps: tuple[Gap, ...] = ()
    declared_needs: tuple[str, ...] = ()
    """Its `depends_on` as written, before names were resolved and others inferred."""
    style: Style = field(default_factory=Style)
    config: Config | None = field(default=None, repr=False)
    """The rules under which it starts."""


@dataclass(frozen=True)
class Defined(Result):
    wrote: bool
    excuse: str


# From the phases.


@dataclass(frozen=True)
class Built(Result):
    summary: str


@dataclass(frozen=True)
class Checked(Result):
    paths: tuple[str, ...]
    objections: tuple[Objection, ...]
    patch: str = field(default="", repr=False)
    change: Change | None = None


@dataclass(frozen=True)
class Green(Result):
    """Verify passed in the slot."""

    runs: Mapping[str, CommandRun] = field(default_factory=dict, repr=False)
    failed_first: str = ""
    """How its first try failed, if it took a second."""


@dataclass(frozen=True)
class Reran(Result):
    """For the plugin that asked. It moves no task."""

    run: CommandRun


@dataclass(frozen=True)
class Weighed(Result):
    """The checks that come after verify have had their say."""

    objections: tuple[Objection, ...] = ()
    tests: TestCounts | None = None


@dataclass(frozen=True)
class Red(Explained):
    link: str = ""
    """From a wave: a commit with the work that lands before this."""


class SetupFailed(Red):
    """Verify could not even begin."""


class Rewritten(Red):
    """In the merge queue, verify changed tracked files."""


@dataclass(frozen=True)
class Withheld(Explained):
    """What the agent did holds a secret, so it is not on the branch."""

    summary: str = ""


@dataclass(frozen=True)
class Fixed(Result):
    """The agent has had its turn. Verify says whether it helped."""

    summary: str = ""


class Resolved(Result):
    """The newer work is merged in, or an agent has tried to."""


@dataclass(frozen=True)
class Approved(Result):
    review: Review


@dataclass(frozen=True)
class Rejected(Result):
    review: Review


@dataclass(frozen=True)
class Unclear(Result):
    """The reviewer's verdict is missing, conditional or at odds with the rest of its reply."""

    review: Review


class Asked(Explained):
    """The agent has a question."""


class Drifted(Explained):
    """The work would leave the plan's anchor."""


class Failed(Explained):
    """The attempt came to nothing."""


class AgentFailed(Failed):
    """The executor ended in an error."""


class HookRefused(Failed):
    """The agent's edits could not be committed."""


@dataclass(frozen=True)
class TimedOut(AgentFailed):
    """The agent ran out of time."""

    made_progress: bool = False


class Broken(Explained):
    """Git cannot work with this branch."""


class Limited(Result):
    """A usage limit, a cap, a lost login, an outage or a stop kept the call from counting."""


# From any stage.


class Delayed(Explained):
    """It cannot go on just now, through no fault of its own."""


class Unavailable(Delayed):
    """A plugin, such as the source, failed. The fault may pass."""


@dataclass(frozen=True)
class Withdrawn(Explained):
    """A person has taken the task back."""

    status: str = ""
    """The one that its source gives it now."""


# From the merge queue.


@dataclass(frozen=True)
class Conflict(Explained):
    link: str = ""


class SpecChanged(Result):
    """A person has edited the task, its branch or the rules since it started."""


class Deferred(Result):
    """Another task of its wave has to be put right first."""


@dataclass(frozen=True)
class NeedsPerson(Explained):
    """It is verified, but only a person may merge it."""

    passed: tuple[str, ...] = ()
    base: str = ""


@dataclass(frozen=True)
class Landed(Explained):
    commit: str
    note: str
    """For the source."""
    passed: tuple[str, ...] = ()
    task: Task | None = None
    """As it was just read, if it had not been started."""
    tip: str = ""
    """Of the branch that landed, where that is known."""
    spec: str = ""
    """The digest that it landed for, if a person landed it."""


@dataclass(frozen=True)
class Proposed(Result):
    pull: PullRequest


@dataclass(frozen=True)
class Recorded(Result):
    """The source has been told."""

    remark: str = ""


# From people, and from what they did in git or on the forge.


@dataclass(frozen=True)
class Retried(Result):
    answer: str = ""
    superseded: str = ""


class Refunded(Result):
    """Its last failure was the executor's fault."""


class Parked(Explained):
    """A command found gaps in its spec."""


class Readied(Result):
    """A command found its spec ready."""


@dataclass(frozen=True)
class Closed(Explained):
    """By hand, or an epic with its last child."""

    superseded: str = ""


@dataclass(frozen=True)
class Undone(Explained):
    """A person has had its landing reverted."""

    commit: str


@dataclass(frozen=True)
class Superseded(Result):
    """Its id has landed before, for another spec."""

    commit: str


@dataclass(frozen=True)
class PullUpdated(Result):
    """Only these fields, since another command may have changed the others meanwhile."""

    fields: dict[str, Any]
    moved_from: str | None = None
    """The branch's tip, if Bucket itself has just moved it."""


@dataclass(frozen=True)
class PullFound(Result):
    """Its task is in review, though the journal was lost."""

    pull: PullRequest


class PullMerged(Explained):
    """By a person."""


@dataclass(frozen=True)
class PullFinished(Result):
    """The base has it, or its task was closed without it."""

    commit: str
    """The one that took it, if any did."""


class PullRejected(Result):
    """Its own pull request is gone, and its commits stay a person's to merge."""


class Stranded(Explained):
    """A pull request that it is, or builds on, was rejected."""


@dataclass(frozen=True)
class MergedBelow(Result):
    tip: str


@dataclass(frozen=True)
class Restacked(Result):
    """Bucket merged the base into the branch, or found that they conflict."""

    spec: str
    in_review: bool
    old_tip: str
    tip: str
    conflicted: bool
