"""May an agent be called now? Budgets, usage limits and fallbacks."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable

from ..model.agent import AgentResult
from ..model.config import Agent, Config
from ..project.load import Project
from ..system.control import Control, Stopped
from ..system.text import money

FIRST_BACKOFF, LONGEST_BACKOFF = 5.0, 1800.0
LONGEST_WAIT = 24 * 3600
"""A run waits this long for one executor, and no longer."""


class Budget:
    def __init__(self, project: Project, notice: Callable[[str], None]) -> None:
        self.project, self.notice = project, notice
        self.cost, self.tokens = 0.0, 0
        self._paused: dict[str | None, float] = {}
        self._limited: dict[str | None, tuple[float, int]] = {}
        self._warned = False
        self._lock = threading.Lock()

    @property
    def config(self) -> Config:
        """A cap may be lowered during the run."""
        return self.project.config

    def spent(self) -> str | None:
        """Which cap has been reached."""
        config = self.config
        if config.max_cost is not None and self.cost >= config.max_cost:
            return f"spent {money(self.cost)} of the {money(config.max_cost)} allowed"
        if config.max_tokens is not None and self.tokens >= config.max_tokens:
            return f"used {self.tokens} of the {config.max_tokens} tokens allowed"
        return None

    def check(self, control: Control) -> None:
        if reason := self.spent():
            control.stop(Stopped.BUDGET, reason)

    def allowance(self, task_cost: float) -> float | None:
        """The dollars left for one call."""
        caps = ((self.config.max_cost, self.cost), (self.config.max_task_cost, task_cost))
        return min((cap - used for cap, used in caps if cap is not None), default=None)

    def choose(self, role: str, wanted: str | None) -> tuple[Agent, float]:
        """The agent that can take the call soonest, and when. Resets are wall-clock times, so sleep counts."""
        agents = [self.config.agent_for(role, wanted)]
        if self.config.fallback:
            agents.append(self.config.agent(self.config.fallback))
        now = time.time()
        return min(((a, max(self._paused.get(a.executor, 0), now)) for a in agents), key=lambda pair: pair[1])

    def hopeless(self, agent: Agent, resumes: float) -> bool:
        since, _ = self._limited.get(agent.executor, (resumes, 0))
        return resumes - since > LONGEST_WAIT

    def count(self, agent: Agent, result: AgentResult) -> None:
        with self._lock:
            self.cost += result.cost_usd or 0
            self.tokens += result.tokens or 0
            if result.ok:
                self._limited.pop(agent.executor, None)
        capped = self.config.max_cost is not None or self.config.max_task_cost is not None
        if result.ok and result.cost_usd is None and capped and not self._warned:
            self._warned = True
            self.notice(
                f"{agent.executor} reports no price, so a cost cap cannot bound it. Use --max-tokens or --until."
            )

    def pause(self, agent: Agent, resets_at: float | None) -> None:
        now = time.time()
        with self._lock:
            if self._paused.get(agent.executor, 0) > max(now, resets_at or 0):
                return  # another slot met the same limit
            since, count = self._limited.get(agent.executor, (now, 0))
            backoff = min(FIRST_BACKOFF * 2**count, LONGEST_BACKOFF)
            until = resets_at + 1 if resets_at and resets_at > now else now + backoff
            self._paused[agent.executor], self._limited[agent.executor] = until, (since, count + 1)
        when = time.strftime("%a %H:%M:%S", time.localtime(until))
        self.notice(f"{agent.executor or 'the executor'} reached a usage limit and is paused until {when}")
