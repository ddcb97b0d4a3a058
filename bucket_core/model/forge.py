"""What Bucket and a forge tell each other about a pull request."""

from __future__ import annotations

from pathlib import Path
from typing import Literal, NamedTuple


class Proposal(NamedTuple):
    """A pull request to push and open, or to bring up to date."""

    branch: str
    """The name to publish. It always starts with `bucket/`."""
    commit: str
    target: str
    """The base branch, or the published branch that this one stacks on."""
    title: str
    description: str
    checkout: Path
    """Where to run `git push`. If there is a pre-push hook, it is a worktree, so that the hook runs there."""


class PullState(NamedTuple):
    state: Literal["open", "merged", "closed"]
    merge_commit: str = ""
