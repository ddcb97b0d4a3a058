"""One call to a coding agent: what an executor is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, Protocol

from pydantic import BaseModel, ConfigDict

from .task import Task


class Failure(StrEnum):
    ERROR = "error"
    """Uses an attempt."""
    TIMEOUT = "timeout"
    """Uses an attempt."""
    LIMIT = "limit"
    """A usage or rate limit: wait, then repeat the phase."""
    LOGIN = "login"
    """Halts the run."""
    BUDGET = "budget"
    """The call reached `request.max_cost`."""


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


@dataclass(frozen=True)
class Completed:
    """How a process ended, with the tail of its output."""

    code: int
    stdout: str
    stderr: str
    timed_out: str = ""
    """Which time limit ended it, in words."""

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
    ) -> Completed:
        """Run a program in the worktree, under the sandbox and the time limits, and end its children.

        `None` in `env` removes a variable. `on_line` gets each line of stdout, and returns true once the
        agent has said its last word: a process that then lingers is ended.
        """


@dataclass(frozen=True)
class AgentRequest:
    role: str
    task: Task
    prompt: str
    cwd: Path
    run: Runner = field(repr=False)
    report: Callable[[str], None] = field(repr=False)
    """Show what the agent is doing, in one line."""
    scratch: Path
    """A folder for files that the agent may read and that must not be committed."""
    model: str | None = None
    max_cost: float | None = None
    """The dollars left for this call, for agents that can stop themselves."""
