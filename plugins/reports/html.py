"""The report as one HTML page with no script and no outside resource."""

from __future__ import annotations

from pathlib import Path

import jinja2
import networkx

from bucket_core import Report, duration, printable

from .outline import headline, sections

MOST_NODES = 200


def layout(report: Report) -> tuple[dict[str, tuple[int, int, str]], list[tuple[str, str]]]:
    """Each task's column, row and outcome, and the edges. A dependency stands to the left of what needs it."""
    tasks = {task.id: task for task in sorted(report.tasks, key=lambda task: not task.in_run)[:MOST_NODES]}
    edges = [(need, task.id) for task in tasks.values() for need in task.depends_on if need in tasks]
    graph: networkx.DiGraph[str] = networkx.DiGraph()
    graph.add_nodes_from(tasks)
    graph.add_edges_from(edges)
    groups = networkx.condensation(graph)  # a cycle becomes one node, so that there are always layers
    layers = [
        sorted(n for group in layer for n in groups.nodes[group]["members"])
        for layer in networkx.topological_generations(groups)
    ]
    return {n: (x, y, tasks[n].outcome) for x, layer in enumerate(layers) for y, n in enumerate(layer)}, edges


def render(report: Report) -> str:
    template = jinja2.Template(
        Path(__file__).with_name("report.html").read_text("utf-8"), autoescape=True, trim_blocks=True
    )
    nodes, edges = layout(report)
    slots = sorted({span.slot for span in report.spans}, key=lambda slot: slot or 10**6)
    length = max(report.ended - report.started, 0.001)
    values = {"nodes": nodes, "edges": edges, "slots": slots, "length": length, "duration": duration}
    return printable(template.render(report=report, headline=headline(report), sections=sections(report), **values))
