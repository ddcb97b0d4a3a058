"""Choosing a rung, and how work lands on the lower ones: in the user's own checkout."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from ..attempt.calls import Agents
from ..git.base import Base
from ..git.committing import Committer
from ..landing.checks import ChangeChecker
from ..landing.history import trailers_for
from ..model import results
from ..model.config import Check
from ..model.job import Assignment, Job
from ..model.message import Message, Style
from ..model.results import Checked, Position, Result
from ..model.state import Ending, Stage
from ..model.task import Task
from ..rules import delivery
from ..rules.describing import EXAMPLE, of_task, trial_message
from ..rules.messages import written
from ..system.errors import BucketError
from ..system.git import Git, literal
from ..system.text import tail
from ..verify.blame import Blame
from ..verify.commands import commands_for
from .folder import FolderWorkers
from .state import Rung


def has_commits(base: Base) -> bool:
    return base.in_repository and bool(base.git.resolve("HEAD"))


def dirty_paths(git: Git, state: str = "") -> list[str]:
    entries = git("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all").split("\0")[:-1]
    return [entry[3:] for entry in entries if entry.startswith(state)]


def choose_rung(base: Base, wanted: str | None) -> Rung:
    """The highest rung that the folder allows."""
    if wanted and wanted not in list(Rung):
        raise BucketError(f"`{wanted}` is not a rung. Use {', '.join(Rung)}.")
    if not base.in_repository:
        if wanted not in (None, Rung.INLINE):
            raise BucketError(f"the {wanted} rung needs a git repository. Run `git init` first.")
        return Rung.INLINE
    # Worktrees hold only what is committed.
    unseen = not has_commits(base) and any(p.name not in (".git", "bucket.toml") for p in base.config.root.iterdir())
    if earlier := base.journal.recall("ask-dirty"):  # the files of a project that began on the sequential rung
        unseen |= any(entry != "bucket.toml" and entry in earlier for entry in dirty_paths(base.git, "??"))
    if unseen and wanted == Rung.FULL:
        raise BucketError("the full rung works from commits, and some of your files are in none. Commit them first.")
    return Rung(wanted or (Rung.SEQUENTIAL if unseen else Rung.FULL))


def root_commit(base: Base) -> None:
    """A new repository needs a commit to branch from. It is empty, so nothing of the user's goes into it."""
    if not has_commits(base):
        message = written(Message("Start the project"), Style(base.config.commit_message), EXAMPLE)
        base.git("commit", "-q", "--allow-empty", "--only", "-m", message, timeout=base.timeout)


class InPlace:
    """Implements `Workspace`."""

    def __init__(
        self, folders: FolderWorkers, agents: Agents, checker: ChangeChecker, committer: Committer, rung: Rung
    ) -> None:
        self.folders, self.agents, self.checker, self.committer, self.rung = folders, agents, checker, committer, rung
        self.base = committer.base
        self.host, self.blame = folders.host, Blame(folders.host)

    def find_landed(self, task: Task) -> None:
        """The schedule has looked in the folder already."""

    def style_for(self, task: Task) -> Style:
        """The hooks are asked in the checkout, where they will run."""
        if self.rung is Rung.INLINE:
            return Style()
        return self.committer.style_for(task, trial_message(task), in_checkout=True)

    def locate(self, assignment: Assignment, checks: Sequence[Check]) -> tuple[Position, bool]:
        return Position(self.folders.of(assignment.id).tip, ""), False

    def step(self, assignment: Assignment, job: Job) -> Result:
        run = partial(self.agents.run_phase, task_cost=assignment.state.cost_usd)
        return self.blame.in_slot(job, run, None, assignment.paths) if job.stage is Stage.VERIFY else run(job)

    def check(self, assignment: Assignment) -> Checked:
        return self.checker.check(assignment, self.folders.of(assignment.id).touched(), patch="")

    def weigh(self, assignment: Assignment, job: Job) -> results.Weighed:
        """There is no commit of the old code to run the tests on."""
        return results.Weighed()

    def land(self, batch: Sequence[Assignment], whole: bool) -> Iterable[tuple[Assignment, Result]]:
        return [(assignment, self._land(assignment)) for assignment in batch]

    def _land(self, assignment: Assignment) -> Result:
        state = assignment.state
        obstacle = delivery.obstacle(assignment.task, state, assignment.policy)
        # The changes are in the user's folder already, so a person who then resumes has accepted them.
        accepted = state.ending is Ending.NEEDS_MERGE and obstacle == results.NeedsPerson(state.last_failure)
        if obstacle and not accepted:
            return obstacle
        checks = commands_for(self.folders.shell, assignment.checks, assignment.detect).checks
        passed = tuple(check.run for check in checks)
        if self.rung is Rung.INLINE:
            return results.Landed("built in place", "", "", passed)
        with self.base.writing():
            return self._commit(assignment, passed)

    def _commit(self, assignment: Assignment, passed: tuple[str, ...]) -> Result:
        """The files that the bucket's agents changed, and no others."""
        git, theirs = self.host.git, set(self.base.journal.recall("ask-dirty") or [])
        changed = set(dirty_paths(git)).intersection(assignment.paths)
        mixed = ", ".join(sorted(changed & theirs))
        if mixed:
            self.host.notice(f"{mixed} held your own uncommitted edits, so the agent's are left uncommitted too")
        paths = literal(sorted(changed - theirs - set(self.host.provided().copies)))
        if paths:
            git("add", "-A", "--", *paths)
        assert assignment.started
        said = replace(of_task(assignment.task, assignment.paths), trailers=trailers_for(assignment))
        message = self.host.shown(written(said, assignment.started.style, assignment.task))
        # On this rung the work itself is done in the checkout, and the hooks need the files that only it has.
        done = git.with_hooks({}).run(
            "commit", "-q", "--allow-empty", "--only", "-F-", "--", *paths, stdin=message, timeout=self.base.timeout
        )
        if done.code:
            return results.Failed(f"the commit was rejected: {tail(done.output)}")
        commit = git("rev-parse", "HEAD")
        self.base.expect(commit)
        reason = f"committed as {commit[:10]}"
        return results.Landed(f"{reason}, but for {mixed}" if mixed else reason, commit, "", passed)
