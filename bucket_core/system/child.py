"""Talking to a helper program, such as git, without ever waiting for it longer than is allowed."""

from __future__ import annotations

import os
import select
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO

from .errors import BucketError, Interrupted
from .text import duration

TICK_MS = 100
CHUNK = 2**16
GRACE = 3.0
"""Seconds that a helper still gets once the run is stopping now, since it may be saving work."""

stopping_now = threading.Event()
"""Set by a signal. Signals are for the whole process, so this reaches the helpers of plugins too."""


class Overdue(Exception):
    """The helper ran out of time, and has been ended."""


class Limit:
    """How long one request may take."""

    def __init__(self, seconds: float, abort: threading.Event | None = None) -> None:
        self.seconds, self.abort = seconds, abort or stopping_now
        self._started = time.monotonic()
        self._aborted: float | None = None

    def check(self) -> None:
        now = time.monotonic()
        if self._aborted is None and (self.abort.is_set() or stopping_now.is_set()):
            self._aborted = now
        if self._aborted is not None and now - self._aborted > GRACE:
            raise Interrupted
        if now - self._started > self.seconds:
            raise Overdue(f"timed out after {duration(self.seconds)}")


class Child:
    """It has a session of its own, so that Ctrl-C never cuts a write short."""

    def __init__(
        self,
        argv: Sequence[str],
        cwd: Path | None,
        env: Mapping[str, str] | None,
        source: IO[bytes] | None = None,
        sink: IO[bytes] | None = None,
    ) -> None:
        """It reads from `source` and writes to `sink`, where they are given."""
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            argv, 0, cwd=cwd, env=env, stdin=source or pipe, stdout=sink or pipe, stderr=pipe, start_new_session=True
        )
        self.stdout, self.stderr = bytearray(), bytearray()
        streams = ((self.process.stdout, self.stdout), (self.process.stderr, self.stderr))
        self._open = {stream.fileno(): buffer for stream, buffer in streams if stream}
        self._unsent = memoryview(b"")
        self._last_words = False
        if self.process.stdin:
            os.set_blocking(self.process.stdin.fileno(), False)

    def send(self, data: bytes) -> None:
        self._unsent = memoryview(data)

    def wait_for(self, enough: Callable[[], object], limit: Limit) -> bool:
        """Read until there is `enough` in `stdout`. False if the program ends first."""
        try:
            while not enough():
                if not self._exchange():
                    return False
                limit.check()
        except BaseException:
            self.end()
            raise
        return True

    def finish(self, data: bytes, limit: Limit) -> int:
        """Send the last of its input, read the rest of its output, and return its exit code."""
        self.send(data)
        self._last_words = True
        self.wait_for(lambda: False, limit)
        self._close()
        return self.process.returncode

    def end(self) -> None:
        from . import orphans

        if self.process.poll() is None:
            orphans.end(orphans.family(self.process.pid), group=self.process.pid)
        self._close()
        self.process.wait()

    def _has_exited(self) -> bool:
        return self.process.poll() is not None

    def _close(self) -> None:
        self._open = {}
        for stream in (self.process.stdin, self.process.stdout, self.process.stderr):
            if stream:
                stream.close()

    def _exchange(self) -> bool:
        """Move what can be moved. False once nothing more will come."""
        stdin = self.process.stdin
        if stdin and self._unsent:
            self._unsent = send_some(stdin, self._unsent)
        if stdin and self._last_words and not self._unsent:
            stdin.close()
        if not self._open:
            time.sleep(0.0002)
            return not self._has_exited()
        pipes = select.poll()
        for number in self._open:
            pipes.register(number, select.POLLIN)
        if stdin and self._unsent:
            pipes.register(stdin, select.POLLOUT)
        exited = self._has_exited()
        ready = pipes.poll(0 if exited else TICK_MS)
        for number in (number for number, _ in ready if number in self._open):
            if chunk := os.read(number, CHUNK):
                self._open[number] += chunk
            else:
                del self._open[number]
        return bool(ready) or not exited  # a daemon that it started may hold its pipes for ever


def send_some(pipe: IO[bytes], data: memoryview) -> memoryview:
    """Write what the pipe takes without waiting, and return the rest."""
    try:
        return data[os.write(pipe.fileno(), data[:CHUNK]) :]
    except BlockingIOError:
        return data
    except BrokenPipeError:
        return data[:0]


def run_helper(
    argv: Sequence[str],
    *,
    timeout: float,
    cwd: Path | None = None,
    stdin: str = "",
    env: Mapping[str, str] | None = None,
) -> subprocess.CompletedProcess[str]:
    """Run a program for a plugin. It is ended at the timeout, which is an error, and soon after `bucket stop --now`."""
    try:
        child = Child(argv, cwd, env)
        code = child.finish(stdin.encode(errors="replace"), Limit(timeout))
    except (OSError, Overdue) as error:
        raise BucketError(f"cannot run `{argv[0]}`: {error}") from None
    stdout, stderr = (stream.decode(errors="replace") for stream in (child.stdout, child.stderr))
    return subprocess.CompletedProcess(argv, code, stdout, stderr)
