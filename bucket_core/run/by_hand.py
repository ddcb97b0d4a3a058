"""`bucket land` and `bucket undo`: a person's word on one task. Neither calls an agent, or counts as a run."""

from __future__ import annotations

import os
import shlex
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from ..git.base import Refused
from ..git.committing import HookRefusal
from ..git.merges import difference
from ..git.shelf import Shelf
from ..landing.gate import PersonsGate
from ..landing.history import already_landed
from ..landing.landed import find_landed_task
from ..landing.undo import Undo
from ..model import results
from ..model.job import Assignment
from ..model.report import Outcome
from ..model.results import Landed, Position
from ..model.state import Attempt, Policy, PullRequest, TaskState
from ..model.task import DONE, READY, Task
from ..project.load import Project
from ..pulls.sync import PullSync
from ..rules.graph import Backlog
from ..rules.lifecycle import AT_WORK
from ..store.reading import Reading
from ..system.errors import BucketError, Declined, Interrupted
from ..system.files import private_dir, try_lock
from ..verify.verifier import Verifier, checks_for
from .epics import close_finished_epics
from .recovery import UNFINISHED_COMMAND, recover
from .runner import Runner
from .signals import handling_signals

SET_FOR_AGENTS = ("BUCKET_ROLE", "BUCKET_TASK_ID", "BUCKET_SLOT")


@contextmanager
def by_hand(project: Project, command: str) -> Iterator[ByHand]:
    """It may run beside a loop. If none is active, it first clears up after whatever was killed."""
    if found := [name for name in SET_FOR_AGENTS if name in os.environ]:
        raise BucketError(f"`bucket {command}` is for a person, and this is an agent's environment: {found[0]} is set")
    runner = Runner(project)
    with handling_signals(runner.control, runner.host.notice, gently=False), runner:
        runner.base.tip()
        lock = try_lock(private_dir(runner.config.state_dir) / "run.lock")
        if lock:
            with lock:
                recover(runner.runs, runner.writer.files)
        runner.journal.note(UNFINISHED_COMMAND, time.time())
        verifier = runner.verifier(allow_red=True)
        if not (queue := runner.pool.queue() if lock else None):
            queue = runner.exits.enter_context(runner.pool.temporary())
        verifier.worktree = queue
        runner.exits.callback(runner.journal.note, UNFINISHED_COMMAND, None)
        try:
            yield ByHand(runner, verifier, beside_a_run=not lock)
        except Interrupted:
            raise KeyboardInterrupt from None
        runner.bookkeeper.tidy_up()


class ByHand:
    def __init__(self, runner: Runner, verifier: Verifier, beside_a_run: bool) -> None:
        self.runner, self.verifier, self.beside_a_run = runner, verifier, beside_a_run
        self.source, self.states, self.bookkeeper = runner.source, runner.states, runner.bookkeeper
        self.base, self.git = runner.base, runner.host.git

    def land(self, name: str) -> tuple[Task, str]:
        """The task, and the commit that landed it."""
        backlog = self._up_to_date()
        task = self.source.find(name, backlog)
        state = self.states.get(task.id)
        landed = already_landed(task, self.source) or self._land(task, state, backlog)
        self.bookkeeper.settle(task, landed)
        backlog.set_status(task.id, DONE)
        if state.pull:
            self._follow(backlog, task.id, state.pull)
        close_finished_epics(self.bookkeeper, backlog, [task.id])
        return task, landed.commit

    def _up_to_date(self) -> Backlog:
        """A person may have merged a pull request since the last run."""
        backlog, pulls = self.source.read(), self.runner.stacks.all()
        for name, pull in pulls.items():
            if self.states.get(name).stage not in AT_WORK and self.base.is_named(pull.base):
                self._follow(backlog, name, pull)
        return self.source.read() if pulls else backlog

    def _follow(self, backlog: Backlog, name: str, pull: PullRequest) -> None:
        for task, result in PullSync(self.runner.stacks, self.runner.host).follow(backlog, name, pull):
            self.bookkeeper.settle(task, result)

    def _land(self, task: Task, state: TaskState, backlog: Backlog) -> Landed:
        self._refuse_unless_landable(task, state, backlog)
        assignment = self._assignment(task, state)
        queue = self.runner.queue(self.verifier, PersonsGate)
        tip, onto = assignment.state.attempt.tip, assignment.state.attempt.onto
        result: results.Result = queue.checker.check(assignment, *difference(self.git, onto, tip), onto, tip)
        while isinstance(result, results.Checked):  # the queue asks again if the merge touches other files
            if not result.paths:
                raise Declined(f"{assignment.branch} adds nothing to {self.base.name}")
            seen = state.attempt.objections if state.pull else ()
            if reasons := [o.reason for o in result.objections if o.action in ("fix", "block") and o not in seen]:
                raise Declined(f"{task.id} did not land: {'; '.join(reasons)}")
            attempt = replace(assignment.state.attempt, objections=result.objections)
            checked = replace(assignment, state=replace(assignment.state, attempt=attempt), paths=result.paths)
            [(_, result)] = queue.land([checked])
        if not isinstance(result, Landed):
            assert isinstance(result, results.Explained)
            again = f'bucket {"pr revise" if state.pull else "retry"} {shlex.quote(task.id)} "what to change"'
            advice = f"\nPut it right on {assignment.branch}, or have its agent do that: {again}"
            is_its_fault = isinstance(result, results.Red | results.Conflict)
            raise Declined(
                f"{task.id} did not land: {self.runner.host.shown(result.reason)}{advice if is_its_fault else ''}"
            )
        if state.attempt.built_for and not task.has_digest(state.attempt.built_for):
            self.runner.host.notice(f"{task.id}: its spec was edited after it was built, and no agent has seen that")
        return replace(result, spec=task.digest)

    def _refuse_unless_landable(self, task: Task, state: TaskState, backlog: Backlog) -> None:
        if task.closed:
            raise BucketError(f"{task.id} is {task.status}, so there is nothing to land")
        if state.pull and state.pull.url:
            raise BucketError(f"the pull request of {task.id} is on the forge, so merge it there: {state.pull.url}")
        if state.pull and not self.base.is_named(state.pull.base):
            raise BucketError(f"the pull request of {task.id} is for {state.pull.base}. Switch to that branch.")
        if self.beside_a_run and (state.stage in AT_WORK or task.status == READY):
            raise BucketError(f"the active run has {task.id}. Wait for it, or end it with `bucket stop`.")
        was_sent_back = task.status == READY and state.attempt.over
        if was_sent_back and state.pull and self.git.tip_of(state.pull.branch) == state.pull.tip:
            raise Declined(f"its agent has yet to act on your feedback. Run: bucket loop {shlex.quote(task.id)}")
        unmet = [name for name in task.depends_on if name not in backlog.tasks or not backlog.tasks[name].closed]
        unmet += [name for name, pull in self.runner.stacks.among(task.depends_on).items() if pull.unpulled]
        if unmet:
            raise Declined(f"{task.id} needs {', '.join(unmet)}, which must land first")

    def _assignment(self, task: Task, state: TaskState) -> Assignment:
        runner, branch = self.runner, self.runner.config.branch_of(task.id)
        runner.adopt_kept(task)
        if not (tip := self.git.tip_of(branch)):
            raise BucketError(f"there is no branch {branch}, so {task.id} has no work to land")
        checkout = self.git.checkout_of(branch)
        if checkout and self.git.run("-C", str(checkout), "status", "--porcelain", "--untracked-files=no").data:
            raise BucketError(f"{branch} has uncommitted edits in {checkout}. Commit them first.")
        if tip == state.attempt.tip and Shelf(runner.host, task.id).holds_edits:
            raise BucketError(
                f"some of the work of {task.id} is not on its branch. See: bucket view {shlex.quote(task.id)}"
            )
        onto = runner.starts.bridge(task.id, self.base.tip(), tip)
        attempt = Attempt(spec=task.digest, tip=tip, onto=onto, summary=state.attempt.summary)
        started = results.Started(task, Position(tip, onto), False, checks_for(runner.project, task))
        return Assignment(
            task, branch, Policy.of(runner.config), state=replace(state, attempt=attempt), started=started
        )

    def undo(self, name: str, why: str, planned: Sequence[Task]) -> tuple[Task, str]:
        """The task, and the commit that took it out. `planned` are the buckets of `ask`."""
        task, host = find_landed_task(self.source, self._up_to_date(), name), self.runner.host
        if not (landing := self.source.landings.last(task.id)):
            raise BucketError(f"{task.id} has not landed on {self.base.name}, so there is nothing to undo")
        state, why = self.states.get(task.id), host.shown(why).strip()
        if landing.lost and not (landing.reverted_by and self.source.landings.of(task.id)):
            raise BucketError(f"there is nothing to undo: the commit of {task.id} {landing.lost}")
        if state.pull or (self.beside_a_run and state.stage in AT_WORK):
            raise BucketError(f"{task.id} is being built again. Reject its pull request or stop the run first.")
        reason = f"a person undid it: {why}" if why else "a person undid it"
        try:  # if it is reverted already, only the blocking is left to do
            as_landed = self.states.get(landing.former_id or task.id)
            undo = Undo(self.runner.history(self.verifier), self.verifier, task, as_landed, landing)
            commit = landing.reverted_by or undo.run(why, reason, planned)
        except (Refused, HookRefusal) as error:
            raise Declined(f"{task.id} was not undone, because {error}") from None
        undone = results.Undone(reason, landing.commit)
        if current := self.source.written(task.id):
            self.bookkeeper.settle(current, undone)
        else:  # no source has it, so there is no status to write
            self.states.apply(task.id, undone)
            self.bookkeeper.settle(task, results.Recorded())
        Reading(self.runner.journal).settle(task.id, Outcome.BLOCKED)
        return task, commit
