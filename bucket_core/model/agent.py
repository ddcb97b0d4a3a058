"""One call to a coding agent: what an executor is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from pydantic import BaseModel, ConfigDict

from .task import Task

Deed = Literal["did", "said", "ran", "output"]


class Failure(StrEnum):
    ERROR = "error"
    """Uses an attempt."""
    TIMEOUT = "timeout"
    """Uses an attempt, unless the agent had got somewhere."""
    LIMIT = "limit"
    """A limit of usage, rate or credit: wait, then repeat the phase."""
    OUTAGE = "outage"
    """The model's service is down or out of reach: wait, then repeat the phase."""
    LOGIN = "login"
    """Halts the run."""
    BUDGET = "budget"
    """The call reached `request.max_cost` or `request.max_tokens`."""
    STOPPED = "stopped"
    """The run is stopping now. Bucket sets this itself."""


class AgentResult(BaseModel):
    model_config = ConfigDict(extra="forbid")

    ok: bool
    text: str = ""
    """The agent's final reply, or what went wrong."""
    failure: Failure = Failure.ERROR
    """Read only when `ok` is false."""
    resets_at: float | None = None
    """When a limit ends, in seconds since the epoch."""
    cost_usd: float | None = None
    """`None` means unknown, which is not zero."""
    tokens: int | None = None
    data: dict[str, Any] | None = None
    """The structured reply, if the agent gave one for `request.schema`."""
    said_before: str = ""
    """What it said before its last tool call, in which a question counts too."""
    session: str | None = None
    """Whatever lets a later call go on with this conversation. It comes back as `request.session`."""
    notices: list[str] = []
    """For the report, where each appears once."""


class Meters(NamedTuple):
    """What an executor reports while its agent works, and so which caps can bound it."""

    cost: bool = False
    tokens: bool = False


class Counter(Protocol):
    def __call__(self, *, cost_usd: float | None = None, tokens: int | None = None) -> None:
        """Tell Bucket what this call has used so far. It counts however the call ends, and ends it at its share."""


class Reporter(Protocol):
    def __call__(self, text: str, kind: Deed = "did") -> None:
        """Tell of something that the agent `said` or `ran`, or of that command's `output`.

        It goes into the log and, but for output, into the live view.
        """


@dataclass(frozen=True)
class Completed:
    """How a process ended, with the tail of its output."""

    code: int
    stdout: str
    stderr: str
    timed_out: str = ""
    """Which time limit ended it, in words."""

    @property
    def fell_silent(self) -> bool:
        """Whether it was `idle_timeout` that ended it."""
        return "silent" in self.timed_out

    def failure(self, name: str) -> AgentResult:
        """The result for an agent that ended without a usable reply."""
        output = "\n".join(part.strip()[-2000:] for part in (self.stdout, self.stderr) if part.strip())
        text = f"{name} {self.timed_out or f'exited with code {self.code}'}\n{output}".strip()
        return AgentResult(ok=False, text=text, failure=Failure.TIMEOUT if self.timed_out else Failure.ERROR)


@dataclass(frozen=True)
class Command:
    """A process that is about to start in a worktree, as a sandbox sees it."""

    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    scratch: Path
    """A folder that belongs to this worktree and outlives the command."""
    state: Sequence[Path] = ()
    """The agent's own files and folders, which it must be able to write."""


class Trial(NamedTuple):
    argv: Sequence[str]
    state: Sequence[Path] = ()
    """As the executor gives it to `request.run`."""


class Runner(Protocol):
    def __call__(
        self,
        argv: Sequence[str],
        *,
        stdin: str = "",
        env: Mapping[str, str | None] | None = None,
        on_line: Callable[[str], bool | None] | None = None,
        state: Sequence[Path] = (),
        interrupt: bool = False,
        poll: Callable[[], bool] | None = None,
        unlogged: str = "",
    ) -> Completed:
        """Run a program in the worktree, under the sandbox and the time limits, and end its children.

        `None` in `env` removes a variable. `on_line` gets each line of stdout, and returns true once the
        agent has said its last word: a process that then lingers is ended. With `interrupt`, a program that must be
        ended first gets SIGINT, and a moment to say what it has used. `poll` is called a few times a second, and
        returns true if the agent has done something without printing. Lines that start with `unlogged` stay out of
        the log.
        """


@dataclass(frozen=True)
class AgentRequest:
    role: str
    task: Task
    prompt: str
    cwd: Path
    run: Runner = field(repr=False)
    report: Reporter = field(repr=False)
    scratch: Path
    """A folder for files that the agent may read and that must not be committed."""
    model: str | None = None
    max_cost: float | None = None
    """The dollars that are reserved for this call, for agents that can stop themselves."""
    max_tokens: int | None = None
    count: Counter = field(default=lambda **_: None, repr=False)
    schema: dict[str, Any] | None = field(default=None, repr=False)
    """The JSON Schema of the reply, for agents that have structured output."""
    session: str | None = None
    """From an earlier result, if this call should go on with that conversation."""
