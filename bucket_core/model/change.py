"""What `bucket_check_change` is shown, and what it may answer."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

from .task import Task

Action = Literal["note", "fix", "pr", "block"]
ACTIONS: tuple[Action, ...] = get_args(Action)
PROVEN, UNPROVEN = "proven", "unproven"
Status = Literal["added", "edited", "deleted", "renamed"]


class ChangedFile(NamedTuple):
    """One file's part of a diff."""

    path: str
    status: Status
    added: int
    removed: int
    """Lines."""
    old_path: str
    """The same as `path`, unless it was renamed."""
    is_binary: bool
    is_generated: bool
    """By its name, as a lock file is. For a plugin, also by `linguist-generated` in the checkout."""
    patch: str


@dataclass(frozen=True)
class Change:
    """All that one task's work would add to the base."""

    task: Task
    paths: list[str]
    """Every file that it adds, edits or deletes, from the top of the repository. A rename gives both names."""
    patch: str = field(repr=False)
    """The whole diff. Empty where `ask` builds in place, since nothing is committed yet."""
    task_files: list[str] = field(default_factory=list)
    """Those of `paths` that hold tasks."""
    summary: str = ""
    """What the agent said that it did."""
    base: str = ""
    commit: str = ""
    """`git diff base...commit` gives `patch`. Both are empty where `ask` builds in place."""
    files: list[ChangedFile] = field(default_factory=list, repr=False)
    """The diff file by file, with renames found. Empty where `ask` builds in place."""


@dataclass(frozen=True)
class Objection:
    action: Action
    """`note` lets it land, `fix` sends it back to the agent, `pr` makes it a pull request, and `block` ends it."""
    reason: str
    kind: str = ""
    """A short name for the flag in the report. By default, the action.

    `proven` and `unproven` also set the task's `proof`, and `proven` is no flag.
    """
    detail: str = field(default="", repr=False)
    """Lines to show beneath the reason, such as a diff."""

    def __post_init__(self) -> None:
        if self.action not in ACTIONS:
            raise ValueError(f"`{self.action}` is not an action. Use {', '.join(ACTIONS)}.")
        if not isinstance(self.reason, str) or not self.reason.strip():
            raise ValueError("an objection needs a reason, as text")

    @property
    def text(self) -> str:
        return f"{self.reason}\n{self.detail}".strip()
