"""Committing the task files that Bucket has changed. The commit is made elsewhere, and the checkout only takes it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from ..model.message import Message
from ..model.task import Task
from ..rules.messages import wrapped
from ..system.errors import Misconfigured
from ..system.files import staging_path
from ..system.git import GitError, literal
from ..system.text import one_line, tail
from .base import Refused
from .committing import Committer, MessageRefused
from .objects import read_commit, with_file

KIND = "chore(tasks)"
CANNOT_COMMIT = (GitError, MessageRefused, Misconfigured)


class TaskFiles:
    def __init__(self, committer: Committer, task_in: Callable[[str], Task]) -> None:
        self.committer, self.task_in = committer, task_in
        self.base, self.pool, self.host, self.git = committer.base, committer.pool, committer.host, committer.git
        self.journal, self.root = self.base.journal, self.base.config.root

    @contextmanager
    def editing(self, path: str, summary: str) -> Iterator[None]:
        """Wraps a write to a task file. `commit` commits it, unless a person's own edits are in it too."""
        with self.base.writing():
            edits: dict[str, str] = self.journal.recall("task-edits") or {}
            if path in edits or self._as_committed(path):
                self.journal.note("task-edits", edits | {path: summary})
            yield

    def _as_committed(self, path: str) -> bool:
        return self.base.is_as_committed(self.root / path, f"HEAD:{path}")

    def commit(self) -> None:
        """One commit for all the task files that Bucket has changed since the last, or with a template one each."""
        if not self.journal.recall("task-edits") and not self.journal.recall("checkout-write"):
            return
        with self.base.writing():
            edits: dict[str, str] = self.journal.recall("task-edits") or {}
            for path in edits:
                staging_path((self.root / path).resolve()).unlink(missing_ok=True)
            edits = {path: summary for path, summary in edits.items() if self._is_to_commit(path)}
            groups = (
                [{path: summary} for path, summary in edits.items()] if self.host.config.commit_message else [edits]
            )
            for group in filter(None, groups):
                try:
                    self._commit(group)
                except Refused:
                    return
                except CANNOT_COMMIT as error:
                    if ".lock'" in str(error) or "No space left" in str(error):
                        return
                    self.host.notice(f"{', '.join(group)} changed but could not be committed: {tail(str(error), 1000)}")
            self.journal.note("task-edits", None)

    def _is_to_commit(self, path: str) -> bool:
        committed = self.git.resolve(f"HEAD:{path}")
        same_on_base = committed and self.base.name and committed == self.git.resolve(f"{self.base.ref}:{path}")
        return bool(same_on_base) and (self.root / path).exists() and not self._as_committed(path)

    def _commit(self, edits: dict[str, str]) -> None:
        parent, checkout = self.base.tip(), self.base.checkout()
        written = {path: (self.root / path).read_bytes() for path in edits}
        tree = self._tree_with(parent, edits)
        task = self.task_in(next(iter(edits))) if self.host.config.commit_message else Task(id="tasks")
        commit = self._commit_of(parent, tree, task, list(edits.values()))
        if self.base.tip() != parent or self.base.checkout() != checkout:
            raise Refused
        untouched = [path for path in edits if (self.root / path).read_bytes() == written[path]]
        if checkout == self.root:
            self._take(parent, commit, edits, [path for path in self.git.changed(tree, commit) if path in untouched])
            return
        # The user has switched branch since the write, and git has carried it along.
        self.base.advance(parent, commit)
        if untouched:
            with self.base.journalled(self.root):
                self.git.run("checkout", "-q", "HEAD", "--", *literal(untouched))

    def _take(self, parent: str, commit: str, paths: Iterable[str], reformatted: list[str]) -> None:
        """The checkout has the files already, so only its index and the base move."""
        self.base.expect(commit)
        with self.base.journalled(self.root):
            staging = self.git.run("reset", "-q", "--no-refresh", commit, "--", *literal(paths))
            move = ("update-ref", "-m", "bucket: update tasks", self.base.ref, commit, parent)
            moving = staging if staging.code else self.git.run(*move)
            if not moving.code and reformatted:
                self.git.run("checkout", "-q", commit, "--", *literal(reformatted))
            if moving.code and not staging.code:
                self.git.run("reset", "-q", "--", *literal(paths))
        if moving.code:
            raise Refused
        self.base.tip()  # or the next to ask would wait for the lock

    def commit_to_base(self, task: Task, summary: str, edit: Callable[[bytes], bytes | None]) -> None:
        """Change a task's file on the base, and leave the branch that is checked out alone."""
        assert task.path
        with self.base.writing():
            parent, name = self.base.tip(), self.base.name
            before = self.git.read(f"{parent}:{task.path}")
            if before is None or (after := edit(before)) is None:
                raise Refused(f"Bucket writes no status into another branch than {name}. Switch to {name}.")
            if after == before:
                return
            try:
                commit = self._commit_of(parent, with_file(self.git, parent, task.path, after), task, [summary])
            except CANNOT_COMMIT as error:
                raise Refused(f"{task.path} could not be committed to {name}: {tail(str(error), 1000)}") from None
            self.base.advance(parent, commit)

    def _commit_of(self, parent: str, tree: str, task: Task, summaries: list[str]) -> str:
        """A hook may reformat the task files and the message. What it adds beyond them is unverified, and left out."""
        paths = self.git.changed(parent, tree)
        commit = self.committer.commit(parent, tree, self.committer.texts(task, _message(summaries, paths)))
        if set(self.git.changed(parent, commit)) <= set(paths):
            return commit
        message = read_commit(self.git, commit).message
        return self.git.commit_tree(self._tree_with(parent, paths, commit), [parent], message, self.host.hook_timeout)

    def _tree_with(self, parent: str, paths: Iterable[str], source: str = "") -> str:
        """The parent's tree, with these files as they are in the checkout or else in the commit `source`."""
        index = self.host.config.state_dir / "task-index"
        for leftover in (index, index.with_suffix(".lock")):
            leftover.unlink(missing_ok=True)
        git = self.git.at(self.root, {"GIT_INDEX_FILE": str(index)})
        plain = ("-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false", "-c", "core.fsmonitor=false")
        git(*plain, "read-tree", parent)
        if source:
            git(*plain, "reset", "-q", "--no-refresh", source, "--", *literal(paths))
        else:
            git(*plain, "update-index", "--add", "--", *paths)
        return git(*plain, "write-tree")


def _message(summaries: list[str], paths: list[str]) -> Message:
    lines = list(map(one_line, summaries))
    if len(lines) <= 2:
        return Message(", and ".join(lines), wrapped(f"Bucket wrote this to {' and '.join(paths)}."), KIND)
    return Message(f"update the status of {len(lines)} tasks", "\n".join(f"- {line}" for line in lines), KIND)
