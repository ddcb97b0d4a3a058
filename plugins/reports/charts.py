"""Where things go in the page's timeline and dependency graph."""

from __future__ import annotations

from typing import NamedTuple

import networkx

from bucket_core import Report, duration, one_line

MOST_NODES, MOST_EDGES, MOST_RUNS, MOST_BARS = 200, 1000, 10, 3000


class Bar(NamedTuple):
    phase: str
    task: str
    length: str
    left: float
    width: float
    """Both in percent."""


class Timeline(NamedTuple):
    run: int
    started: float
    length: str
    lanes: dict[str, list[Bar]]


def timelines(report: Report) -> list[Timeline]:
    """One for each of the last runs, so that the hours between them take no room."""
    spans = sorted(report.spans, key=lambda span: span.started - span.ended)[:MOST_BARS]
    found = []
    for run in sorted({span.run for span in spans if span.slot})[-MOST_RUNS:]:
        own = sorted((span for span in spans if span.run == run), key=lambda span: (not span.slot, span.slot))
        start = min(span.started for span in own)
        length = max(max(span.ended for span in own) - start, 0.001)
        lanes: dict[str, list[Bar]] = {}
        for span in own:
            seconds = span.ended - span.started
            place = (round((span.started - start) / length * 100, 2), round(seconds / length * 100, 2))
            bar = Bar(span.phase, one_line(span.task, 60), duration(seconds), *place)
            lanes.setdefault(f"slot {span.slot}" if span.slot else "queue", []).append(bar)
        found.append(Timeline(run, start, duration(length), lanes))
    return found


class Node(NamedTuple):
    column: int
    row: int
    outcome: str


def graph(report: Report) -> tuple[dict[str, Node], list[tuple[str, str]]]:
    """The tasks that need or are needed by another, and the edges. A dependency stands to the left."""
    tasks = {task.id: task for task in report.tasks}
    edges = [(need, task.id) for task in tasks.values() for need in task.depends_on if need in tasks]
    linked = sorted({name for edge in edges for name in edge}, key=lambda name: (not tasks[name].in_run, name))
    shown = set(linked[:MOST_NODES])
    edges = [edge for edge in edges if shown.issuperset(edge)][:MOST_EDGES]
    groups = networkx.condensation(networkx.DiGraph(edges))  # a cycle becomes one node, so there are always layers
    nodes = {}
    for column, layer in enumerate(networkx.topological_generations(groups)):
        for row, name in enumerate(name for group in layer for name in sorted(groups.nodes[group]["members"])):
            nodes[name] = Node(column, row, tasks[name].outcome)
    return nodes, edges
