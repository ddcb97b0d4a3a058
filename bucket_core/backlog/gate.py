"""Where may a task's work go? The autonomy rules, as pure functions."""

from __future__ import annotations

from collections.abc import Iterable

from ..model import AUTONOMOUS, HUMAN_ONLY, READY, Task
from ..project.config import Config
from ..system.text import matches


def withdrawn(task: Task | None) -> str | None:
    """Why a task, as it reads now, must not be worked on or land at all."""
    if task is None:
        return "the task no longer exists"
    if task.autonomy == HUMAN_ONLY:
        return "it is human-only"
    if task.status != READY:
        return f"its status is {task.status or 'not set'}"
    return None


def needs_pull_request(task: Task, deliver: str) -> str | None:
    """Why this task's result needs a person's approval."""
    if task.auto_defined:
        return "its spec was auto-defined"
    if task.autonomy == AUTONOMOUS:
        return f"its autonomy is {AUTONOMOUS}"
    return 'deliver = "pr"' if deliver == "pr" else None


def rule_paths(config: Config, task_paths: Iterable[str]) -> list[str]:
    """Globs for everything that sets an agent's rules."""
    # A folder in the repository would shadow an installed or shipped preset, so it counts even if absent.
    return ["bucket.toml", *(f"presets/{name}" for name in config.preset), *task_paths, *config.protected]


def changes_rules(paths: Iterable[str], rules: list[str]) -> str | None:
    touched = [path for path in paths if matches(path, rules)]
    return f"it touches {', '.join(touched[:5])}, which only a person may merge" if touched else None
