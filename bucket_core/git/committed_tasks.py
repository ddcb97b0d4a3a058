"""Tasks as commits have them, and which of them got another id when their file was renamed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ..model.task import Problem, Task
from ..system.git import Git, literal
from ..system.globs import folder_of, matches

MOST_COMMITS = 1000
Parser = Callable[[str, bytes], Task | Problem | None]


class Rename(NamedTuple):
    old_id: str
    new_id: str
    commit: str


class CommittedTasks:
    def __init__(self, git: Git, patterns: Sequence[str], parse: Parser) -> None:
        self.git, self.patterns, self.parse = git, patterns, parse

    def is_task_file(self, path: str) -> bool:
        return matches(path, self.patterns)

    def at(self, commit: str, path: str | None) -> Task | None:
        content = self.git.read(f"{commit}:{path}") if path else None
        entry = self.parse(path, content) if path and content else None
        return entry if isinstance(entry, Task) else None

    def renames(self, since: str, tip: str) -> Iterator[Rename]:
        """Oldest first. Without `since`, those of the last commits."""
        git = self.git
        if not self.patterns or (since and not self._any_is_new(since, tip)):
            return
        commits = git("rev-list", f"-{MOST_COMMITS}", "--topo-order", "--reverse", f"{since}..{tip}" if since else tip)
        folders = literal(folder_of(pattern) or "." for pattern in self.patterns)
        options = ("--stdin", "-r", "-z", "-M", "--diff-filter=R", "--name-status")
        fields, commit = iter(git("diff-tree", *options, "--", *folders, stdin=f"{commits}\n").split("\0")), ""
        for field in fields:
            if not field.startswith("R"):
                commit = field
            elif rename := self._rename(commit, next(fields), next(fields)):
                yield rename

    def _any_is_new(self, since: str, tip: str) -> bool:
        paths = filter(self.is_task_file, self.git.changed(since, tip))
        return not all(self.git.resolve(f"{since}:{path}") for path in paths)

    def _rename(self, commit: str, old_path: str, new_path: str) -> Rename | None:
        """Git also pairs a task that was deleted with a new one of much the same text."""
        if old_path.rpartition("/")[2] == new_path.rpartition("/")[2]:
            return None
        old, new = self.at(f"{commit}^", old_path), self.at(commit, new_path)
        if not old or not new or old.id == new.id or old.status != new.status:
            return None
        return Rename(old.id, new.id, commit) if old.title == new.title or old.body == new.body else None
