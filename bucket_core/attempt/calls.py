"""Every agent call passes through here: it waits for its budget and its usage limit, and is then timed and counted."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from ..git.host import Host
from ..model import results
from ..model.agent import AgentResult, Failure
from ..model.config import Agent
from ..model.events import PhaseFinished, PhaseStarted
from ..model.job import Job, Question, Workers
from ..model.results import Result
from ..system.control import Stopped
from ..system.errors import Paused
from ..system.text import tail
from .budget import Budget

LONGEST_NAP = 5


@dataclass
class Span:
    agent: AgentResult | None = None


@contextmanager
def timed(host: Host, subject: str, phase: str, slot: int) -> Iterator[Span]:
    """Tell the listeners and the journal of a phase. Slot 0 is the merge queue."""
    started, span = PhaseStarted(subject, phase, slot), Span()
    host.emit(started)
    try:
        yield span
    finally:
        finished = PhaseFinished(subject, phase, slot, started.time)
        if call := span.agent:
            # A call that was refused outright cost nothing, which is not the same as an unknown cost.
            refused = not call.ok and not call.cost_usd and call.failure in (Failure.LIMIT, Failure.LOGIN)
            finished = replace(finished, called_agent=not refused, cost_usd=call.cost_usd, tokens=call.tokens)
        host.emit(finished)


class Agents:
    def __init__(self, host: Host, budget: Budget, workers: Workers) -> None:
        self.host, self.control, self.budget, self.workers = host, host.control, budget, workers

    def run_phase(self, job: Job, task_cost: float) -> Result:
        if job.role:
            agent = self._admit(job.role, job.task.executor)
            job = replace(job, agent=agent, max_cost=self.budget.allowance(task_cost))
        with timed(self.host, job.subject, job.role or job.stage, job.slot) as span:
            result = self.workers.step(job)
            span.agent = result.agent
        if not result.agent:
            return result
        failure = self._count(job.agent, result.agent)
        # Repeating the phase after a cost cap ends, since the cost has grown and is checked first.
        reached_cap = failure is Failure.BUDGET and job.max_cost is not None and result.agent.cost_usd
        if failure in (Failure.LIMIT, Failure.LOGIN) or reached_cap:
            return results.Limited(work=result.work, agent=result.agent)
        return result

    def ask(self, question: Question, task_cost: float = 0) -> AgentResult:
        """Repeated for as long as a usage limit is all that stops it."""
        while True:
            agent = self._admit(question.role, None)
            question = replace(question, agent=agent, max_cost=self.budget.allowance(task_cost))
            with timed(self.host, question.subject, question.role, question.slot) as span:
                result = span.agent = self.workers.answer(question)
            failure = self._count(agent, result)
            if failure not in (Failure.LIMIT, Failure.LOGIN) and not (
                failure is Failure.BUDGET and self.budget.spent()
            ):
                return result

    def _admit(self, role: str, wanted: str | None) -> Agent:
        control = self.control
        while True:
            if control.frozen:
                raise Paused(control.reason or "the run stopped first")
            if reason := self.budget.spent():
                control.stop(Stopped.BUDGET, reason)
                raise Paused(f"the run {reason}")
            agent, resumes = self.budget.choose(role, wanted)
            if resumes <= time.time():
                return agent
            if (control.until is not None and resumes > control.until) or self.budget.hopeless(agent, resumes):
                control.stop(Stopped.BUDGET, f"the usage limit of {agent.executor} outlasts this run")
            if control.stopping.wait(min(resumes - time.time(), LONGEST_NAP)):
                raise Paused(f"{agent.executor} is at its usage limit")

    def _count(self, agent: Agent, result: AgentResult) -> Failure | None:
        self.budget.count(agent, result)
        if result.ok:
            return None
        if result.failure is Failure.LIMIT:
            self.budget.pause(agent, result.resets_at)
        if result.failure is Failure.LOGIN:
            self.control.halt(f"{agent.executor} is not logged in: {tail(result.text, 500)}\nLog in and run again.")
        return result.failure
