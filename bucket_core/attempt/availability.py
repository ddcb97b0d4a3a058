"""Which executors are paused by a limit or an outage, and which agent can take a call."""

from __future__ import annotations

import threading
import time
from dataclasses import dataclass

from ..git.host import Host
from ..model.agent import AgentResult, Failure
from ..model.config import Agent
from ..system.control import Stopped
from ..system.text import one_line

BACKOFF = {Failure.LIMIT: (5.0, 1800.0), Failure.OUTAGE: (2.0, 300.0)}
"""The first pause and the longest, in seconds. Each is twice the last."""
LONGEST_WAIT = 24 * 3600
"""A run waits this long for a limit to end, and no longer."""


@dataclass(frozen=True)
class _Pause:
    """Times are by the wall clock, so that sleep counts."""

    kind: Failure
    since: float
    until: float
    count: int
    said: str


class Availability:
    def __init__(self, host: Host) -> None:
        self.host = host
        self._pauses: dict[str | None, _Pause] = {}
        self._lock = threading.Lock()

    def choose(self, role: str, wanted: str | None) -> tuple[Agent, float]:
        """The agent that can take the call soonest, and the seconds until it can."""
        config, now = self.host.config, time.time()
        agents = [config.agent_for(role, wanted), *([config.agent(config.fallback)] if config.fallback else [])]
        pauses = [self._pauses.get(agent.executor) for agent in agents]
        waits = [max(0, pause.until - now) if pause else 0 for pause in pauses]
        return min(zip(agents, waits, strict=True), key=lambda pair: pair[1])

    def stop_if_hopeless(self, agent: Agent) -> None:
        control, pause = self.host.control, self._pauses.get(agent.executor)
        if not pause:
            return
        too_late = control.until is not None and pause.until > control.until
        if pause.kind is Failure.LIMIT:
            if too_late or pause.until - pause.since > LONGEST_WAIT:
                control.stop(Stopped.BUDGET, f"the usage limit of {agent.executor} outlasts this run: {pause.said}")
        elif too_late:
            control.stop(Stopped.BUDGET, f"the outage of {agent.executor} outlasts this run: {pause.said}")
        elif control.until is None and pause.count > 1 and time.time() - pause.since > self.host.config.timeout:
            control.halt(
                f"{agent.executor} still cannot reach its model: {pause.said}\n"
                "No attempt was used. Run the same command again once it can."
            )

    def note(self, agent: Agent, result: AgentResult) -> None:
        name, now = agent.executor, time.time()
        with self._lock:
            last = self._pauses.get(name)
            if result.ok and last and last.until <= now:
                del self._pauses[name]
            if result.ok or result.failure not in BACKOFF:
                return
            if last and last.until > max(now, result.resets_at or 0):
                return  # another slot has met the same trouble
            since, count = (last.since, last.count) if last and last.kind is result.failure else (now, 0)
            first, longest = BACKOFF[result.failure]
            resets_at = result.resets_at if result.resets_at and result.resets_at > now else None
            until = resets_at + 1 if resets_at else now + min(first * 2 ** min(count, 20), longest)
            said = one_line(result.text, 300) or "it gave no reason"
            self._pauses[name] = _Pause(result.failure, since, until, count + 1, said)
        if resets_at or not count:
            what = "reached a usage limit" if result.failure is Failure.LIMIT else "cannot reach its model"
            when = time.strftime("%a %H:%M:%S", time.localtime(until))
            self.host.notice(f"{name or 'the executor'} {what} and is paused until {when}: {said}")
