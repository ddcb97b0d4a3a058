"""Whether a pull request's verify still vouches for merging it. This only reads."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ..model.state import PullRequest
from ..store.source import Source
from ..system.git import Git


def tips_in(git: Git, pull: PullRequest, pulls: Mapping[str, PullRequest]) -> tuple[str, ...]:
    """Its own, and those of the open pull requests beneath it."""
    stack = [pull, *(pulls[name] for name in pull.stacked_on if name in pulls)]
    return tuple(git.tip_of(member.branch) or member.tip for member in stack)


def what_moved(source: Source, pull: PullRequest, pulls: Mapping[str, PullRequest]) -> str:
    """Since it was last tried. Empty if nothing has."""
    git, tip, tried_on = source.base.git, source.base.find_tip(), pull.tried_on or pull.onto
    if not tip:
        return ""
    if not git.resolve(tried_on) or not all(map(source.is_task_file, git.changed(tried_on, tip))):
        return source.base.name
    tips = tips_in(git, pull, pulls)
    if tips[0] != pull.tip:
        return "its branch"
    return "the work beneath it" if pull.tried_with and tips != pull.tried_with else ""


def as_it_stands(source: Source, pull: PullRequest, pulls: Mapping[str, PullRequest]) -> PullRequest:
    if pull.stale or not (moved := what_moved(source, pull, pulls)):
        return pull
    return replace(pull, stale=f"{moved} has changed since it was verified. `bucket loop` verifies it again.")
