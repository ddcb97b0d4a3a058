"""Finding and ending the processes that a call leaves behind.

Every child carries a mark in its environment, which its own children inherit even when they leave its
session. The mark names the Bucket process that owns it, so a restart can tell an orphan from live work.

A daemon may overwrite its environment, and macOS hides that of its own programs. On Linux such a process is known by
its brand, a resource limit that it inherits. Elsewhere it is known by the folder that it works in.
"""

from __future__ import annotations

import itertools
import os
import signal
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path

import psutil

from .files import private_dir, write_note

GRACE = 3.0
RLIMIT_LOCKS = 10
"""Linux has not enforced it since 2.4.25, so any value is harmless."""
UNREADABLE = (psutil.Error, OSError, SystemError)
"""On macOS, psutil raises `SystemError` for the environment of some processes."""
_calls = itertools.count()


def identity(pid: int) -> str:
    """A pid with its start time, which no later process shares. Empty if it has ended."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        if process.status() != psutil.STATUS_ZOMBIE:
            # Linux counts start times from boot, and the boot time shifts whenever the clock is set.
            return f"{pid}@{process.create_time() - (psutil.boot_time() if psutil.LINUX else 0):.2f}"
    return ""


def alive(who: str) -> int | None:
    """The pid, if the process with this identity still runs."""
    pid = who.partition("@")[0]
    return int(pid) if pid.isdigit() and identity(int(pid)) == who else None


@cache
def myself() -> str:
    return identity(os.getpid())


def mark_name(state_dir: Path) -> str:
    """One variable per repository, so that a Bucket run inside a verify command keeps the outer mark."""
    return "BUCKET_CALL_" + sha256(os.fsencode(state_dir)).hexdigest()[:10].upper()


def new_mark(kind: str = "") -> str:
    return f"{myself()}/{kind or next(_calls)}"


def marked(name: str, wanted: Callable[[str], bool], pids: Iterable[int]) -> list[psutil.Process]:
    found = []
    for pid in pids:
        with suppress(*UNREADABLE):
            process = psutil.Process(pid)
            if (mark := process.environ().get(name)) and wanted(mark):
                found.append(process)
    return found


def _brand_of(who: str) -> int:
    return 2**32 + int(sha256(who.encode()).hexdigest()[:8], 16)


def brand(pid: int) -> int:
    """Give a new child a limit that no other process has, and return it. Zero where that cannot be done."""
    if sys.platform == "linux":
        with suppress(psutil.Error, OSError, ValueError):
            process, value = psutil.Process(pid), _brand_of(identity(pid))
            process.rlimit(RLIMIT_LOCKS, (value, process.rlimit(RLIMIT_LOCKS)[1]))
            return value
    return 0


def unmarked(branded: int, folder: Path | None, pids: Iterable[int]) -> list[psutil.Process]:
    """The processes of a call that its mark does not show."""
    found = []
    for pid in pids:
        with suppress(*UNREADABLE):
            process = psutil.Process(pid)
            if _has_brand(process, branded) if branded else _is_daemon_in(folder, process):
                found.append(process)
    return found


def _has_brand(process: psutil.Process, value: int) -> bool:
    return sys.platform == "linux" and process.rlimit(RLIMIT_LOCKS)[0] == value


def _is_daemon_in(folder: Path | None, process: psutil.Process) -> bool:
    """A person's shell or editor may be there too, but that has a terminal, a parent or an environment."""
    if not folder or process.ppid() != 1 or process.terminal() or not Path(process.cwd()).is_relative_to(folder):
        return False
    with suppress(*UNREADABLE):
        return "HOME" not in process.environ()
    return True


def family(pid: int) -> list[psutil.Process]:
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        return [process, *process.children(recursive=True)]
    return []


def wait_gone(processes: list[psutil.Process], seconds: float) -> list[psutil.Process]:
    """Those still running after the wait. Nothing is reaped, so exit codes stay with their owners."""
    deadline = time.monotonic() + seconds
    while (processes := [p for p in processes if p.is_running() and identity(p.pid)]) and time.monotonic() < deadline:
        time.sleep(0.01)
    return processes


def end(processes: list[psutil.Process], group: int | None = None) -> None:
    """SIGTERM first: agents then end their own shell commands, and git removes its locks."""
    for sig in (signal.SIGTERM, signal.SIGKILL):
        if group is not None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, sig)
        for process in processes:
            with suppress(psutil.Error):
                process.send_signal(sig)
        processes = wait_gone(processes, GRACE)


def remember(state_dir: Path, place: str, pid: int) -> None:
    """For a child that drops its environment, and with it the mark by which a restart would know it."""
    write_note(private_dir(state_dir / "children") / place, f"{myself()} {identity(pid)}".encode())


def end_orphans(state_dir: Path) -> None:
    """End what dead Bucket processes left running. Their git commands may finish first."""
    name = mark_name(state_dir)
    for file in state_dir.glob("children/*"):
        try:
            owner, _, child = file.read_text().partition(" ")
        except FileNotFoundError:  # another thread has been quicker
            continue
        if not child or alive(owner):
            continue
        if pid := alive(child):
            end(family(pid), group=pid)
        end(unmarked(_brand_of(child), None, psutil.pids()))
        file.unlink(missing_ok=True)

    def abandoned(mark: str) -> bool:
        return not alive(mark.partition("/")[0])

    others = [pid for pid in psutil.pids() if pid != os.getpid()]
    end(marked(name, lambda mark: abandoned(mark) and not mark.endswith("/git"), others))
    # Daemons that git starts on demand, such as a signing agent, carry the mark too and are the user's.
    commands = [p for p in marked(name, abandoned, psutil.pids()) if _is_git_command(p)]
    end([member for process in wait_gone(commands, GRACE) for member in family(process.pid)])


def _is_git_command(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.name() == "git" and not any("--daemon" in word for word in process.cmdline())
    return False


def git_is_running(folders: Iterable[Path]) -> bool:
    """Whether a git command that is not ours is at work in one of these folders."""
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            ours = process.ppid() == os.getpid()
            if not ours and _is_git_command(process) and any(Path(process.cwd()).is_relative_to(f) for f in folders):
                return True
    return False
