"""Keeping open pull requests fresh: each is merged with the newest base and verified again, with no agent call."""

from __future__ import annotations

import shlex
from collections.abc import Collection
from dataclasses import replace

from ..attempt.calls import timed
from ..git.base import Refused
from ..git.merges import trial_merge
from ..git.shelf import task_ref
from ..model.results import PullUpdated
from ..model.state import PullRequest
from ..model.task import REVIEW, Task
from ..rules.graph import Backlog
from ..system.text import abridged, listing
from ..verify.verifier import Verifier
from .open import Proposer
from .stack import lowest_first, public_name
from .stale import tips_in, what_moved


class Refresher:
    def __init__(self, proposer: Proposer, verifier: Verifier) -> None:
        self.proposer, self.verifier, self.stacks = proposer, verifier, proposer.stacks
        self.host, self.base, self.git = proposer.host, proposer.base, proposer.git

    def due(self, backlog: Backlog, skipped: Collection[str]) -> Task | None:
        """The lowest in its stack first."""
        pulls = self.stacks.all()
        for name in lowest_first(pulls):
            task, pull = backlog.tasks.get(name), pulls[name]
            is_open = task and task.status == REVIEW and not pull.unpulled and self.base.is_named(pull.base)
            if is_open and name not in skipped and what_moved(self.stacks.source, pull, pulls):
                return task
        return None

    def refresh(self, task: Task) -> PullUpdated:
        pull, base = self.stacks.get(task.id), self.base.tip()
        tip = new = self.stacks.tip_of(pull)
        try:
            stale = self._fault(task, base, tip)
            if not stale and (not pull.url or pull.note):  # a branch that is as the forge has it stays so
                new = self.stacks.tidied(task, tip) or tip
        except Refused as why:
            stale = str(why)
        if new != pull.tip:
            self.git.set_ref(task_ref("pin", task.id), new)
        has_news = pull.url and bool(stale) != bool(pull.stale)
        if has_news and self.stacks.published(public_name(task.id, pull.branch)) == new:
            self._tell_the_forge(task, replace(pull, stale=stale))
        fields = {
            "onto": self.stacks.starts.fork(task.id, base, new),
            "tip": new,
            "stale": stale,
            "tried_on": base,
            "tried_with": tips_in(self.git, pull, self.stacks.all()),
        }
        return PullUpdated(fields, moved_from=tip if new != tip else None)

    def _fault(self, task: Task, base: str, tip: str) -> str:
        """Why merging it now would not do."""
        onto, name = self.stacks.foundation(task, base), self.base.name
        advice = f"`bucket pr revise {shlex.quote(task.id)}` has its agent put that right."
        tree, conflicts = self.stacks.starts.merged(task.id, onto, tip)
        if conflicts:
            return f"it conflicts with {name} in {self.host.shown(listing(conflicts))}. {advice}"
        if tree == self.git.tree(onto):
            return f"{name} has all of it already"
        with timed(self.host, task.id, "verify", 0):
            failure = self.verifier.verify_for(task, trial_merge(self.git, tree, onto), onto).failure
        return failure and f"verify fails on it merged with {name}. {advice}\n{abridged(self.host.shown(failure))}"

    def _tell_the_forge(self, task: Task, pull: PullRequest) -> None:
        if note := self.proposer.described_again(task.id, pull):
            self.host.notice(f"the description of {pull.url} could not be brought up to date: {note}")
