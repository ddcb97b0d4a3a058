"""What an attempt still lacks before it may land."""

from __future__ import annotations

from ..model.state import Attempt, Evidence, Policy, Stage


def for_change(attempt: Attempt) -> Evidence:
    """What a check or an approval of the attempt, as it stands, would name."""
    return Evidence(attempt.change, attempt.spec)


def for_commands(attempt: Attempt) -> Evidence:
    """What a green verify of the attempt, as it stands, would name, and so would the checks after it."""
    return Evidence(attempt.change, attempt.spec, attempt.commands)


def next_stage(attempt: Attempt, policy: Policy) -> Stage:
    """Evidence for another change or spec is no evidence, so an edit of either needs no rule of its own."""
    if attempt.built_for != attempt.spec:
        return Stage.IMPLEMENT
    if attempt.to_fix:
        return Stage.FIX
    if attempt.conflicted:
        return Stage.RESOLVE
    if attempt.checked != for_change(attempt):
        return Stage.CHECK
    if attempt.verified != for_commands(attempt):
        return Stage.VERIFY
    if attempt.weighed != for_commands(attempt):
        return Stage.PROVE
    if policy.reviewer and attempt.approved != for_change(attempt):
        return Stage.REVIEW
    return Stage.LAND
