"""The default workers: this machine's pool of worktrees."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..events import Event
from ..project.config import Config
from ..project.opening import Project
from ..repo.branch import Branch
from ..repo.pool import Pool
from ..repo.shell import Shell
from ..repo.site import Site
from ..repo.worktree import Worktree
from ..system.files import append_private, private_dir
from ..system.text import safe_name
from .attempt import Attempt, call_agent
from .job import Job, Step
from .records import Phase


def log_path(config: Config, task_id: str) -> Path:
    return config.state_dir / "logs" / f"{safe_name(task_id)}.log"


@contextmanager
def logging_to(shell: Shell, task_id: str, title: str) -> Iterator[None]:
    path = log_path(shell.site.config, task_id)
    private_dir(path.parent)
    with append_private(path) as shell.log:
        shell.log.write(f"\n=== {time.strftime('%Y-%m-%d %H:%M:%S')} {title} ===\n".encode())
        try:
            yield
        finally:
            shell.log = None


def consult(job: Job, shell: Shell) -> Step:
    with logging_to(shell, job.task.id, job.consult):
        return Step(job.progress, call_agent(job, shell)[0])


@dataclass
class _Seat:
    worktree: Worktree
    attempt: Attempt | None = None


class Bench:
    """Implements `Workers`. A job keeps its worktree from phase to phase until it is released."""

    def __init__(self, site: Site) -> None:
        self.site, self.pool = site, Pool(site)
        self._seats: dict[str, _Seat] = {}

    @classmethod
    def open(cls, project: Project, emit: Callable[[Event], None]) -> Bench:
        """A bench for a worker's own clone, with whatever an earlier worker left there ended and saved."""
        bench = cls(Site(project, emit))
        bench.pool.recover()
        return bench

    def step(self, job: Job) -> Step:
        if job.task.id not in self._seats:
            self._seats[job.task.id] = _Seat(self.pool.take())
        seat, progress = self._seats[job.task.id], job.progress
        if progress.phase is Phase.CONSULT:
            seat.worktree.switch(progress.onto)
            seat.worktree.clean, seat.attempt = False, None
            return consult(job, seat.worktree.shell)
        if not seat.attempt or seat.attempt.place.tip != progress.tip:
            seat.worktree.switch(progress.tip, job.branch)
            seat.attempt = Attempt(job, Branch(seat.worktree, job.task.id, job.branch, progress.tip))
        seat.attempt.job = job
        with logging_to(seat.worktree.shell, job.task.id, job.role or progress.phase):
            return seat.attempt.step()

    def worktree_of(self, job: Job) -> Worktree | None:
        seat = self._seats.get(job.task.id)
        return seat.worktree if seat else None

    def release(self, job: Job) -> None:
        if seat := self._seats.pop(job.task.id, None):
            self.pool.give_back(seat.worktree, seat.attempt.place.tip if seat.attempt else "HEAD")

    def abort(self) -> None:
        self.site.abort.set()

    def close(self) -> None:
        self.pool.close()
