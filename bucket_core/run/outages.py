"""Waiting while the source says that it is unavailable."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from ..git.host import Host
from ..system.errors import Unavailable
from ..system.text import one_line

FIRST_PAUSE, LONGEST_PAUSE = 1.0, 60.0


class Outages:
    def __init__(self, host: Host) -> None:
        self.host = host
        self._since: float | None = None

    def outlast(self, request: Callable[[], Any]) -> Any:
        """Until `--until`, or for `timeout` without it. Requests that meet the same outage share that time."""
        control, pause = self.host.control, FIRST_PAUSE
        while True:
            try:
                answer = request()
            except Unavailable as error:
                if (since := self._since) is None:
                    since = self._since = time.time()
                    self.host.notice(f"the source is unavailable, so the run waits for it: {one_line(str(error), 300)}")
                left = (control.until or since + self.host.config.timeout) - time.time()
                seconds = max(error.retry_after or 0, pause)
                if left <= 0 or (error.retry_after or 0) > left or control.stopping.wait(min(seconds, left)):
                    raise
                pause = min(pause * 2, LONGEST_PAUSE)
            else:
                self._since = None
                return answer
