"""`bucket loop`: plan, execute, review and land, with every slot kept busy.

The main thread decides and waits. Each task in a slot has a thread, and so has the merge queue. They
tell the main thread of every ending through one inbox.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from ..backlog.plan import Outcome, overlap, pick
from ..backlog.spec import Spec
from ..errors import BucketError, Halt
from ..events import Planned, RunFinished, RunStarted
from ..model import READY, Task
from ..project.opening import Project
from .job import End, Ending, Job
from .merge_queue import MergeQueue
from .outcomes import Outcomes
from .preflight import preflight
from .proving import BASE, ProvingGround
from .records import Phase
from .report import Report, build_report
from .run import Run, Stopped
from .starting import Starter
from .survey import Survey
from .threads import Inbox, Lander

TICK = 1.0
REST = 5.0
"""Seconds before a task that had to wait is tried again. They double each time, up to five minutes."""


def run_loop(
    project: Project,
    ids: Sequence[str] = (),
    *,
    until: float | None = None,
    watch: bool = False,
    allow_red: bool = False,
) -> Report:
    """Work through the backlog, or through the tasks named, and say what came of it."""
    with Run(project, until=until) as run:
        loop = Loop(run, ids, watch, allow_red)
        run.begin("loop", run.ledger.base.name, loop.only)
        run.emit(RunStarted(run.config, run.ledger.base.name))
        try:
            with run.halting():
                loop.go()
            with run.halting():
                loop.wind_up()
        finally:
            run.finish()
            report = build_report(run.source, loop.survey.backlog, run.id, (run.stopped, run.reason))
            run.emit(RunFinished(report))
        if run.misconfigured:
            raise BucketError(run.reason)
        return report


class Loop:
    def __init__(self, run: Run, ids: Sequence[str], watch: bool, allow_red: bool) -> None:
        self.run, self.config, self.watch = run, run.config, watch
        run.ledger.base.tip()
        self.ground = ProvingGround(run, allow_red)
        if not run.project.plugins.implementations("bucket_verify_commands"):
            self.ground.checks_for(BASE)
        backlog = run.source.read()
        self.only = {backlog.find(name).id for name in ids}
        self.starter, self.outcomes = Starter(run, self.ground), Outcomes(run)
        self.survey = Survey(run, self.starter, self.outcomes, backlog, self.only)
        self.inbox = Inbox(run, self.outcomes)
        self.lander = Lander(run, MergeQueue(run, self.ground), self.inbox)
        self.threads = ThreadPoolExecutor(self.config.jobs)
        self.active: dict[str, Job] = {}
        self.slots: dict[int, str] = {}
        self.between: list[Job] = []
        """Jobs on their way from a slot to the queue, or back."""
        self.mending: dict[str, list[str]] = {}
        """The paths of jobs that the queue sent back. Others keep off them, or each mend would be outdated at once."""
        self.resting: dict[str, tuple[float, float]] = {}
        self.errors: dict[str, str] = {}
        self.starts = 0
        self._files: dict[str, list[str]] = {}
        self._checked = False
        self._planned = Planned((), -1)

    def go(self) -> None:
        self.lander.start()
        try:
            while True:
                with self.run.halting():
                    self._pass_on()
                    self._fill_slots()
                    if not self.active and not self._more_to_come():
                        break
                if self.active or (self.watch and not self.run.stopping.is_set()):
                    self._collect()
                elif self.run.stopping.is_set():
                    break
        except BaseException:
            self.run.abort()
            raise
        finally:
            self.threads.shutdown()
            self.lander.close()

    def _more_to_come(self) -> bool:
        if self.run.stopping.is_set() or self.watch:
            return not self.run.stopping.is_set()
        if self.survey.fresh:
            return False
        self.survey.refresh(self.active, force=True)
        return True

    def _fill_slots(self) -> None:
        if self.run.stopping.is_set() or len(self.slots) >= self.config.jobs:
            return
        self.survey.refresh(self.active)
        ready = self._ready()
        if ready or self.watch:
            self.run.check_limits()
        while ready and len(self.slots) < self.config.jobs and not self.run.stopping.is_set():
            if self.starts >= self.config.max_passes * self.config.jobs:
                if not self.active:  # a task that is parked or has to wait gives its start back
                    self.run.stop(Stopped.BUDGET, f"reached max_passes = {self.config.max_passes}")
                break
            busy = [path for name in self.active for path in self._files.get(name, ())]
            task = pick(ready, busy, self._files_of)
            ready.remove(task)
            self._check_once(task, len(ready) + 1)
            self._files_of(task)
            self.starts += 1
            self._seat(self.starter.job_for(task), partial(self.starter.start, backlog=self.survey.backlog))
        waiting = sum(task.status == READY for task in self.survey.backlog.tasks.values()) - len(self.active)
        planned = Planned(tuple(task.id for task in ready), 0 if self.only else max(0, waiting - len(ready)))
        if (planned.ready, planned.waiting) != (self._planned.ready, self._planned.waiting):
            self._planned = planned
            self.run.emit(planned)

    def _ready(self) -> list[Task]:
        """A task that has just failed goes behind the others."""
        now = time.monotonic()
        ready = [
            task
            for task in self.survey.planner.ready()
            if task.id not in self.active and (not self.only or task.id in self.only)
            if self.resting.get(task.id, (0, 0))[0] <= now
        ]
        failed = {job.task.id for job in self.starter.crew.streak}
        return sorted(ready, key=lambda task: task.id in failed)

    def _files_of(self, task: Task) -> list[str]:
        if task.id not in self._files:
            try:
                body = task.body or (self.run.source.view(task.id) or task).body
            except BucketError:  # the slot will meet the same error, and report it
                body = ""
            self._files[task.id] = [path for path, _ in Spec(body).files] if "to touch" in body.lower() else []
        return self._files[task.id]

    def _check_once(self, task: Task, wanted: int) -> None:
        """Before the first agent: the health checks and the base. Meanwhile the slots warm up."""
        if self._checked:
            return
        job = self.starter.job_for(task)
        job.checks = self.ground.checks_for(task)
        preflight(self.run)
        self.run.use_configured_workers()
        slots = min(wanted, self.config.jobs) if self.run.workers is self.run.bench else 0
        worktrees = [self.run.bench.pool.take() for _ in range(slots)]
        warming = [self.threads.submit(w.switch, self.run.ledger.base.tip()) for w in worktrees if not w.exists]
        try:
            with self.run.span("base", "verify"):
                self.ground.check_base(job)
        finally:
            for future in warming:
                future.exception()  # a worktree that cannot be made fails again, and is reported, in its slot
            for worktree in worktrees:
                self.run.bench.pool.give_back(worktree)
        self._checked = True

    def _seat(self, job: Job, work: Callable[[Job], Ending]) -> None:
        job.slot = min(set(range(1, self.config.jobs + 1)) - self.slots.keys())
        self.slots[job.slot], self.active[job.task.id] = job.task.id, job
        self.threads.submit(self.inbox.deliver, [job], lambda: [work(job)])

    def _pass_on(self) -> None:
        """Send finished jobs to the queue, and those that it returned to a slot."""
        for job in list(self.between):
            others = [path for name, paths in self.mending.items() if name != job.task.id for path in paths]
            if job.task.id not in self.mending and overlap(job.progress.paths, others):
                continue
            if job.progress.phase is Phase.LAND:
                awaited = job.task.id in self.mending or job.task.id in self.survey.backlog.chains
                self.lander.submit(job, urgent=awaited or not self._planned.ready)
            elif len(self.slots) < self.config.jobs:
                self.mending[job.task.id] = job.progress.paths
                self._seat(job, self._mend)
            else:
                continue
            self.between.remove(job)

    def _mend(self, job: Job) -> Ending:
        self.starter.aim(job)
        return self.starter.work(job)

    def _collect(self) -> None:
        for (job, end, reason), status, error in self.inbox.take(TICK):
            name = job.task.id
            self.slots = {slot: holder for slot, holder in self.slots.items() if holder != name}
            if end in (End.QUEUED, End.RETURNED):
                self.between.append(job)
                continue
            del self.active[name]
            self.mending.pop(name, None)
            self._files.pop(name, None)
            self.survey.learn(name, status)
            self.errors[name] = reason if error else ""
            if end in (End.PAUSED, End.WITHDRAWN, End.PARKED):
                self.starts -= 1
            if end in (End.PAUSED, End.WITHDRAWN):
                first = name not in self.resting and end is End.WITHDRAWN
                rest = min(self.resting.get(name, (0, REST / 2))[1] * 2, 300)
                self.resting[name] = (time.monotonic() + rest * (not first), rest)
                self.survey.hurry()

    def wind_up(self) -> None:
        for name in self.starter.crew.refund():
            self.outcomes.report(
                self.survey.backlog.tasks[name], Outcome.WAITING, "the run halted; no attempt was used"
            )
        self.outcomes.tidy_up()
        if not self.survey.fresh:
            self.survey.reread()
        for task in self.survey.planner.ready():
            if self.errors.get(task.id):
                raise Halt(self.errors[task.id])
