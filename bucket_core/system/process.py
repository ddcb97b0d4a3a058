"""Running one child process within limits of time and memory."""

from __future__ import annotations

import os
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

import psutil

from . import orphans
from .child import CHUNK, send_some
from .errors import Interrupted
from .text import duration, printable

KEPT = 2 * 2**20
"""Bytes kept from the end of each stream."""
KEPT_FROM_START = 2**16
LONGEST_LINE = 8 * 2**20
LOGGED = 32 * 2**20
"""Bytes logged from the start of a call."""
LONGEST_HELD = 2**20
"""Bytes of one line that may wait for its end before they are logged."""
LINGER = 3.0
"""Seconds that a process gets after its last word, or after SIGINT."""
TICK = 0.05
POLL_EVERY = 0.2


class Exit(NamedTuple):
    code: int
    stdout: str
    stderr: str
    timed_out: str = ""


@dataclass
class Watch:
    """What ends a process early, and who hears its output."""

    timeout: float
    abort: threading.Event
    idle_timeout: float | None = None
    log: BinaryIO | None = None
    mask: Callable[[str], str] = str
    """Applied to what is logged."""
    on_line: Callable[[str], bool | None] | None = None
    on_output: Callable[[bytes], None] | None = None
    on_start: Callable[[int], None] | None = None
    own_folder: Path | None = None
    """Nothing else runs there, so a daemon that is found in it is this process's."""
    must_end: Callable[[], str] = str
    """Any further reason to end it now."""
    poll: Callable[[], bool] | None = None
    """True counts as output."""
    interrupt: Sequence[str] = ()
    """The command of a program that gets SIGINT before it is ended. It may be running inside a wrapper."""


class _Output:
    def __init__(self, watch: Watch) -> None:
        self.watch = watch
        self.stdout, self.stderr, self.line = bytearray(), bytearray(), bytearray()
        self.logged, self.unlogged = 0, (bytearray(), bytearray())
        # The monotonic clock stands still while a laptop sleeps, on Linux and macOS alike.
        self.started = self.heard = self.polled = time.monotonic()
        self.finished: float | None = None
        self.cut: set[int] = set()

    def take(self, stream: bytearray, chunk: bytes) -> None:
        self.heard = time.monotonic()
        stream += chunk
        if len(stream) > KEPT_FROM_START + KEPT:
            del stream[KEPT_FROM_START:-KEPT]
            self.cut.add(id(stream))
        if self.watch.log and self.logged < LOGGED:
            unlogged = self.unlogged[stream is self.stdout]
            unlogged += chunk
            # Whole lines, so that the mask never sees half a secret.
            self.log(unlogged, len(unlogged) if len(unlogged) > LONGEST_HELD else unlogged.rfind(b"\n") + 1)
        if self.watch.on_output:
            self.watch.on_output(chunk)
        if stream is self.stdout:
            self.split(chunk)

    def log(self, unlogged: bytearray, size: int) -> None:
        if self.watch.log and size and self.logged < LOGGED:
            # A colour code inside a secret would hide it from the mask, so those go first. So does the log's separator.
            raw = unlogged[:size].decode(errors="replace")
            plain = "\r".join(map(printable, raw.split("\r")))
            text = self.watch.mask(plain)
            self.logged += len(text) + len(raw) - len(plain)
            self.watch.log.write(
                (text if self.logged < LOGGED else f"{text}\n[further output is not logged]\n").encode()
            )
        del unlogged[:size]

    def split(self, chunk: bytes) -> None:
        if not self.watch.on_line:
            return
        *whole, rest = chunk.split(b"\n")
        for end in whole:
            line, self.line = self.line + end, bytearray()
            if 0 < len(line) < LONGEST_LINE and self.watch.on_line(line.decode(errors="replace")):
                self.finished = self.finished or time.monotonic()
        if len(self.line) < LONGEST_LINE:
            self.line += rest

    def poll(self) -> None:
        now = time.monotonic()
        if self.watch.poll and now - self.polled > POLL_EVERY:
            self.polled = now
            if self.watch.poll():
                self.heard = now

    def lingers(self) -> bool:
        return self.finished is not None and time.monotonic() - self.finished > LINGER

    def why_it_must_end(self) -> str:
        now, watch = time.monotonic(), self.watch
        if watch.abort.is_set():
            return "was stopped"
        if self.finished:
            return ""
        if now - self.started > watch.timeout:
            return f"timed out after {duration(watch.timeout)}"
        if watch.idle_timeout and now - self.heard > watch.idle_timeout:
            return f"timed out: silent for {duration(watch.idle_timeout)}"
        return watch.must_end()

    def text(self, stream: bytearray) -> str:
        """Where a part is missing, so are the lines that it cut, which may hold half of a secret."""
        if id(stream) in self.cut:
            start, end = stream[:KEPT_FROM_START], stream[KEPT_FROM_START:]
            cut_line_ends = end.find(b"\n", 0, KEPT_FROM_START) + 1
            stream = start.rpartition(b"\n")[0] + b"\n[...]\n" + end[cut_line_ends or KEPT_FROM_START :]
        return stream.decode(errors="replace")


def run_process(
    argv: Sequence[str], cwd: Path, env: Mapping[str, str], stdin: str, watch: Watch, mark_name: str
) -> Exit:
    """Return when the process exits, whoever still holds its pipes, and leave none of its children running."""
    if watch.abort.is_set():
        raise Interrupted
    mark, before, pipe = orphans.new_mark(), set(psutil.pids()), subprocess.PIPE
    env = {**env, mark_name: mark}
    try:
        child = subprocess.Popen(argv, cwd=cwd, env=env, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True)
    except (FileNotFoundError, PermissionError) as error:
        return Exit(127, "", f"cannot run `{argv[0]}`: {error.strerror}")
    output, seen, brand = _Output(watch), set[psutil.Process](), 0
    with child:
        try:
            brand = orphans.brand(child.pid)
            if watch.on_start:
                watch.on_start(child.pid)
            timed_out = _pump(child, stdin.encode(errors="replace"), output, seen)
        finally:
            if child.poll() is None:
                seen.update(orphans.family(child.pid))
            newcomers = set(psutil.pids()) - before
            seen.update(orphans.marked(mark_name, mark.__eq__, newcomers))
            seen.update(orphans.unmarked(brand, watch.own_folder, newcomers))
            orphans.end(list(seen), group=child.pid)
            for unlogged in output.unlogged:
                output.log(unlogged, len(unlogged))
    output.split(b"\n")
    return Exit(child.returncode, output.text(output.stdout), output.text(output.stderr), timed_out)


def _interrupt(child: subprocess.Popen[bytes], argv: Sequence[str]) -> None:
    """A wrapper such as bubblewrap would die of the signal, and take the program with it."""
    with suppress(psutil.Error):
        process = psutil.Process(child.pid)
        while child.args != argv and _wraps(process, argv):
            process = next(iter(process.children()), process)
        process.send_signal(signal.SIGINT)


def _wraps(process: psutil.Process, argv: Sequence[str]) -> bool:
    arguments = process.cmdline()[1:]
    return arguments[-len(argv) :] == list(argv) and bool(process.children())


def _pump(child: subprocess.Popen[bytes], stdin: bytes, output: _Output, seen: set[psutil.Process]) -> str:
    assert child.stdin and child.stdout and child.stderr
    unsent, census, watch = memoryview(stdin), time.monotonic(), output.watch
    why, has_until = "", 0.0
    with selectors.PollSelector() as pipes:
        os.set_blocking(child.stdin.fileno(), False)
        pipes.register(child.stdin, selectors.EVENT_WRITE)
        pipes.register(child.stdout, selectors.EVENT_READ, output.stdout)
        pipes.register(child.stderr, selectors.EVENT_READ, output.stderr)
        # A pipe holds at most 16 chunks, so that many reads after the exit get all that the process wrote.
        reads_left = 17
        while reads_left:
            exited = child.poll() is not None
            ready = pipes.select(0 if exited else TICK) if pipes.get_map() else []
            for key, _ in ready:
                if key.data is None:
                    if not (unsent := send_some(child.stdin, unsent)):
                        pipes.unregister(child.stdin)
                        child.stdin.close()
                elif chunk := os.read(key.fd, CHUNK):
                    output.take(key.data, chunk)
                else:
                    pipes.unregister(key.fileobj)
            if exited:
                reads_left = reads_left - 1 if ready else 0
                continue
            output.poll()
            if not why and (why := output.why_it_must_end()) and watch.interrupt:
                seen.update(orphans.family(child.pid))
                _interrupt(child, watch.interrupt)
                has_until = time.monotonic() + LINGER
            if output.lingers() or (why and time.monotonic() > has_until):
                break
            if not pipes.get_map():
                with suppress(subprocess.TimeoutExpired):
                    child.wait(TICK)
            if time.monotonic() - census > 5:  # catches children that clear their environment and then detach
                census = time.monotonic()
                seen -= {process for process in seen if not process.is_running()}
                seen.update(orphans.family(child.pid))
    if why and watch.abort.is_set():
        raise Interrupted
    return why
