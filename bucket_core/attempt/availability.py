"""Which agents are paused by a limit or an outage, and which can take a call."""

from __future__ import annotations

import threading
import time
from collections import Counter
from dataclasses import dataclass, field

from ..git.host import Host
from ..model.agent import AgentResult, Failure
from ..model.config import Agent
from ..system.control import Stopped
from ..system.text import one_line

BACKOFF = {Failure.LIMIT: (5.0, 1800.0), Failure.OUTAGE: (2.0, 300.0)}
"""The first pause and the longest, in seconds. Each is twice the last."""
LONGEST_WAIT = 24 * 3600
"""A run waits this long for a limit to end, and no longer."""


@dataclass
class _Trouble:
    """What an agent has met since a call of it last got through. Times are by the wall clock, so that sleep counts."""

    kind: Failure
    until: float = 0
    said: str = ""
    pause: float = 0
    """The length of the latest."""
    count: Counter[Failure] = field(default_factory=Counter)
    lost: dict[Failure, float] = field(default_factory=lambda: dict.fromkeys(BACKOFF, 0.0))
    """Seconds spent on earlier pauses, and on calls that got no answer."""


def name_of(agent: Agent) -> str:
    return agent.executor or "the executor"


class Availability:
    """A limit may be that of one model, so each agent finds out for itself."""

    def __init__(self, host: Host) -> None:
        self.host = host
        self._troubles: dict[Agent, _Trouble] = {}
        self._lock = threading.Lock()

    def choose(self, role: str, wanted: str | None) -> tuple[Agent, float]:
        """The agent that can take the call soonest, and the seconds until it can."""
        config = self.host.config
        agents = [config.agent_for(role, wanted)]
        if config.fallback:
            agents.append(config.agent(config.fallback))
        return min(((agent, self._seconds_until_free(agent)) for agent in agents), key=lambda pair: pair[1])

    def _seconds_until_free(self, agent: Agent) -> float:
        trouble = self._troubles.get(agent)
        return max(0, trouble.until - time.time()) if trouble else 0

    def stop_if_hopeless(self, agent: Agent) -> None:
        control, timeout, name = self.host.control, self.host.config.timeout, name_of(agent)
        if not (trouble := self._troubles.get(agent)):
            return
        too_late, lost = control.until is not None and trouble.until > control.until, trouble.lost[trouble.kind]
        if trouble.kind is Failure.LIMIT:
            if too_late or lost + trouble.pause > LONGEST_WAIT:
                control.stop(Stopped.BUDGET, f"the usage limit of {name} outlasts this run: {trouble.said}")
        elif too_late:
            control.stop(Stopped.BUDGET, f"the outage of {name} outlasts this run: {trouble.said}")
        elif control.until is None:
            has_lasted = trouble.count[Failure.OUTAGE] > 1 and lost > timeout
            if has_lasted or trouble.pause > max(timeout, BACKOFF[Failure.OUTAGE][1]):
                control.halt(
                    f"{name} still cannot reach its model: {trouble.said}\n"
                    "No attempt was used. Run the same command again once it can."
                )

    def note(self, agent: Agent, result: AgentResult, seconds: float) -> None:
        """`seconds` is how long the call took."""
        now, kind = time.time(), result.failure
        with self._lock:
            if result.ok or kind not in BACKOFF:
                if not self._seconds_until_free(agent):
                    self._troubles.pop(agent, None)
                return
            trouble = self._troubles.setdefault(agent, _Trouble(kind))
            if trouble.until > max(now, result.resets_at or 0):
                return  # another slot has met the same trouble
            trouble.lost[trouble.kind] += trouble.pause
            if not result.tokens and not result.cost_usd:
                trouble.lost[kind] += seconds
            first, longest = BACKOFF[kind]
            is_told_when = (result.resets_at or 0) > now
            backoff = min(first * 2 ** min(trouble.count[kind], 20), longest)
            trouble.pause = (result.resets_at or 0) + 1 - now if is_told_when else backoff
            trouble.kind, trouble.until = kind, now + trouble.pause
            trouble.said = one_line(result.text, 300) or "it gave no reason"
            trouble.count[kind] += 1
        if is_told_when or trouble.count[kind] == 1:
            what = "reached a usage limit" if kind is Failure.LIMIT else "cannot reach its model"
            when = time.strftime("%a %H:%M:%S", time.localtime(trouble.until))
            self.host.notice(f"{name_of(agent)} {what} and is paused until {when}: {trouble.said}")
