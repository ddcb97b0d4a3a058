"""What the journal remembers about a task between runs."""

from __future__ import annotations

from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field

from ..model import READY


class Stored(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Phase(StrEnum):
    IMPLEMENT = "implement"
    VERIFY = "verify"
    FIX = "fix"
    REVIEW = "review"
    RESOLVE = "resolve"
    LAND = "land"
    CONSULT = "consult"
    """One question to an agent, whose changes are thrown away."""


class Progress(Stored):
    """How far the current attempt has come."""

    phase: Phase = Phase.IMPLEMENT
    onto: str = ""
    """The commit that the branch is measured against: the base, or the pull requests that it stacks on."""
    link: str = ""
    """A commit that ties the base to a squashed pull request beneath this one, for merging."""
    tip: str = ""
    verified: str = ""
    """The last tip that passed verify in its slot."""
    spec: str = ""
    """The digest of the spec that this attempt builds."""
    returns: int = 0
    """How often the queue has sent it back over a conflict."""
    fixed: bool = False
    resolved: bool = False
    reviewed: bool = False
    failure: str = ""
    """What the next `fix` must mend."""
    stacked_on: list[str] = Field(default_factory=list)
    paths: list[str] = Field(default_factory=list)
    summary: str = ""
    """The implementer's own account, which proves nothing."""
    verdict: str = ""
    notes: list[tuple[str, str]] = Field(default_factory=list)
    """Tagged lines from the replies, such as decisions and follow-ups."""
    passed: list[str] = Field(default_factory=list)
    """The verify commands that the merge queue saw pass."""


class PullRequest(Stored):
    branch: str
    base: str
    tip: str
    onto: str
    title: str
    description: str
    why: str
    stacked_on: list[str] = Field(default_factory=list)
    verdict: str = ""
    summary: str = ""
    url: str = ""
    note: str = ""
    """Why it is not published, or needs attention."""
    checked: str = ""
    """The base commit up to which no merge of it was found."""


class Overlay(Stored):
    """State for a source that cannot store it."""

    status: str = READY
    reason: str = ""
    body: str = ""
    body_of: str = ""
    """The digest of the spec that `body` completes."""


class Record(Stored):
    id: str
    failures: int = 0
    """Attempts used up."""
    progress: Progress | None = None
    last_failure: str = ""
    answers: list[str] = Field(default_factory=list)
    blocked: bool = False
    pull_only: str = ""
    """Why its commits may reach the base only by a person's hand."""
    auto_defined: bool = False
    pull: PullRequest | None = None
    revising: bool = False
    """Its pull request has gone back to its agent."""
    merged_below: list[str] = Field(default_factory=list)
    """The last tips of merged pull requests beneath it, until it has been restacked."""
    unpulled: str = ""
    """The forge's merge commit, until the local base has it."""
    landed: str = ""
    """The commit that finished it, or `closed` if it was closed without one."""
    superseded: str = ""
    """An earlier landing of this id that no longer counts."""
    overlay: Overlay | None = None
    cost_usd: float = 0
    """Spent since it was last retried or finished."""
