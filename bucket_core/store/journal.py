"""The journal: one SQLite file that status, reports and recovery all read."""

from __future__ import annotations

import json
import sqlite3
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from ..model.task import READY
from ..system.errors import BucketError, Halt, Interrupted
from ..system.files import append_private, private_dir
from .migrations import STEPS, migrate, version_of

BUSY_SLICE = 0.1
"""SQLite waits where no signal reaches it, so it is allowed only a short wait at a time."""
LONGEST_WAIT = 60


class Overlay(NamedTuple):
    """What Bucket would have written to a source that cannot store it, or did write in a commit that may be dropped."""

    status: str = READY
    reason: str = ""
    body: str = ""
    body_of: str = ""
    """The digest of the spec that `body` completes."""
    written_on: str = ""
    """The base's tip when it was written to a committed file."""


class Recorded(NamedTuple):
    """What a task's state says of its landings."""

    commit: str = ""
    spec: str = ""
    superseded: str = ""

    @property
    def was_undone(self) -> bool:
        """Nothing else leaves both."""
        return bool(self.commit and self.superseded)


class Journal:
    """Safe to share between threads and processes. Reading never creates the file."""

    def __init__(self, state_dir: Path, aborting: threading.Event | None = None) -> None:
        self.file = state_dir / "journal.sqlite"
        self._aborting = aborting or threading.Event()
        self._db: sqlite3.Connection | None = None
        self._lock = threading.Lock()

    def _connect(self) -> sqlite3.Connection:
        private_dir(self.file.parent)
        if not self.file.exists():
            for suffix in ("-wal", "-shm"):  # left by a journal that was deleted
                Path(f"{self.file}{suffix}").unlink(missing_ok=True)
            append_private(self.file).close()
        db = sqlite3.connect(self.file, timeout=BUSY_SLICE, isolation_level=None, check_same_thread=False)
        db.row_factory = sqlite3.Row
        db.execute("PRAGMA synchronous = NORMAL")
        version = version_of(db)
        if version > len(STEPS):
            raise BucketError(f"{self.file} was written by a newer Bucket. Upgrade bucket-core.")
        if version < len(STEPS):
            if version:
                _refuse_if_in_use(db)
            migrate(db)
        return db

    def _execute(self, sql: str, values: tuple[object, ...]) -> sqlite3.Cursor:
        deadline = time.monotonic() + LONGEST_WAIT
        while True:
            try:
                self._db = self._db or self._connect()
                return self._db.execute(sql, values)
            except sqlite3.DatabaseError as error:
                name = getattr(error, "sqlite_errorname", "")
                if not name.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                    raise Halt(f"cannot use the journal {self.file}: {error}. {_advice(name)}") from error
                if self._aborting.is_set():
                    raise Interrupted from error

    def write(self, sql: str, *values: object) -> int:
        with self._lock:
            return self._execute(sql, values).lastrowid or 0

    def rows(self, sql: str, *values: object) -> list[sqlite3.Row]:
        with self._lock:
            return self._execute(sql, values).fetchall() if self._db or self.file.exists() else []

    def changes(self, sql: str, *values: object) -> bool:
        """Write, and say whether any row changed."""
        with self._lock:
            return self._execute(sql, values).rowcount > 0

    def close(self) -> None:
        with self._lock:
            if self._db:
                self._db.close()
                self._db = None

    # Notes: small values under a name.

    def note(self, key: str, value: object) -> None:
        self.write("REPLACE INTO notes VALUES (?, ?)", key, json.dumps(value))

    def recall(self, key: str) -> Any:
        rows = self.rows("SELECT data FROM notes WHERE key = ?", key)
        return json.loads(rows[0][0]) if rows else None

    # For sources that cannot store a status.

    def overlay(self, task_id: str) -> Overlay | None:
        rows = self.rows("SELECT data FROM overlays WHERE id = ?", task_id)
        return Overlay(**json.loads(rows[0][0])) if rows else None

    def overlaid(self) -> list[str]:
        return [row[0] for row in self.rows("SELECT id FROM overlays")]

    def set_overlay(self, task_id: str, overlay: Overlay | None) -> None:
        if overlay is None:
            self.write("DELETE FROM overlays WHERE id = ?", task_id)
        else:
            self.write("REPLACE INTO overlays VALUES (?, ?)", task_id, json.dumps(overlay._asdict()))

    def is_done(self, task_id: str) -> bool:
        return bool(self.rows("SELECT 1 FROM states WHERE id = ? AND stage = 'done'", task_id))

    def landings(self, task_id: str | None = None) -> dict[str, Recorded]:
        """Of one task or of all, without the cost of reading their whole states."""
        sql = "SELECT id, json_extract(data, '$.landed', '$.attempt.spec', '$.superseded') FROM states"
        rows = self.rows(sql) if task_id is None else self.rows(f"{sql} WHERE id = ?", task_id)
        return {name: Recorded(*(value or "" for value in json.loads(values))) for name, values in rows}

    # Held commits: those that only a person may merge.

    def hold(self, task_id: str, commits: Iterable[str]) -> None:
        self.write("INSERT OR IGNORE INTO held SELECT value, ? FROM json_each(?)", task_id, json.dumps(list(commits)))

    def holders(self) -> list[str]:
        return [row[0] for row in self.rows("SELECT DISTINCT task FROM held")]

    def holder(self, commits: list[str]) -> str | None:
        """The task whose held commit is among these."""
        rows = self.rows("SELECT task FROM held WHERE hash IN (SELECT value FROM json_each(?))", json.dumps(commits))
        return str(rows[0][0]) if rows else None

    def release(self, task_id: str) -> None:
        self.write("DELETE FROM held WHERE task = ?", task_id)


def _refuse_if_in_use(db: sqlite3.Connection) -> None:
    from ..system.orphans import alive

    for (owner,) in db.execute("SELECT owner FROM runs WHERE ended IS NULL").fetchall():
        if pid := alive(owner):
            raise BucketError(f"a run of an older Bucket is active. Wait for it, or end it with: kill {pid}")


def _advice(error_name: str) -> str:
    if error_name in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
        return "Delete it: the work itself is in git."
    return "Close the program that has it open." if error_name.startswith("SQLITE_BUSY") else "Is the disk full?"
