"""A session that calls agents, and the frame of a recorded run: lock, recovery, schedule, report."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import BinaryIO, Protocol

from ..attempt.budget import Budget
from ..attempt.calls import Agents
from ..attempt.define import Definer
from ..attempt.local import LocalWorkers
from ..landing.checks import ChangeChecker
from ..landing.gate import Gate
from ..landing.history import History
from ..landing.queue import MergeQueue
from ..landing.riders import Riders
from ..landing.rule_watch import RuleWatch
from ..model.events import RunFinished, RunStarted
from ..model.report import Report
from ..model.task import Task
from ..project.blame import Returns
from ..project.load import Project
from ..pulls.open import Proposer
from ..rules.graph import Backlog
from ..system.errors import BucketError
from ..system.files import private_dir, try_lock
from ..verify.verifier import Verifier
from .engine import Engine
from .outages import Outages
from .pruning import prune
from .recovery import recover
from .report import Reporter
from .session import Session
from .signals import handling_signals
from .stages import Stages
from .workspace import Branches, Workspace


class Schedule(Protocol):
    """All that `loop` and `ask` do differently."""

    def go(self) -> None: ...

    def wind_up(self) -> None: ...

    @property
    def backlog(self) -> Backlog: ...


class Runner(Session):
    def __init__(self, project: Project, until: float | None = None) -> None:
        super().__init__(project, until)
        self.budget = Budget(self.project)
        self.agents = Agents(self.host, self.budget, LocalWorkers(self.pool))
        self.rules = RuleWatch(self.host, self.base)
        self.definer = Definer(self.writer)
        self.first_notices: list[str] = []
        """Of what happened before the run was on record."""
        self.control.on_abort.append(lambda: self.agents.workers.abort())

    def verifier(self, allow_red: bool = False) -> Verifier:
        return Verifier(self.pool, self.base, self.source.paths, allow_red)

    def checker(self) -> ChangeChecker:
        return ChangeChecker(self.host, self.source.paths)

    def history(self, verifier: Verifier) -> History:
        return History(self.writer, self.starts, borrow=lambda: nullcontext(verifier.worktree))

    def queue(self, verifier: Verifier, kind: type[Gate] = Gate) -> MergeQueue:
        gate = kind(self.source, self.states, self.rules, Riders(self.states, self.starts))
        return MergeQueue(gate, self.checker(), verifier, self.history(verifier), self.stacks)

    def branches(self, verifier: Verifier) -> Branches:
        return Branches(self.stacks, self.agents, self.queue(verifier))

    def engine(self, workspace: Workspace, resolve: Callable[[Task], Task]) -> Engine:
        stages = Stages(self.definer, self.agents, workspace, self.rules, resolve)
        engine = Engine(stages, self.bookkeeper, Proposer(self.stacks, self.pool, self.runs))
        self.budget.count_callers = lambda: min(self.config.jobs, len(engine.active))
        return engine

    def use_configured_workers(self) -> None:
        if "workers" in self.project.seats:
            self.agents.workers = self.project.ask("workers", "bucket_workers", Returns(), emit=self.host.emit)
            self.exits.callback(self.agents.workers.close)

    def check_limits(self) -> None:
        self.control.check_time()
        self.budget.check(self.control)

    def conduct(self, schedule: Schedule, command: str, base: str, selected: Iterable[str] = ()) -> Report:
        """Record a run. Whatever goes wrong in it, running work is saved and the report is made."""
        control = self.control
        self.runs.begin(command, base, selected)
        with control.halting():
            recover(self.runs, self.writer.files)
        self.host.emit(RunStarted(self.config, base))
        for text in self.first_notices:
            self.host.notice(text)
        try:
            for part in (schedule.go, schedule.wind_up, self.writer.commit):
                with control.halting():
                    part()
        finally:
            self.events.catch_up()
            with control.halting():
                self.runs.finish(control.stopped, self.host.shown(control.reason))
                prune(self.config, self.states, self.runs, schedule.backlog)
            report = Reporter(self.source, self.states, self.runs).of_run(self.runs.current, schedule.backlog)
            report.stopped, report.reason, report.running = control.stopped, self.host.shown(control.reason), False
            self.host.emit(RunFinished(report))
        if control.misconfigured:
            raise BucketError(report.reason)
        return report


@contextmanager
def exclusive(project: Project, until: float | None) -> Iterator[Runner]:
    """For a run, of which a repository has one at a time."""
    with run_lock(project), running(project, until) as runner:
        yield runner


def run_lock(project: Project) -> BinaryIO:
    if not (lock := try_lock(private_dir(project.config.state_dir) / "run.lock")):
        raise BucketError("another run is active in this repository. See `bucket status` or `bucket stop`.")
    return lock


@contextmanager
def running(project: Project, until: float | None) -> Iterator[Runner]:
    """The caller holds the lock."""
    runner = Runner(project, until)
    runner.source.outlast = Outages(runner.host).outlast
    with handling_signals(runner.control, runner.host.notice), runner:
        yield runner
