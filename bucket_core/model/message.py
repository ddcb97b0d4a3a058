"""What a commit message has to say, and the ways in which a repository wants it said."""

from __future__ import annotations

from dataclasses import dataclass

TASK_TRAILER, SPEC_TRAILER, UNDO_TRAILER = "Bucket-Task", "Bucket-Spec", "Bucket-Undo"
STEP_TRAILER = "Bucket-Step"
"""It marks a commit that Bucket made on a task's branch, so that its message is not taken for the agent's."""


@dataclass(frozen=True)
class Message:
    summary: str
    body: str = ""
    kind: str = "chore"
    """Its type in Conventional Commits, with any scope."""
    trailers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Style:
    template: str | None = None
    conventional: bool = False
    capitalised: bool = True
    lowered: bool = False
    """The first word is in lower case even if it is a name, as commitlint demands."""
    terse: bool = False
    """A short subject and no body, for a hook that takes nothing else."""
    only_kind: str = ""
    """For a hook that knows few types."""
    neutral: bool = False
    """The subject only names the task, for a hook that dislikes a word of its title."""
