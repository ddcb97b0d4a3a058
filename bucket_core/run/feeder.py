"""Feeding the merge queue: which tasks land together and when, and whether the slots are running ahead of it."""

from __future__ import annotations

import time
from collections.abc import Collection

from ..model.job import Assignment
from ..model.state import Stage
from ..rules.plan import overlap
from .engine import Engine

TICK = 0.5
LONGEST_LINGER = 2.0
LONGEST_LINE = 2.0
"""Seconds of work that may wait for the queue, beyond one task for each slot."""
TIDY_EVERY = 5.0


class Feeder:
    def __init__(self, engine: Engine) -> None:
        self.engine, self.config = engine, engine.host.config
        self._held_paths: dict[str, tuple[str, ...]] = {}
        """Of the tasks that the queue sent back. Others keep off them, or each repair would be outdated at once."""
        self._lingering_since: float | None = None
        self._used = self._tidied = time.monotonic()

    def pass_on(self, awaited: Collection[str], more_coming: bool) -> float:
        """Send waiting tasks to a slot or the queue. Returns the seconds until there may be more to do."""
        built = []
        for assignment in self.engine.waiting:
            if self._must_keep_off(assignment):
                continue
            if assignment.state.stage is Stage.LAND:
                built.append(assignment)
            elif self.engine.free_slots:
                self._held_paths[assignment.id] = assignment.paths
                self.engine.send_to_slot(assignment)
        now = time.monotonic()
        if self.engine.in_queue:
            self._used = now
            return TICK
        self._tidy_if_due(now, idle=not built)
        if not built:
            return TICK
        # A task that nothing waits for may linger a little, so that one verify serves more of them.
        self._lingering_since = self._lingering_since or now
        left = self._lingering_since + self._linger() - now
        needed = any(assignment.id in awaited or assignment.id in self._held_paths for assignment in built)
        if left > 0 and more_coming and not needed and len(built) < self.config.max_batch and not self.is_behind():
            return min(left, TICK)
        self._lingering_since, self._used = None, now
        self.engine.send_to_queue(built[: self.config.max_batch])
        return TICK

    def forget(self, task_id: str) -> None:
        self._held_paths.pop(task_id, None)

    def is_behind(self) -> bool:
        """Whether a task started now would only lengthen the line."""
        engine = self.engine
        line = sum(not a.slot and a.id not in engine.in_queue for a in engine.active.values())
        if not line:
            return False
        if not engine.last_batch:
            return line >= self.config.jobs
        size, seconds = engine.last_batch
        wait, until = line * seconds / size, engine.control.until
        if until is not None and time.time() + wait > until:
            return True
        return line >= self.config.jobs and (wait > LONGEST_LINE or line >= self.config.jobs + self.config.max_batch)

    def _must_keep_off(self, assignment: Assignment) -> bool:
        if assignment.id in self._held_paths:
            return False
        return any(overlap(assignment.paths, paths) for paths in self._held_paths.values())

    def _linger(self) -> float:
        return min(2 * self.engine.last_batch[1], LONGEST_LINGER) if self.engine.last_batch else 0

    def _tidy_if_due(self, now: float, idle: bool) -> None:
        if now - self._tidied > TIDY_EVERY or (idle and now - max(self._used, self._tidied) >= TICK):
            self._tidied = now
            self.engine.tidy_up()
