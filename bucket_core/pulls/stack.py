"""Where a pull request's branch starts: the trunk, and the open pull requests that it builds on."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache

from ..git.base import Refused
from ..git.committing import Committer
from ..git.shelf import task_ref
from ..git.starts import Starts
from ..model.state import PullRequest
from ..model.task import Task
from ..project.blame import Returns
from ..rules.graph import waves
from ..store.source import Source
from ..store.states import States
from ..system.errors import BucketError
from ..system.text import safe_name


def public_name(task_id: str, branch: str) -> str:
    return branch if branch.startswith("bucket/") else f"bucket/{safe_name(task_id)}"


def lowest_first(pulls: Mapping[str, PullRequest]) -> list[str]:
    """Each comes after those that it stacks on."""
    return [name for wave in waves({name: pull.stacked_on for name, pull in pulls.items()}) for name in wave]


class Stacks:
    def __init__(self, source: Source, states: States, starts: Starts, committer: Committer) -> None:
        self.source, self.states, self.starts, self.committer = source, states, starts, committer
        self.project, self.base, self.git = source.project, starts.base, starts.git
        self.combine = lru_cache(maxsize=256)(self.git.combine)
        """The same commits give the same merge, so that a branch need take it only once."""

    def all(self) -> dict[str, PullRequest]:
        return {name: state.pull for name, state in self.states.unfinished().items() if state.pull}

    def get(self, task_id: str) -> PullRequest:
        if not (pull := self.states.get(task_id).pull):
            raise BucketError(f"`{task_id}` has no open pull request. `bucket pr list` shows those that are.")
        return pull

    def among(self, names: list[str] | tuple[str, ...]) -> dict[str, PullRequest]:
        pulls = {name: self.states.get(name).pull for name in names}
        return {name: pull for name, pull in pulls.items() if pull}

    def tip_of(self, pull: PullRequest) -> str:
        return self.git.tip_of(pull.branch) or pull.tip

    def tips_below(self, task: Task) -> dict[str, str]:
        return {name: self.tip_of(pull) for name, pull in self.among(task.depends_on).items()}

    def published(self, branch: str) -> str | None:
        if "forge" not in self.project.seats:
            return None
        commit: str | None = self.project.ask("forge", "bucket_published_commit", Returns(str | None), branch=branch)
        return commit

    def trunk(self) -> str:
        """The base without Bucket's own unpushed task-file commits, so that a branch from here can be pushed."""
        tip = self.base.tip()
        if published := self.published(self.base.name):
            shared = self.git.run("merge-base", tip, published).text
            if shared and all(map(self.source.is_task_file, self.git.changed(shared, tip))):
                return shared
        return tip

    def foundation(self, task: Task, trunk: str = "") -> str:
        """A commit with all that the task's pull request should build on as things stand."""
        below = self.tips_below(task)
        if not (onto := self.combine(*below.values(), trunk or self.trunk())):
            conflict = "which conflict with each other or" if len(below) > 1 else "which conflicts with"
            raise Refused(f"it stacks on {', '.join(below)}, {conflict} {self.base.name}")
        return onto

    def hold(self, task_id: str, tip: str) -> None:
        """Remember the branch's own commits, so that they cannot ride in on another."""
        self.states.journal.hold(task_id, self.starts.own_commits(task_id, self.base.tip(), tip))

    def tidied(self, task: Task, tip: str, catch_up: bool = False) -> str | None:
        """Make the branch safe to merge with plain git: it brings the task's own change and nothing else.

        Returns its tip, or `None` if it conflicts or is checked out. With `catch_up` it gets the newest work too.
        """
        git, starts, branch = self.git, self.starts, self.base.config.branch_of(task.id)
        onto = self.foundation(task)
        clean = starts.is_clean(task.id, onto, tip)
        if clean and (not catch_up or git.contains(tip, onto)):
            return tip
        if git.checkout_of(branch):
            return None
        if clean:
            new = git.combine(tip, onto, message=self.committer.text_of_step(task, "resolve"))
        else:
            public = self._public_part(task.id, branch, tip)
            new = starts.transplanted(
                task.id, onto, tip, self.committer.text_of_step(task, "resolve" if public else "implement"), public
            )
        if new:
            old = git.tip_of(branch) and tip
            commands = f"update refs/heads/{branch} {new} {old or ''}".strip()
            git(
                "update-ref",
                "-m",
                "bucket",
                "--stdin",
                stdin=f"{commands}\nupdate {task_ref('start', task.id)} {onto}\n",
            )
            self.hold(task.id, new)
        return new

    def _public_part(self, task_id: str, branch: str, tip: str) -> str | None:
        pull = self.states.get(task_id).pull
        pushed = self.published(public_name(task_id, branch)) or (
            pull.tip if pull and pull.url and not pull.note else None
        )
        return self.git.run("merge-base", pushed, tip).text or None if pushed else None
