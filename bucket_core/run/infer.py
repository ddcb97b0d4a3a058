"""The opt-in planner call that infers dependencies, cached by the content of the tasks."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from ..attempt.calls import Agents
from ..attempt.replies.drafts import Need, NeedsForm, read_needs
from ..attempt.replies.forms import schema_of
from ..git.base import Base
from ..model.job import Question
from ..model.task import HUMAN_ONLY, READY, Task
from ..rules.graph import Backlog, dependents
from ..store.source import Source
from ..system.errors import Halt
from ..system.text import tail

MOST_TASKS = 200


def _candidates(backlog: Backlog) -> list[Task]:
    return [task for task in backlog.tasks.values() if task.status == READY and task.autonomy != HUMAN_ONLY]


class Inference:
    """Stores the inferred edges in the journal. Tasks that close cause no new call; new or edited ones do."""

    def __init__(self, agents: Agents, source: Source, base: Base) -> None:
        self.agents, self.source, self.base = agents, source, base
        self._thread = ThreadPoolExecutor(1)
        self._call: Future[None] | None = None
        self._covered: set[str] = set()

    @property
    def running(self) -> bool:
        return self._call is not None

    def is_current(self, backlog: Backlog, slot: int, when_done: Callable[[], None]) -> bool:
        """If it is not, it is brought up to date in another thread."""
        if self._call and self._call.done():
            call, self._call = self._call, None
            call.result()
        listed = _candidates(backlog)
        if not self._call and not {task.id for task in listed} <= self._covered:
            self._covered = {task.id for task in listed}
            self._call = self._thread.submit(self._infer, backlog, listed, slot, lambda: None)
            self._call.add_done_callback(lambda _: when_done())
        return not self._call

    def infer(self, backlog: Backlog, before_call: Callable[[], None]) -> None:
        self._infer(backlog, _candidates(backlog), 1, before_call)

    def close(self) -> None:
        self._thread.shutdown()

    def _infer(self, backlog: Backlog, listed: list[Task], slot: int, before_call: Callable[[], None]) -> None:
        journal = self.source.journal
        if len(listed) > MOST_TASKS:
            raise Halt(f"infer_dependencies handles at most {MOST_TASKS} ready tasks, and there are {len(listed)}")
        tasks = list(filter(None, (self.source.view(entry.id) for entry in listed)))
        digests = {task.id: task.digest for task in tasks}
        if len(tasks) < 2 or digests.items() <= (journal.recall("inferred") or {}).get("digests", {}).items():
            return
        before_call()
        context = {"template": "plan-dependencies", "tasks": tasks}
        question = Question("plan", "dependencies", self.base.tip(), context, slot, schema=schema_of(NeedsForm))
        result = self.agents.ask(question)
        if not result.ok or (needs := read_needs(result)) is None:
            raise Halt(f"dependencies could not be inferred, so nothing was started: {tail(result.text, 1000)}")
        journal.note("inferred", {"digests": digests, "needs": _edges(needs, backlog, listed)})


def _edges(named: list[Need], backlog: Backlog, listed: list[Task]) -> dict[str, list[str]]:
    """Only for tasks that declare no dependency themselves, and none that would close a cycle."""
    needs = {task.id: list(task.depends_on) for task in listed}
    undeclared = {task.id for task in listed if not task.depends_on}
    for entry in named:
        name, need = backlog.resolve(entry.task), backlog.resolve(entry.needs)
        if name in undeclared and need in needs.keys() - {name, *needs[name], *dependents(needs, name)}:
            needs[name].append(need)
    return {name: wanted for name, wanted in needs.items() if wanted and name in undeclared}
