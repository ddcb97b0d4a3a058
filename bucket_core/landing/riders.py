"""Work that only a person may merge must not ride in on another task."""

from __future__ import annotations

import tempfile
from functools import cache, partial

from ..git.shelf import tip_of_work
from ..git.starts import Starts
from ..model.results import NeedsPerson
from ..rules.riding import FileChange, Files, Lines, carries
from ..store.states import States

LARGEST_TEXT = 2**20
MOST_COMMITS, MOST_SOUGHT = 50, 200
ANYONES = (".gitignore", ".gitkeep")
"""Two agents often write just the same in these."""


class Riders:
    def __init__(self, states: States, starts: Starts) -> None:
        self.states, self.starts, self.git = states, starts, starts.git
        self._held_work: dict[str, tuple[str, list[Files]]] = {}

    def find(self, task_id: str, tip: str, parent: str, tree: str) -> NeedsPerson | None:
        """`tree` is `parent` with the task's change."""
        journal = self.states.journal
        pull_only = [name for name, state in self.states.unfinished().items() if state.pull_only]
        others = [name for name in dict.fromkeys([*pull_only, *journal.holders()]) if name != task_id]
        if not others:
            return None
        holder = journal.holder(self.starts.own_commits(task_id, parent, tip))
        if holder not in others:
            # Many pull requests may share the same boilerplate with it, and the base is searched for that once.
            ours, not_in_base = self._files(parent, tree), cache(partial(self._not_in, parent))
            holder = next(
                (name for name in others if any(carries(ours, work, not_in_base) for work in self._work_of(name))), None
            )
        return NeedsPerson(f"it holds work of {holder}, which only a person may merge") if holder else None

    def _work_of(self, task_id: str) -> list[Files]:
        """Its whole change, and that of each of its commits."""
        git, base = self.git, self.starts.base
        if not (tip := tip_of_work(git, base.config, task_id)):
            return []
        if self._held_work.get(task_id, ("", []))[0] != tip:
            commits = self.starts.own_commits(task_id, base.tip(), tip)[-MOST_COMMITS:]
            spans = [(self.starts.fork(task_id, base.tip(), tip), tip), *((git.resolve(f"{c}^"), c) for c in commits)]
            self._held_work[task_id] = (tip, [self._files(old, new) for old, new in dict.fromkeys(spans) if old])
        return self._held_work[task_id][1]

    def _files(self, old: str, new: str) -> Files:
        files = {}
        for path in self.git.changed(old, new):
            if path.rpartition("/")[2] in ANYONES:
                continue
            before, after = f"{old}:{path}", f"{new}:{path}"
            change = FileChange(self.git.resolve(after), self.git.size(after))
            old_lines, new_lines = self._lines(before), self._lines(after)
            files[path] = change._replace(added=new_lines - old_lines, removed=old_lines - new_lines)
        return files

    def _lines(self, name: str) -> Lines:
        content = self.git.read(name) if self.git.size(name) <= LARGEST_TEXT else None
        if not content or b"\0" in content:
            return frozenset()
        return frozenset(filter(None, map(bytes.strip, content.splitlines())))

    def _not_in(self, commit: str, lines: Lines) -> Lines:
        """A licence header, say, is in every new file."""
        sought = frozenset(sorted(lines, key=len)[-MOST_SOUGHT:])
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(b"\n".join(sought))
            found = self.git.run("grep", "-hoIF", "--no-color", "--no-line-number", "-f", file.name, commit, "--")
        return sought - set(found.data.splitlines())
