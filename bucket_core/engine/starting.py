"""From a task to a job: where it starts, and where an earlier run left off."""

from __future__ import annotations

import re

from ..backlog import gate
from ..backlog.graph import Backlog
from ..errors import Halt
from ..model import Task
from ..repo.base import Refused
from .crew import Crew
from .define import Definer
from .job import End, Ending, Job
from .proving import ProvingGround
from .pulls import Pulls
from .records import Phase, Progress
from .run import Run


class Starter:
    def __init__(self, run: Run, ground: ProvingGround) -> None:
        self.run, self.ground, self.git, self.base = run, ground, run.git, run.ledger.base
        self.pulls = Pulls(run.ledger)
        self.crew = Crew(run, self._after_step)
        self._bases: dict[str, tuple[str, int]] = {}

    def job_for(self, task: Task, slot: int = 1) -> Job:
        reviewer = "review" if self.run.config.review else None
        return Job(task, self.run.ledger.branch_of(task.id), Progress(), slot, reviewer=reviewer)

    def start(self, job: Job, backlog: Backlog) -> Ending:
        """A task's way through its slot: gate, ensure ready, and one attempt."""
        listed, task = job.task, self.run.source.view(job.task.id)
        if why := gate.withdrawn(task):
            return Ending(job, End.WITHDRAWN, why)
        assert task
        job.task = task = backlog.resolved(task)
        if set(task.depends_on) - set(listed.depends_on) or task.executor != listed.executor:
            return Ending(job, End.WITHDRAWN, "it changed as it was about to start")
        job.task = task.model_copy(update={"depends_on": backlog.needs(task)})
        job.checks = self.ground.checks_for(task)
        self.ground.recheck_base(job)
        if self.restore(job):
            definer = Definer(self.run.ledger, job.task, job.progress.onto)
            if gap := definer.ensure_ready(lambda: self.crew, job.slot):
                return Ending(job, End.PARKED, gap)
            if definer.task is not job.task:
                job.task = definer.task
                if why := gate.withdrawn(self.run.source.view(task.id)):
                    return Ending(job, End.WITHDRAWN, why)
        job.progress.spec = job.task.digest
        return self.work(job)

    def restore(self, job: Job) -> bool:
        """Pick up the branch and phase of an earlier attempt. True if nothing is built for this spec yet."""
        task, tip = job.task, self.git.resolve(f"refs/heads/{job.branch}")
        fresh = not tip or self.git.contains(self.base.tip(), tip)
        with self.run.journal.editing(task.id) as record:
            if record.blocked:  # it is ready again, so a person has reopened it by hand
                record.blocked, record.failures, record.cost_usd = False, 0, 0
            why = gate.needs_pull_request(task, self.run.config.deliver)
            why = why or ("its spec was auto-defined" if record.auto_defined else "")
            record.auto_defined |= task.auto_defined
            record.pull_only = why or ("" if fresh else record.pull_only)
        progress = job.progress = record.progress if record.progress and not fresh else Progress()
        if rewritten := progress.spec not in ("", task.digest):  # what was built and approved answers another spec
            progress = job.progress = Progress(link=progress.link)
        if progress.phase is Phase.LAND and tip != progress.tip:  # someone added to it
            progress.phase, progress.reviewed = Phase.VERIFY, False
        job.context |= {"answers": record.answers, "last_failure": record.last_failure}
        self.aim(job)
        progress.tip = tip or progress.onto
        return fresh or rewritten

    def aim(self, job: Job) -> None:
        """Set what the branch is measured against and merges from, as things stand now."""
        progress, job.tolerated = job.progress, self.ground.tolerated
        record = self.run.journal.record(job.task.id)
        if not record.pull_only:
            progress.onto = self.base.tip()
            return
        onto, progress.stacked_on = self.pulls.stack(job.task)
        if not onto and not self.git.resolve(f"refs/heads/{job.branch}"):
            raise Refused(f"it stacks on {', '.join(progress.stacked_on)}, which conflict with each other or the base")
        progress.onto = self.git.combine(onto or self.base.tip(), *filter(None, [progress.link])) or progress.link
        if onto and progress.stacked_on and progress.phase not in (Phase.IMPLEMENT, Phase.FIX, Phase.RESOLVE):
            # This phase merges nothing in, so it keeps the measure that the branch already holds.
            progress.onto = record.progress.onto if record.progress and record.progress.onto else progress.onto

    def work(self, job: Job) -> Ending:
        self._bases[job.task.id] = (self.base.tip(), self.base.foreign_moves)
        return self.crew.work(job)

    def _after_step(self, job: Job) -> None:
        progress = job.progress
        if self.run.journal.record(job.task.id).pull_only:
            self.pulls.hold(job.task.id, progress.tip)
        before, moves = self._bases[job.task.id]
        now = self.base.tip()
        if moves == self.base.foreign_moves:
            return
        if own := self._own_commits(job, before) & set(self.git.commits(now, f"^{before}")):
            raise Halt(
                f"commits of {job.task.id} ({', '.join(sorted(commit[:10] for commit in own))}) appeared on "
                f"{self.base.name} while its agent ran. They are not verified. It was at {before[:10]} before."
            )
        self._bases[job.task.id] = (now, self.base.foreign_moves)
        # The agent may have merged the newer base in, and that is not its own work.
        if not progress.stacked_on and not self.git.contains(before, self.git("merge-base", now, progress.tip)):
            progress.onto = now

    def _own_commits(self, job: Job, base: str) -> set[str]:
        """What was committed in the job's worktree since it got it, and what its branch held before."""
        worktree, own = self.run.bench.worktree_of(job), set[str]()
        for line in (
            worktree.git("log", "-g", "--no-show-signature", "--format=%H %gs").splitlines() if worktree else ()
        ):
            commit, _, action = line.partition(" ")
            if re.fullmatch(rf"checkout: moving from [0-9a-f]{{40,}} to {re.escape(job.branch)}", action):
                below = (f"^{self.pulls.tip_of(pull)}" for pull in self.pulls.below(job.task).values())
                return own | set(self.git.commits(commit, f"^{base}", f"^{job.progress.onto}", *below))
            if action.startswith("commit"):
                own.add(commit)
        return own
