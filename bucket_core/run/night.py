"""One `bucket loop`, from the fetch to the report. Whatever keeps it from starting, a person hears of that."""

from __future__ import annotations

from collections.abc import Sequence

from ..git.upstream import catch_up
from ..model.report import Report
from ..project.incoming import changes_rules
from ..project.load import Project
from ..rules.graph import Backlog
from ..system.errors import BucketError, Halt, Unavailable
from .loop import Loop
from .runner import run_lock, running
from .session import Session


class NeverBegun:
    """Implements `Schedule`, so that such a run is on record too."""

    def __init__(self, error: BucketError) -> None:
        self.error, self.backlog = error, Backlog([])

    def go(self) -> None:
        raise self.error

    def wind_up(self) -> None:
        pass


def run_night(project: Project, ids: Sequence[str], until: float | None, watch: bool, allow_red: bool) -> Report:
    with run_lock(project):
        fetched, obstacle = "", None
        try:
            project, fetched = _fetch(project) if project.config.fetch else (project, "")
        except BucketError as error:
            obstacle = error
        with running(project, until) as runner:
            runner.first_notices += [fetched] if fetched else []
            try:
                if obstacle:
                    raise obstacle
                loop = Loop(runner, ids, watch, allow_red)
            except BucketError as error:
                may_be_a_typo = ids and not isinstance(error, Halt | Unavailable)
                if project.git_dir and not may_be_a_typo:
                    runner.conduct(NeverBegun(error), "loop", runner.base.name)
                raise
            return runner.conduct(loop, "loop", runner.base.name, loop.only)


def _fetch(project: Project) -> tuple[Project, str]:
    """The project as it is afterwards, since the rules may have come with the code. And what there is to tell."""
    with Session(project) as session:
        news = catch_up(session.base, project)
    return project.reopened() if changes_rules(session.base.foreign_paths) else project, news
