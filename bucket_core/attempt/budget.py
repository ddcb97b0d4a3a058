"""The run's caps. Each call gets a share of what is left, which is reserved for it until it ends."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import NamedTuple

from ..model.agent import AgentResult
from ..model.config import Config
from ..project.load import Project
from ..system.control import Control, Stopped
from ..system.text import money

CRUMB = 1e-6
"""Dollars that are left only through rounding."""
USUAL_TOKEN = 10 / 1e6
"""Dollars, for as long as no call of the run has had a price. It is on the high side."""


class Share(NamedTuple):
    """`None` where there is no cap."""

    cost: float | None
    tokens: int | None


class Budget:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.cost, self.tokens = 0.0, 0
        self.count_callers: Callable[[], int] = lambda: 1
        """How many calls could be under way at once, as things stand."""
        self._dearest_token = 0.0
        self._reserved: list[Share] = []
        self._changed = threading.Condition()

    @property
    def config(self) -> Config:
        """A cap may be lowered during the run."""
        return self.project.config

    def spent(self) -> str | None:
        """Which cap has been reached."""
        config = self.config
        if config.max_cost is not None and self.cost >= config.max_cost - CRUMB:
            return f"spent {money(self.cost)} of the {money(config.max_cost)} allowed"
        if config.max_tokens is not None and self.tokens >= config.max_tokens:
            return f"used {self.tokens} of the {config.max_tokens} tokens allowed"
        return None

    def check(self, control: Control) -> None:
        if reason := self.spent():
            control.stop(Stopped.BUDGET, reason)

    def reserve(self, task_cost: float, patience: float) -> Share | None:
        """`None` if other calls hold all that is left, after waiting a while for one of them to end."""
        with self._changed:
            if share := self._free_share(task_cost):
                self._reserved.append(share)
            else:
                self._changed.wait(patience)
            return share

    def _free_share(self, task_cost: float) -> Share | None:
        config, takers = self.config, max(1, self.count_callers() - len(self._reserved))
        dollars, tokens = [], None
        if config.max_cost is not None:
            free = config.max_cost - self.cost - sum(share.cost or 0 for share in self._reserved)
            if free <= CRUMB:
                return None
            dollars.append(free / takers)
        if config.max_task_cost is not None:
            dollars.append(max(0, config.max_task_cost - task_cost))
        if config.max_tokens is not None:
            free_tokens = config.max_tokens - self.tokens - sum(share.tokens or 0 for share in self._reserved)
            if free_tokens <= 0:
                return None
            tokens = max(1, free_tokens // takers)
        return Share(min(dollars, default=None), tokens)

    def settle(self, share: Share, result: AgentResult | None, has_prices: bool) -> float | None:
        """Returns the dollars that the call is taken to have cost, if it worked and died without naming its price."""
        with self._changed:
            self._reserved.remove(share)
            self._changed.notify_all()
            if not result:
                return None
            tokens, estimate = result.tokens or 0, None
            if result.cost_usd and tokens:
                self._dearest_token = max(self._dearest_token, result.cost_usd / tokens)
            if has_prices and result.cost_usd is None and tokens and share.cost is not None:
                estimate = min(share.cost, tokens * (self._dearest_token or USUAL_TOKEN))
            self.cost += result.cost_usd or estimate or 0
            self.tokens += tokens
            return estimate
