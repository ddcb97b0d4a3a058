"""Taking a landed task out of the base again, with a commit that is verified like any other."""

from __future__ import annotations

import shlex
from bisect import bisect_left
from collections.abc import Iterable
from typing import NoReturn

from ..git.landing_log import Landing
from ..git.merges import reversed_onto, trial_merge
from ..model.message import UNDO_TRAILER, Message
from ..model.state import TaskState
from ..model.task import BLOCKED, Task, TaskUpdate
from ..rules.graph import dependents
from ..rules.messages import wrapped
from ..system.errors import BucketError, Declined
from ..system.git import Merged
from ..system.text import listing, one_line
from ..verify.verifier import Verifier
from .history import History, Made
from .landed import LandedChange
from .queue import TRIES


class Undo:
    def __init__(self, history: History, verifier: Verifier, task: Task, state: TaskState, landing: Landing) -> None:
        """`state` is that of the id under which it landed."""
        self.history, self.verifier, self.task, self.landing = history, verifier, task, landing
        self.base, self.git, self.source = history.base, history.git, history.writer.source
        self.change = LandedChange(self.source, task.id, landing)
        if not (span := self.change.span(state)):
            raise BucketError(
                f"Bucket cannot tell which part of {landing.commit[:10]} is the work of {task.id}. "
                "Take it out with git."
            )
        self.before, self.after = span

    def run(self, why: str, reason: str, planned: Iterable[Task]) -> str:
        """Returns the commit. `why` is for its message and `reason` for the task. No source lists what is `planned`."""
        for _ in range(TRIES):
            tip = self.base.tip()
            later = self._landed_later(tip)
            if needing := self._declared_needs(later, planned):
                self._refuse(needing, "depend on it")
            tree, conflicts = self._without_it(tip)
            if conflicts:
                what = f"changed the same lines of {listing(conflicts)}"
                self._refuse([name for name, commit in later.items() if self._touches(commit, conflicts)], what)
            if tree == self.git.tree(tip):
                raise Declined(f"there is nothing to undo: {self.base.name} has none of the work of {self.task.id}")
            made = self._commit(tip, tree, why, reason)
            if failure := self._failure(made.commit):
                self._refuse(self._first_to_need_it(later), "need its code", f"Without it, verify fails: {failure}")
            with self.base.writing():
                if self.history.advance(tip, [made]):
                    return made.commit
        raise Declined(f"{self.task.id} was not undone, because {self.base.name} kept moving")

    def _without_it(self, commit: str) -> Merged:
        return reversed_onto(self.git, self.before, self.after, commit)

    def _landed_later(self, tip: str) -> dict[str, str]:
        """Each task with its commit, oldest first."""
        span = self.git("rev-list", "--topo-order", "--reverse", f"{self.landing.commit}..{tip}").split()
        place = {commit: number for number, commit in enumerate([self.landing.commit, *span])}
        landed = {name: landing for name, landing in self.source.landings.all().items() if not landing.lost}
        left_out = {self.task.id, *(landing.former_id for landing in landed.values())}
        later = {name: its.commit for name, its in landed.items() if its.commit in place and name not in left_out}
        return dict(sorted(later.items(), key=lambda pair: place[pair[1]]))

    def _declared_needs(self, later: dict[str, str], planned: Iterable[Task]) -> list[str]:
        backlog = self.source.read()
        unlisted = filter(None, (self.source.view(name) for name in later if name not in backlog.tasks))
        needs: dict[str, list[str]] = {self.task.id: []}
        for task in [*backlog.tasks.values(), *map(backlog.resolved, unlisted), *planned]:
            needs.setdefault(task.id, []).extend(task.depends_on)
            if task.parent:
                needs.setdefault(backlog.resolve(task.parent), []).append(task.id)
        needing = dependents(needs, self.task.id)
        return [name for name in later if name in needing]

    def _touches(self, commit: str, paths: Iterable[str]) -> bool:
        return bool(set(paths).intersection(self.git.changed(f"{commit}^", commit)))

    def _first_to_need_it(self, later: dict[str, str]) -> list[str]:
        """Found by halving: the first commit that passes verify with this task, and fails without it."""

        def fails_without_it(commit: str) -> bool:
            tree, conflicts = self._without_it(commit)
            return bool(conflicts or self._failure(trial_merge(self.git, tree, commit)))

        names = list(later)
        first = bisect_left(names, True, key=lambda name: fails_without_it(later[name]))
        if first == len(names):
            return []
        commit = later[names[first]]
        return [] if fails_without_it(f"{commit}^") or self._failure(commit) else [names[first]]

    def _failure(self, commit: str) -> str:
        return self.verifier.verify_as_base(self.git.resolve(commit) or commit).failure

    def _commit(self, parent: str, tree: str, why: str, reason: str) -> Made:
        task, committer = self.task, self.history.committer
        title = one_line(task.title or task.id, 60)
        summary = title if committer.usual_style.conventional else f'Revert "{title}"'
        whole = self.change.own_commit(self.landing.commit)
        is_all_of_it = whole and self.git.changed(*whole) == self.git.changed(self.before, self.after)
        parts = [wrapped(why), f"This reverts commit {self.landing.commit}." if is_all_of_it else ""]
        message = Message(
            summary, "\n\n".join(filter(None, parts)), "revert", (f"{UNDO_TRAILER}: {self.change.landed_as}",)
        )
        return self.history.commit(task, parent, tree, committer.texts(task, message), TaskUpdate(BLOCKED, reason))

    def _refuse(self, names: list[str], what: str, detail: str = "") -> NoReturn:
        if names:
            commands = " && ".join(f"bucket undo {shlex.quote(name)}" for name in reversed(names))
            why = f"later tasks {what}: {', '.join(names)}. Undo those first:\n  {commands}"
        else:
            why = f"commits of yours {what}. Take it out with git." if not detail else f"{self.base.name} would be red"
        raise Declined(f"{self.task.id} was not undone, because {why}\n{detail}".strip())
