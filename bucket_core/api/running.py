"""Running the loop, and looking ahead to a run."""

from __future__ import annotations

from ..model.report import Report
from ..model.task import Finding
from ..project.load import Project
from ..run.doctor import findings
from ..run.night import run_night
from ..run.preview import preview
from ..run.session import Session
from ..system.times import Until, deadline
from .arguments import Names, as_list


def run_loop(
    project: Project,
    ids: Names = (),
    *,
    until: Until | None = None,
    watch: bool = False,
    allow_red: bool = False,
    dry_run: bool = False,
) -> Report:
    """Work through the backlog, or through the tasks named, and say what came of it.

    With `dry_run`, no agent is called, nothing is changed, and the outcomes are forecasts.
    """
    ends = deadline(until)
    if dry_run:
        with Session(project) as session:
            return preview(session, as_list(ids))
    return run_night(project, as_list(ids), ends, watch, allow_red)


def diagnose(project: Project) -> list[Finding]:
    """Check git, the source, the agent's login and verify."""
    return list(findings(project))
