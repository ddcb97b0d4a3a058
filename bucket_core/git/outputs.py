"""What `setup` has made in a worktree, so that all else that is untracked can be swept away and it stays warm."""

from __future__ import annotations

import json
import os
import re
import stat
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from ..system.files import delete, make_writable, write_note
from ..system.globs import matches

FOLDER = [0, -1]
PACKAGES = {"node_modules", "site-packages", "vendor", ".venv", "venv"}
MOST_LISTED = 200
"""Git is told to ignore setup's files one by one, but a folder with more than this as a whole."""

Stamps = dict[str, list[int]]
"""For each path, its modification time and size, or `FOLDER`."""


def stamp_of(top: Path, path: str) -> list[int]:
    """Empty if there is no such file."""
    try:
        status = os.lstat(f"{top}/{path}")
    except OSError:
        return []
    return FOLDER if stat.S_ISDIR(status.st_mode) else [status.st_mtime_ns, status.st_size]


def scan(top: Path, paths: Iterable[str], skip: Callable[[str], bool] = lambda _: False) -> Stamps:
    """Every file and folder at or under these paths."""
    stamps: Stamps = {}
    waiting = [path.removesuffix("/") for path in paths]
    while waiting:
        if skip(path := waiting.pop()):
            continue
        stamps[path] = stamp_of(top, path)
        if stamps[path] == FOLDER:
            if not os.access(top / path, os.R_OK | os.X_OK):
                make_writable(top / path)
            waiting += [f"{path}/{name}" for name in os.listdir(top / path)]
    return stamps


@dataclass
class Record:
    made: Stamps = field(default_factory=dict)
    excluded: list[str] = field(default_factory=list)
    """What git would otherwise offer to commit."""
    recipe: str = ""
    """A digest of the lines and their inputs."""
    commit: str = ""
    finished: bool = False
    edits_tracked: bool = False
    """A checkout undoes that, so it must run again whatever its inputs."""
    mixed: bool = False
    """It has run over files of its own that others had altered."""


class Outputs:
    def __init__(self, worktree: Path, notes: Path, keep: list[str]) -> None:
        self.worktree, self.keep, self._file = worktree, keep, notes / "outputs"
        self.record = Record()
        with suppress(FileNotFoundError, ValueError):
            self.record = Record(**json.loads(self._file.read_bytes()))

    def save(self) -> None:
        write_note(self._file, json.dumps(vars(self.record)).encode())

    def forget(self) -> None:
        self.record = Record()
        self._file.unlink(missing_ok=True)

    def scan(self, untracked: Iterable[str], copies: Container[str] = ()) -> Stamps:
        return scan(self.worktree, untracked, lambda path: path in copies or self._is_kept(path))

    def _is_kept(self, path: str) -> bool:
        return bool(self.keep) and matches(path, self.keep)

    def _altered(self, present: Stamps) -> list[str]:
        made = self.record.made
        return [path for path, stamp in made.items() if (present.get(path) or stamp_of(self.worktree, path)) != stamp]

    def sweep(self, present: Stamps, thoroughly: bool = False) -> None:
        """Delete what setup did not make. If anyone has touched what it did make, that goes too."""
        if thoroughly or self.record.mixed or self._altered(present):
            self.forget()
        for path in sorted(present.keys() - self.record.made.keys(), reverse=True):
            if present[path] != FOLDER or not os.listdir(
                self.worktree / path
            ):  # a folder may lead to something that stays
                delete(self.worktree / path)

    def learn(self, before: Stamps, after: Stamps, offered: Iterable[str]) -> None:
        """Setup has run. `offered` are the untracked files that git does not ignore."""
        record = self.record
        foreign = before.keys() - record.made.keys()
        record.mixed |= any(before.get(path, stamp) != stamp for path, stamp in record.made.items())
        record.made = {path: stamp for path, stamp in after.items() if path not in foreign or before[path] != stamp}
        files = [name for path in offered if (name := path.removesuffix("/")) in record.made or self._is_kept(name)]
        still_there = [path for path in record.excluded if stamp_of(self.worktree, path)]
        record.excluded = sorted(shortened({*files, *still_there}, record.made))
        self.save()

    def may_be_stale(self, before: Stamps, sources: Callable[[], Iterable[str]]) -> bool:
        """After setup has run over its old files: whether it has left one that it may no longer build.

        That is a file which is named after a source file, as `dist/util.js` is after `src/util.ts`, or which has the
        name or the folder of a new one. Package managers see to their own folders.
        """
        made = self.record.made
        files = [PurePosixPath(path) for path in made if made[path] != FOLDER and PACKAGES.isdisjoint(path.split("/"))]
        untouched = [file for file in files if before.get(str(file)) == made[str(file)]]
        if not untouched:
            return False
        new = [file for file in files if str(file) not in before]
        names, folders = {file.name for file in new}, {file.parent for file in new}
        stems = {PurePosixPath(path).name.lower().partition(".")[0] for path in sources()} - {""}
        return any(file.name in names or file.parent in folders or stems & _beginnings(file.name) for file in untouched)

    def overlooked(self) -> list[str]:
        """What others have written where git was told to ignore setup's files."""
        present = self.scan(self.record.excluded)
        return sorted(path for path, stamp in present.items() if stamp not in (FOLDER, [], self.record.made.get(path)))


def _beginnings(name: str) -> set[str]:
    """For `my_util_pb2.py`: `my`, `my_util` and so on."""
    return {name[: word.end()].lower() for word in re.finditer(r"[^\W_]+", name)}


def shortened(paths: Iterable[str], made: Stamps, above: str = "") -> Iterator[str]:
    """With a folder of `made` in place of its files, where those are many."""
    inside: dict[str, list[str]] = defaultdict(list)
    for path in paths:
        inside[above + path.removeprefix(above).partition("/")[0]].append(path)
    for entry, members in inside.items():
        listed = [entry] if entry in members else list(shortened(members, made, f"{entry}/"))
        yield from [entry] if len(listed) > MOST_LISTED and entry in made else listed
