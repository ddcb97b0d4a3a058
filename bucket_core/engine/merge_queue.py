"""The merge queue: merge what is waiting, verify the result, and only then move the base."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from ..backlog import gate
from ..errors import Halt
from ..repo.base import SPEC_TRAILER, TASK_TRAILER, Refused
from ..repo.git import GitError
from ..repo.worktree import SetupFailed
from ..system.text import one_line, tail
from .job import End, Ending, Job
from .proving import ProvingGround
from .records import Phase
from .run import Run

TRIES = 5
"""How often a landing starts over because the base moved or a task changed."""


@dataclass
class Chain:
    """One merge commit per job, each on top of the last."""

    start: str
    merged: list[Job] = field(default_factory=list)
    commits: list[str] = field(default_factory=list)
    dropped: list[Ending] = field(default_factory=list)

    @property
    def tip(self) -> str:
        return self.commits[-1] if self.commits else self.start


class MergeQueue:
    def __init__(self, run: Run, ground: ProvingGround) -> None:
        self.run, self.ground, self.git, self.base = run, ground, run.git, run.ledger.base
        self.rules = gate.rule_paths(run.config, run.source.paths)

    def land(self, jobs: list[Job], whole: bool = False) -> Iterator[Ending]:
        """Yield an ending for each job. With `whole`, either all land or none does, and only culprits get one."""
        with self.ground.lock:
            yield from self._land(jobs, whole)

    def _land(self, jobs: list[Job], whole: bool) -> Iterator[Ending]:
        for _ in range(TRIES):
            if self.run.frozen:
                break
            chain = self._merge(self.base.tip(), jobs)
            if whole and chain.dropped:
                yield from chain.dropped
                return
            endings = self._verify_and_advance(chain, whole) if chain.merged else []
            if endings is not None:
                yield from endings
                # After the others, so that a conflict is resolved against a base that has them.
                for ending in chain.dropped:
                    yield self._verify_pull_request(ending) if ending.end is End.PR else ending
                return
        why = "the run stopped first" if self.run.frozen else f"{self.base.name} kept moving"
        yield from (Ending(job, End.PAUSED, f"it is ready to land, but {why}") for job in jobs)

    def _verify_and_advance(self, chain: Chain, whole: bool) -> Iterator[Ending] | list[Ending] | None:
        """`None` means that the chain is out of date."""
        jobs = chain.merged
        result = self.ground.prove(chain.tip, jobs)
        if result.failure:
            return self._split(jobs) if len(jobs) > 1 and not whole else [_red(jobs[-1], result.failure)]
        with self.base.writing():
            if self.run.frozen or any(self._gate(job) for job in jobs):
                return None
            if (tip := self.base.tip()) != chain.start:
                verified = chain.tip
                if not self.ground.same_code(chain.start, tip):
                    return None
                chain = self._merge(tip, jobs)
                if chain.dropped or not self.ground.same_code(verified, chain.tip):
                    return None
            try:
                self.base.advance(chain.start, chain.tip)
            except Refused as why:
                self.run.check_disk()
                if len(jobs) > 1 and not whole:
                    return self._split(jobs)
                return [Ending(job, End.PAUSED, f"it is verified and ready to land, but {why}") for job in jobs]
        self.ground.accept(chain.tip, result)
        for job in jobs:
            job.progress.passed = result.passed
        return [Ending(job, End.MERGED, commit) for job, commit in zip(jobs, chain.commits, strict=True)]

    def _split(self, jobs: list[Job]) -> Iterator[Ending]:
        yield from self.land(jobs[: len(jobs) // 2])
        yield from self.land(jobs[len(jobs) // 2 :])

    def _gate(self, job: Job) -> Ending | None:
        """Read the task again. Of what it said at the start and what it says now, the stricter wins."""
        task = self.run.source.view(job.task.id)
        if why := gate.withdrawn(task):
            return Ending(job, End.WITHDRAWN, f"not landed, because {why}; its work is on {job.branch}")
        assert task
        record = self.run.journal.record(task.id)
        why = gate.needs_pull_request(task, self.run.config.deliver) or record.pull_only
        if why or record.auto_defined:
            return Ending(job, End.PR, why or "its spec was auto-defined")
        job.task = job.task.model_copy(update={"title": task.title, "body": task.body})
        return None

    def _holds_unmerged(self, job: Job, base: str) -> str | None:
        """Commits that were made for a pull request must not ride in on another branch."""
        others = self.run.journal.records("pull_only").keys() - {job.task.id}
        if not others and not self.run.journal.rows("SELECT 1 FROM held LIMIT 1"):
            return None
        commits = self.git.commits(job.progress.tip, f"^{base}")
        if holder := self.run.journal.holder(commits):
            return f"it holds commits of {holder}, which only a person may merge"
        # The journal cannot know the commits of an agent that is still running.
        tips = filter(None, (self.git.resolve(f"refs/heads/{self.run.ledger.branch_of(name)}") for name in others))
        if len(self.git.commits(job.progress.tip, f"^{base}", *(f"^{tip}" for tip in tips))) < len(commits):
            return "it holds commits of a pull request, which only a person may merge"
        return None

    def _merge(self, start: str, jobs: list[Job]) -> Chain:
        chain = Chain(start)
        for job in jobs:
            try:
                outcome = self._gate(job) or self._merge_one(chain, job)
            except GitError as error:
                self.run.check_disk()
                outcome = Ending(job, End.BROKEN, f"{error}\nIts work is on {job.branch}.")
            if isinstance(outcome, Ending):
                chain.dropped.append(outcome)
            else:
                chain.merged.append(job)
                chain.commits.append(outcome)
        return chain

    def _merge_one(self, chain: Chain, job: Job) -> str | Ending:
        if why := self._holds_unmerged(job, chain.start):
            return Ending(job, End.PR, why)
        tree, conflicts = self.git.merge_trees(chain.tip, job.progress.tip)
        if not tree:
            return _conflict(job, conflicts)
        if not (paths := self.git.changed(chain.tip, tree)):
            return Ending(job, End.FAILED, f"it changes nothing once merged: {self.base.name} has all of it already")
        if why := gate.changes_rules(paths, self.rules):
            return Ending(job, End.PR, why)
        return self._commit(chain.tip, job, tree)

    def _commit(self, parent: str, job: Job, tree: str) -> str:
        task = job.task
        message = f"branch '{job.branch}'\n\n{one_line(task.title)}\n\n"
        message += f"{TASK_TRAILER}: {task.id}\n" + f"{SPEC_TRAILER}: {task.digest}\n" * bool(job.progress.spec)
        if not self.git.has_commit_hooks:
            return self.git.commit_tree(tree, [parent, job.progress.tip], f"Merge {message}", self.base.timeout)
        worktree = self.ground.worktree
        for opening in (
            "Merge ",
            "chore: merge ",
        ):  # commit-msg hooks either exempt merges or want a conventional subject
            worktree.switch(parent)
            with suppress(SetupFailed):  # it is here for the hooks' sake, and verify finds who broke it
                worktree.set_up(self.run.config.setup)
            worktree.clean = False
            result = worktree.committing(
                "merge", "-q", "--no-ff", "--no-log", "-m", opening + message, job.progress.tip
            )
            if not result.code:
                commit = worktree.git("rev-parse", "HEAD")
                if self.git.tree(commit) != tree and gate.changes_rules(self.git.changed(parent, commit), self.rules):
                    raise Halt(f"a commit hook changed protected files while merging {job.branch}")
                return commit
        raise GitError(f"the merge commit was rejected: {self.run.site.secrets.redact(tail(result.output))}")

    def _verify_pull_request(self, ending: Ending) -> Ending:
        """What is verified is the result that a person would get by merging it now."""
        job, tip = ending.job, self.base.tip()
        tree, conflicts = self.git.merge_trees(tip, job.progress.tip)
        if not tree:
            return _conflict(job, conflicts)
        trial = self.git("commit-tree", "--no-gpg-sign", "-p", tip, "-p", job.progress.tip, "-m", "Trial merge", tree)
        result = self.ground.prove(trial, [job])
        if result.failure:
            return _red(job, result.failure)
        job.progress.passed = result.passed
        again = self._gate(job)
        return again if again and again.end is End.WITHDRAWN else ending


def _conflict(job: Job, paths: list[str]) -> Ending:
    reason = f"it conflicts with newer work in {one_line(', '.join(paths))}"
    job.progress.returns += 1
    if job.progress.resolved or job.progress.returns > TRIES:
        return Ending(job, End.FAILED, reason)
    job.progress.phase = Phase.RESOLVE
    return Ending(job, End.RETURNED, reason)


def _red(job: Job, failure: str) -> Ending:
    reason = f"verify fails on a clean checkout of it merged with the newest work: {failure}"
    if job.progress.fixed:
        return Ending(job, End.FAILED, reason)
    job.progress.phase, job.progress.failure = Phase.FIX, reason
    return Ending(job, End.RETURNED, reason)
