"""Whether the caps that are set can bound an executor."""

from __future__ import annotations

from ..model.agent import Meters
from ..project.blame import Returns
from ..project.load import Project


def meters_of(project: Project, executor: str | None) -> Meters | None:
    """`None` if it does not say."""
    plugin = project.executors[executor]
    if plugin not in project.plugins.answering("bucket_meters"):
        return None
    meters: Meters | None = project.plugins.ask(plugin, "bucket_meters", Returns(Meters | None), config=project.config)
    return meters


def caps_that_fail(project: Project, executor: str | None, meters: Meters) -> list[str]:
    config, name, warnings = project.config, executor or "the executor", []
    if not meters.cost and (config.max_cost is not None or config.max_task_cost is not None):
        instead = "--max-tokens or --until" if meters.tokens else "--until"
        warnings.append(f"{name} reports no price, so a cost cap cannot bound it. Use {instead}.")
    if not meters.tokens and config.max_tokens is not None:
        instead = "--max-cost or --until" if meters.cost else "--until"
        warnings.append(f"{name} reports no tokens, so --max-tokens cannot bound it. Use {instead}.")
    return warnings
