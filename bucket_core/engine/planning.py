"""A planner that knows what the journal knows."""

from __future__ import annotations

from ..backlog.graph import Backlog
from ..backlog.plan import Planner
from ..backlog.source import Source


def planner_for(source: Source, backlog: Backlog) -> Planner:
    config, records = source.project.config, source.journal.records("pull", "auto_defined")
    if config.infer_dependencies:
        needs = (source.journal.recall("inferred") or {}).get("needs", {})
        backlog.inferred = {name: needs[name] for name in needs.keys() & backlog.tasks.keys()}
    return Planner(
        backlog,
        config.deliver,
        pull_only=records.keys(),
        unpulled={name for name, record in records.items() if record.unpulled},
        agents=config.agent_names(),
        # A task that a person set to review by hand has no branch that Bucket knows of.
        stackable={name for name, record in records.items() if record.pull},
    )
