"""Building an approved plan on the loop's engine: wave by wave, halting for three reasons only."""

from __future__ import annotations

import threading
from concurrent.futures import ThreadPoolExecutor

from ..backlog.plan import Outcome
from ..engine.crew import Crew
from ..engine.job import End, Ending, Job
from ..engine.merge_queue import MergeQueue
from ..engine.outcomes import Outcomes
from ..engine.preflight import preflight
from ..engine.proving import ProvingGround
from ..engine.records import Phase, Progress
from ..engine.replies import Reply
from ..engine.run import Paused, Run, Stopped
from ..engine.starting import Starter
from ..errors import Halt
from ..events import Planned
from ..hookspecs import hookimpl
from ..model import DONE, Task
from ..project.config import Check
from ..project.detect import detect_commands
from ..system.text import one_line, tail
from .folder import InPlace
from .landing import commit_in_place, dirty_paths, root_commit
from .plan import Bucket
from .state import Build, Rung, Stop

HALTS = {End.DRIFTED: "drift", End.ASKED: "decision", End.PR: "decision"}


class PlanSource:
    """The plan's buckets, in the seat of the work source."""

    def __init__(self, build: Build, task_paths: list[str]) -> None:
        self.build, self.task_paths = build, task_paths
        self.buckets = {build.plan.task_id(bucket.id): bucket for bucket in build.plan.buckets}

    @hookimpl
    def bucket_list_tasks(self) -> list[Task | None]:
        return [self.bucket_view_task(name) for name in self.buckets]

    @hookimpl
    def bucket_view_task(self, task_id: str) -> Task | None:
        if not (bucket := self.buckets.get(task_id)):
            return None
        task = self.build.plan.task(bucket)
        return task.model_copy(update={"status": DONE}) if self.build.entry(bucket.id).done == "yes" else task

    @hookimpl
    def bucket_close_task(self, task: Task) -> bool:
        self.build.entry(self.buckets[task.id].id).done = "yes"
        return True

    @hookimpl
    def bucket_task_paths(self) -> list[str]:
        return self.task_paths


class Builder:
    def __init__(self, run: Run, build: Build) -> None:
        self.run, self.build, self.plan = run, build, build.plan
        self.source = PlanSource(build, run.source.paths)
        run.project.seats["source"] = run.project.plugins.register("ask:plan", self.source)
        run.source.can_update = False
        self.outcomes, self.ground = Outcomes(run), ProvingGround(run)
        self.in_place = None if build.rung is Rung.FULL else InPlace(run.site, run.journal)
        self.starter = None if self.in_place else Starter(run, self.ground)
        self.crew = self.starter.crew if self.starter else Crew(run)
        self._halting = threading.Event()

    def go(self) -> None:
        run = self.run
        if self.build.rung is not Rung.INLINE:
            root_commit(run)
        preflight(run, git=self.build.rung is not Rung.INLINE)
        if self.build.rung is Rung.SEQUENTIAL and not self.build.entries:
            run.journal.note("ask-dirty", dirty_paths(run))
        run.workers = self.in_place or run.bench
        run.use_configured_workers()
        for wave in self.plan.waves:
            for buckets in [[bucket] for bucket in wave] if self.in_place else [wave]:
                if todo := [bucket for bucket in buckets if not self._done(bucket)]:
                    run.check_limits()
                    if run.stopping.is_set() or not self._wave(todo):
                        return
        self._judge_whole()

    def wind_up(self) -> None:
        """Any halt that the engine itself called is a failure, as far as the plan goes."""
        if self.run.stopped is Stopped.HALTED and not self.build.halt:
            self.build.halt = Stop(kind="failure", bucket="the run", question=self.run.reason)
        self.build.save(self.run.journal)
        reported = {row[0] for row in self.run.journal.rows("SELECT task FROM outcomes WHERE run = ?", self.run.id)}
        for task in (self.plan.task(b) for b in self.plan.buckets if self.build.entry(b.id).done != "yes"):
            if task.id not in reported:
                self.outcomes.report(task, Outcome.WAITING, "its wave has not started")

    def _done(self, bucket: Bucket) -> bool:
        """Git or the folder says so, not the journal: after a crash or a reset they know better."""
        name, entry = self.plan.task_id(bucket.id), self.build.entry(bucket.id)
        if self.in_place and self.build.rung is Rung.INLINE:
            done = bool(self.run.journal.record(name).landed) and self.in_place.folder(name).still_there()
        else:
            done = name in self.run.ledger.base.landings()
        if not done and entry.done == "yes":
            entry.done, self.build.verdict = "no", ""
        entry.done = "yes" if done else entry.done
        return done

    def _wave(self, buckets: list[Bucket]) -> bool:
        """Build the buckets side by side, and land all of them or none."""
        left = sum(not self._done(bucket) for bucket in self.plan.buckets) - len(buckets)
        self.run.emit(Planned((), left))
        self.build.save(self.run.journal)
        jobs = [job for bucket in buckets if (job := self._job(bucket))]
        if self.starter and jobs and self.run.config.verify:
            self.ground.check_base(jobs[0])
        with ThreadPoolExecutor(self.run.config.jobs) as threads:
            endings = list(threads.map(self._work, jobs))
        if all(ending.end is End.QUEUED for ending in endings):
            endings = self._land(jobs)
        for ending in endings:
            self._record(ending)
        if culprits := [ending for ending in endings if ending.end not in (End.MERGED, End.QUEUED, End.PAUSED)]:
            self._halt(culprits[0], jobs)
        elif paused := [ending.reason for ending in endings if ending.end is End.PAUSED]:
            self.run.stop(Stopped.BUDGET, paused[0])
        self.build.save(self.run.journal)
        return all(ending.end is End.MERGED for ending in endings)

    def _job(self, bucket: Bucket) -> Job | None:
        run, task = self.run, self.plan.task(bucket)
        job = Job(task, run.ledger.branch_of(task.id), Progress(), reviewer="judge")
        checks = run.project.checks(task)
        job.detect = checks is None
        # What the base already has keeps running, even if this bucket removes the files that suggested it.
        job.checks = (
            [*map(Check.model_validate, detect_commands(run.config.root)["verify"])] if job.detect else checks or []
        )
        record = run.journal.record(task.id)
        if self.starter:
            run.bench.pool.adopt_kept(task.id, job.branch)
        if not self.starter:
            job.progress = record.progress or Progress()
        elif self.starter.restore(job) and record.pull_only and run.git.resolve(f"refs/heads/{job.branch}"):
            self.build.entry(bucket.id).done = "yes"  # it needed a person's merge, and has had it
            return None
        job.context = {
            "anchor": self.plan.anchor,
            "place": self.plan.place(bucket),
            "prover": bucket.prover,
            "answers": self.build.answers,
            "last_failure": record.last_failure,
            "in_place": bool(self.in_place),
        }
        return job

    def _work(self, job: Job) -> Ending:
        """One attempt. A judge's rejection gets one repair, except that a rejected prover disproves the idea."""
        ending = Ending(job, End.PAUSED, "the run stopped first")
        if self._halting.is_set() or self.run.stopping.is_set():
            return ending
        job.slot = int(threading.current_thread().name.rpartition("_")[2] or 0) + 1
        with self.run.halting():
            ending = self._attempt(job)
            if ending.end is End.REJECTED and not job.context["prover"] and not job.progress.fixed:
                job.progress.phase, job.progress.failure = Phase.FIX, ending.reason
                ending = self._attempt(job)
        if ending.end is not End.QUEUED:
            self._halting.set()
        return ending

    def _attempt(self, job: Job) -> Ending:
        return self.starter.work(job) if self.starter else self.crew.work(job)

    def _land(self, jobs: list[Job]) -> list[Ending]:
        if self.in_place:
            return [commit_in_place(self.run, self.in_place, job, self.build.rung) for job in jobs]
        queue, repaired = MergeQueue(self.run, self.ground), False
        for job in jobs:
            job.progress.fixed = False  # the wave's repair is apart from the bucket's own
        while True:
            endings = list(queue.land(jobs, whole=True))
            if not endings or endings[0].end is not End.RETURNED:
                break
            job = endings[0].job
            if job.progress.phase is Phase.FIX and repaired:
                endings = [endings[0]._replace(end=End.FAILED)]
                break
            repaired |= job.progress.phase is Phase.FIX
            tip = self.run.ledger.base.tip()
            job.progress.onto = self.run.git.combine(tip, *(j.progress.tip for j in jobs[: jobs.index(job)])) or tip
            before = job.progress.tip
            if (endings := [self._attempt(job)])[0].end is not End.QUEUED:
                break
            job.progress.resolved |= job.progress.tip == before
        ended = {ending.job.task.id for ending in endings}
        return endings + [Ending(job, End.QUEUED) for job in jobs if job.task.id not in ended]

    def _record(self, ending: Ending) -> None:
        job, end, reason = ending
        entry = self.build.entry(self.source.buckets[job.task.id].id)
        entry.notes += [note for note in job.progress.notes if note not in entry.notes]
        entry.built, entry.verified = one_line(job.progress.summary.partition("\n")[0]), job.progress.passed
        entry.drift = reason if end is End.DRIFTED else ""
        entry.done = "partial" if job.progress.paths else "no"
        if end is End.MERGED and not self.in_place:
            self.outcomes.settle(ending)
            self.outcomes.tidy_up()
        elif end is End.MERGED:
            self.outcomes.report(job.task, Outcome.MERGED, reason, job.progress, 1)
            self.run.ledger.close(job.task, reason)
        elif end in (End.QUEUED, End.PAUSED):
            self.outcomes.report(job.task, Outcome.WAITING, reason or "built, and waits for the rest of its wave")
        else:
            with self.run.journal.editing(job.task.id) as record:
                record.progress, record.last_failure = None, reason
                record.pull_only = reason if end is End.PR else ""
            self.outcomes.report(job.task, Outcome.BLOCKED, reason, more=1)

    def _halt(self, ending: Ending, jobs: list[Job]) -> None:
        job, end, reason = ending
        kind = "drift" if end is End.REJECTED and job.context["prover"] else HALTS.get(end, "failure")
        if end is End.PR:
            advice = f"Merge {job.branch} yourself, or tell the agent to leave those files alone"
            reason = f"{reason}. {'Check those files: resuming accepts them' if self.in_place else advice}."
        started = [job for job in jobs if self.starter and self.run.git.resolve(f"refs/heads/{job.branch}")]
        kept = [self.run.keep(j.task.id, j.progress.tip, f"{j.task.id}: its wave halted") for j in started]
        values = {"kind": kind, "bucket": self.source.buckets[job.task.id].id, "question": reason}
        self.build.halt = Stop.model_validate(values | {"worktrees": list(map(str, kept))})
        self.run.halt(f"{kind} in {self.build.halt.bucket}: {reason}")

    def _judge_whole(self) -> None:
        if self.starter:
            self.run.bench.pool.remove_unneeded("kept-ask-*")
        if self.build.verdict:
            return
        commit = self.run.ledger.base.tip() if self.starter else ""
        values = {"template": "judge-whole", "anchor": self.plan.anchor, "buckets": self.plan.buckets}
        try:
            result = self.crew.consult("judge", Task(id="ask"), commit, 1, **values)
        except Paused:
            return
        if not result.ok:
            raise Halt(f"every bucket is built, but the judge of the whole failed: {tail(result.text, 1000)}")
        reply = Reply(result.text, "")
        self.build.follow_ups = [text for _, text in reply.tagged("FOLLOW-UP")]
        self.build.verdict = "the judge gave no verdict"
        if verdict := reply.verdict:
            self.build.rejected = not verdict.approved
            served = "serves the anchor" if verdict.approved else "does not serve the anchor"
            self.build.verdict = f"{served}: {verdict.text}".removesuffix(": ")
