"""The tasks as the base has them, while the user has another branch checked out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..git.base_branch import BaseBranch
from ..git.committed_tasks import Parser
from ..model.task import AUTONOMOUS, HUMAN_ONLY, OFF_BASE, READY, SUPERVISED, Problem, Task
from ..system.globs import folder_of, matches

STRICTNESS = (SUPERVISED, AUTONOMOUS, HUMAN_ONLY)
Entry = Task | Problem


class Difference(NamedTuple):
    """Between the commit that is checked out and the base."""

    head: str = ""
    tip: str = ""
    fork: str = ""
    paths: frozenset[str] = frozenset()
    on_base: Sequence[Entry] = ()


class BaseTasks:
    """A task file that is the same in both commits is left to the source, with any uncommitted edits."""

    def __init__(self, base: BaseBranch, patterns: Sequence[str], parse: Parser | None) -> None:
        self.base, self.git, self.patterns, self.parse = base, base.git, patterns, parse
        self._last = Difference()
        self._parsed: dict[tuple[str, str], Entry | None] = {}

    def difference(self) -> Difference:
        tip, head, last = self.base.find_tip(), self.git.resolve("HEAD"), self._last
        if not tip or not head:
            return Difference()
        if (head, tip) != (last.head, last.tip):
            paths = [path for path in self.git.changed(head, tip) if matches(path, self.patterns)]
            fork = self.git.run("merge-base", head, tip).text if paths else ""
            on_base = [entry for path in paths if (entry := self._at(tip, path))]
            self._last = last = Difference(head, tip, fork, frozenset(paths), on_base)
        return last

    def _at(self, commit: str, path: str) -> Entry | None:
        if not self.parse or not commit or not (blob := self.git.resolve(f"{commit}:{path}")):
            return None
        if (path, blob) not in self._parsed:
            self._parsed[path, blob] = self.parse(path, self.git.read(blob) or b"")
        return self._parsed[path, blob]

    def listing(self, list_ours: Callable[[], list[Entry]]) -> list[Entry]:
        difference = self.difference()
        listed = [] if self._has_no_folder(difference) else list_ours()
        if not self.parse:
            return [self._not_comparable(entry, difference) if isinstance(entry, Task) else entry for entry in listed]
        ours = {entry.id: entry for entry in listed if isinstance(entry, Task) and entry.path in difference.paths}
        entries = [entry for entry in listed if _file_of(entry) not in difference.paths]
        for theirs in difference.on_base:
            if isinstance(theirs, Task):
                entries.append(self._stricter(theirs, ours.pop(theirs.id, None), difference))
            else:
                entries.append(theirs)
        return [*entries, *(self._only_here(task) for task in ours.values())]

    def view(self, task_id: str, read_ours: Callable[[], Task | None]) -> Entry | None:
        difference = self.difference()
        is_empty = self._has_no_folder(difference)
        theirs = next((entry for entry in difference.on_base if isinstance(entry, Task) and entry.id == task_id), None)
        if theirs:
            return self._stricter(theirs, read_ours() if theirs.status == READY and not is_empty else None, difference)
        ours = None if is_empty else read_ours()
        if ours and ours.path in difference.paths:
            return self._only_here(ours) if self.parse else self._not_comparable(ours, difference)
        return ours

    def _has_no_folder(self, difference: Difference) -> bool:
        """A branch from before the first task has none, and a source would take that for a mistake."""
        folders = map(folder_of, self.patterns)
        return bool(difference.on_base) and not any((self.base.config.root / folder).exists() for folder in folders)

    def _only_here(self, task: Task) -> Task:
        return _held(task, f"{self.base.name} does not have this task. Commit its file there.")

    def _not_comparable(self, task: Task, difference: Difference) -> Task:
        name = self.base.name
        return (
            _held(task, f"{name} has another {task.path}. Switch to {name}.") if task.path in difference.paths else task
        )

    def _stricter(self, theirs: Task, listed: Task | None, difference: Difference) -> Entry:
        """The base's task, but for what the checkout forbids."""
        assert self.parse and theirs.path
        if theirs.status != READY:
            return theirs
        name, path = self.base.name, listed.path if listed and listed.path else theirs.path
        forked, file = self._at(difference.fork, path), self.base.config.root / path
        ours = self.parse(path, file.read_bytes()) if file.is_file() else None
        if isinstance(ours, Problem) and ours.error:
            return ours
        if not isinstance(ours, Task):
            return _held(theirs, f"your checkout has deleted {path}, and {name} has not") if forked else theirs
        if ours.status not in (READY, forked.status if isinstance(forked, Task) else None):
            return _held(theirs, f"it is {ours.status or 'without a status'} in your checkout, but ready on {name}")
        task = theirs
        if ours.digest not in (theirs.digest, _digest_of(forked)):
            if _digest_of(self._at(difference.head, path)) != theirs.digest:
                return _held(theirs, f"your checkout and {name} have different specs for it")
            task = theirs.model_copy(update={"title": ours.title, "body": ours.body})  # an uncommitted edit
        autonomy = max(ours.autonomy, theirs.autonomy, key=STRICTNESS.index)
        needs = list(dict.fromkeys([*theirs.depends_on, *ours.depends_on]))
        verify = list(dict.fromkeys([*theirs.verify, *ours.verify]))
        leave = theirs.changes_tests
        if ours.changes_tests not in (True, leave, forked.changes_tests if isinstance(forked, Task) else None):
            leave = ours.changes_tests if leave is True else False
        update = {"autonomy": autonomy, "depends_on": needs, "verify": verify, "changes_tests": leave}
        return task.model_copy(update=update)


def _held(task: Task, reason: str) -> Task:
    return task.model_copy(update={"status": OFF_BASE, "reason": reason})


def _digest_of(entry: Entry | None) -> str | None:
    return entry.digest if isinstance(entry, Task) else None


def _file_of(entry: Entry) -> str | None:
    return entry.path if isinstance(entry, Task) else entry.file
