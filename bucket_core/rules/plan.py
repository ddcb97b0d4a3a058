"""What runs next, and why everything else does not. Pure."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ..model.report import Outcome
from ..model.task import AUTONOMOUS, BLOCKED, HUMAN_ONLY, OFF_BASE, PARKED, READY, REVIEW, Task
from .graph import Backlog, cycles, waves

LOOKAHEAD = 12


class Hold(NamedTuple):
    outcome: Outcome
    reason: str


def closes_by_itself(epic: Task) -> bool:
    """Any other is a person's: one that is still being planned, say."""
    return epic.status in (READY, "in-progress", "") and epic.autonomy != HUMAN_ONLY


@dataclass
class Planner:
    backlog: Backlog
    deliver: str = "merge"
    pull_only: Collection[str] = ()
    """Tasks that end as pull requests whatever their autonomy says."""
    unpulled: Collection[str] = ()
    """Tasks that were merged on the forge, but are not in the local base yet."""
    agents: Collection[str] = ()
    stackable: Collection[str] = ()
    """Tasks whose open pull request Bucket knows."""

    def stacks(self, task: Task) -> bool:
        ends_as_pull = task.autonomy == AUTONOMOUS or self.deliver == "pr" or task.id in self.pull_only
        return ends_as_pull and task.id not in self.backlog.epics

    def own_hold(self, task: Task) -> Hold | None:
        """What keeps a task back, whatever its dependencies do."""
        if task.status != READY and task.id not in self.backlog.duplicates:
            return _status_hold(task)
        if task.autonomy == HUMAN_ONLY:
            return Hold(Outcome.SKIPPED, "human-only")
        if task.id in self.backlog.epics:
            return Hold(Outcome.SKIPPED, "an epic: it closes with the last task that names it as its parent")
        if fault := self.backlog.faults.get(task.id):
            return Hold(Outcome.WAITING, fault[1])
        if task.executor and task.executor not in self.agents:
            return Hold(Outcome.SKIPPED, f"its executor `{task.executor}` is not one that bucket.toml names")
        return None

    def unmet(self, task: Task) -> list[Task]:
        needs = (self.backlog.tasks[name] for name in self.backlog.needs(task) if name in self.backlog.tasks)
        return [need for need in needs if not self._satisfies(need, task)]

    def _satisfies(self, need: Task, task: Task) -> bool:
        if need.id in self.backlog.duplicates or need.id in self.unpulled:
            return False
        return need.closed or (need.status == REVIEW and need.id in self.stackable and self.stacks(task))

    def hold(self, task: Task) -> Hold | None:
        """`None` for a task that can start now."""
        if hold := self.own_hold(task):
            return hold
        unmet = self.unmet(task)
        return self._waits(unmet) if unmet else None

    def _waits(self, needs: list[Task]) -> Hold:
        def state(need: Task) -> str:
            if need.id in self.unpulled:
                return " (merged on the forge: pull it into the base)"
            if need.status == REVIEW or (need.status == READY and self.stacks(need) and not self.own_hold(need)):
                return " (its pull request must be merged)"
            if need.autonomy == HUMAN_ONLY:
                return " (human-only)"
            return "" if need.status == READY else f" ({need.status or 'no status'})"

        return Hold(Outcome.WAITING, "waits for " + ", ".join(need.id + state(need) for need in needs[:8]))

    def ordered(self, tasks: Iterable[Task]) -> list[Task]:
        """Priority first, then the longest line of tasks behind. Ties keep the source's order."""
        return sorted(tasks, key=lambda task: (task.priority, -self.backlog.chains.get(task.id, 0)))

    def ready(self) -> list[Task]:
        tasks = self.backlog.tasks.values()
        return self.ordered(t for t in tasks if t.status == READY and not self.unmet(t) and not self.own_hold(t))

    def forecast(self, fails: Collection[str] = ()) -> tuple[list[list[Task]], dict[str, Hold]]:
        """The waves of a run in which all goes well but for `fails`, and why each other open task waits."""
        tasks = self.backlog.tasks
        open_tasks = [task for task in tasks.values() if not task.closed or task.id in self.backlog.duplicates]
        holds = {task.id: hold for task in open_tasks if (hold := self.own_hold(task))}
        needs = {t.id: [need.id for need in self.unmet(t)] for t in self.ordered(open_tasks) if t.id not in holds}
        epics = {name: holds[name] for name in self._closing_epics(needs, holds)}
        needs |= {name: self._open_parts(name) for name in epics}
        holds = {name: hold for name, hold in holds.items() if name not in epics}
        layers = waves(needs) if any(needs.values()) else [list(needs)]
        for name in (name for layer in layers for name in layer):
            stuck = [
                tasks[need]
                for need in needs[name]
                if need in holds
                or need in fails
                or need not in needs
                or (self.stacks(tasks[need]) and not self.stacks(tasks[name]))
            ]
            if stuck:
                holds[name] = self._waits(stuck)
        holds |= epics
        runnable = [[tasks[name] for name in layer if name not in holds] for layer in layers]
        return [layer for layer in runnable if layer], holds

    def _closing_epics(self, needs: dict[str, list[str]], holds: Collection[str]) -> list[str]:
        """Those that close with their children, unless a child needs its own epic."""
        tasks = self.backlog.tasks
        epics = [name for name in holds if name in self.backlog.epics and closes_by_itself(tasks[name])]
        stuck = cycles(needs | {name: self._open_parts(name) for name in epics}) if epics else []
        return [name for name in epics if not any(name in group for group in stuck)]

    def _open_parts(self, epic: str) -> list[str]:
        tasks = self.backlog.tasks
        return [
            name
            for name in [*self.backlog.children[epic], *tasks[epic].depends_on]
            if name in tasks and not tasks[name].closed
        ]


def _status_hold(task: Task) -> Hold:
    if task.status == PARKED:
        return Hold(Outcome.PARKED, task.reason or "needs definition")
    if task.status == BLOCKED:
        return Hold(Outcome.BLOCKED, task.reason or "blocked")
    if task.status == OFF_BASE:
        return Hold(Outcome.WAITING, task.reason)
    if task.status == REVIEW:
        return Hold(Outcome.PR, "its pull request is open")
    return Hold(Outcome.SKIPPED, f"its status is {task.status or 'not set'}, and only {READY} is picked up")


def overlap(ours: Iterable[str], theirs: Collection[str]) -> bool:
    """Whether two lists of paths share a file, or one names a folder that holds a path of the other."""
    return any(
        f"{a}/".startswith(f"{b.rstrip('/')}/") or f"{b}/".startswith(f"{a.rstrip('/')}/") for a in ours for b in theirs
    )


def pick(ready: list[Task], busy: Collection[str], files: Callable[[Task], Iterable[str]]) -> Task:
    """The first task that stays clear of the files being worked on, or failing that the first."""
    return next((task for task in ready[:LOOKAHEAD] if not busy or not overlap(files(task), busy)), ready[0])
