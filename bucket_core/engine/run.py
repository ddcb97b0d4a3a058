"""One run: its lock, its events, and the ways in which it stops."""

from __future__ import annotations

import json
import shutil
import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Self

from ..errors import BucketError, Halt, Interrupted, Misconfigured
from ..events import AgentAction, Event, Notice, PhaseFinished, PhaseStarted
from ..project.opening import Project
from ..repo.repair import remove_locks
from ..system import orphans
from ..system.files import private_dir, try_lock
from .bench import Bench
from .job import Workers
from .ledger import Ledger
from .meter import Meter

LEAST_FREE_SPACE = 2**20


class Paused(Halt):
    """The run is stopping, and will not make this agent call."""


class Stopped(StrEnum):
    DRAINED = "drained"
    BUDGET = "budget"
    INTERRUPTED = "interrupted"
    HALTED = "halted"


class Run:
    """An exclusive run is the only one in its repository, and is recorded. Any other just makes agent calls."""

    def __init__(self, project: Project, *, exclusive: bool = True, until: float | None = None) -> None:
        self.project, self.config, self.exclusive, self.until = project, project.config, exclusive, until
        self.ledger = Ledger(project, self.emit)
        self.site, self.source, self.journal, self.git = (
            self.ledger.site,
            self.ledger.source,
            self.ledger.journal,
            self.ledger.git,
        )
        self.notice = self.site.notice
        self.meter = Meter(self.config, self.notice)
        self.bench = Bench(self.site)
        self.workers: Workers = self.bench
        self.id = 0
        self.stopped, self.reason = Stopped.DRAINED, ""
        self.misconfigured = False
        self.stopping = threading.Event()
        """Once set, no new task starts."""
        self.wake: Callable[[], None] = lambda: None
        self._spans: dict[str, int] = {}
        self._events = threading.RLock()
        self._exits = ExitStack()
        self._interrupts = 0

    def __enter__(self) -> Self:
        with ExitStack() as exits:
            if self.exclusive:
                if not (lock := try_lock(private_dir(self.config.state_dir) / "run.lock")):
                    raise BucketError("another run is active in this repository. See `bucket status` or `bucket stop`.")
                exits.enter_context(lock)
            exits.callback(self.journal.close)
            exits.callback(self.git.close)
            if not self.exclusive:  # an exclusive run commits its task files in `finish`
                exits.enter_context(self.ledger)
            exits.callback(self.bench.close)
            if threading.current_thread() is threading.main_thread() and self.exclusive:
                for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1):
                    if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # respect nohup
                        exits.callback(signal.signal, number, signal.signal(number, self._on_signal))
            self._exits = exits.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def begin(self, command: str, base: str, selected: Iterable[str] = ()) -> None:
        """Clear up after a run that died, then record this one."""
        orphans.end_orphans(self.config.state_dir)
        died = self.journal.rows("SELECT started FROM runs WHERE ended IS NULL ORDER BY id DESC LIMIT 1")
        row = (orphans.myself(), base, time.time(), command, json.dumps(sorted(selected)))
        sql = "INSERT INTO runs (owner, base, started, command, selected) VALUES (?, ?, ?, ?, ?)"
        self.id = self.journal.write(sql, *row)
        if common := self.project.git_dir:
            ours = [f"refs/heads/{self.config.branch.replace('{id}', '*')}.lock", "refs/bucket/**/*.lock"]
            locks = [lock for pattern in ours for lock in common.glob(pattern)]
            folders = [self.config.root, self.site.home]
            remove_locks(locks, 0, time.time(), folders)
            if died:
                remove_locks([common / "packed-refs.lock"], died[0][0], time.time(), folders)
            self.ledger.base.commit_edits()
            self.bench.pool.recover()
        self.journal.write("UPDATE runs SET ended = started WHERE ended IS NULL AND id < ?", self.id)

    def finish(self) -> None:
        with self.halting():
            self.ledger.flush()
        with self.halting():
            row = (time.time(), self.stopped, self.reason, self.id)
            self.journal.write("UPDATE runs SET ended = ?, stopped = ?, reason = ? WHERE id = ?", *row)

    def keep(self, task_id: str, commit: str, reason: str) -> Path:
        """Lay work out for inspection, and list it in reports."""
        path = self.bench.pool.keep(task_id, commit)
        self.journal.note("kept", (self.journal.recall("kept") or {}) | {str(path): reason})
        return path

    def use_configured_workers(self) -> None:
        if "workers" in self.project.seats and self.workers is self.bench:
            self.workers = self.project.ask("workers", "bucket_workers", object, emit=self.emit)
            self._exits.callback(self.workers.close)

    def stop(self, how: Stopped, reason: str) -> None:
        """The gravest cause is the one that is reported."""
        if list(Stopped).index(how) > list(Stopped).index(self.stopped):
            self.stopped, self.reason = how, self.site.secrets.redact(reason)
        self.stopping.set()
        self.wake()

    def halt(self, reason: str) -> None:
        self.stop(Stopped.HALTED, reason)

    @contextmanager
    def halting(self) -> Iterator[None]:
        """Turn a fault into a halt, so that running work is still saved and the report is still made."""
        try:
            yield
        except Interrupted:
            self.stop(Stopped.INTERRUPTED, "stopped on request")
        except Paused:
            self.stopping.set()
        except Exception as error:
            self.misconfigured |= isinstance(error, Misconfigured)
            expected = isinstance(error, BucketError | OSError)
            self.halt(str(error) if expected else f"a fault in Bucket itself:\n{traceback.format_exc()}")

    @property
    def frozen(self) -> bool:
        """No further phase starts, and nothing lands."""
        return self.stopped is Stopped.HALTED or self.site.abort.is_set()

    def abort(self) -> None:
        self.site.abort.set()
        self.workers.abort()

    def _on_signal(self, number: int, _: object) -> None:
        self._interrupts += number == signal.SIGINT
        now = number in (signal.SIGTERM, signal.SIGHUP) or self._interrupts > 1

        def respond() -> None:
            self.stop(Stopped.INTERRUPTED, "stopped on request")
            if now:
                self.abort()
            self.notice(
                "ending agents and saving their work" if now else "finishing running tasks; Ctrl-C again ends them"
            )

        # In a thread, because the code that was interrupted may hold a lock that this needs.
        threading.Thread(target=respond, daemon=True).start()

    def check_limits(self) -> None:
        if self.until is not None and time.time() >= self.until:
            self.stop(Stopped.BUDGET, "reached the time given by --until")
        if reason := self.meter.spent():
            self.stop(Stopped.BUDGET, reason)

    def check_disk(self) -> None:
        """Call before blaming a task: on a full disk everything fails."""
        for folder in (self.config.state_dir, self.site.home):
            if shutil.disk_usage(folder).free < LEAST_FREE_SPACE:
                raise Halt(f"the disk that holds {folder} is full. Free some space and run the same command again.")

    def emit(self, event: Event) -> None:
        """Record an event, and tell the listeners one at a time."""
        with self._events:
            if self.id:
                with suppress(Halt):  # on a full disk the news must still get out
                    self._record(event)
            for listener in self._listeners:
                listener(event)

    @contextmanager
    def span(self, subject: str, phase: str) -> Iterator[None]:
        """A phase of the merge queue."""
        self.emit(started := PhaseStarted(subject, phase, 0))
        try:
            yield
        finally:
            self.emit(PhaseFinished(subject, phase, 0, started.time))

    def _record(self, event: Event) -> None:
        write = self.journal.write
        match event:
            case PhaseStarted():
                row = (self.id, event.task_id, event.phase, event.slot, event.time)
                sql = "INSERT INTO spans (run, task, phase, slot, started) VALUES (?, ?, ?, ?, ?)"
                self._spans[event.task_id] = write(sql, *row)
            case AgentAction():
                write("UPDATE spans SET action = ? WHERE id = ?", event.text, self._spans.get(event.task_id))
            case PhaseFinished():
                end = (event.time, event.called_agent, event.cost_usd, event.tokens, self._spans.pop(event.task_id, 0))
                write("UPDATE spans SET ended = ?, called_agent = ?, cost_usd = ?, tokens = ? WHERE id = ?", *end)
            case Notice():
                write("INSERT OR IGNORE INTO notices VALUES (?, ?)", self.id, event.text)

    @cached_property
    def _listeners(self) -> list[Callable[[Event], None]]:
        return listeners(self.project, self.notice)


def listeners(project: Project, notice: Callable[[str], None]) -> list[Callable[[Event], None]]:
    """Each plugin's `bucket_event`, wrapped so that a fault in it is reported once and harms nothing."""
    faulty: set[str] = set()

    def guarded(name: str, hear: Callable[..., object], takes_event: bool) -> Callable[[Event], None]:
        def listener(event: Event) -> None:
            try:
                hear(event) if takes_event else hear()
            except (Exception, SystemExit) as error:
                if name not in faulty:
                    faulty.add(name)
                    notice(f"plugin `{name}` failed in bucket_event: {error!r}")

        return listener

    found = project.plugins.implementations("bucket_event")
    return [guarded(impl.plugin_name, impl.function, bool(impl.argnames)) for impl in found]
