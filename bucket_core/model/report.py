"""What came of a run, and what needs a person now, as plain data."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

EXIT_CODES = {"halted": 3, "interrupted": 130}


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
    """Whether this run dealt with it, rather than found it so."""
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


@dataclass
class Span:
    task: str
    phase: str
    slot: int
    started: float
    ended: float


@dataclass
class Report:
    run: int = 0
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

    def having(self, *outcomes: str) -> list[TaskReport]:
        return [task for outcome in outcomes for task in self.tasks if task.outcome == outcome]

    @property
    def needs_you(self) -> list[TaskReport]:
        """Questions and failures, then gaps, then pull requests in merge order."""
        return self.having(Outcome.BLOCKED, Outcome.PARKED, Outcome.PR)

    @property
    def exit_code(self) -> int:
        return EXIT_CODES.get(self.stopped) or int(any(task.in_run for task in self.having(Outcome.BLOCKED)))

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"tasks": list(map(vars, self.tasks)), "spans": list(map(vars, self.spans))}
