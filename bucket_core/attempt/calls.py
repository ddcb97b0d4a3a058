"""Every agent call passes through here: it waits for its budget and its usage limit, and is then timed and counted."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeVar

from ..git.host import Host
from ..model import results
from ..model.agent import AgentResult, Failure, Meters
from ..model.config import Agent
from ..model.events import PhaseFinished, PhaseStarted
from ..model.job import Job, Question, Workers
from ..model.results import Result
from ..system.control import Stopped
from ..system.errors import Paused
from ..system.text import money, tail
from .availability import Availability, name_of
from .budget import Budget, Share
from .meters import caps_that_fail, meters_of

LONGEST_NAP = 1
REFUSALS = (Failure.LIMIT, Failure.OUTAGE, Failure.LOGIN)
NOT_ITS_FAULT = (*REFUSALS, Failure.STOPPED)
Call = TypeVar("Call", Job, Question)


@dataclass
class Span:
    agent: AgentResult | None = None
    estimate: float | None = None
    """Of a price that was lost. It counts against the caps, but is never reported as the cost."""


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
            refused = not call.ok and not call.cost_usd and not call.tokens and call.failure in REFUSALS
            finished = replace(finished, called_agent=not refused, cost_usd=call.cost_usd, tokens=call.tokens)
        host.emit(finished)


class Agents:
    def __init__(self, host: Host, budget: Budget, workers: Workers) -> None:
        self.host, self.control, self.budget, self.workers = host, host.control, budget, workers
        self.availability = Availability(host)
        self._noticed: set[str] = set()

    def run_phase(self, job: Job, task_cost: float) -> Result:
        if not job.role:
            with timed(self.host, job.subject, job.stage, job.slot):
                return self.workers.step(job)
        with self._admitted(job, job.builder, task_cost) as (job, span):
            result = self.workers.step(job)
            span.agent = result.agent
        if result.agent and span.estimate:
            result = replace(result, agent=result.agent.model_copy(update={"cost_usd": span.estimate}))
        if result.agent and _is_to_be_repeated(job, result.agent):
            return results.Limited(work=result.work, agent=result.agent)
        return result

    def ask(self, question: Question, task_cost: float = 0) -> AgentResult:
        """Repeated while the run goes on and the agent is not at fault. Its cost is that of all those calls."""
        spent, cap = 0.0, self.budget.config.max_task_cost
        while True:
            with self._admitted(question, None, task_cost + spent) as (question, span):
                result = span.agent = self.workers.answer(question)
            spent += result.cost_usd or span.estimate or 0
            if not _is_to_be_repeated(question, result) or (cap is not None and task_cost + spent >= cap):
                return result.model_copy(update={"cost_usd": spent or result.cost_usd})
            question = replace(question, session=result.session or question.session)

    @contextmanager
    def _admitted(self, call: Call, builder: str | None, task_cost: float) -> Iterator[tuple[Call, Span]]:
        """The call with its agent and its share. Whatever is put in the span is counted."""
        assert call.role
        agent, share = self._admit(call.role, builder, task_cost)
        span, meters, started = Span(), None, time.monotonic()
        try:
            meters = meters_of(self.host.project, agent.executor)
            with timed(self.host, call.subject, call.role, call.slot) as span:
                yield replace(call, agent=agent, max_cost=share.cost, max_tokens=share.tokens), span
        finally:
            span.estimate = self.budget.settle(share, span.agent, has_prices=bool(meters and meters.cost))
        if span.estimate:
            self.host.notice(f"a call for {call.subject} named no price, and counts as {money(span.estimate)}")
        if span.agent:
            self.availability.note(agent, span.agent, time.monotonic() - started)
            self._heed(agent, span.agent, meters)

    def _admit(self, role: str, builder: str | None, task_cost: float) -> tuple[Agent, Share]:
        control = self.control
        while True:
            if control.frozen:
                raise Paused("interrupted; its work is saved" if control.aborting.is_set() else control.reason)
            if reason := self.budget.spent():
                control.stop(Stopped.BUDGET, reason)
                raise Paused(f"the run {reason}; any work so far is saved")
            agent, seconds = self.availability.choose(role, builder)
            if seconds:
                self.availability.stop_if_hopeless(agent)
                if control.stopping.wait(min(seconds, LONGEST_NAP)):
                    raise Paused(f"{name_of(agent)} is paused by a usage limit or an outage")
            elif share := self.budget.reserve(task_cost, LONGEST_NAP):
                return agent, share

    def _heed(self, agent: Agent, result: AgentResult, meters: Meters | None) -> None:
        if not result.ok and result.failure is Failure.LOGIN:
            self.control.halt(f"{name_of(agent)} is not logged in: {tail(result.text, 500)}\nLog in and run again.")
        notices = list(result.notices)
        if result.ok and meters is None:
            reported = Meters(result.cost_usd is not None, result.tokens is not None)
            notices += caps_that_fail(self.host.project, agent.executor, reported)
        for text in notices:
            if text not in self._noticed:
                self._noticed.add(text)
                self.host.notice(text)


def _is_to_be_repeated(call: Job | Question, result: AgentResult) -> bool:
    if result.ok:
        return False
    if result.failure is Failure.BUDGET:  # only if that brings a cap nearer, or it would go on for ever
        return bool((call.max_cost is not None and result.cost_usd) or (call.max_tokens is not None and result.tokens))
    return result.failure in NOT_ITS_FAULT
