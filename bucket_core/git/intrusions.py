"""Noticing that the user's checkout changed while an agent ran. Without a sandbox, the agent may have done it."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ..system.errors import BucketError
from ..system.files import admin_dir
from ..system.globs import matches
from .base import Base
from .host import Host
from .repair import CLOCK_SLACK


class Look(NamedTuple):
    started: float
    dirty: dict[str, float | None]
    """Each path that is not as committed, with the time of its last change if it exists."""


class CheckoutWatch:
    def __init__(self, host: Host, base: Base, task_paths: Sequence[str]) -> None:
        self.host, self.base, self.root, self.task_paths = host, base, base.config.root, task_paths
        self._latest: Look | None = None
        self._lock = threading.Lock()

    @contextmanager
    def watching(self) -> Iterator[list[str]]:
        """The list is filled at the end. Task files are left out, since Bucket and people write them all the time."""
        before, since, found = self._look(0), time.time(), list[str]()
        head, moves = self._head(), len(self.base.foreign_paths)
        yield found
        if self._changed(before, since):
            with self.base.in_process:  # it may have been a landing, half done
                found += self._changed(before, since)
        with suppress(BucketError):  # the call is paid for, and the next stage says what is wrong
            self.base.tip()
        committed = [path for path in self.base.foreign_paths[moves:] if not matches(path, self.task_paths)]
        found[:] = sorted({*found, *committed})
        if self._head() != head:
            found.append("which branch is checked out")

    def _head(self) -> bytes:
        return (admin_dir(self.root) / "HEAD").read_bytes()

    def _changed(self, before: Look, since: float) -> list[str]:
        now = {path: self._changed_at(path) for path in before.dirty} | self._look(time.time()).dirty
        differing = [path for path, changed in now.items() if path not in before.dirty or changed != before.dirty[path]]
        return [path for path in differing if (now[path] or self._gone_since(path)) >= since - CLOCK_SLACK]

    def _changed_at(self, path: str) -> float | None:
        with suppress(OSError):
            return (self.root / path).lstat().st_ctime
        return None

    def _gone_since(self, path: str) -> float:
        """At the latest: when the folder above it last changed."""
        return next(filter(None, (self._changed_at(str(folder)) for folder in Path(path).parents)))

    def _look(self, not_before: float) -> Look:
        """Calls that end together share one look."""
        with self._lock:
            if not self._latest or self._latest.started < not_before:
                started = time.time()
                options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all")
                entries = self.base.git.run("--no-optional-locks", "status", *options).text.split("\0")[:-1]
                paths = [entry[3:] for entry in entries if not matches(entry[3:], self.task_paths)]
                provided = self.host.provided()
                paths += [*provided.copies, *provided.agent_files]
                self._latest = Look(started, {path: self._changed_at(path) for path in paths})
            return self._latest
