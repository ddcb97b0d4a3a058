"""Work that only a person may merge must not ride in on another task."""

from __future__ import annotations

import tempfile
from functools import partial

from ..git.shelf import task_ref
from ..git.starts import Starts
from ..model.results import NeedsPerson
from ..rules.riding import FileChange, Files, Lines, carries
from ..store.states import States

LARGEST_TEXT = 2**20


class Riders:
    def __init__(self, states: States, starts: Starts) -> None:
        self.states, self.starts, self.git = states, starts, starts.git
        self._held_work: dict[str, tuple[str, Files]] = {}

    def find(self, task_id: str, tip: str, parent: str, tree: str) -> NeedsPerson | None:
        """`tree` is `parent` with the task's change."""
        journal = self.states.journal
        pull_only = [name for name, state in self.states.unfinished().items() if state.pull_only]
        others = [name for name in dict.fromkeys([*pull_only, *journal.holders()]) if name != task_id]
        if not others:
            return None
        holder = journal.holder(self.starts.own_commits(task_id, parent, tip))
        if holder not in others:
            ours, not_in_base = self._files(parent, tree), partial(self._not_in, parent)
            holder = next((name for name in others if carries(ours, self._work_of(name), not_in_base)), None)
        return NeedsPerson(f"it holds work of {holder}, which only a person may merge") if holder else None

    def _work_of(self, task_id: str) -> Files:
        git, base = self.git, self.starts.base
        if not (tip := git.tip_of(base.config.branch_of(task_id)) or git.resolve(task_ref("pin", task_id))):
            return {}
        if self._held_work.get(task_id, ("", {}))[0] != tip:
            fork = git.run("merge-base", self.starts.bridge(task_id, base.tip(), tip), tip).text
            self._held_work[task_id] = (tip, self._files(fork, tip) if fork else {})
        return self._held_work[task_id][1]

    def _files(self, old: str, new: str) -> Files:
        files = {}
        for path in self.git.changed(old, new):
            before, after = f"{old}:{path}", f"{new}:{path}"
            change = FileChange(self.git.resolve(after), self.git.size(after), created=not self.git.resolve(before))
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
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(b"\n".join(sorted(lines, key=len)[-200:]))
            found = self.git.run("grep", "-hoIF", "--no-color", "--no-line-number", "-f", file.name, commit, "--")
        return lines - set(found.data.splitlines())
