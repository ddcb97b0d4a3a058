"""Noticing what people have done with open pull requests.

Each function yields results for tasks, and counts on the caller to apply one before it asks for the next.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from enum import StrEnum

from ..git.base import Refused
from ..git.host import Host
from ..git.shelf import tip_of_work
from ..model import results
from ..model.forge import PullState
from ..model.results import Result
from ..model.state import PullRequest, Stage
from ..model.task import DONE, READY, REVIEW, Task
from ..project.blame import Returns
from ..rules.graph import Backlog, dependents
from ..system.errors import BucketError, Halt
from .stack import Stacks

News = Iterator[tuple[Task, Result]]


class Fate(StrEnum):
    OPEN = "open"
    MERGED = "merged"
    UNPULLED = "unpulled"
    """Merged on the forge, but not in the local base yet."""
    CLOSED = "closed"
    """A person set its task to done, and git shows no merge."""
    REJECTED = "rejected"


class PullSync:
    def __init__(self, stacks: Stacks, host: Host) -> None:
        self.stacks, self.host = stacks, host
        self.states, self.base, self.git, self.config = stacks.states, stacks.base, host.git, host.config
        self._without_task: set[str] = set()

    def fate(self, name: str, task: Task | None, pull: PullRequest) -> tuple[Fate, str]:
        """With the commit that took it, or the reason for a rejection. Changes nothing."""
        base, on_forge = self.base.tip(), self._on_forge(pull)
        if commit := self.taken_by(name, pull, base):
            return Fate.MERGED, commit
        if commit := on_forge.merge_commit or pull.unpulled:
            return Fate.MERGED if self.git.contains(base, commit) else Fate.UNPULLED, commit
        if task and task.status == DONE:
            return Fate.CLOSED, ""
        if on_forge.state == "closed":
            return Fate.REJECTED, "it was closed on the forge without being merged"
        if task and task.closed:
            return Fate.REJECTED, f"its task was set to {task.status} without it being merged"
        if not pull.url and not self.git.tip_of(pull.branch):
            return Fate.REJECTED, f"its branch was deleted without being merged (it was at {pull.tip[:12]})"
        return Fate.OPEN, ""

    def taken_by(self, name: str, pull: PullRequest, base: str) -> str | None:
        landing = self.stacks.source.landings.of(name)
        if landing and not landing.lost and landing.digest == self.states.get(name).attempt.spec:
            return landing.commit
        for tip in dict.fromkeys([self.stacks.tip_of(pull), pull.tip]):
            if commit := self.stacks.starts.taken_by(name, base, tip, pull.checked):
                return commit
        return None

    def _on_forge(self, pull: PullRequest) -> PullState:
        if not pull.url or "forge" not in self.host.project.seats:
            return PullState("open")
        try:
            state: PullState = self.host.project.ask("forge", "bucket_pull_state", Returns(PullState), url=pull.url)
        except Halt:
            raise
        except BucketError as error:
            self.host.notice(f"cannot tell the state of {pull.url}: {error}")
            return PullState("open")
        return state

    def follow_up(self, backlog: Backlog, busy: Collection[str]) -> Iterator[tuple[str, News]]:
        """Close what was merged, block what depended on a rejection, and restack what stood on a merge.

        The news comes by task, so that the caller can give one up and go on with the next.
        """
        for task in backlog.tasks.values():
            if task.status == REVIEW and task.id not in busy:
                yield task.id, self._find_lost(backlog, task)
        needed = {need for name in busy if name in backlog.tasks for need in backlog.tasks[name].depends_on}
        for name, pull in self.stacks.all().items():
            if name not in busy and name not in needed and self.base.is_named(pull.base):
                yield name, self.follow(backlog, name, pull)
        for name, state in self.states.unfinished().items():
            if state.merged_below and name in backlog.tasks and name not in busy:
                yield name, self.restack(backlog, name)

    def follow(self, backlog: Backlog, name: str, pull: PullRequest) -> News:
        listed, base = backlog.tasks.get(name), self.base.tip()
        task = listed or Task(id=name)  # a source may leave closed tasks out
        fate, detail = self.fate(name, listed, pull)
        if fate is Fate.OPEN and (pull.checked, pull.base) != (base, self.base.name):
            yield task, results.PullUpdated({"checked": base, "base": self.base.name})
        if fate is Fate.OPEN and not listed and name not in self._without_task:
            self._without_task.add(name)
            self.host.notice(
                f"{pull.branch} is open, but has no task. If you renamed its file, add `id: {name}` to it."
            )
        if fate is Fate.UNPULLED:
            yield task, results.PullUpdated({"unpulled": detail})
        if fate is Fate.REJECTED:
            yield from self.reject(backlog, name, detail)
        is_reverted = fate is Fate.MERGED and self.stacks.source.landings.is_reverted(name, detail)
        if fate in (Fate.MERGED, Fate.UNPULLED) and listed and not listed.closed and not is_reverted:
            yield task, results.PullMerged(f"Its pull request ({pull.url or pull.branch}) was merged by a person.")
        if fate is Fate.MERGED:
            for above in self._built_on(backlog, name):
                yield above, results.MergedBelow(self.stacks.tip_of(pull))
            self.states.journal.release(name)
        if fate in (Fate.MERGED, Fate.CLOSED):
            yield task, results.PullFinished(detail)

    def _built_on(self, backlog: Backlog, name: str) -> Iterator[Task]:
        for other, state in self.states.unfinished().items():
            task = backlog.tasks.get(other)
            if (
                task
                and state.pull_only
                and name in backlog.needs(task)
                and self.git.tip_of(self.config.branch_of(other))
            ):
                yield task

    def _find_lost(self, backlog: Backlog, task: Task) -> News:
        """For a task in review: a write that never reached its source, or a state that was lost with the journal."""
        state, branch = self.states.get(task.id), self.config.branch_of(task.id)
        if state.pull:
            if state.stage is Stage.READY and not state.recorded:
                yield task, results.Readied()
            return
        if tip := tip_of_work(self.git, self.config, task.id):
            self.stacks.hold(task.id, tip)
            why = "it was in review when the journal was lost"
            onto = self.stacks.starts.fork(task.id, self.base.tip(), tip)
            needs = (backlog.tasks[name] for name in task.depends_on if name in backlog.tasks)
            below = tuple(need.id for need in needs if need.status == REVIEW)
            yield task, results.PullFound(PullRequest(branch, self.base.name, tip, onto, task.title, why, why, below))

    def reject(self, backlog: Backlog, name: str, why: str) -> News:
        """Block the task, its dependents, and every pull request higher up its stack."""
        stack = {name} | dependents({other: pull.stacked_on for other, pull in self.stacks.all().items()}, name)
        for task in backlog.tasks.values():
            if (task.id in stack or name in task.depends_on) and task.status in (READY, REVIEW):
                yield task, results.Stranded(f"the pull request of {name} was rejected: {why}")
        yield backlog.tasks.get(name) or Task(id=name), results.PullRejected()

    def restack(self, backlog: Backlog, name: str) -> News:
        """Bring the newest work into a branch, so that it can be verified again."""
        branch = self.config.branch_of(name)
        task, old_tip = self.stacks.source.view(name), self.git.tip_of(branch)
        if not old_tip or not task or task.status not in (READY, REVIEW):
            return
        if self.git.checkout_of(branch):
            self.host.notice(f"{branch} is checked out, so {self.base.name} is not merged into it yet")
            return
        try:
            tip = self.stacks.tidied(backlog.resolved(task), old_tip, catch_up=True)
        except Refused as why:
            self.host.notice(f"{self.base.name} is not merged into {branch} yet, because {why}")
            return
        yield task, results.Restacked(task.digest, task.status == REVIEW, old_tip, tip or old_tip, conflicted=not tip)
