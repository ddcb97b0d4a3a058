"""Telling a broken executor from a bad task."""

from __future__ import annotations

from ..model import results
from ..model.agent import Failure
from ..model.results import Result
from ..model.task import Task
from ..system.control import Control
from ..system.text import tail

TASKS_THAT_HALT = 3


class Streak:
    """The executor's failures since its last success. On several tasks in a row, they are not the tasks' fault."""

    def __init__(self, control: Control) -> None:
        self.control = control
        self.failed: list[Task] = []
        self.broken = False

    def judge(self, task: Task, result: Result) -> Result:
        """The result, or one that blames nobody."""
        call = result.agent
        if call and call.ok and not self.broken:
            self.failed.clear()
        if not call or call.ok or call.failure is Failure.TIMEOUT or isinstance(result, results.Limited):
            return result
        if len({failed.id for failed in [*self.failed, task]}) >= TASKS_THAT_HALT:
            self.broken = True
            self.control.halt(
                f"the executor failed on {TASKS_THAT_HALT} tasks in a row. No attempt was used. "
                f"Last:\n{tail(call.text, 1500)}"
            )
        if self.broken:
            return results.Delayed("the run halted; no attempt was used", work=result.work, agent=call)
        self.failed.append(task)
        return result

    def owed(self) -> list[Task]:
        """A task for each attempt to give back. A halt for any other cause gives none back."""
        return self.failed if self.broken else []
