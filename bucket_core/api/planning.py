"""The order of work."""

from __future__ import annotations

from contextlib import closing
from typing import NamedTuple

from ..model.task import Task
from ..project.load import Project
from ..rules.graph import Backlog
from ..rules.plan import Hold
from ..store.planning import planner_for
from ..store.source import Source
from ..store.states import States


class Order(NamedTuple):
    waves: list[list[Task]]
    waiting: dict[str, Hold]
    """For every other open task, its `outcome` and the `reason`."""
    backlog: Backlog


def plan_tasks(project: Project) -> Order:
    """The waves of a run in which all goes well. With `infer_dependencies`, this may call an agent."""
    source = Source(project)
    backlog = source.read()
    if project.config.infer_dependencies:
        _infer(project, backlog)
    with closing(source.journal):
        return Order(*planner_for(project.config, States(source.journal), backlog).forecast(), backlog)


def _infer(project: Project, backlog: Backlog) -> None:
    from ..run.infer import Inference
    from ..run.preflight import preflight
    from ..run.runner import Runner

    with Runner(project) as runner:
        inference = Inference(runner.agents, runner.source, runner.base)
        inference.infer(backlog, before_call=lambda: preflight(runner.host, runner.base))
