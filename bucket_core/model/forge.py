"""What Bucket and a forge tell each other about a pull request."""

from __future__ import annotations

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


class PullState(NamedTuple):
    state: Literal["open", "merged", "closed"]
    merge_commit: str = ""
