"""The schedule of `bucket loop`: every slot is kept busy with the most urgent task that is ready."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from typing import NamedTuple

from ..attempt.calls import timed
from ..git.base import Refused
from ..git.upstream import catch_up, lag
from ..model import results
from ..model.config import Check
from ..model.events import Planned
from ..model.job import Assignment
from ..model.state import Policy, Stage
from ..model.task import READY, Task
from ..project.blame import PluginFailed
from ..pulls.refresh import Refresher
from ..pulls.sync import PullSync
from ..rules.describing import trial_message
from ..rules.graph import Backlog
from ..rules.plan import pick
from ..rules.spec import Spec
from ..system.control import Stopped
from ..system.errors import BucketError, Halt
from ..system.text import abridged
from ..verify.verifier import BASE, checks_for
from .engine import Departure
from .feeder import Feeder
from .infer import Inference
from .preflight import preflight
from .pruning import prune
from .runner import Runner
from .watch import BacklogWatch

FIRST_REST, LONGEST_REST = 5.0, 300.0
"""Seconds before a task that had to wait is tried again. They double each time."""
CHORES_EVERY = 300.0
NEEDED_SOON = ("markdown_it", "jinja2", "pathspec")
"""Slow to import, so they are loaded while git is busy rather than at the start or by the first task."""


class Rest(NamedTuple):
    until: float
    length: float


class Loop:
    def __init__(self, runner: Runner, ids: Sequence[str], watching: bool, allow_red: bool) -> None:
        self.runner, self.config, self.control, self.watching = runner, runner.config, runner.control, watching
        runner.base.tip()
        if not runner.project.plugins.implementations("bucket_verify_commands"):
            checks_for(runner.project, BASE)
        runner.base.repair()
        backlog = runner.source.read()
        self.only = {backlog.find(name).id for name in ids}
        self.watch = BacklogWatch(runner.bookkeeper, PullSync(runner.stacks, runner.host), backlog, self.only)
        self.verifier = runner.verifier(allow_red)
        self.engine = runner.engine(runner.branches(self.verifier), self.watch.with_needs)
        if watching:  # a task may come at any moment, and must find its share of a cap
            runner.budget.count_callers = lambda: self.config.jobs
        self.feeder = Feeder(self.engine)
        self.refresher = Refresher(self.engine.proposer, self.verifier)
        self._not_refreshed: dict[str, str] = {}
        """The pull requests that could not be tried, each with the base at that time."""
        self.inference = Inference(runner.agents, runner.source, runner.base)
        self._resting: dict[str, Rest] = {}
        self._faults: dict[str, str] = {}
        self._files: dict[str, list[str]] = {}
        self._time_outs: Counter[str] = Counter()
        self._starts = 0
        self._chores_due = time.monotonic() + CHORES_EVERY
        self._prepared = False
        self._planned = Planned((), -1)

    @property
    def backlog(self) -> Backlog:
        return self.watch.backlog

    def go(self) -> None:
        try:
            if behind := lag(self.runner.base):
                self.runner.host.notice(behind)
            while True:
                self._pass_on()
                with self.control.halting():
                    self._do_chores()
                    self._fill_slots()
                    if not self._busy() and self.watch.fresh and self._refresh_a_pull_request():
                        continue
                    if not self._busy() and not self._more_to_come():
                        break
                if self._busy() or (self.watching and not self.control.stopping.is_set()):
                    for departure in self.engine.turn(self._pass_on()):
                        with self.control.halting():
                            self._note(departure)
                elif self.control.stopping.is_set():
                    break
        finally:
            self.engine.close()
            self.inference.close()

    def wind_up(self) -> None:
        self.engine.refund()
        self.runner.bookkeeper.tidy_up()
        if not self.watch.fresh:
            self.watch.adopt(self.runner.source.read())
        for task in self.watch.planner.ready():
            if task.id in self._faults:
                raise Halt(self._faults[task.id])

    def _do_chores(self) -> None:
        """A run that watches may go on for weeks, so now and then it does what other runs do only once."""
        if not self.watching or self._busy() or self.control.stopping.is_set() or time.monotonic() < self._chores_due:
            return
        runner, self._chores_due = self.runner, time.monotonic() + CHORES_EVERY
        if self.config.fetch:
            for text in filter(None, [catch_up(runner.base, runner.project), lag(runner.base)]):
                runner.host.notice(text)
            self.watch.hurry()
        prune(self.config, runner.states, runner.runs, self.backlog)

    def _busy(self) -> bool:
        return self.engine.busy or (self.inference.running and not self.control.stopping.is_set())

    def _pass_on(self) -> float:
        more_coming = bool(self._planned.ready) and not self.control.stopping.is_set()
        return self.feeder.pass_on(self.backlog.chains, more_coming)

    def _more_to_come(self) -> bool:
        if self.control.stopping.is_set():
            return False
        if self.watching:
            return True
        if self.watch.fresh:
            return False
        self.watch.refresh(self.engine.active, force=True)
        return True

    def _fill_slots(self) -> None:
        if self.control.stopping.is_set() or not self.engine.free_slots:
            return
        with suppress(Refused):  # each task says so as it starts
            self.runner.rules.current()
        self.watch.refresh(self.engine.active)
        ready = self._ready()
        if ready or self.watching:
            self.runner.check_limits()
        if ready and not self.control.stopping.is_set():
            self._prepare(ready)
        if self.config.infer_dependencies and self._prepared and not self.control.stopping.is_set():
            ready = self._ready() if self._inferred() else []
        while ready and self.engine.free_slots and not self.feeder.is_behind() and self._may_start_more():
            busy = [path for name in self.engine.active for path in self._files.get(name, ())]
            task = pick(ready, busy, self._files_of)
            ready.remove(task)
            self._files_of(task)
            self._starts += 1
            policy = Policy.of(self.config, task.executor)
            self.engine.start(Assignment(self.watch.with_needs(task), self.config.branch_of(task.id), policy))
        self._announce_plan(ready)

    def _refresh_a_pull_request(self) -> bool:
        """While nothing else is to be done. One at a time, so that a new task never waits long."""
        until, tip = self.control.until, self.runner.base.tip()
        if self.control.stopping.is_set() or (until is not None and time.time() >= until):
            return False
        skipped = {name for name, base in self._not_refreshed.items() if base == tip}
        listed = self.refresher.due(
            self.backlog, skipped | (self.backlog.tasks.keys() - self.only if self.only else set())
        )
        if not listed:
            return False
        try:
            task = self.watch.with_needs(self.runner.source.view(listed.id) or listed)
            self.runner.bookkeeper.settle(task, self.refresher.refresh(task))
        except BucketError as error:  # such as a red base, which is no fault of the pull request's
            self._not_refreshed |= dict.fromkeys(
                self.runner.stacks.all() if isinstance(error, Halt) else [listed.id], tip
            )
            self.runner.host.notice(
                f"the pull request of {listed.id} could not be verified again: {abridged(str(error))}"
            )
        return True

    def _may_start_more(self) -> bool:
        """`--watch` is meant to go on, so only a limit that the user has set applies to it."""
        limited = not self.watching or "max_passes" in self.config.model_fields_set
        if limited and self._starts >= self.config.max_passes * self.config.jobs:
            if not self.engine.busy:  # a task that is parked or has to wait gives its start back
                self.control.stop(Stopped.BUDGET, f"reached max_passes = {self.config.max_passes}")
            return False
        return not self.control.stopping.is_set()

    def _inferred(self) -> bool:
        """The planner's call runs aside, and no task starts until it has answered for all that are ready."""
        if not self.inference.is_current(self.backlog, self.engine.free_slots[0], self.engine.wake):
            return False
        self.watch.plan_again()
        return True

    def _ready(self) -> list[Task]:
        """A task whose agent has just failed, or has run out of time more often, goes behind the others."""
        now = time.monotonic()
        away = self.engine.active.keys() | {name for name, rest in self._resting.items() if rest.until > now}
        ready = [t for t in self.watch.planner.ready() if t.id not in away and (not self.only or t.id in self.only)]
        failed = {task.id for task in self.engine.streak.failed}
        return sorted(ready, key=lambda task: (task.id in failed, self._time_outs[task.id]))

    def _files_of(self, task: Task) -> list[str]:
        if task.id not in self._files:
            try:
                body = task.body or (self.runner.source.view(task.id) or task).body
            except BucketError:  # its start meets the same error, and reports it
                body = ""
            self._files[task.id] = [path for path, _ in Spec(body).files] if "to touch" in body.lower() else []
        return self._files[task.id]

    def _announce_plan(self, ready: list[Task]) -> None:
        not_started = sum(task.status == READY for task in self.backlog.tasks.values()) - len(self.engine.active)
        planned = Planned(tuple(task.id for task in ready), 0 if self.only else max(0, not_started - len(ready)))
        if (planned.ready, planned.waiting) != (self._planned.ready, self._planned.waiting):
            self._planned = planned
            self.runner.host.emit(planned)

    def _prepare(self, ready: list[Task]) -> None:
        """Before the first agent: the health checks and the base. Meanwhile the slots' worktrees warm up."""
        if self._prepared:
            return
        runner = self.runner
        checks = self._first_checks(ready)
        preflight(runner.host, runner.base)
        if self.config.infer_dependencies and (first := runner.source.view(ready[0].id)):
            runner.committer.style_for(first, trial_message(first))
        runner.use_configured_workers()
        slots = 0 if "workers" in runner.project.seats else min(len(ready), self.config.jobs)
        worktrees = [runner.pool.take() for _ in range(slots)]
        try:
            with ThreadPoolExecutor(self.config.jobs + 1) as threads, timed(runner.host, "base", "verify", 0):
                threads.submit(list, map(import_module, NEEDED_SOON))
                for worktree in worktrees:
                    if not worktree.exists:  # one that cannot be made fails again, and is reported, in its slot
                        threads.submit(worktree.switch, runner.base.tip())
                self.verifier.check_base(checks)
        finally:
            for worktree in worktrees:
                runner.pool.give_back(worktree)
        self._prepared = True

    def _first_checks(self, ready: list[Task]) -> tuple[Check, ...]:
        for task in ready:
            with suppress(PluginFailed):  # its start meets the same error, and reports it
                return checks_for(self.runner.project, task)
        return ()

    def _note(self, departure: Departure) -> None:
        name, state, result = departure.assignment.id, departure.assignment.state, departure.result
        self.feeder.forget(name)
        self._files.pop(name, None)
        self._faults.pop(name, None)
        self.watch.learn(name, state)
        if isinstance(result, results.Unavailable):
            self._faults[name] = result.reason
        if isinstance(result, results.TimedOut):
            self._time_outs[name] += 1
        had_to_wait = isinstance(result, results.Delayed | results.Withdrawn)
        if had_to_wait or state.stage is Stage.PARKED:
            self._starts -= 1
        if had_to_wait:
            self._rest(name, at_once=isinstance(result, results.Withdrawn))
            self.watch.hurry()

    def _rest(self, name: str, at_once: bool) -> None:
        """A task that was withdrawn may only have been edited, so the first time it is looked at again `at_once`."""
        last = self._resting.get(name)
        length = min(last.length * 2, LONGEST_REST) if last else FIRST_REST
        self._resting[name] = Rest(time.monotonic() + (0 if at_once and not last else length), length)
