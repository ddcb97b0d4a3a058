"""One reading of the backlog, with names resolved and faults found."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from ..model.task import Problem, Task
from ..system.errors import BucketError, suggest

if TYPE_CHECKING:
    import networkx


def unlinked(name: str) -> str:
    """`[[folder/stem|label]]`, `stem.md` and `stem` name the same task."""
    name = name.strip()
    if name.startswith("[[") and name.endswith("]]"):
        name = name[2:-2].partition("|")[0].partition("#")[0].rpartition("/")[2].strip()
    return name.removesuffix(".md")


def digraph(needs: Mapping[str, Iterable[str]]) -> networkx.DiGraph[str]:
    """Edges run from a dependency to what needs it. Dependencies outside the mapping are left out."""
    import networkx

    graph: networkx.DiGraph[str] = networkx.DiGraph()
    graph.add_edges_from((need, name) for name, wanted in needs.items() for need in wanted if need in needs)
    return graph


def cycles(needs: Mapping[str, Iterable[str]]) -> list[list[str]]:
    """Each group of names that need one another."""
    if not needs:
        return []
    import networkx

    graph = digraph(needs)
    if networkx.is_directed_acyclic_graph(graph):
        return []
    need_themselves = set(networkx.nodes_with_selfloops(graph))
    groups = networkx.strongly_connected_components(graph)
    return sorted(sorted(group) for group in groups if len(group) > 1 or group <= need_themselves)


def dependents(needs: Mapping[str, Iterable[str]], name: str) -> set[str]:
    """Everything that needs this name, directly or through others."""
    import networkx

    graph = digraph(needs)
    return networkx.descendants(graph, name) if name in graph else set()


def waves(needs: Mapping[str, Iterable[str]]) -> list[list[str]]:
    """Layers in which everything needs only earlier layers, each in the mapping's order."""
    if not needs:
        return []
    import networkx

    depth = {name: n for n, layer in enumerate(networkx.topological_generations(digraph(needs))) for name in layer}
    layers: list[list[str]] = [[] for _ in range(max(depth.values(), default=0) + 1)]
    for name in needs:
        layers[depth.get(name, 0)].append(name)
    return layers


class Backlog:
    def __init__(self, entries: Iterable[Task | Problem]) -> None:
        self.tasks: dict[str, Task] = {}
        self.problems: list[Problem] = []
        self.duplicates: dict[str, list[Task]] = {}
        for entry in entries:
            if isinstance(entry, Problem):
                self.problems.append(entry)
            elif (first := self.tasks.setdefault(entry.id, entry)) is not entry:
                self.duplicates.setdefault(entry.id, [first]).append(entry)
        self.unreadable = {name.casefold(): problem for problem in self.problems for name in problem.names}
        for task in self.tasks.values():
            if not all(name in self.tasks for name in task.depends_on):
                self.tasks[task.id] = self.resolved(task)
        self.epics = {self.resolve(task.parent) for task in self.tasks.values() if task.parent}
        self.inferred: dict[str, list[str]] = {}

    @cached_property
    def _names(self) -> dict[str, set[str]]:
        names: dict[str, set[str]] = {}
        for task in [*self.tasks.values(), *(task for group in self.duplicates.values() for task in group)]:
            for name in (task.id, *task.aliases):
                names.setdefault(name.casefold(), set()).add(task.id)
        return names

    def resolve(self, name: str) -> str:
        """The id that a name stands for. An unknown or ambiguous name comes back as it is."""
        if name in self.tasks or (name := unlinked(name)) in self.tasks:
            return name
        found = self._names.get(name.casefold(), set())
        return next(iter(found)) if len(found) == 1 else name

    def resolved(self, task: Task) -> Task:
        return task.model_copy(update={"depends_on": list(dict.fromkeys(map(self.resolve, task.depends_on)))})

    def find(self, name: str) -> Task:
        """The task that a user means."""
        task_id = self.resolve(name.rpartition("/")[2] if name.endswith(".md") else name)
        if task_id in self.duplicates:
            raise BucketError(self.twins(task_id))
        if task_id in self.tasks:
            return self.tasks[task_id]
        if problem := self.unreadable.get(task_id.casefold()):
            raise BucketError(str(problem))
        raise BucketError(f"no task `{name}`.{suggest(name, self.tasks)} `bucket list --all` shows them.")

    def listing(self, closed: bool) -> list[Task]:
        """With each of those that share an id."""
        twins = [task for group in self.duplicates.values() for task in group[1:]]
        return [task for task in [*self.tasks.values(), *twins] if closed or not task.closed]

    def set_status(self, task_id: str, status: str) -> None:
        """In this reading only."""
        self.tasks[task_id] = self.tasks[task_id].model_copy(update={"status": status})

    @cached_property
    def children(self) -> dict[str, list[str]]:
        """Of each epic."""
        children: dict[str, list[str]] = {name: [] for name in self.epics}
        for task in self.tasks.values():
            if task.parent:
                children.setdefault(self.resolve(task.parent), []).append(task.id)
        return children

    def needs(self, task: Task) -> list[str]:
        return [*task.depends_on, *self.inferred.get(task.id, ())]

    def twins(self, task_id: str) -> str:
        places = " and ".join(task.path or repr(task.title) for task in self.duplicates[task_id])
        return f"duplicate id `{task_id}` in {places}. Give each its own."

    def _open_needs(self) -> dict[str, list[str]]:
        """Empty when no open task needs another, which spares loading the graph library."""
        needs = {task.id: self.needs(task) for task in self.tasks.values() if not task.closed}
        return needs if any(need in needs for wanted in needs.values() for need in wanted) else {}

    @cached_property
    def faults(self) -> dict[str, tuple[str, str]]:
        """For each task that can never start as written: the key at fault, and why."""
        faults = {}
        for task in self.tasks.values():
            missing = [name for name in task.depends_on if name not in self.tasks]
            if missing and not task.closed:
                faults[task.id] = ("depends_on", self._why_missing(missing[-1]))
        for group in cycles(self._open_needs()):
            names = ", ".join(group if len(group) <= 10 else [*group[:10], "…"])
            faults.update(dict.fromkeys(group, ("depends_on", f"dependency cycle among {names}")))
        faults.update({task_id: ("id", self.twins(task_id)) for task_id in self.duplicates})
        return faults

    def _why_missing(self, name: str) -> str:
        if problem := self.unreadable.get(name.casefold()):
            return f"depends on `{name}`, which is unreadable ({problem.where})"
        return f"{'ambiguous' if name.casefold() in self._names else 'unknown'} dependency `{name}`"

    @cached_property
    def chains(self) -> dict[str, int]:
        """How many tasks stand in the longest line behind each one."""
        needs = {name: wanted for name, wanted in self._open_needs().items() if name not in self.faults}
        lengths: dict[str, int] = {}
        for name in reversed([name for layer in waves(needs) for name in layer]):
            for need in needs[name]:
                lengths[need] = max(lengths.get(need, 0), lengths.get(name, 0) + 1)
        return lengths
