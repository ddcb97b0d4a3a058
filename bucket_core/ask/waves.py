"""The schedule of `bucket ask`: wave by wave, halting for three reasons only."""

from __future__ import annotations

from dataclasses import replace

from ..attempt.replies.accounts import gist
from ..model import results
from ..model.events import Planned
from ..model.job import Assignment
from ..model.report import Outcome
from ..model.state import Ending, Policy, Stage
from ..rules.effects import Announce
from ..rules.graph import Backlog
from ..run.engine import Departure
from ..run.feeder import TICK
from ..run.preflight import preflight
from ..run.runner import Runner
from ..system.control import Stopped
from .folder import FolderWorkers
from .in_place import InPlace, dirty_paths, root_commit
from .plan import Bucket
from .state import Build, HaltKind, Rung, Stop
from .whole import judge_whole

HALTS: dict[Ending | None, HaltKind] = {
    Ending.DRIFTED: "drift",
    Ending.ASKED: "decision",
    Ending.NEEDS_MERGE: "decision",
}


class Waves:
    backlog = Backlog([])
    """A plan has no tasks beyond those that its run reports."""

    def __init__(self, runner: Runner, build: Build) -> None:
        self.runner, self.control, self.build, self.plan = runner, runner.control, build, build.with_repairs
        self.buckets = {self.plan.task_id(bucket.id): bucket for bucket in self.plan.buckets}
        self.verifier = runner.verifier()
        self.in_place: InPlace | None = None
        if build.rung is not Rung.FULL:
            runner.agents.workers = folders = FolderWorkers(runner.host, runner.journal)
            self.in_place = InPlace(folders, runner.agents, runner.checker(), runner.committer, build.rung)
        self.engine = runner.engine(self.in_place or runner.branches(self.verifier), resolve=lambda task: task)

    def go(self) -> None:
        self._prepare()
        waves = [[bucket] for wave in self.plan.waves for bucket in wave] if self.in_place else self.plan.waves
        try:
            for wave in waves:
                if unbuilt := [bucket for bucket in wave if not self._is_built(bucket)]:
                    self.runner.check_limits()
                    if self.control.stopping.is_set() or not self._build(unbuilt):
                        return
        finally:
            self.engine.close()
        self._judge_whole()

    def wind_up(self) -> None:
        """Any halt that the engine itself called is a failure, as far as the plan goes."""
        runner = self.runner
        if self.control.stopped is Stopped.HALTED and not self.build.halt:
            self.build.halt = Stop(kind="failure", bucket="the run", question=runner.host.shown(self.control.reason))
        self.build.save(runner.journal)
        self.engine.refund()
        for task_id, bucket in self.buckets.items():
            if self.build.entry(bucket.id).done != "yes" and not runner.runs.has_outcome(task_id):
                news = Announce(Outcome.WAITING, "its wave has not started")
                runner.bookkeeper.announce(self.plan.task(bucket), runner.states.get(task_id), news)

    def _prepare(self) -> None:
        runner, rung = self.runner, self.build.rung
        if rung is not Rung.INLINE:
            root_commit(runner.base)
        preflight(runner.host, None if rung is Rung.INLINE else runner.base)
        if rung is Rung.SEQUENTIAL and not self.build.entries:
            runner.journal.note("ask-dirty", dirty_paths(runner.host.git))
        if rung is Rung.FULL:
            runner.use_configured_workers()
        for bucket in self.plan.buckets:
            self._look_for(bucket)

    def _is_built(self, bucket: Bucket) -> bool:
        return self.build.entry(bucket.id).done == "yes"

    def _look_for(self, bucket: Bucket) -> None:
        """Git or the folder says what is built, not the journal: after a crash or a reset they know better."""
        entry = self.build.entry(bucket.id)
        if self._is_there(bucket):
            entry.done = "yes"
        elif entry.done == "yes":
            entry.done, self.build.verdict = "no", ""

    def _is_there(self, bucket: Bucket) -> bool:
        runner, task, git = self.runner, self.plan.task(bucket), self.runner.host.git
        state = runner.states.get(task.id)
        if self.in_place and self.build.rung is Rung.INLINE:
            return state.stage is Stage.DONE and self.in_place.folders.of(task.id).still_there()
        base = runner.base.tip()
        if (landing := runner.source.landings.of(task.id)) and landing.lost:  # to resume is to ask for it again
            runner.bookkeeper.settle(task, results.Superseded(landing.commit))
            return False
        if landing or (state.landed and not state.superseded and git.contains(base, state.landed)):
            return True
        begun_again = bool(state.attempt.tip) and not state.attempt.over
        if self.in_place or state.ending is not Ending.NEEDS_MERGE or begun_again:
            return False
        # A person was told to merge it, and may have deleted its branch since.
        tip = git.tip_of(runner.config.branch_of(task.id)) or git.resolve(f"{state.attempt.tip or '-'}^{{commit}}")
        if not tip or not (commit := runner.starts.taken_by(task.id, base, tip)):
            return False
        if state.stage is not Stage.DONE:
            runner.bookkeeper.settle(task, results.Landed("a person merged it", commit, "Merged by a person."))
        return True

    def _build(self, buckets: list[Bucket]) -> bool:
        """Build the buckets side by side, and land all of them or none."""
        runner = self.runner
        runner.host.emit(Planned((), sum(not self._is_built(bucket) for bucket in self.plan.buckets) - len(buckets)))
        self.build.save(runner.journal)
        wave = [self._assignment(bucket) for bucket in buckets]
        if not self.in_place:
            for assignment in wave:
                runner.adopt_kept(assignment.task)
            if runner.config.verify:
                self.verifier.check_base(runner.project.checks(wave[0].task) or ())
        departures = self._run(wave)
        if buckets[0] in self.build.repairs and departures and departures[0].assignment.state.changed_nothing:
            self._drop_repair(departures[0].assignment)
            return True
        for departure in departures:
            self._enter_in_log(departure.assignment)
        if not self.in_place:
            runner.bookkeeper.tidy_up()
        self._stop_if_unfinished(departures)
        self.build.save(runner.journal)
        return all(map(self._is_built, buckets))

    def _drop_repair(self, assignment: Assignment) -> None:
        """The person's answer may have been that nothing is wrong, so the judge weighs that instead."""
        bucket = self.buckets.pop(assignment.id)
        self.build.repairs.remove(bucket)
        self.build.entries.pop(bucket.id, None)
        news = Announce(Outcome.SKIPPED, assignment.state.reason)
        self.runner.host.notice(f"in {bucket.id}, {assignment.state.reason}")
        self.runner.bookkeeper.announce(assignment.task, assignment.state, news)

    def _assignment(self, bucket: Bucket) -> Assignment:
        config, task = self.runner.config, self.plan.task(bucket)
        policy = replace(
            Policy.of(config),
            max_attempts=1,
            reviewer="judge",
            fixes_rejection=not bucket.prover,  # a rejected prover disproves the idea
            opens_pull_requests=False,
            checks_readiness=False,
            names_spec=False,
        )
        context = {
            "anchor": self.plan.anchor,
            "place": self.plan.place(bucket),
            "prover": bucket.prover,
            "answers": [*self.runner.states.get(task.id).answers, *self.build.answers],
            "in_place": bool(self.in_place),
        }
        detect = self.runner.project.checks(task) is None
        landings = [] if self.in_place else map(self.runner.source.landings.of, self.buckets)
        landed = tuple(landing.commit for landing in landings if landing)
        return Assignment(task, config.branch_of(task.id), policy, detect, context, landed)

    def _run(self, wave: list[Assignment]) -> list[Departure]:
        """Once one bucket fails, no other starts. Those under way finish, and wait."""
        engine, unstarted, departures = self.engine, list(wave), list[Departure]()
        to_go_on: dict[str, Departure] = {}
        while unstarted or engine.busy:
            failing = any(assignment.state.stage is Stage.BLOCKED for assignment in engine.active.values())
            if departures or failing or self.control.stopping.is_set():
                unstarted.clear()
            while unstarted and engine.free_slots:
                to_go_on.pop(unstarted[0].id, None)
                engine.start(unstarted.pop(0))
            for assignment in engine.waiting:
                if assignment.state.stage is not Stage.LAND and engine.free_slots:
                    engine.send_to_slot(assignment)
            built = [assignment for assignment in engine.waiting if assignment.state.stage is Stage.LAND]
            if len(built) == len(wave):
                engine.send_to_queue([engine.active[assignment.id] for assignment in wave], whole=True)
            elif len(built) == len(engine.active) and not unstarted:
                for assignment in built:
                    engine.postpone(assignment, "built, and waits for the rest of its wave")
            if engine.busy:
                for departure in engine.turn(TICK):
                    if self._goes_on(departure):
                        to_go_on[departure.assignment.id] = departure
                        unstarted.append(next(a for a in wave if a.id == departure.assignment.id))
                    else:
                        departures.append(departure)
        return [*departures, *to_go_on.values()]

    def _goes_on(self, departure: Departure) -> bool:
        """Whether its agent ran out of time after making progress, and the run has time left."""
        if not isinstance(departure.result, results.TimedOut) or departure.assignment.state.stage is not Stage.READY:
            return False
        self.runner.check_limits()
        return not self.control.stopping.is_set()

    def _enter_in_log(self, assignment: Assignment) -> None:
        state, attempt = assignment.state, assignment.state.attempt
        entry = self.build.entry(self.buckets[assignment.id].id)
        entry.notes += [note for note in attempt.notes if note not in entry.notes]
        entry.built, entry.verified = gist(attempt.summary), list(attempt.passed)
        entry.drift = state.reason if state.stage is Stage.BLOCKED and state.ending is Ending.DRIFTED else ""
        if state.stage is Stage.DONE:
            entry.done = "yes"
        else:
            entry.done = "partial" if attempt.paths else "no"

    def _stop_if_unfinished(self, departures: list[Departure]) -> None:
        blocked = [assignment for assignment, _ in departures if assignment.state.stage is Stage.BLOCKED]
        waits = [result for _, result in departures if isinstance(result, results.Delayed | results.Withdrawn)]
        if blocked:
            self._halt(blocked[0], [assignment for assignment, _ in departures])
        elif faults := [result for result in waits if isinstance(result, results.Unavailable)]:
            self.control.halt(faults[0].reason)
        elif waits:
            self.control.stop(Stopped.BUDGET, waits[0].reason)

    def _halt(self, culprit: Assignment, wave: list[Assignment]) -> None:
        runner, state, bucket = self.runner, culprit.state, self.buckets[culprit.id]
        kind, question = HALTS.get(state.ending, "failure"), runner.host.shown(state.reason)
        if state.ending is Ending.REJECTED and bucket.prover:
            kind = "drift"
        if state.ending is Ending.NEEDS_MERGE and self.in_place:
            question += ". Check those files: resuming accepts them."
        elif state.ending is Ending.NEEDS_MERGE:
            runner.stacks.tidied(culprit.task, state.attempt.tip)
            question += f". Merge {culprit.branch} yourself, or tell the agent to leave those files alone."
        kept = []
        for assignment in sorted(wave, key=lambda assignment: list(self.buckets).index(assignment.id)):
            if not self.in_place and (tip := runner.host.git.tip_of(assignment.branch)):
                kept.append(runner.bookkeeper.keep(assignment.id, tip, f"{assignment.id}: its wave halted"))
        self.build.halt = Stop(kind=kind, bucket=bucket.id, question=question, worktrees=kept)
        self.control.halt(f"{kind} in {bucket.id}: {question}")

    def _judge_whole(self) -> None:
        runner = self.runner
        if not self.in_place:
            runner.pool.remove_unneeded("kept-ask-*")
        if not self.build.verdict:
            judge_whole(runner.agents, self.build, "" if self.in_place else runner.base.tip())
