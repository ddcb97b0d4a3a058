"""A task's state: all that Bucket remembers of it. Only `rules.lifecycle.advance` makes a new one."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import StrEnum

from ..system.text import printable
from .change import PROVEN, UNPROVEN, Action, Objection
from .config import Config
from .review import Review
from .testing import TestCounts


class Stage(StrEnum):
    # At rest. Each of these is also a status in the task's source.
    READY = "ready"
    PARKED = "parked"
    BLOCKED = "blocked"
    PULL_REQUEST = "pull-request"
    DONE = "done"
    # At work in a slot.
    START = "start"
    DEFINE = "define"
    IMPLEMENT = "implement"
    CHECK = "check"
    VERIFY = "verify"
    PROVE = "prove"
    FIX = "fix"
    REVIEW = "review"
    RESOLVE = "resolve"
    # At work elsewhere.
    LAND = "land"
    PROPOSE = "propose"


class Ending(StrEnum):
    """Why an attempt came to nothing."""

    FAILED = "failed"
    REJECTED = "rejected"
    ASKED = "asked"
    DRIFTED = "drifted"
    NEEDS_MERGE = "needs-merge"
    """Only a person may merge it, and this schedule opens no pull requests."""
    UNDONE = "undone"
    UNREVIEWED = "unreviewed"
    """The reviewer failed or gave no verdict. The work stands, and needs only its review."""
    HOPELESS = "hopeless"
    """No further attempt can help."""


REVIEWER_EDITED = "reviewer-edited"
UNKNOWN_SPEC = "unknown"
"""Version 1 of the journal did not name the spec of every attempt. Such an attempt adopts the next that it sees."""


@dataclass(frozen=True)
class Evidence:
    """A check that passed. It counts only for this change, this spec and these commands."""

    change: str
    spec: str
    commands: tuple[str, ...] = ()


@dataclass(frozen=True)
class Size:
    """Of a change. A renamed file counts once, and only with the lines that differ."""

    files: int
    added: int
    removed: int
    deleted: tuple[str, ...] = ()
    """The files that it deletes."""


@dataclass(frozen=True)
class Attempt:
    spec: str = ""
    """The digest of the spec as it was last read."""
    commands: tuple[str, ...] = ()
    """The verify commands as they were last read."""

    tip: str = ""
    change: str = ""
    """The last tip that an agent or a person made. Bucket's own conflict-free merges move only `tip`."""
    onto: str = ""
    """What the branch is measured against: the base, or the pull requests that it stacks on."""
    link: str = ""
    """A commit to merge along with the base: it ties in the rest of a wave."""
    stacked_on: tuple[str, ...] = ()

    built_for: str = ""
    """The spec that the implementer was given."""
    checked: Evidence | None = None
    verified: Evidence | None = None
    weighed: Evidence | None = None
    approved: Evidence | None = None

    to_fix: str = ""
    conflicted: bool = False
    fixed: bool = False
    fixed_after_merge: bool = False
    resolved: bool = False
    returns: int = 0
    """How often the merge queue has sent it back."""
    by_hand: bool = False
    """It began from a branch that a person had changed."""
    extensions: int = 0
    """How often a call has run out of time after making progress."""
    found_wanting: bool = False
    """Verify, a check or the reviewer ended it."""
    unchanged: bool = False
    """It began from work that was found wanting, and no agent has changed that yet."""
    builder_session: str = ""
    reviewer_session: str = ""
    unclear: Review | None = None
    """A reply with no clear verdict, about which the reviewer is to be asked once more."""
    landed_tip: str = ""
    over: bool = False
    """It is kept only as a record, and the next start begins a new one."""

    paths: tuple[str, ...] = ()
    paths_of: str = ""
    """The change that was found to touch them."""
    size: Size | None = None
    tests: TestCounts | None = None
    objections: tuple[Objection, ...] = ()
    after_verify: tuple[Objection, ...] = ()
    """The objections of the checks that come after verify."""
    summary: str = ""
    """The implementer's own account, which proves nothing."""
    fix_summary: str = ""
    verdict: str = ""
    review: Review | None = None
    """The one that approved it."""
    notes: tuple[tuple[str, str], ...] = ()
    """Tagged lines from the replies, such as decisions and follow-ups."""
    passed: tuple[str, ...] = ()
    """The verify commands that the merge queue saw pass."""
    passed_on: str = ""
    """For a pull request, the base commit with which they did."""

    @property
    def files(self) -> list[str]:
        return [printable(path) for path in self.paths]

    def objected(self, action: Action) -> str:
        """The reasons of the objections that ask for this action."""
        return "; ".join(found.reason for found in (*self.after_verify, *self.objections) if found.action == action)

    @property
    def proof(self) -> Objection | None:
        """Whether a test fails without the change, if that was asked."""
        answers = [found for found in self.after_verify if found.kind in (PROVEN, UNPROVEN)]
        return max(answers, key=lambda answer: answer.kind == UNPROVEN, default=None)


@dataclass(frozen=True)
class PullRequest:
    branch: str
    base: str
    tip: str
    onto: str
    title: str
    description: str
    why: str
    stacked_on: tuple[str, ...] = ()
    verdict: str = ""
    summary: str = ""
    url: str = ""
    note: str = ""
    """Why it is not published, or needs attention."""
    checked: str = ""
    """The base commit up to which no merge of it was found."""
    unpulled: str = ""
    """The forge's merge commit, until the local base has it."""
    tried_on: str = ""
    """The base commit with which it was last merged for a verify."""
    tried_with: tuple[str, ...] = ()
    """Its tip at that time, and those of the pull requests beneath it."""
    stale: str = ""
    """Why that verify does not vouch for merging it now."""

    @property
    def outline(self) -> str:
        return "\n".join(filter(None, [self.url, self.why, self.stale and f"It is stale: {self.stale}", self.note]))

    @property
    def text(self) -> str:
        """The description as it holds now."""
        if not self.stale:
            return self.description
        earlier = self.description.replace("## Verified by Bucket\n", "## Passed earlier, before it went stale\n")
        return f"> **Stale:** {self.stale.splitlines()[0]}\n\n{earlier}"


@dataclass(frozen=True)
class TaskState:
    stage: Stage = Stage.READY
    reason: str = ""
    """Why it is at this stage, in words for the source."""
    recorded: bool = True
    """False from the moment that it comes to rest until its source has been told."""

    attempt: Attempt = Attempt()
    failures: int = 0
    """Attempts used up."""
    failed_reviews: int = 0
    """Those of them that the reviewer is to blame for."""
    ending: Ending | None = None
    last_failure: str = ""
    last_review: str = ""
    """All of the last one that rejected it, for the next reviewer."""
    answers: tuple[str, ...] = ()
    cost_usd: float = 0
    """Spent since it was last retried or finished."""

    auto_defined: bool = False
    define_excuse: str = ""
    """Set once auto-define has had its one try, to say why any gap remains."""
    pull_only: str = ""
    """Why its commits may reach the base only by a person's hand."""
    pull: PullRequest | None = None
    merged_below: tuple[str, ...] = ()
    """The last tips of merged pull requests beneath it, until it has been restacked."""

    landed: str = ""
    """The commit that finished it, if one did."""
    superseded: str = ""
    """An earlier landing of this id that no longer counts."""
    incidents: tuple[Objection, ...] = ()
    """What happened beside its change, in any attempt, that a person should know of."""
    setbacks: tuple[str, ...] = ()
    """What went wrong on its way, in any attempt: a line for each."""

    @property
    def failed_builds(self) -> int:
        return max(0, self.failures - self.failed_reviews)

    @property
    def changed_nothing(self) -> bool:
        """Whether it is blocked because its agent found nothing to do."""
        attempt = self.attempt
        return (
            self.stage is Stage.BLOCKED
            and self.ending is Ending.HOPELESS
            and bool(attempt.paths_of)
            and not attempt.paths
        )

    @property
    def reviewers_edits(self) -> tuple[Objection, ...]:
        return tuple(incident for incident in self.incidents if incident.kind == REVIEWER_EDITED)

    @property
    def flags(self) -> list[dict[str, str]]:
        found = (*self.attempt.after_verify, *self.attempt.objections, *self.incidents)
        return [{"kind": flag.kind or flag.action, "text": flag.text} for flag in found if flag.kind != PROVEN]


@dataclass(frozen=True)
class Policy:
    """The settings that the table of transitions obeys."""

    max_attempts: int = 3
    max_task_cost: float | None = None
    deliver: str = "merge"
    escalate: tuple[str, ...] = ()
    reviewer: str | None = "review"
    """The role that must approve the work, if any."""
    fixes_rejection: bool = False
    """A rejection goes to `fix`, rather than ending the attempt."""
    opens_pull_requests: bool = True
    checks_readiness: bool = True
    names_spec: bool = True
    """The landing commit names the spec's digest. Not needed where the id already does."""

    @classmethod
    def of(cls, config: Config, chosen: str | None = None) -> Policy:
        """That of `bucket loop`. A task that has `chosen` one of the `escalate` agents goes only upwards from it."""
        above = config.escalate[config.escalate.index(chosen) + 1 :] if chosen in config.escalate else config.escalate
        reviewer = "review" if config.review else None
        return cls(config.max_attempts, config.max_task_cost, config.deliver, tuple(above), reviewer)

    def builder(self, chosen: str | None, failed_builds: int) -> str | None:
        """Who builds the next attempt."""
        ladder = [chosen, *self.escalate]
        return ladder[min(failed_builds, len(ladder) - 1)]

    def under(self, config: Config) -> Policy:
        """With whatever has been tightened since the task was picked."""
        return replace(
            self,
            max_attempts=min(self.max_attempts, config.max_attempts),
            max_task_cost=config.max_task_cost,
            deliver=config.deliver,
            reviewer=self.reviewer or Policy.of(config).reviewer,
        )
