"""Where the tasks' work is kept, and how it reaches the base."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Protocol

from ..attempt.calls import Agents
from ..git.base import Refused
from ..git.intrusions import CheckoutWatch
from ..git.merges import difference, trial_merge
from ..landing.history import already_landed
from ..landing.queue import MergeQueue
from ..model.change import Objection
from ..model.config import Check
from ..model.job import Assignment, Job
from ..model.message import Style
from ..model.results import Checked, Green, HookRefused, Landed, Position, Result, Weighed
from ..model.state import Attempt, Stage
from ..model.task import Task
from ..pulls.stack import Stacks
from ..rules import delivery
from ..rules.describing import trial_message
from ..system.text import listing
from ..verify.reruns import WorktreeReruns

MERGING = (Stage.IMPLEMENT, Stage.FIX, Stage.RESOLVE)
"""The phases that first bring the newest work into the branch."""


class Workspace(Protocol):
    """Branches and the merge queue or, for the lower rungs of `ask`, the user's own folder."""

    def find_landed(self, task: Task) -> Landed | None: ...

    def style_for(self, task: Task) -> Style:
        """How its commit messages are to be written. Halts if the hooks would take none."""

    def locate(self, assignment: Assignment, checks: Sequence[Check]) -> tuple[Position, bool]:
        """Where the task starts, and whether it is fresh: nothing is built that the base lacks."""

    def step(self, assignment: Assignment, job: Job) -> Result: ...

    def check(self, assignment: Assignment) -> Checked: ...

    def weigh(self, assignment: Assignment, job: Job) -> Weighed:
        """Show the verified change to the checks that run its tests."""

    def land(self, batch: Sequence[Assignment], whole: bool) -> Iterable[tuple[Assignment, Result]]: ...


def branch_tip(stacks: Stacks, task_id: str) -> tuple[str | None, bool]:
    """The tip of the task's branch, and whether it is fresh."""
    tip, base = stacks.git.tip_of(stacks.base.config.branch_of(task_id)), stacks.base.tip()
    return tip, not tip or bool(stacks.starts.taken_by(task_id, base, tip))


class Branches:
    """Implements `Workspace`."""

    def __init__(self, stacks: Stacks, agents: Agents, queue: MergeQueue) -> None:
        self.stacks, self.agents, self.queue = stacks, agents, queue
        self.base, self.git, self.verifier = stacks.base, stacks.git, queue.verifier
        self.starts = stacks.starts
        self.checkout = CheckoutWatch(agents.host, self.base, stacks.source.paths)

    def find_landed(self, task: Task) -> Landed | None:
        return already_landed(task, self.stacks.source)

    def style_for(self, task: Task) -> Style:
        return self.stacks.committer.style_for(task, trial_message(task))

    def locate(self, assignment: Assignment, checks: Sequence[Check]) -> tuple[Position, bool]:
        if lost := self.queue.gate.lost_need(assignment.task):
            raise Refused(lost.reason)
        self.verifier.recheck_base(checks, assignment.detect)
        state = assignment.state
        tip, fresh = branch_tip(self.stacks, assignment.id)
        attempt = Attempt() if fresh or state.attempt.over else state.attempt
        pull_only = delivery.pull_only(assignment.task, state, assignment.policy.deliver, fresh)
        onto, below = self._target(assignment, attempt, bool(pull_only))
        if not tip:
            self.starts.forget(assignment.id)
        elif not fresh:
            onto = self.starts.build_on(assignment.id, onto, tip)
        else:  # all that is on it has landed before, so none of that is this attempt's work
            spent = self.git.contains(onto, tip)
            onto = self.starts.begin(
                assignment.id, onto if spent else trial_merge(self.git, self.git.tree(onto), onto, tip)
            )
        return Position(tip or onto, onto, below), fresh

    def _target(self, assignment: Assignment, attempt: Attempt, pull_only: bool) -> tuple[str, tuple[str, ...]]:
        """A commit with all that the branch should build on as things stand, and the pull requests in it."""
        below = self.stacks.tips_below(assignment.task) if pull_only else {}
        onto = self.stacks.foundation(assignment.task) if pull_only else self.base.tip()
        if attempt.link:
            onto = self.git.combine(onto, attempt.link) or attempt.link
        return onto, tuple(below)

    def step(self, assignment: Assignment, job: Job) -> Result:
        state = assignment.state
        onto, below = state.attempt.onto, state.attempt.stacked_on
        catch_up = job.stage is Stage.VERIFY and state.attempt.returns > 0
        if job.stage in MERGING or catch_up:
            onto, below = self._target(assignment, state.attempt, bool(state.pull_only))
            onto = self.starts.build_on(assignment.id, onto, job.tip)
        job = replace(job, onto=onto, catch_up=catch_up, tolerated=self.verifier.tolerated)
        base_before, moves_before = self.base.tip(), self.base.foreign_moves
        result = self._run(assignment, job)
        assert result.work
        tip = result.work.position.tip
        if isinstance(result, Green):
            self.verifier.remembered.note(tip, result.runs)
        with self.agents.control.halting():  # whatever has become of the base, the result must not be lost
            base_now = self.base.tip()
            if state.pull_only and (job.role or result.work.rewritten):
                self.stacks.hold(assignment.id, tip)
            if self.base.foreign_moves != moves_before:
                self._halt_if_it_moved_the_base(assignment, job, base_before, base_now)
        return replace(result, work=result.work._replace(position=Position(tip, onto, below)))

    def _run(self, assignment: Assignment, job: Job) -> Result:
        blame, run = self.verifier.blame, partial(self.agents.run_phase, task_cost=assignment.state.cost_usd)
        if job.stage is Stage.VERIFY:
            # Or it could hold a turn while the holder of its worker waits for one.
            self.agents.workers.reserve(assignment.id)
            result = blame.in_slot(job, run, self.verifier.control_for(job.checks, job.detect), assignment.paths)
        else:
            result = self._watched(job, run)
        if isinstance(result, HookRefused) and (control := self.verifier.control_for(job.checks, job.detect)):
            return blame.for_hook(result, job, run, control)
        return result

    def _watched(self, job: Job, run: Callable[[Job], Result]) -> Result:
        host = self.agents.host
        if host.project.confined:
            return run(job)
        with self.checkout.watching() as paths:
            result = run(job)
        if not paths or not result.work:
            return result
        text = f"your checkout changed while its agent ran. If that was not you, check {listing(paths, 20)}"
        flag = Objection("note", host.shown(text), kind="checkout-changed")
        return replace(result, work=result.work._replace(flags=(*result.work.flags, flag)))

    def _halt_if_it_moved_the_base(self, assignment: Assignment, job: Job, before: str, now: str) -> None:
        not_its_own = [before, job.onto, *self.stacks.tips_below(assignment.task).values()]
        earlier = self.git.commits(job.tip, *(f"^{commit}" for commit in not_its_own))
        own = self.agents.workers.commits_made(assignment.id).union(earlier)
        if found := own.intersection(self.git.commits(now, f"^{before}")):
            self.agents.control.halt(
                f"commits of {assignment.id} ({', '.join(sorted(commit[:10] for commit in found))}) appeared on "
                f"{self.base.name} while its agent ran. They are not verified. It was at {before[:10]} before."
            )

    def check(self, assignment: Assignment) -> Checked:
        attempt = assignment.state.attempt
        # The agent may have merged a newer base in, and that is not its own work.
        onto = self.starts.bridge(assignment.id, self.base.tip(), attempt.tip)
        return self.queue.checker.check(assignment, *difference(self.git, onto, attempt.tip), onto, attempt.tip)

    def weigh(self, assignment: Assignment, job: Job) -> Weighed:
        assert assignment.change
        self.agents.workers.reserve(assignment.id)  # before it takes a turn, as for verify
        if job.detect:  # the change may have brought commands that the base lacks
            found = map(Check.model_validate, self.verifier.remembered.commands_on(job.tip))
            job = replace(job, checks=(*found, *job.checks))
        run = partial(self.agents.run_phase, task_cost=0)
        reruns = WorktreeReruns(self.verifier, job, run, assignment.plan_commits)
        weighed = self.queue.checker.weigh(assignment.change, reruns)
        return replace(weighed, tests=reruns.count_tests(assignment.change))

    def land(self, batch: Sequence[Assignment], whole: bool) -> Iterable[tuple[Assignment, Result]]:
        return self.queue.land(batch, whole)
