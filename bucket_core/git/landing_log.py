"""What the base's history says of tasks: which commit landed each, and which were reverted."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from ..model.message import SPEC_TRAILER, TASK_TRAILER, UNDO_TRAILER
from ..system.files import write_note
from ..system.text import safe_name
from .base_branch import BaseBranch
from .merges import taken_by
from .objects import read_commit

# Anywhere in a message, and indented too, since that is where squashing commits leaves them.
TRAILERS = re.compile(rf"^ *({TASK_TRAILER}|{UNDO_TRAILER}): (.+?)\s*$(?:\n *{SPEC_TRAILER}: (\w+))?", re.M)
REVERTS = re.compile(r"This reverts commit ([0-9a-f]{7,64})\b")
DEEPEST_REVERT = 8
CACHE_VERSION = 1


class Landing(NamedTuple):
    commit: str
    digest: str = ""
    """Of the spec that it was built for, where that is known."""
    lost: str = ""
    """How the base has lost it, if it has."""
    reverted_by: str = ""


def landed_by(message: str) -> list[str]:
    """The tasks that a commit with this message lands."""
    return [task_id for key, task_id, _ in TRAILERS.findall(message) if key == TASK_TRAILER]


class LandingLog:
    """It reads only the commits that are new since it last looked, in this command or an earlier one."""

    def __init__(self, base: BaseBranch, is_task_file: Callable[[str], bool]) -> None:
        self.base, self.git, self.is_task_file = base, base.git, is_task_file
        self.tip = ""
        self.named: dict[str, list[str]] = {}
        """For each task, the last commit whose trailer names it, and that commit's digest."""
        self._reverted: dict[str, str] = {}
        """By task and by commit."""
        self._found: dict[str, list[str]] = {}
        """For a commit that no trailer in the base stands for: where its change is, and the tip at that time."""
        self._unsaved = False
        self._cache = base.config.state_dir / f"landings-{safe_name(base.name)}.json"
        with suppress(OSError, ValueError):
            version, *stored = json.loads(self._cache.read_bytes())
            if version == CACHE_VERSION:
                self.tip, self.named, self._reverted, self._found = stored

    def save(self) -> None:
        if self._unsaved:
            with suppress(OSError):  # it is only a cache, and one that is cut short does not parse
                stored = [CACHE_VERSION, self.tip, self.named, self._reverted, self._found]
                write_note(self._cache, json.dumps(stored).encode())
        self._unsaved = False

    def catch_up(self, tip: str) -> None:
        if tip == self.tip:
            return
        moved_on = bool(self.tip) and self.git.contains(tip, self.tip)
        if not moved_on:
            self.tip, self.named, self._reverted, self._found = "", {}, {}, {}
        self._read(f"{self.tip}..{tip}" if moved_on else tip)
        self.tip, self._unsaved = tip, True

    def _read(self, span: str) -> None:
        """A landing counts only on the line of first parents, so that no merged branch can forge one."""
        patterns = (f"--grep={TASK_TRAILER}: ", f"--grep={UNDO_TRAILER}: ", "--grep=This reverts commit")
        options = ("--topo-order", "--reverse", "--no-commit-header", "--format=%H%x00%P%x00%B%x00")
        fields = self.git("rev-list", *patterns, *options, span).split("\0")
        commits = [(name.strip(), parents, text) for name, parents, text in zip(*[iter(fields)] * 3, strict=False)]
        on_line = self._first_parents(span, {name: parents for name, parents, _ in commits})
        for commit, _, message in commits:
            for key, task_id, digest in TRAILERS.findall(message):
                if key == UNDO_TRAILER:
                    self._reverted[task_id] = commit
                elif commit in on_line:
                    self.named[task_id] = [commit, digest]
                    self._reverted.pop(task_id, None)
            for target in REVERTS.findall(message):
                self._note_revert(commit, target, undoes=True, depth=0)

    def _first_parents(self, span: str, parents: dict[str, str]) -> set[str]:
        """Of these commits. Git is asked only if they do not simply follow one another."""
        line, commit = set(), span.rpartition("..")[2]
        while commit in parents:
            line.add(commit)
            commit = parents[commit].partition(" ")[0]
        return line if len(line) == len(parents) else set(self.git("rev-list", "--first-parent", span).split())

    def _note_revert(self, commit: str, target: str, undoes: bool, depth: int) -> None:
        """The target may be a commit from before a rebase, or itself a revert."""
        message = read_commit(self.git, target).message
        for key, task_id, _ in TRAILERS.findall(message):
            self._set_reverted(task_id, commit if undoes == (key == TASK_TRAILER) else "")
        self._set_reverted(self.git.resolve(f"{target}^{{commit}}") or target, commit if undoes else "")
        if depth < DEEPEST_REVERT:
            for earlier in REVERTS.findall(message):
                self._note_revert(commit, earlier, not undoes, depth + 1)

    def _set_reverted(self, key: str, commit: str) -> None:
        if commit:
            self._reverted[key] = commit
        else:
            self._reverted.pop(key, None)

    def landing(self, task_id: str, recorded: str = "", digest: str = "") -> Landing | None:
        """`recorded` is the commit with which the journal saw it land, for the spec with this digest."""
        named = self.named.get(task_id)
        if named and (not recorded or recorded == named[0]):
            return self._unless_reverted(Landing(*named), task_id)
        if not recorded:
            return None
        commit = self._find(task_id, recorded, named[0] if named else "")
        if named and commit == named[0]:
            return self._unless_reverted(Landing(*named), task_id)
        if commit is None:
            return None
        if not commit:
            return Landing(recorded, digest, f"is not in {self.base.name} any more")
        undo = self._reverted.get(task_id)
        if undo and self.git.contains(undo, commit):  # otherwise it undid an earlier landing
            return self._unless_reverted(Landing(commit, digest), task_id)
        return self._unless_reverted(Landing(commit, digest), recorded if recorded in self._reverted else commit)

    def _unless_reverted(self, landing: Landing, key: str) -> Landing:
        commit = self._reverted.get(key)
        return landing._replace(lost=f"was reverted by {commit[:10]}", reverted_by=commit) if commit else landing

    def _find(self, task_id: str, recorded: str, named: str) -> str | None:
        """Empty if the base lacks its change, and `None` if there is no telling."""
        key = f"{task_id} {recorded} {named}"
        commit, tip = self._found.get(key, ("", ""))
        if commit or tip == self.tip:
            return commit
        git, made = self.git, read_commit(self.git, recorded)
        if not made.author or task_id not in (landed_by(made.message) or [task_id]):
            return named or None
        parent = git.resolve(f"{recorded}^")
        if not tip or not parent or set(git.changed(tip, self.tip)) & set(git.changed(parent, recorded)):
            commit = self._search(recorded, parent, named)
        self._found[key], self._unsaved = [commit, self.tip], True
        return commit

    def _search(self, recorded: str, parent: str | None, named: str) -> str:
        git = self.git
        if git.contains(self.tip, recorded):
            return named if named and git.contains(named, recorded) else recorded
        if named and read_commit(git, named).authored >= read_commit(git, recorded).authored:
            return named
        paths = git.changed(parent, recorded) if parent else []
        if not parent or all(map(self.is_task_file, paths)):
            return recorded
        if commit := taken_by(git, self.tip, parent, recorded, ignored=self.is_task_file):
            return commit
        # Squashed with later edits of the same lines, its change is past finding. The file that it closed still tells.
        closed = [path for path in paths if self.is_task_file(path) and git.resolve(f"{recorded}:{path}")]
        kept = [path for path in closed if git.resolve(f"{self.tip}:{path}") == git.resolve(f"{recorded}:{path}")]
        return git("rev-list", "-1", self.tip, "--", f":(literal){kept[0]}") if kept else ""
