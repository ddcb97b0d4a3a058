"""What the base's history says of tasks: which commit landed each, and which were reverted."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from typing import NamedTuple

from ..model.message import SPEC_TRAILER, TASK_TRAILER, UNDO_TRAILER
from ..system.files import write_note
from ..system.text import safe_name
from .base_branch import BaseBranch
from .change_search import ChangeSearch
from .committed_tasks import CommittedTasks
from .objects import read_commit

# Anywhere in a message, and indented too, since that is where squashing commits leaves them.
TRAILERS = re.compile(rf"^ *({TASK_TRAILER}|{UNDO_TRAILER}): (.+?)\s*$(?:\n *{SPEC_TRAILER}: (\w+))?", re.M)
REVERTS = re.compile(r"This reverts commit ([0-9a-f]{7,64})\b")
DEEPEST_REVERT = 8
CACHE_VERSION = 2


class Landing(NamedTuple):
    commit: str
    digest: str = ""
    """Of the spec that it was built for, where that is known."""
    lost: str = ""
    """How the base has lost it, if it has."""
    reverted_by: str = ""
    was_undone: bool = False
    """By `bucket undo`, whatever has become of that commit since."""
    former_id: str = ""
    """The id under which it landed, if its file has been renamed since."""


def landed_by(message: str) -> list[str]:
    """The tasks that a commit with this message lands."""
    return [task_id for key, task_id, _ in TRAILERS.findall(message) if key == TASK_TRAILER]


def _reverted_by(message: str) -> list[str]:
    """The commits that it reverts. An undo reverts only its task, and a person may have put others in that commit."""
    is_undo = any(key == UNDO_TRAILER for key, _, _ in TRAILERS.findall(message))
    return [] if is_undo else REVERTS.findall(message)


class LandingLog:
    """It reads only the commits that are new since it last looked, in this command or an earlier one."""

    def __init__(self, base: BaseBranch, tasks: CommittedTasks) -> None:
        self.base, self.git, self.tasks = base, base.git, tasks
        self.search = ChangeSearch(base, tasks.is_task_file)
        self.tip = ""
        self.named: dict[str, list[str]] = {}
        """For each task, the last commit whose trailer names it, its digest, and the branch's tip if it is a merge."""
        self.renamed: dict[str, list[str]] = {}
        """For each new id, the one before it and the commit that changed it."""
        self._reverted: dict[str, str] = {}
        """By task and by commit."""
        self._saved = ("", 0)
        self._cache = base.config.state_dir / f"landings-{safe_name(base.name)}.json"
        with suppress(OSError, ValueError):
            version, *stored = json.loads(self._cache.read_bytes())
            if version == CACHE_VERSION:
                self.tip, self.named, self.renamed, self._reverted, self.search.found = stored
                self._saved = (self.tip, 0)

    def save(self) -> None:
        if self._saved != (now := (self.tip, self.search.count)):
            with suppress(OSError):  # it is only a cache, and one that is cut short does not parse
                stored = [CACHE_VERSION, self.tip, self.named, self.renamed, self._reverted, self.search.found]
                write_note(self._cache, json.dumps(stored).encode())
            self._saved = now

    def catch_up(self, tip: str) -> None:
        if tip == self.tip:
            return
        moved_on = bool(self.tip) and self.git.contains(tip, self.tip)
        if not moved_on:
            self.search.after_rewrite(tip)
            self.tip, self.named, self.renamed, self._reverted = "", {}, {}, {}
        self._read(f"{self.tip}..{tip}" if moved_on else tip)
        for old_id, new_id, commit in self.tasks.renames(self.tip, tip):
            earlier = self.renamed.pop(old_id, None)
            self.renamed[new_id] = earlier if earlier and old_id not in self.named else [old_id, commit]
        self.tip = tip

    def _read(self, span: str) -> None:
        """A landing counts only on the line of first parents, so that no merged branch can forge one."""
        patterns = (f"--grep={TASK_TRAILER}: ", f"--grep={UNDO_TRAILER}: ", "--grep=This reverts commit")
        options = ("--topo-order", "--reverse", "--no-commit-header", "--format=%H%x00%P%x00%B%x00")
        fields = self.git("rev-list", *patterns, *options, span).split("\0")
        commits = [(fields[n].strip(), fields[n + 1], fields[n + 2]) for n in range(0, len(fields) - 2, 3)]
        on_line = self._first_parents(span, {name: parents for name, parents, _ in commits})
        for commit, parents, message in commits:
            for key, task_id, digest in TRAILERS.findall(message):
                if key == UNDO_TRAILER:
                    self._reverted[task_id] = commit
                elif commit in on_line:
                    self.named[task_id] = [commit, digest, parents.partition(" ")[2]]
                    self._reverted.pop(task_id, None)
            for target in _reverted_by(message):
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
            for earlier in _reverted_by(message):
                self._note_revert(commit, earlier, not undoes, depth + 1)

    def _set_reverted(self, key: str, commit: str) -> None:
        if commit:
            self._reverted[key] = commit
        else:
            self._reverted.pop(key, None)

    def landing(self, task_id: str, recorded: str = "", digest: str = "") -> Landing | None:
        """`recorded` is the commit with which the journal saw it land, for the spec with this digest."""
        named, its_digest, merged = self.named.get(task_id, ("", "", ""))
        commit = named if recorded in ("", named) else self._place_of(task_id, recorded, named)
        if named and commit == named:
            return self._unless_reverted(Landing(named, its_digest), task_id, merged)
        if commit is None or not recorded:
            return None
        if not commit:
            return Landing(recorded, digest, f"is not in {self.base.name}")
        if not self._reverted:
            return Landing(commit, digest)
        undo = self._reverted.get(task_id)
        is_undone = undo and self.git.contains(undo, commit)  # otherwise that undid an earlier landing
        merged = self.git.resolve(f"{recorded}^2") or ""
        return self._unless_reverted(Landing(commit, digest), task_id if is_undone else "", recorded, commit, merged)

    def _unless_reverted(self, landing: Landing, *keys: str) -> Landing:
        commit = next((self._reverted[key] for key in keys if key in self._reverted), "")
        return landing._replace(lost=f"was reverted by {commit[:10]}", reverted_by=commit) if commit else landing

    def _place_of(self, task_id: str, recorded: str, named: str) -> str | None:
        """The commit of the base that stands for it. Empty if none does, and `None` if it was no landing."""
        if self.search.found.get(recorded, [None])[0] == named != "":
            return named
        made = read_commit(self.git, recorded)
        tasks = landed_by(made.message)
        if tasks and task_id not in tasks:  # older journals name the base's tip for a pull request
            return named or None
        is_as_new = bool(named) and not self._is_earlier(named, recorded)
        if is_as_new and (tasks or not made.author):  # its copy, or a later landing
            return self.search.note(recorded, named, self.tip)
        commit = self.search.find(recorded, self.tip)
        if named and not commit and not self.git.contains(recorded, named):  # another clone has built it too
            return named
        return named if is_as_new and (not commit or self.git.contains(named, commit)) else commit

    def _is_earlier(self, commit: str, other: str) -> bool:
        """Git's clock counts whole seconds, so ancestry settles a tie."""
        ours, theirs = read_commit(self.git, commit), read_commit(self.git, other)
        if ours.authored != theirs.authored:
            return ours.authored < theirs.authored
        return ours.committed <= theirs.committed and self.git.contains(other, commit)
