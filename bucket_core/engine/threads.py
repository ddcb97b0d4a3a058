"""The loop's other threads, and the inbox through which the main thread hears from them."""

from __future__ import annotations

import queue
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from ..backlog.plan import Outcome
from ..errors import BucketError
from ..model import READY
from ..repo.base import Refused
from .crew import OverBudget
from .job import End, Ending, Job
from .merge_queue import MergeQueue
from .outcomes import Outcomes
from .run import Paused, Run

IDLE = 0.5
LONGEST_LINGER = 2.0
TIDY_EVERY = 5.0


class News(NamedTuple):
    ending: Ending
    status: str
    error: bool = False
    """The task had to wait because of a fault that may pass, such as a source that is out of reach."""


class Inbox:
    def __init__(self, run: Run, outcomes: Outcomes) -> None:
        self.run, self.outcomes = run, outcomes
        self._news: queue.SimpleQueue[News | None] = queue.SimpleQueue()
        run.wake = partial(self._news.put, None)

    def deliver(self, jobs: list[Job], endings: Callable[[], Iterable[Ending]]) -> None:
        """Do the work and settle its endings. Whatever goes wrong, each job gets exactly one."""
        left, reason, error = {job.task.id: job for job in jobs}, "the run stopped first", False
        with self.run.halting():
            try:
                for ending in endings():
                    self._news.put(News(ending, self.outcomes.settle(ending)))
                    del left[ending.job.task.id]
            except (Paused, Refused, OverBudget) as why:
                reason = str(why)
            except BucketError as fault:
                if type(fault) is not BucketError:
                    raise
                reason, error = str(fault), True
        for job in left.values():
            with self.run.halting():
                self.outcomes.report(job.task, Outcome.WAITING, reason)
            self._news.put(News(Ending(job, End.PAUSED, reason), READY, error))

    def take(self, timeout: float) -> list[News]:
        news = []
        with suppress(queue.Empty):
            news.append(self._news.get(timeout=timeout))
            while True:
                news.append(self._news.get_nowait())
        return [item for item in news if item]


class Lander(threading.Thread):
    """Feeds the merge queue in batches, and tidies up between them."""

    def __init__(self, run: Run, merge_queue: MergeQueue, inbox: Inbox) -> None:
        super().__init__()
        self.current, self.merge_queue, self.inbox = run, merge_queue, inbox
        self._waiting: queue.SimpleQueue[tuple[Job | None, bool]] = queue.SimpleQueue()
        self._closing = False

    def submit(self, job: Job, urgent: bool) -> None:
        """A job that nothing waits for may linger a little, so that one verify serves more of them."""
        self._waiting.put((job, urgent))

    def close(self) -> None:
        self._waiting.put((None, True))
        self.join()

    def run(self) -> None:
        tidied, took = time.monotonic(), 0.0
        while not self._closing:
            if jobs := self._gather(min(2 * took, LONGEST_LINGER)):
                started = time.monotonic()
                with self.current.span(", ".join(job.task.id for job in jobs), "land"):
                    self.inbox.deliver(jobs, partial(self.merge_queue.land, jobs))
                took = time.monotonic() - started
            if not jobs or time.monotonic() - tidied > TIDY_EVERY:
                with self.current.halting():
                    self.inbox.outcomes.tidy_up()
                tidied = time.monotonic()

    def _gather(self, linger: float) -> list[Job]:
        jobs, deadline = list[Job](), time.monotonic() + IDLE
        with suppress(queue.Empty):
            while len(jobs) < self.current.config.max_batch and not self._closing:
                job, urgent = self._waiting.get(timeout=max(deadline - time.monotonic(), 0))
                deadline = 0 if urgent else deadline if jobs else time.monotonic() + linger
                jobs += [job] if job else []
                self._closing = not job
        return jobs
