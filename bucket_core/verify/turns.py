"""Which verifies may run side by side."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..system.errors import Interrupted

TICK = 0.2


@dataclass(eq=False)
class Turn:
    had_company: bool = False


class Turns:
    """A thread's turn covers those that it takes within it."""

    def __init__(self, aborting: threading.Event) -> None:
        self.aborting = aborting
        self.one_at_a_time = False
        self._running: dict[int, Turn] = {}
        self._alone: int | None = None
        self._waiting_to_be_alone = 0
        self._changed = threading.Condition()

    @contextmanager
    def take(self, alone: bool = False) -> Iterator[Turn]:
        thread = threading.get_ident()
        if thread in self._running:
            yield self._running[thread]
            return
        with self._changed:
            self._wait(alone)
            self._running[thread] = turn = Turn()
            self._alone = thread if alone or self.one_at_a_time else None
            for other in self._running.values():
                other.had_company |= len(self._running) > 1
        try:
            yield turn
        finally:
            with self._changed:
                del self._running[thread]
                self._alone = None
                self._changed.notify_all()

    def _wait(self, alone: bool) -> None:
        if not alone:
            self._wait_for(lambda: self.one_at_a_time or not (self._alone or self._waiting_to_be_alone))
        if alone or self.one_at_a_time:
            self._waiting_to_be_alone += 1
            try:
                self._wait_for(lambda: not self._running)
            finally:
                self._waiting_to_be_alone -= 1

    def _wait_for(self, condition: Callable[[], object]) -> None:
        while not self._changed.wait_for(condition, TICK):
            if self.aborting.is_set():
                raise Interrupted
