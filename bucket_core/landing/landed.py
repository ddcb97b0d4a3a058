"""Finding a task that has landed, and which part of the base's history is its work."""

from __future__ import annotations

from ..git.landing_log import Landing, landed_by
from ..git.merges import reversed_onto
from ..git.objects import read_commit, with_file
from ..model.message import TASK_TRAILER
from ..model.state import TaskState
from ..model.task import Task, bucket_in
from ..rules.graph import Backlog
from ..store.source import Source
from ..system.errors import BucketError


def find_landed_task(source: Source, backlog: Backlog, name: str) -> Task:
    """A bucket of `ask`, or a task whose file is gone, is known only by its commit."""
    if backlog.resolve(name) in backlog.tasks:
        return source.find(name, backlog)
    landings = source.landings.all()
    if renamed := [task_id for task_id in backlog.tasks.keys() & landings if landings[task_id].former_id == name]:
        return source.find(renamed[0], backlog)
    buckets = [task_id for task_id in landings if bucket_in(task_id) == name]
    if len(buckets) > 1:
        raise BucketError(f"several plans have landed a `{name}`. Name one of: {', '.join(buckets)}")
    task_id = buckets[0] if buckets else name
    if not (landing := source.landings.last(task_id)):
        return source.find(name, backlog)
    subject = read_commit(source.base.git, landing.commit).message.partition("\n")[0]
    unlisted = None if bucket_in(task_id) else source.view(task_id)  # a source may leave closed tasks out
    return unlisted or Task(id=task_id, title=subject)


class LandedChange:
    def __init__(self, source: Source, task_id: str, landing: Landing) -> None:
        self.source, self.git, self.task_id, self.landing = source, source.base.git, task_id, landing
        self.landed_as = landing.former_id or task_id

    def span(self, state: TaskState) -> tuple[str, str] | None:
        """The files before it, and the commit after; `None` if its work cannot be told from a person's.

        A person may have amended or squashed more into the base's commit. `state` is that of `landed_as`.
        """
        git = self.git
        if state.landed == self.landing.commit and (whole := self.own_commit(state.landed)):
            return whole
        if self._was_built_again(state.landed):
            state = TaskState()
        as_made, as_it_is = (self.own_commit(commit) for commit in (state.landed, self.landing.commit))
        if as_made and as_it_is:
            tree, conflicts = reversed_onto(git, *as_made, self.landing.commit)
            its_lines_were_amended = conflicts and set(git.changed(*as_it_is)) <= set(git.changed(*as_made))
            is_another_clones = tree == git.tree(self.landing.commit)
            if its_lines_were_amended or is_another_clones:
                return as_it_is
        if as_made:
            return as_made
        known = set(state.attempt.paths)
        if as_it_is and all(p in known or not (known or self.source.is_task_file(p)) for p in git.changed(*as_it_is)):
            return as_it_is
        tip, start = state.attempt.tip, state.attempt.onto
        fork = git.run("merge-base", start, tip).text if tip and start else ""
        return (fork, tip) if fork else None

    def _was_built_again(self, recorded: str) -> bool:
        """In another clone: the base has the landing that the journal knows, and then a later one."""
        if recorded == self.landing.commit or not recorded or not (since := read_commit(self.git, recorded).authored):
            return False
        named = (f"--grep={TASK_TRAILER}: {self.landed_as}", "--fixed-strings")
        earlier = (read_commit(self.git, c) for c in self.git("rev-list", *named, f"{self.landing.commit}^@").split())
        return any(self.landed_as in landed_by(commit.message) and commit.authored >= since for commit in earlier)

    def own_commit(self, commit: str) -> tuple[str, str] | None:
        """If it lands this task alone: the files before it, and itself."""
        if not commit or landed_by(read_commit(self.git, commit).message) != [self.landed_as]:
            return None
        parent = self.git.resolve(f"{commit}^")
        return (self._with_own_file_of(commit, parent), commit) if parent else None

    def _with_own_file_of(self, commit: str, parent: str) -> str:
        """Closing the task's file is no part of its work."""
        tree = parent
        for path in filter(self.source.is_task_file, self.git.changed(parent, commit)):
            entry = self.source.landings.tasks.at(commit, path) if self.git.resolve(f"{parent}:{path}") else None
            if entry and entry.id == self.landed_as and self.source.can_update:
                tree = with_file(self.git, tree, path, self.git.read(f"{commit}:{path}") or b"")
        return tree
