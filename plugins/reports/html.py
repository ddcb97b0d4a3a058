"""The report as one HTML page that runs no script and loads nothing."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path

import jinja2

from bucket_core import ChangedFile, Report, TaskReport, duration, money, printable

from .cards import LABELS
from .charts import graph, timelines
from .highlighting import fair_shares, shown_files, size_wanted
from .outline import count_for_you, runs_covered, sections

LARGEST_PAGE = 4_500_000
DIFFS = 3_000_000
LONGEST_DIFF, HELD = 1_000_000, 50_000_000
LONGEST_TEXT, LONGEST_LIST = 8000, 40


def render(report: Report, diff_of: Callable[[TaskReport], list[ChangedFile]]) -> str:
    """A page that comes out too large is made again with less of each diff, text and list."""
    found = sections(report)
    tasks = [card.task for section in found for card in section.cards if card.task]
    diffs = [_bounded(diff_of(task), min(LONGEST_DIFF, HELD // len(tasks))) for task in tasks]
    nodes, edges = graph(report)
    values = {"report": report, "sections": found, "nodes": nodes, "edges": edges, "timelines": timelines(report)}
    values |= {"covered": runs_covered(report), "for_you": count_for_you(report)}
    values |= {"file_counts": {task.id: len(files) for task, files in zip(tasks, diffs, strict=True)}}
    for scale in (1, 0.5, 0.1, 0.02):
        shares = fair_shares([min(size_wanted(files), LONGEST_DIFF) for files in diffs], int(DIFFS * scale))
        shown = {task.id: shown_files(files, share) for task, files, share in zip(tasks, diffs, shares, strict=True)}
        page = printable(_template(scale).render(diffs=shown, **values))
        if len(page.encode()) < LARGEST_PAGE:
            break
    return page


def _bounded(files: list[ChangedFile], room: int) -> list[ChangedFile]:
    """Only what could be shown is held in memory."""
    shares = fair_shares([len(file.patch) for file in files], room)
    return [file._replace(patch=file.patch[:share]) for file, share in zip(files, shares, strict=True)]


def _template(scale: float) -> jinja2.Template:
    def clip(text: str) -> str:
        most = int(LONGEST_TEXT * scale)
        return text if len(text) <= most else f"{text[:most]}…"

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"clip": clip, "duration": duration}
    environment.filters["when"] = lambda moment: time.strftime("%a %d %b %Y, %H:%M", time.localtime(moment))
    return environment.get_template(
        "report.html", globals={"money": money, "labels": LABELS, "most": max(3, int(LONGEST_LIST * scale))}
    )
