"""Reading a task again, to see whether it may still land."""

from __future__ import annotations

from ..model import results
from ..model.job import Assignment
from ..model.results import Result
from ..model.state import TaskState
from ..model.task import Task
from ..rules import delivery
from ..store.source import Source
from ..store.states import States
from .riders import Riders
from .rule_watch import RuleWatch


class Gate:
    def __init__(self, source: Source, states: States, rules: RuleWatch, riders: Riders) -> None:
        self.source, self.states, self.rules, self.riders = source, states, rules, riders
        self.project, self.git = source.project, rules.base.git

    def obstacle(self, assignment: Assignment) -> Result | None:
        assert assignment.started
        config, task = self.rules.current(), self.source.view(assignment.id)
        obstacle = delivery.obstacle(task, self.states.get(assignment.id), assignment.policy)
        if isinstance(obstacle, results.Withdrawn):
            return results.Withdrawn(f"{obstacle.reason}; its work is on {assignment.branch}")
        if self._branch_has_moved(assignment) or config is not assignment.started.config:
            return results.SpecChanged()
        if task and self._asks_for_more(task, assignment):
            return results.SpecChanged()
        return self.lost_need(assignment.task) or obstacle

    def _branch_has_moved(self, assignment: Assignment) -> bool:
        return self.git.tip_of(assignment.branch) not in (None, assignment.state.attempt.tip)

    def _asks_for_more(self, task: Task, assignment: Assignment) -> bool:
        """A new dependency or verify command, or another leave to change tests. The spec's digest covers none."""
        assert assignment.started
        if set(task.depends_on) - set(assignment.started.declared_needs):
            return True
        if task.changes_tests != assignment.task.changes_tests:
            return True
        resolved = task.model_copy(update={"depends_on": assignment.task.depends_on})
        return resolved != assignment.task and not set(self.project.checks(resolved) or ()) <= set(assignment.checks)

    def lost_need(self, task: Task) -> results.Withdrawn | None:
        """A dependency may have been reverted or dropped since the task was picked."""
        for name in task.depends_on:
            landing = self.source.landings.last(name)
            if landing and landing.lost and not self.states.get(name).pull:
                need = self.source.view(name)
                if need and not need.closed:
                    return results.Withdrawn(f"it waits for {name}, whose commit {landing.lost}")
        return None

    def glance(self, assignment: Assignment) -> tuple[bytes, TaskState]:
        """The task's file and state. It asks no plugin, so it can be repeated under the base's lock."""
        file = self.project.config.root / (assignment.task.path or "")
        return file.read_bytes() if file.is_file() else b"", self.states.get(assignment.id)

    def rider(self, assignment: Assignment, parent: str, tree: str) -> results.NeedsPerson | None:
        return self.riders.find(assignment.id, assignment.state.attempt.tip, parent, tree)


class PersonsGate(Gate):
    """For `bucket land`. The command is the approval, of the branch and the spec as they stood when it was typed."""

    def obstacle(self, assignment: Assignment) -> Result | None:
        task = self.source.view(assignment.id)
        if self._branch_has_moved(assignment) or not task or task.digest != assignment.state.attempt.spec:
            return results.Withdrawn("its branch or its spec changed meanwhile")
        return self.lost_need(assignment.task)

    def rider(self, assignment: Assignment, parent: str, tree: str) -> results.NeedsPerson | None:
        return None if assignment.state.pull else super().rider(assignment, parent, tree)
