"""Which verifies may run side by side."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(eq=False)
class Turn:
    had_company: bool = False


class Turns:
    """Every holder is a process with a time limit, so no wait is endless. A thread's turn covers those it nests."""

    def __init__(self) -> None:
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
            self._changed.wait_for(lambda: self.one_at_a_time or not (self._alone or self._waiting_to_be_alone))
        if alone or self.one_at_a_time:
            self._waiting_to_be_alone += 1
            self._changed.wait_for(lambda: not self._running)
            self._waiting_to_be_alone -= 1
