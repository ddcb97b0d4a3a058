"""What came of a run or of several, and what needs a person now, as plain data."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

EXIT_CODES = {"halted": 3, "interrupted": 130}
READY_TO_RUN = "ready to run"
MILD_FLAGS = ("unproven", "tests-renamed")


class Outcome(StrEnum):
    MERGED = "merged"
    PR = "pr"
    PARKED = "parked"
    BLOCKED = "blocked"
    WAITING = "waiting"
    SKIPPED = "skipped"


@dataclass
class TaskReport:
    id: str
    title: str
    outcome: str
    reason: str
    branch: str | None = None
    attempts: int = 0
    cost_usd: float | None = None
    unpriced_calls: int = 0
    tokens: int | None = None
    seconds: float = 0
    in_run: bool = False
    """Whether a run that the report covers dealt with it, rather than found it so."""
    next: str | None = None
    """The command with which a person moves it on."""
    alternatives: list[str] = field(default_factory=list)
    """Other commands that would."""
    depends_on: list[str] = field(default_factory=list)
    verified: list[str] = field(default_factory=list)
    """The commands that Bucket itself saw pass."""
    verdict: str = ""
    criteria: list[dict[str, Any]] = field(default_factory=list)
    """What the reviewer said of each: `criterion`, `met` and `evidence`."""
    findings: list[dict[str, str]] = field(default_factory=list)
    """The reviewer's, as `severity` and `text`."""
    claimed: str = ""
    """What the agent said that it did."""
    commit: str | None = None
    """The commit that landed it."""
    files: list[str] = field(default_factory=list)
    proof: str | None = None
    """`proven` if a test fails without its change, and `unproven` if none does."""
    proof_text: str = ""
    """The same, in words."""
    flags: list[dict[str, str]] = field(default_factory=list)
    """Each objection to its change, as `kind` and `text`."""
    deleted: list[str] = field(default_factory=list)
    """Those of `files` that it deletes."""
    files_changed: int | None = None
    lines_added: int | None = None
    lines_removed: int | None = None
    tests_before: int | None = None
    tests_after: int | None = None
    """How many tests ran and were not skipped, where verify reports each test."""
    setbacks: list[str] = field(default_factory=list)
    """What went wrong on its way, such as a red verify that needed a fix."""
    asked: list[str] = field(default_factory=list)
    """The acceptance criteria, as the task gives them."""
    run: int | None = None
    finished: float | None = None
    """Which run last dealt with it, and when."""
    settled: bool = False
    """A person has decided on it as it is: they kept it, landed it, undid it or rejected it."""

    @property
    def worries(self) -> int:
        """How many flags it has that honest work seldom has."""
        return sum(flag["kind"] not in MILD_FLAGS for flag in self.flags)


@dataclass
class Span:
    task: str
    phase: str
    slot: int
    started: float
    ended: float
    run: int = 0


@dataclass
class Report:
    run: int = 0
    """The last that it covers. `stopped`, `reason` and `running` are this one's."""
    base: str = ""
    stopped: str = "drained"
    reason: str = ""
    running: bool = False
    started: float = 0
    ended: float = 0
    cost_usd: float | None = None
    unpriced_calls: int = 0
    agent_calls: int = 0
    tasks: list[TaskReport] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)
    """Worktrees that are kept for inspection, with the reason."""
    spans: list[Span] = field(default_factory=list)
    project: str = ""
    runs: list[int] = field(default_factory=list)
    """The last, and each earlier one in which something happened."""
    seconds: float = 0
    """How long those took."""
    earlier_halts: list[dict[str, Any]] = field(default_factory=list)
    """Each with its `run` and `reason`."""
    earlier_flagged: list[TaskReport] = field(default_factory=list)
    """Work that landed before `since`, with worries that nobody has settled."""
    since: float = 0
    as_of: float = 0
    """The time that it covers. Both are 0 in the report of a single run."""
    is_news: bool = True
    """False if nothing has happened since the last report was read, so that this is that one again."""

    def having(self, *outcomes: str) -> list[TaskReport]:
        return [task for outcome in outcomes for task in self.tasks if task.outcome == outcome]

    @property
    def needs_you(self) -> list[TaskReport]:
        """Questions and failures, then gaps, then pull requests in merge order."""
        return [task for task in self.having(Outcome.BLOCKED, Outcome.PARKED, Outcome.PR) if not task.settled]

    @property
    def flagged(self) -> list[TaskReport]:
        """Landed work with flags that nobody has kept yet. That with the most reasons to worry comes first."""
        tasks = [task for task in self.having(Outcome.MERGED) if task.flags and not task.settled]
        return sorted(tasks, key=lambda task: -task.worries)

    @property
    def clean(self) -> list[TaskReport]:
        """The rest of the landed work: that without proof, then the proven, then what a person has settled."""
        tasks = [task for task in self.having(Outcome.MERGED) if task.settled or not task.flags]
        return sorted(tasks, key=lambda task: (task.settled, task.proof == "proven"))

    @property
    def exit_code(self) -> int:
        return EXIT_CODES.get(self.stopped) or int(any(task.in_run for task in self.having(Outcome.BLOCKED)))

    def as_json(self) -> dict[str, Any]:
        lists = ("tasks", "earlier_flagged", "spans")
        return vars(self) | {name: list(map(vars, getattr(self, name))) for name in lists}
