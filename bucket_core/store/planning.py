"""A planner that knows what the journal knows."""

from __future__ import annotations

from ..model.config import Config
from ..rules.graph import Backlog
from ..rules.plan import Planner
from .states import States


def planner_for(config: Config, states: States, backlog: Backlog) -> Planner:
    unfinished = states.unfinished()
    pulls = {name: state.pull for name, state in unfinished.items() if state.pull}
    if config.infer_dependencies:
        needs = (states.journal.recall("inferred") or {}).get("needs", {})
        backlog.inferred = {name: needs[name] for name in needs.keys() & backlog.tasks.keys()}
    return Planner(
        backlog,
        config.deliver,
        pull_only={name for name, state in unfinished.items() if state.pull or state.auto_defined},
        unpulled={name for name, pull in pulls.items() if pull.unpulled},
        agents=config.agent_names(),
        # A task that a person set to review by hand has no branch that Bucket knows of.
        stackable=set(pulls),
    )
