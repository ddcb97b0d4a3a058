"""Making a task ready."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from ..model import results
from ..model.task import AUTONOMOUS, PARKED, READY, Gap, Task
from ..project.load import Project
from ..run.preflight import preflight
from ..run.runner import Runner
from ..system.errors import BucketError
from .arguments import Name, as_text


@dataclass
class Definition:
    task: Task
    gaps: list[Gap]
    """Those that remain. With none, the spec is ready."""
    asked_agent: bool = False
    excuse: str = ""
    """Why auto-define did not fill them."""

    @property
    def reason(self) -> str:
        return "\n".join([*map(str, self.gaps), self.excuse]).strip()


class _Defining:
    def __init__(self, runner: Runner, name: Name) -> None:
        self.runner, self.definer = runner, runner.definer
        backlog = runner.source.read()
        task = runner.source.find(as_text(name), backlog)
        if task.closed or task.status.startswith("in-progress"):
            raise BucketError(f"{task.id} is {task.status}, so it is past being defined")
        # Until its dependencies are built, the commit that it would start from does not exist.
        unbuilt = {need for need in task.depends_on if need not in backlog.tasks or not backlog.tasks[need].closed}
        below = runner.stacks.tips_below(task)
        self.commit = (
            runner.host.git.combine(*below.values(), runner.stacks.trunk()) if unbuilt <= below.keys() else None
        )
        self.result = Definition(task, self.definer.gaps(task, self.commit))

    def read_again(self) -> None:
        self.result.task = self.runner.source.find(self.result.task.id)
        self.result.gaps = self.definer.gaps(self.result.task, self.commit)

    def auto_define(self) -> None:
        runner = self.runner
        preflight(runner.host, runner.base)
        defined = self.definer.auto_define(self.result.task, self.commit, runner.agents.ask)
        runner.bookkeeper.settle(self.result.task, defined)
        self.read_again()
        self.result.asked_agent, self.result.excuse = True, defined.excuse if self.result.gaps else ""

    def park(self) -> None:
        if not self.result.task.closed:  # a person may have closed it meanwhile
            self.runner.bookkeeper.settle(self.result.task, results.Parked(self.result.reason))

    def accept(self, from_draft: bool) -> None:
        task = self.result.task
        self.runner.writer.stamp(task)
        if task.status == PARKED or (from_draft and task.status != READY and not task.closed):
            self.runner.bookkeeper.settle(task, results.Readied())
            self.result.task = task.model_copy(update={"status": READY})


@contextmanager
def _defining(project: Project, name: Name) -> Iterator[tuple[_Defining, Definition]]:
    with Runner(project) as runner:
        defining = _Defining(runner, name)
        yield defining, defining.result


def ensure_ready(project: Project, name: Name) -> Definition:
    """Mark a spec without gaps as checked. Otherwise auto-define it if its autonomy allows, or park it."""
    with _defining(project, name) as (defining, result):
        if result.gaps and result.task.autonomy == AUTONOMOUS:
            defining.auto_define()
        if result.gaps:
            defining.park()
        else:
            defining.accept(from_draft=False)
    return result


def auto_define(project: Project, name: Name) -> Definition:
    """Have an agent fill the gaps of an `autonomous/pr` task."""
    with _defining(project, name) as (defining, result):
        task = result.task
        if task.autonomy != AUTONOMOUS:
            raise BucketError(
                f"{task.id} is {task.autonomy}; only {AUTONOMOUS} is auto-defined. Try: bucket define {task.id}"
            )
        if result.gaps:
            defining.auto_define()
        if result.gaps and task.status == PARKED:
            defining.park()
    return result


def define_task(
    project: Project, name: Name, sections: Mapping[str, str] | Callable[[Definition], Mapping[str, str]]
) -> Definition:
    """Write text under these headings, and set the task ready if no gap remains. A function is first shown the gaps."""
    with _defining(project, name) as (defining, result):
        if texts := sections(result) if callable(sections) else sections:
            defining.read_again()
            defining.definer.write(result.task, texts)
            defining.read_again()
        if not result.gaps:
            defining.accept(from_draft=True)
        elif result.task.status == PARKED:
            defining.park()
    return result
