"""Whether a run goes on, and why not. Every thread may look, and every thread may stop it."""

from __future__ import annotations

import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum

from .errors import BucketError, Interrupted, Misconfigured, Paused


class Stopped(StrEnum):
    """From the mildest to the gravest."""

    DRAINED = "drained"
    BUDGET = "budget"
    INTERRUPTED = "interrupted"
    HALTED = "halted"


class Control:
    def __init__(self, until: float | None = None) -> None:
        self.until = until
        self.stopped, self.reason = Stopped.DRAINED, ""
        self.misconfigured = False
        self.stopping = threading.Event()
        """Once set, no new task starts."""
        self.aborting = threading.Event()
        """Once set, every child process is ended."""
        self.on_stop: list[Callable[[], None]] = []
        self.on_abort: list[Callable[[], None]] = []
        self._lock = threading.Lock()

    @property
    def frozen(self) -> bool:
        """No further stage starts, and nothing lands."""
        return self.stopped is Stopped.HALTED or self.aborting.is_set()

    def stop(self, how: Stopped, reason: str) -> None:
        """The gravest cause is the one that is reported."""
        with self._lock:
            if list(Stopped).index(how) > list(Stopped).index(self.stopped):
                self.stopped, self.reason = how, reason
        self.stopping.set()
        for callback in self.on_stop:
            callback()

    def halt(self, reason: str) -> None:
        self.stop(Stopped.HALTED, reason)

    def abort(self) -> None:
        self.aborting.set()
        for callback in self.on_abort:
            callback()

    def check_time(self) -> None:
        if self.until is not None and time.time() >= self.until:
            self.stop(Stopped.BUDGET, "reached the time given by --until")

    def stop_for(self, error: BaseException) -> None:
        if isinstance(error, Interrupted):
            self.stop(Stopped.INTERRUPTED, "stopped on request")
        elif isinstance(error, Paused):
            self.stopping.set()
        elif isinstance(error, BucketError | OSError):
            self.misconfigured |= isinstance(error, Misconfigured)
            self.halt(str(error))
        else:
            self.halt(f"a fault in Bucket itself:\n{''.join(traceback.format_exception(error))}")

    @contextmanager
    def halting(self) -> Iterator[None]:
        """Turn a fault into a halt, so that running work is still saved and the report is still made."""
        try:
            yield
        except Exception as error:
            self.stop_for(error)
