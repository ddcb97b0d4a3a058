"""Reading a task again, to see whether it may still land."""

from __future__ import annotations

from ..git.base import Base
from ..model import results
from ..model.job import Assignment
from ..model.results import Result
from ..model.state import TaskState
from ..model.task import Task
from ..rules import delivery
from ..store.source import Source
from ..store.states import States


class Gate:
    def __init__(self, source: Source, states: States, base: Base) -> None:
        self.source, self.states, self.base, self.git = source, states, base, base.git
        self.project = source.project

    def obstacle(self, assignment: Assignment) -> Result | None:
        task = self.source.view(assignment.id)
        self.base.refuse_if_outdated(task)
        obstacle = delivery.obstacle(task, self.states.get(assignment.id), assignment.policy)
        if isinstance(obstacle, results.Withdrawn):
            return results.Withdrawn(f"{obstacle.reason}; its work is on {assignment.branch}")
        added_to = self.git.tip_of(assignment.branch) not in (None, assignment.state.attempt.tip)
        return results.SpecChanged() if added_to or (task and self._asks_for_more(task, assignment)) else obstacle

    def _asks_for_more(self, task: Task, assignment: Assignment) -> bool:
        """A new dependency or verify command, which the spec's digest does not cover."""
        assert assignment.started
        if set(task.depends_on) - set(assignment.started.declared_needs):
            return True
        resolved = task.model_copy(update={"depends_on": assignment.task.depends_on})
        return resolved != assignment.task and not set(self.project.checks(resolved) or ()) <= set(assignment.checks)

    def glance(self, assignment: Assignment) -> tuple[bytes, TaskState]:
        """The task's file and state. It asks no plugin, so it can be repeated under the base's lock."""
        file = self.project.config.root / (assignment.task.path or "")
        return file.read_bytes() if file.is_file() else b"", self.states.get(assignment.id)

    def stowaway(self, assignment: Assignment, base: str) -> results.NeedsPerson | None:
        """Commits that were made for a pull request must not ride in on another branch."""
        journal, tip = self.states.journal, assignment.state.attempt.tip
        others = [name for name, state in self.states.unfinished().items() if state.pull_only and name != assignment.id]
        if not others and not journal.holds_any():
            return None
        commits = self.git.commits(tip, f"^{base}")
        if holder := journal.holder(commits):
            return results.NeedsPerson(f"it holds commits of {holder}, which only a person may merge")
        # The journal cannot know the commits of an agent that is still running.
        tips = filter(None, (self.git.tip_of(self.project.config.branch_of(name)) for name in others))
        if len(self.git.commits(tip, f"^{base}", *(f"^{other}" for other in tips))) < len(commits):
            return results.NeedsPerson("it holds commits of a pull request, which only a person may merge")
        return None
