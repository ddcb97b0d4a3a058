"""The one owner of the tasks' state.

Other threads do the slow work and post results to the inbox. The main thread takes each result, has the table of
transitions advance the task, saves it, and sets the next work going. A schedule says only which task starts when,
and which tasks land together.
"""

from __future__ import annotations

import queue
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from ..attempt.calls import timed
from ..git.base import Refused
from ..model import results
from ..model.job import Assignment
from ..model.results import Result
from ..model.state import Stage
from ..model.task import BLOCKED, PARKED, READY
from ..project.blame import may_pass
from ..pulls.open import Proposer
from ..rules.effects import Announce, Effect, Perform, Record
from ..rules.lifecycle import IN_SLOT
from ..system.errors import Interrupted, Paused
from .records import Bookkeeper
from .stages import Stages
from .streak import Streak


class Message(NamedTuple):
    task_id: str
    result: Result | None
    """`None` says that the task has given up its worktree."""


class Departure(NamedTuple):
    """A task that the engine is done with for now, and the last result that it had."""

    assignment: Assignment
    result: Result


class Engine:
    def __init__(self, stages: Stages, bookkeeper: Bookkeeper, proposer: Proposer) -> None:
        self.stages, self.bookkeeper, self.proposer = stages, bookkeeper, proposer
        self.host, self.control, self.states = stages.host, stages.host.control, bookkeeper.states
        self.streak = Streak(self.control)
        self.active: dict[str, Assignment] = {}
        self.in_queue: set[str] = set()
        self.last_batch: tuple[int, float] | None = None
        """How many tasks the merge queue last took, and how many seconds."""
        self._waiting: list[str] = []
        self._leaving_slot: dict[str, tuple[Result, list[Effect]]] = {}
        self._departed: list[Departure] = []
        self._inbox: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        self._threads: dict[str, ThreadPoolExecutor] = defaultdict(lambda: ThreadPoolExecutor(1))
        self.control.on_stop.append(self.wake)

    # For the schedule.

    @property
    def busy(self) -> bool:
        """Whether `turn` has anything left to tell."""
        return bool(self.active or self._departed)

    @property
    def free_slots(self) -> list[int]:
        taken = {assignment.slot for assignment in self.active.values()}
        return [slot for slot in range(1, self.host.config.jobs + 1) if slot not in taken]

    @property
    def waiting(self) -> list[Assignment]:
        """Those that need a slot or the merge queue, the longest waiting first."""
        return [self.active[task_id] for task_id in self._waiting]

    def start(self, assignment: Assignment) -> None:
        """A slot must be free."""
        self.active[assignment.id] = replace(assignment, slot=self.free_slots[0])
        self._advance(assignment.id, results.Picked())

    def send_to_slot(self, assignment: Assignment) -> None:
        self._waiting.remove(assignment.id)
        self.active[assignment.id] = replace(assignment, slot=self.free_slots[0])
        self._perform(self.active[assignment.id])

    def send_to_queue(self, batch: Sequence[Assignment], whole: bool = False) -> None:
        for assignment in batch:
            self._waiting.remove(assignment.id)
            self.in_queue.add(assignment.id)
        self._threads["queue"].submit(self._land, batch, whole)

    def postpone(self, assignment: Assignment, reason: str) -> None:
        self._waiting.remove(assignment.id)
        self._advance(assignment.id, results.Delayed(reason))

    def tidy_up(self) -> None:
        """In the queue's thread, so that the base does not move under a verify."""
        self._threads["queue"].submit(self.control.halting()(self.bookkeeper.tidy_up))

    def turn(self, timeout: float) -> list[Departure]:
        """Wait for results, and act on all that have come."""
        with suppress(queue.Empty):
            message = self._inbox.get(timeout=0 if self._departed else timeout)
            while True:
                if message and message.result:
                    self._advance(message.task_id, message.result)
                elif message:
                    self.active[message.task_id] = replace(self.active[message.task_id], slot=0)
                    self._dispatch(message.task_id, *self._leaving_slot.pop(message.task_id))
                message = self._inbox.get_nowait()
        departed, self._departed = self._departed, []
        return departed

    def wake(self) -> None:
        self._inbox.put(None)

    def close(self) -> None:
        if self.active:  # the schedule was cut short, and nobody will read their results
            self.control.abort()
        for thread in self._threads.values():
            thread.shutdown()

    def refund(self) -> None:
        for task in self.streak.owed():
            current = self.bookkeeper.source.view(task.id)
            if current and current.status in (READY, BLOCKED, PARKED):  # any other is a person's word
                self.bookkeeper.settle(current, results.Refunded())

    # In the main thread.

    def _advance(self, task_id: str, result: Result) -> None:
        assignment = self.active[task_id]
        self.in_queue.discard(task_id)
        result = self.streak.judge(assignment.task, result)
        if isinstance(result, results.Started) and result.config:
            assignment = replace(assignment, policy=assignment.policy.under(result.config))
        effects: list[Effect] = []
        with self.control.halting():  # if the journal fails the task just leaves, as it would in a crash
            state, effects = self.states.apply(task_id, result, assignment.policy)
            assignment = self.active[task_id] = _informed(replace(assignment, state=state), result)
        keeps_slot = any(isinstance(effect, Perform) and effect.stage in IN_SLOT for effect in effects)
        if assignment.slot and not keeps_slot:
            self._leaving_slot[task_id] = (result, effects)
            self._threads[f"slot {assignment.slot}"].submit(self._release, assignment)
        else:
            self._dispatch(task_id, result, effects)

    def _dispatch(self, task_id: str, result: Result, effects: list[Effect]) -> None:
        assignment = self.active[task_id]
        for effect in effects:
            match effect:
                case Announce():
                    with self.control.halting():
                        self.bookkeeper.announce(assignment.task, assignment.state, effect)
                case Record():
                    self._submit("records", assignment, lambda a: self.bookkeeper.record(a.task, a.state))
                case Perform(Stage.PROPOSE):
                    self._submit("forge", assignment, self.proposer.propose)
                case Perform() if assignment.slot:
                    self._perform(assignment)
                case Perform():
                    self._waiting.append(task_id)
        if all(isinstance(effect, Announce) for effect in effects):
            self._departed.append(Departure(self.active.pop(task_id), result))

    def _perform(self, assignment: Assignment) -> None:
        self._submit(f"slot {assignment.slot}", assignment, self.stages.perform)

    def _submit(self, thread: str, assignment: Assignment, work: Callable[[Assignment], Result]) -> None:
        self._threads[thread].submit(self._work, assignment, work)

    # In the other threads. Whatever is raised, each task gets exactly one message.

    def _work(self, assignment: Assignment, work: Callable[[Assignment], Result]) -> None:
        try:
            result = work(assignment)
        except BaseException as error:
            result = self._result_of(error)
        self._inbox.put(Message(assignment.id, result))

    def _release(self, assignment: Assignment) -> None:
        try:
            self.stages.release(assignment)
        except BaseException as error:
            self.control.stop_for(error)
        self._inbox.put(Message(assignment.id, None))

    def _land(self, batch: Sequence[Assignment], whole: bool) -> None:
        unanswered, started = [assignment.id for assignment in batch], time.monotonic()
        try:
            with timed(self.host, ", ".join(unanswered), "land", 0):
                for assignment, result in self.stages.workspace.land(batch, whole):
                    self.last_batch = (len(batch), time.monotonic() - started)
                    unanswered.remove(assignment.id)
                    self._inbox.put(Message(assignment.id, result))
        except BaseException as error:
            result = self._result_of(error)
            for task_id in unanswered:
                self._inbox.put(Message(task_id, result))

    def _result_of(self, error: BaseException) -> Result:
        if isinstance(error, Paused | Refused):
            return results.Delayed(str(error))
        if may_pass(error):
            return results.Unavailable(str(error))
        self.control.stop_for(error)
        return results.Delayed("interrupted; its work is saved" if isinstance(error, Interrupted) else "the run halted")


def _informed(assignment: Assignment, result: Result) -> Assignment:
    """What later stages need of a result, beyond what the state keeps."""
    if isinstance(result, results.Started):
        return replace(assignment, task=result.task, started=result)
    if isinstance(result, results.Landed) and result.task:
        return replace(assignment, task=result.task)
    if isinstance(result, results.Checked):
        return replace(assignment, paths=result.paths, patch=result.patch, change=result.change)
    return assignment
