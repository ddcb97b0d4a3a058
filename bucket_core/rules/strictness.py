"""Of two versions of the config, the stricter rule wins. Pure."""

from __future__ import annotations

from typing import Any

from ..model.config import Config, Readiness

CAPS = ("max_attempts", "max_cost", "max_task_cost", "max_tokens")
RULES = ("deliver", "review", "protected", "require_proof", "verify", "ready", *CAPS)
"""The settings that a run can tighten as it goes."""


def tightened(config: Config, before: Config, after: Config) -> Config:
    """The config, with whatever `after` makes stricter than `before`. The same object if that is nothing."""
    changed = {key for key in (*RULES, "sandbox", "wrap") if getattr(before, key) != getattr(after, key)}
    strictest: dict[str, Any] = {
        "deliver": "pr" if after.deliver == "pr" else config.deliver,
        "review": config.review or after.review,
        "require_proof": config.require_proof or after.require_proof,
        "protected": _both(config.protected, after.protected),
        "verify": _both(config.verify or [], after.verify) if after.verify else config.verify,
        "ready": Readiness(
            checks=_both(config.ready.checks, after.ready.checks),
            sections=_both(config.ready.sections, after.ready.sections),
        ),
        "sandbox": config.sandbox or after.sandbox,
        "wrap": config.wrap or after.wrap,
    }
    for cap in CAPS:
        strictest[cap] = min((getattr(c, cap) for c in (config, after) if getattr(c, cap) is not None), default=None)
    update = {key: strictest[key] for key in changed if strictest[key] != getattr(config, key)}
    return config.model_copy(update=update) if update else config


def without_retired_checks(config: Config, before: Config, after: Config) -> Config:
    """A commit that replaces a verify line may well remove the script that it ran."""
    retired = set(before.verify or ()) - set(after.verify or ()) if after.verify else set()
    kept = [check for check in config.verify or () if check not in retired]
    return config.model_copy(update={"verify": kept}) if kept and kept != config.verify else config


def _both(ours: list[Any], theirs: list[Any]) -> list[Any]:
    return [*ours, *(item for item in theirs if item not in ours)]
