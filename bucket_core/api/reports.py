"""The report, and each task's change."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from typing import TYPE_CHECKING

from ..model.change import ChangedFile
from ..model.report import Report, TaskReport
from ..project.blame import Returns
from ..project.load import Project
from ..run.report import Reporter
from ..store.journal import Journal
from ..store.reading import PERSON, PROGRAM, Look, Reading
from ..store.runs import Runs
from ..store.source import Source
from ..store.states import States
from ..system.errors import BucketError
from .arguments import Name, as_text

if TYPE_CHECKING:
    from ..landing.diffs import Diffs, TaskDiff


@contextmanager
def reporting(project: Project) -> Iterator[tuple[Reporter, Reading]]:
    with closing(Journal(project.config.state_dir)) as journal:
        yield Reporter(Source(project, journal), States(journal), Runs(journal)), Reading(journal)


def read_report(
    project: Project, run: int | None = None, *, everything: bool = False, as_program: bool = False
) -> Report:
    """All that has happened since the last report that was marked as read, with each task as it stands now.

    `run` gives one run, and `everything` all that the journal keeps. A program has a mark of its own.
    """
    with reporting(project) as (reporter, reading):
        if run:
            return reporter.of_run(run)
        if everything:
            return reporter.since(0)
        readers = (PERSON, PROGRAM) if as_program else (PERSON,)
        return reporter.after(max(map(reading.last_look, readers), key=lambda look: look.at))


def mark_read(project: Project, report: Report, *, as_program: bool = False) -> None:
    """The next report starts where this one ends. That of a single run moves nothing."""
    if report.run and report.as_of:
        with closing(Journal(project.config.state_dir)) as journal:
            Reading(journal).note_look(PROGRAM if as_program else PERSON, Look(report.since, report.as_of))


def render_report(project: Project, report: Report, format: str = "text") -> str:
    """As `json`, or in any format that a plugin renders. The `text` and `tasks` formats hold colour codes."""
    if format == "json":
        import json

        return json.dumps(report.as_json())
    with ExitStack() as exits:
        diffs = cache(lambda: exits.enter_context(_diffs(project)))

        def diff_of(task: TaskReport) -> list[ChangedFile]:
            return diffs().of_entry(task)

        arguments = {"report": report, "format": format, "diff_of": diff_of}
        text: str | None = project.plugins.first("bucket_render_report", Returns(str | None), **arguments)
    if text is None:
        raise BucketError(f"no plugin renders reports as `{format}`. `bucket plugins` shows those that render any.")
    return text


def diff_task(project: Project, name: Name) -> TaskDiff:
    """A task's own change: what it landed, or what its branch adds."""
    with _diffs(project) as diffs:
        diffs.starts.base.tip()
        return diffs.named(as_text(name))


@contextmanager
def _diffs(project: Project) -> Iterator[Diffs]:
    from ..landing.diffs import Diffs
    from ..run.session import Session

    with Session(project) as session:
        yield Diffs(session.host, session.source, session.states, session.starts)
