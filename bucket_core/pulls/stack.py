"""Where a pull request's branch starts: the trunk, and the open pull requests that it builds on."""

from __future__ import annotations

from ..git.base import Base
from ..model.state import PullRequest
from ..model.task import Task
from ..project.blame import Returns
from ..store.source import Source
from ..store.states import States
from ..system.errors import BucketError
from ..system.globs import matches


class Stacks:
    def __init__(self, source: Source, states: States, base: Base) -> None:
        self.source, self.states, self.base = source, states, base
        self.project, self.git = source.project, base.git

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

    def published_base(self) -> str | None:
        if "forge" not in self.project.seats:
            return None
        commit: str | None = self.project.ask(
            "forge", "bucket_published_commit", Returns(str | None), branch=self.base.name
        )
        return commit

    def trunk(self) -> str:
        """The base without Bucket's own unpushed task-file commits, so that a branch from here can be pushed."""
        tip = self.base.tip()
        if published := self.published_base():
            shared = self.git.run("merge-base", tip, published).text
            if shared and all(matches(path, self.source.paths) for path in self.git.changed(shared, tip)):
                return shared
        return tip

    def hold(self, task_id: str, tip: str) -> None:
        """Remember the branch's commits, so that they cannot ride in on another."""
        self.states.journal.hold(task_id, self.git.commits(tip, f"^{self.base.tip()}"))
