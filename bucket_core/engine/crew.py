"""Driving a job through its phases: budgets, limits and faults of the executor are dealt with here."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import Any

from ..agent import AgentResult, Failure
from ..errors import Halt, Interrupted
from ..events import PhaseFinished, PhaseStarted
from ..model import BLOCKED, PARKED, READY, Task
from ..repo.base import Refused
from ..repo.git import GitError
from ..system.text import money, tail
from .job import End, Ending, Job, Step
from .records import Phase, Progress
from .run import Paused, Run, Stopped

FAILURES_THAT_HALT = 3


class OverBudget(Halt):
    """One task has cost too much."""


class Crew:
    def __init__(self, run: Run, after_step: Callable[[Job], None] | None = None) -> None:
        self.run, self.after_step = run, after_step
        self.streak: list[Job] = []
        """Executor failures since its last success."""
        self._lock = threading.Lock()

    def work(self, job: Job) -> Ending:
        """Run phases until the job is fit for the merge queue, or its attempt ends."""
        try:
            while job.progress.phase is not Phase.LAND:
                step = self._step(job)
                if step.end:
                    self.run.check_disk()
                    return Ending(job, step.end, step.reason)
            return Ending(job, End.QUEUED)
        except (Paused, Refused) as why:
            return Ending(job, End.PAUSED, str(why))
        except OverBudget as why:
            return Ending(job, End.BROKEN, str(why))
        except Interrupted:
            return Ending(job, End.PAUSED, "interrupted; its work is saved")
        except GitError as error:
            self.run.check_disk()
            return Ending(job, End.BROKEN, str(error))
        finally:
            self.run.workers.release(job)

    def consult(self, role: str, task: Task, commit: str, slot: int = 1, **context: Any) -> AgentResult:
        """Ask an agent one thing, in a worktree whose changes are thrown away."""
        job = Job(task, "", Progress(phase=Phase.CONSULT, onto=commit, tip=commit), slot, context=context, consult=role)
        try:
            result = self._step(job).result
        finally:
            self.run.workers.release(job)
        assert result
        return result

    def _step(self, job: Job) -> Step:
        """One phase, repeated for as long as a usage limit is all that stops it."""
        run = self.run
        while True:
            if run.frozen:
                raise Paused("the run stopped first" if run.exclusive else run.reason)
            if job.role:
                self._admit(job, job.role)
            step = self._measured(job)
            failure = step.result.failure if step.result and not step.result.ok else None
            if step.result and failure is Failure.LIMIT:
                run.meter.pause(job.agent, step.result.resets_at)
            elif step.result and failure is Failure.LOGIN:
                run.halt(f"{job.agent.executor} is not logged in: {tail(step.result.text, 500)}\nLog in and run again.")
            elif failure is not Failure.BUDGET or job.max_cost is None or not (step.result and step.result.cost_usd):
                self._count_failures(job, step)
                return step

    def _admit(self, job: Job, role: str) -> None:
        run, config = self.run, self.run.config
        spent = run.journal.record(job.task.id).cost_usd if config.max_task_cost is not None else 0
        if config.max_task_cost is not None and spent >= config.max_task_cost:
            raise OverBudget(f"it has cost {money(spent)}, and the cap for one task is {money(config.max_task_cost)}")
        while True:
            if reason := run.meter.spent():
                run.stop(Stopped.BUDGET, reason)
                raise Paused(f"the run {reason}")
            job.agent, resumes = run.meter.choose(role, job.task.executor)
            if resumes <= time.time():
                job.max_cost = run.meter.allowance(spent)
                return
            if (run.until is not None and resumes > run.until) or run.meter.hopeless(job.agent, resumes):
                run.stop(Stopped.BUDGET, f"the usage limit of {job.agent.executor} outlasts this run")
            if run.stopping.wait(min(resumes - time.time(), 5)):
                raise Paused(f"{job.agent.executor} is at its usage limit")

    def _measured(self, job: Job) -> Step:
        run, task_id = self.run, job.task.id
        started = PhaseStarted(task_id, job.role or job.progress.phase.value, job.slot)
        run.emit(started)
        result = None
        try:
            step = run.workers.step(job)
            job.progress, result = step.progress, step.result
        finally:
            cost, tokens = (result.cost_usd, result.tokens) if result else (None, None)
            # A call that was refused outright cost nothing, which is not the same as an unknown cost.
            called = bool(result and (result.ok or cost or result.failure not in (Failure.LIMIT, Failure.LOGIN)))
            run.emit(PhaseFinished(task_id, started.phase, job.slot, started.time, called, cost, tokens))
        if result:
            run.meter.count(job.agent, result)
        with run.journal.editing(task_id) as record:
            record.cost_usd += cost or 0
            if not job.consult:
                record.progress = job.progress
        if self.after_step and not job.consult:
            self.after_step(job)
        return step

    def _count_failures(self, job: Job, step: Step) -> None:
        """Failures on several tasks in a row are the executor's fault, not the tasks'."""
        if not step.result:
            return
        with self._lock:
            if step.result.ok:
                self.streak.clear()
                return
            self.run.check_disk()
            if self.run.stopped is Stopped.HALTED:
                raise Paused("the run halted")
            if step.result.failure is Failure.TIMEOUT:
                return
            if len({failed.task.id for failed in [*self.streak, job]}) < FAILURES_THAT_HALT:
                self.streak.append(job)
                return
        cause = tail(step.result.text, 1500)
        raise Halt(f"the executor failed on {FAILURES_THAT_HALT} tasks in a row. No attempt was used. Last:\n{cause}")

    def refund(self) -> list[str]:
        """After a halt, give back the attempts that a broken executor used. Returns the tasks concerned."""
        if self.run.stopped is not Stopped.HALTED:
            return []
        for job in self.streak:
            with self.run.journal.editing(job.task.id) as record:
                record.failures = max(0, record.failures - (not job.consult))
            task = self.run.source.view(job.task.id)
            if task and task.status == (PARKED if job.consult else BLOCKED):
                self.run.ledger.set_status(task, READY)
        return [job.task.id for job in self.streak]
