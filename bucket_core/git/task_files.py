"""Committing the task files that Bucket has changed. The commit is made elsewhere, and the checkout only takes it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from ..system.files import staging_path
from ..system.git import GitError, Result, literal
from ..system.text import one_line, tail
from .base import Base, Refused
from .pool import Pool
from .transfer import Leak
from .worktree import has_commit_hooks


class TaskFiles:
    def __init__(self, base: Base, pool: Pool) -> None:
        self.base, self.pool, self.host, self.git = base, pool, pool.host, base.git
        self.journal, self.root = base.journal, base.config.root

    @contextmanager
    def editing(self, path: str, summary: str) -> Iterator[None]:
        """Wraps a write to a task file. `commit` commits it, unless a person's own edits are in it too."""
        with self.base.writing():
            edits: dict[str, str] = self.journal.recall("task-edits") or {}
            if path in edits or self._as_committed(path):
                self.journal.note("task-edits", edits | {path: summary})
            yield

    def _as_committed(self, path: str) -> bool:
        file, committed = self.root / path, self.git.read(f"HEAD:{path}")
        if committed is None or not file.is_file():
            return False
        return file.read_bytes().replace(b"\r\n", b"\n") == committed.replace(b"\r\n", b"\n")

    def commit(self) -> None:
        """One commit for all the task files that Bucket has changed since the last."""
        if not self.journal.recall("task-edits") and not self.journal.recall("checkout-write"):
            return
        with self.base.writing():
            edits: dict[str, str] = self.journal.recall("task-edits") or {}
            for path in edits:
                staging_path((self.root / path).resolve()).unlink(missing_ok=True)
            edits = {p: text for p, text in edits.items() if (self.root / p).exists() and not self._as_committed(p)}
            try:
                if edits and self.base.checkout() == self.root:
                    self._commit(edits)
            except Refused:
                return
            except (GitError, Leak) as error:
                if ".lock'" in str(error) or "No space left" in str(error):
                    return
                self.host.notice(f"{', '.join(edits)} changed but could not be committed: {tail(str(error), 1000)}")
            self.journal.note("task-edits", None)

    def _commit(self, edits: dict[str, str]) -> None:
        parent, message = self.base.tip(), _message(edits.values())
        written = {path: (self.root / path).read_bytes() for path in edits}
        tree = self._tree_with(parent, edits)
        if has_commit_hooks(self.host):
            commit = self._commit_with_hooks(parent, tree, message)
        else:
            commit = self.git.commit_tree(tree, [parent], message, self.host.hook_timeout)
        if self.base.tip() != parent or self.base.checkout() != self.root:
            raise Refused
        reformatted = [p for p in self.git.changed(tree, commit) if (self.root / p).read_bytes() == written[p]]
        self.base.expect(commit)
        with self.base.journalled(self.root):
            staging = self.git.run("reset", "-q", "--no-refresh", commit, "--", *literal(edits))
            moving = staging if staging.code else self._move_base(parent, commit)
            if not moving.code and reformatted:
                self.git.run("checkout", "-q", commit, "--", *literal(reformatted))
            if moving.code and not staging.code:
                self.git.run("reset", "-q", "--", *literal(edits))
        if moving.code:
            raise Refused

    def _move_base(self, old: str, new: str) -> Result:
        return self.git.run("update-ref", "-m", "bucket: update tasks", self.base.ref, new, old)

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

    def _commit_with_hooks(self, parent: str, tree: str, message: str) -> str:
        """A hook may reformat the task files and the message. What it adds beyond them is unverified, and left out."""
        with self.pool.for_hooks(parent) as worktree:
            worktree.git("read-tree", "-u", "--reset", tree)
            for _ in range(2):  # a formatting hook fixes the files and fails the first time
                if not (result := worktree.committing("commit", "-q", "-a", "-m", message)).code:
                    break
            if result.code:
                raise GitError(result.output)
            commit = worktree.head()
            worktree.bring_back(commit, [parent])
        paths = self.git.changed(parent, tree)
        if set(self.git.changed(parent, commit)) <= set(paths) and self.git.resolve(f"{commit}^") == parent:
            return commit
        message = self.git("log", "-1", "--no-show-signature", "--format=%B", commit)
        return self.git.commit_tree(self._tree_with(parent, paths, commit), [parent], message, self.host.hook_timeout)


def _message(summaries: Iterable[str]) -> str:
    lines = [one_line(text) for text in summaries]
    if len(lines) == 1:
        return f"chore(tasks): {lines[0]}\n"
    return f"chore(tasks): update {len(lines)} tasks\n\n" + "".join(f"- {line}\n" for line in lines)
