"""Where each task's branch started, so that its own change can be told from the history beneath it."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ..system.git import COMBINING, Merged
from .base import Base
from .merges import applied, taken_by, trial_merge
from .objects import read_commit
from .shelf import task_ref
from .status import reflog_of

MOST_REPLAYED = 100
MAKES_A_COMMIT = ("bucket", "commit", "cherry-pick", "revert")


class Starts:
    """A ref for each task names a commit that descends from all that its branch was built on.

    Git merges two commits from their common ancestor. After a rebase or a reset of the base, that is older than the
    branch's start, and whatever lies between would pass for the task's work. A bridge puts that right.
    """

    def __init__(self, base: Base, remembered: Callable[[str], Iterable[str]]) -> None:
        """`remembered` gives what the journal knows of a task's start."""
        self.base, self.git, self.remembered = base, base.git, remembered
        self._dropped: tuple[int, set[str]] = (-1, set())

    def bridge(self, task_id: str, onto: str, tip: str) -> str:
        """A commit with the files of `onto`, whose merge with `tip` adds the task's own change and nothing else."""
        git = self.git
        missing = [commit for commit in self._beneath(task_id, tip) if not git.contains(onto, commit)]
        if not missing:
            return onto
        if len(missing) == 1 and git.resolve(f"{missing[0]}^") == onto and git.tree(missing[0]) == git.tree(onto):
            return missing[0]
        return trial_merge(git, git.tree(onto), onto, *missing)

    def merged(self, task_id: str, onto: str, tip: str) -> Merged:
        """`onto`, with the task's own change."""
        return self.git.merge(self.bridge(task_id, onto, tip), tip)

    def taken_by(self, task_id: str, base: str, tip: str, since: str = "") -> str | None:
        """The commit with which the base took the task's own change, if it has."""
        return taken_by(self.git, base, self.bridge(task_id, base, tip), tip, since)

    def build_on(self, task_id: str, onto: str, tip: str) -> str:
        """Call before a branch takes anything in. Returns what it is to merge in place of `onto`."""
        return self.begin(task_id, self.bridge(task_id, onto, tip))

    def begin(self, task_id: str, start: str) -> str:
        if self.git.resolve(task_ref("start", task_id)) != start:
            self.git.set_ref(task_ref("start", task_id), start)
        return start

    def forget(self, task_id: str) -> None:
        if self.git.resolve(task_ref("start", task_id)):
            self.git("update-ref", "-d", task_ref("start", task_id))

    def fork(self, task_id: str, onto: str, tip: str) -> str:
        """The last commit of the branch that is not the task's own. Empty if there is none."""
        return self.git.run("merge-base", self.bridge(task_id, onto, tip), tip).text

    def own_commits(self, task_id: str, onto: str, tip: str) -> list[str]:
        """Oldest first, and without merges."""
        beneath = self._beneath(task_id, tip)
        if self.git.resolve(f"{tip}^") in (onto, *beneath) and not self.git.resolve(f"{tip}^2"):
            return [] if tip in (onto, *beneath) else [tip]
        return self.git("rev-list", "--no-merges", "--topo-order", "--reverse", tip, "--not", onto, *beneath).split()

    def _beneath(self, task_id: str, tip: str) -> list[str]:
        recorded = self.git.resolve(task_ref("start", task_id))
        known = [recorded] if recorded else [c for c in self.remembered(task_id) if c and self.git.resolve(c)]
        return list(dict.fromkeys([*known, *self._taken_in_by_hand(task_id, tip, known)]))

    def _taken_in_by_hand(self, task_id: str, tip: str, known: list[str]) -> list[str]:
        """Commits that the base has dropped since a person or an agent merged it in, or rebased onto it."""
        if not (dropped := self._dropped_from_base()):
            return []
        found = dropped.intersection(self.git.commits(tip, f"^{self.base.tip()}", *(f"^{c}" for c in known)))
        if found:  # the base may have had the task's own commits for a while
            moves = reflog_of(self.git, f"refs/heads/{self.base.config.branch_of(task_id)}")
            found -= {commit for commit, action in moves if action.startswith(MAKES_A_COMMIT)}
        return sorted(found - {tip})

    def _dropped_from_base(self) -> set[str]:
        tip, moves = self.base.tip(), self.base.foreign_moves
        if self._dropped[0] != moves:
            earlier = {commit for commit, _ in reflog_of(self.git, self.base.ref)}
            self._dropped = (moves, earlier.intersection(self.git.commits(*earlier, f"^{tip}")))
        return self._dropped[1]

    def is_clean(self, task_id: str, onto: str, tip: str) -> bool:
        """Whether a plain merge into `onto` would bring the task's own commits and no others."""
        if (bridge := self.bridge(task_id, onto, tip)) == onto:
            return True
        foreign = set(self.git.commits(tip, f"^{onto}")) - set(self.git.commits(tip, f"^{bridge}"))
        return all(read_commit(self.git, commit).message == COMBINING for commit in foreign)

    def transplanted(self, task_id: str, onto: str, tip: str, message: str, published: str | None = None) -> str | None:
        """The task's own commits, made again on `onto`; `None` on a conflict.

        What is `published` stays in the result's history, since Bucket never forces a push.
        """
        git = self.git
        tree, conflicts = self.merged(task_id, onto, tip)
        if conflicts:
            return None
        if published and not git.contains(onto, published):
            return git.commit_tree(tree, [published, onto], message)
        replayed = self._replayed(self.own_commits(task_id, onto, tip), onto)
        return replayed if replayed and git.tree(replayed) == tree else git.commit_tree(tree, [onto], message)

    def _replayed(self, commits: list[str], onto: str) -> str | None:
        if len(commits) > MOST_REPLAYED:
            return None
        for name in commits:
            parent, commit = self.git.resolve(f"{name}^"), read_commit(self.git, name)
            if not parent or not commit.author or (merged := applied(self.git, parent, name, onto)).conflicts:
                return None
            if merged.tree != self.git.tree(onto):
                onto = self.git.commit_tree(merged.tree, [onto], commit.message, env=commit.author_variables)
        return onto
