"""Finding a commit's change in the base, where a rebase or a squash has left no trailer to go by."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import partial

from ..system.git import literal
from .base_branch import BaseBranch
from .merges import applied, taken_by
from .status import reflog_of


class ChangeSearch:
    def __init__(self, base: BaseBranch, is_task_file: Callable[[str], bool]) -> None:
        self.base, self.git, self.is_task_file = base, base.git, is_task_file
        self.found: dict[str, list[str]] = {}
        """For each commit: the one of the base that has its change or else nothing, and the base's tip at that time."""
        self.count = 0
        self._last_place: dict[str, str] = {}
        """By the base's tip. After a squash, the next change is likely to be there too."""

    def note(self, commit: str, place: str, tip: str) -> str:
        self.found[commit] = [place, tip]
        self.count += 1
        return place

    def after_rewrite(self, tip: str) -> None:
        """One squash may stand for many commits, and git may have pruned those, so it is followed as a whole."""
        places = {place for place, _ in self.found.values() if place and self.git.resolve(place)}
        gone = places.intersection(self.git.commits(*places, f"^{tip}")) if places else set()
        uses, moved = Counter(place for place, _ in self.found.values()), {place: place for place in places - gone}
        for commit, (place, _) in list(self.found.items()):
            if place in gone and place not in moved and (uses[place] > 1 or not self.git.resolve(commit)):
                moved[place] = self._search(place, tip)
            if moved.get(place):
                self.note(commit, moved[place], tip)
            elif place:
                del self.found[commit]

    def find(self, commit: str, tip: str) -> str:
        """Empty if the base lacks it."""
        place, last_tip = self.found.get(commit, ("", ""))
        if place or last_tip == tip:
            return place
        git = self.git
        if not git.resolve(commit):
            return self.note(commit, "", tip)
        if last_tip and git.resolve(last_tip) and not set(git.changed(last_tip, tip)) & set(self._paths(commit)):
            return self.note(commit, "", tip)
        return self.note(commit, self._search(commit, tip), tip)

    def _paths(self, commit: str) -> list[str]:
        return self.git.changed(f"{commit}^", commit) if self.git.resolve(f"{commit}^") else []

    def _search(self, commit: str, tip: str) -> str:
        git, paths = self.git, self._paths(commit)
        code = [path for path in paths if not self.is_task_file(path)]
        if not code or git.contains(tip, commit):
            return commit
        parent = git.resolve(f"{commit}^") or commit
        if (place := self._last_place.get(tip)) and self._same_change(place, commit, code):
            return place
        if place := taken_by(git, tip, parent, commit, ignored=self.is_task_file):
            self._last_place = {tip: place}
            return place
        # Squashed with later edits of the same lines, it merges no longer. The file that it closed may still tell.
        for path in set(paths) - set(code):
            if (closed := git.resolve(f"{commit}:{path}")) and closed == git.resolve(f"{tip}:{path}"):
                return git("rev-list", "-1", tip, "--", *literal([path]))
        return self._with_later_edits(commit, code, tip) if applied(git, parent, commit, tip).conflicts else ""

    def _files(self, commit: str, paths: list[str]) -> tuple[str | None, ...]:
        return tuple(self.git.resolve(f"{commit}:{path}") for path in paths)

    def _same_change(self, one: str, other: str, paths: list[str]) -> bool:
        ours, theirs = ([self._files(name, paths) for name in (f"{commit}^", commit)] for commit in (one, other))
        return ours == theirs and ours[0] != ours[1]

    def _with_later_edits(self, commit: str, paths: list[str], tip: str) -> str:
        """A commit that has these files just as the base once had them, at some time after it."""
        git, files = self.git, partial(self._files, paths=paths)
        earlier_tips = "".join(f"{name}\n" for name, _ in reflog_of(git, self.base.ref))
        later = git("rev-list", "--ancestry-path", "--stdin", stdin=f"{earlier_tips}^{commit}\n").split()
        versions = set(map(files, later)) - {files(f"{commit}^")}
        candidates = git.commits(tip, f"^{commit}", "--", *literal(path for path in paths if "\n" not in path))
        return next((name for name in reversed(candidates) if files(name) in versions), "")
