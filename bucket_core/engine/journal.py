"""The journal: one SQLite file that status, reports and recovery all read."""

from __future__ import annotations

import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import BucketError, Halt
from ..system.files import append_private, private_dir
from .records import Record

VERSION = 1
SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS records (id TEXT PRIMARY KEY, data TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS held (hash TEXT, task TEXT, PRIMARY KEY (hash, task));
CREATE TABLE IF NOT EXISTS notes (key TEXT PRIMARY KEY, data TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS runs (
    id INTEGER PRIMARY KEY, owner TEXT, base TEXT, started REAL, ended REAL, stopped TEXT, reason TEXT,
    command TEXT, selected TEXT);
CREATE TABLE IF NOT EXISTS spans (
    id INTEGER PRIMARY KEY, run INTEGER, task TEXT, phase TEXT, slot INTEGER, started REAL, ended REAL,
    action TEXT, called_agent INTEGER, cost_usd REAL, tokens INTEGER);
CREATE INDEX IF NOT EXISTS spans_of_run ON spans (run);
CREATE INDEX IF NOT EXISTS spans_of_task ON spans (task);
CREATE TABLE IF NOT EXISTS outcomes (run INTEGER, task TEXT, data TEXT NOT NULL, PRIMARY KEY (run, task));
CREATE TABLE IF NOT EXISTS notices (run INTEGER, text TEXT, PRIMARY KEY (run, text));
PRAGMA user_version = {VERSION};
COMMIT;
"""


class Journal:
    """Safe to share between threads and processes. Reading never creates the file."""

    def __init__(self, state_dir: Path) -> None:
        self.file = state_dir / "journal.sqlite"
        self._db: sqlite3.Connection | None = None
        self._lock = threading.RLock()

    def _connect(self) -> sqlite3.Connection:
        private_dir(self.file.parent)
        if not self.file.exists():
            for suffix in ("-wal", "-shm"):  # left by a journal that was deleted
                Path(f"{self.file}{suffix}").unlink(missing_ok=True)
            append_private(self.file).close()
        db = sqlite3.connect(self.file, timeout=60, isolation_level=None, check_same_thread=False)
        db.row_factory = sqlite3.Row
        db.execute("PRAGMA synchronous = NORMAL")
        version = db.execute("PRAGMA user_version").fetchone()[0]
        if version > VERSION:
            raise BucketError(f"{self.file} was written by a newer Bucket. Upgrade bucket-core.")
        if version < VERSION:
            db.execute("PRAGMA journal_mode = WAL")
            db.executescript(SCHEMA)
        return db

    def _cursor(self, sql: str, values: tuple[object, ...]) -> sqlite3.Cursor:
        try:
            self._db = self._db or self._connect()
            return self._db.execute(sql, values)
        except sqlite3.DatabaseError as error:
            broken = getattr(error, "sqlite_errorname", "") in ("SQLITE_NOTADB", "SQLITE_CORRUPT")
            advice = "Delete it: the work itself is in git." if broken else "Is the disk full?"
            raise Halt(f"cannot use the journal {self.file}: {error}. {advice}") from error

    def write(self, sql: str, *values: object) -> int:
        with self._lock:
            return self._cursor(sql, values).lastrowid or 0

    def rows(self, sql: str, *values: object) -> list[sqlite3.Row]:
        with self._lock:
            return self._cursor(sql, values).fetchall() if self._db or self.file.exists() else []

    def close(self) -> None:
        with self._lock:
            if self._db:
                self._db.close()
                self._db = None

    def note(self, key: str, value: object) -> None:
        self.write("REPLACE INTO notes VALUES (?, ?)", key, json.dumps(value))

    def recall(self, key: str) -> Any:
        return next((json.loads(row[0]) for row in self.rows("SELECT data FROM notes WHERE key = ?", key)), None)

    def record(self, task_id: str) -> Record:
        rows = self.rows("SELECT data FROM records WHERE id = ?", task_id)
        return Record.model_validate_json(rows[0][0]) if rows else Record(id=task_id)

    def records(self, *fields: str) -> dict[str, Record]:
        """The records in which at least one of these fields is set."""
        condition = " OR ".join(f"json_extract(data, '$.{name}') IS NOT NULL" for name in fields)
        rows = self.rows(f"SELECT id, data FROM records WHERE {condition}")
        return {row[0]: Record.model_validate_json(row[1]) for row in rows}

    @contextmanager
    def editing(self, task_id: str) -> Iterator[Record]:
        """Read, change and write a record as one transaction."""
        with self._lock:
            self.write("BEGIN IMMEDIATE")
            try:
                yield (record := self.record(task_id))
                self.write("REPLACE INTO records VALUES (?, ?)", task_id, record.model_dump_json(exclude_defaults=True))
                self.write("COMMIT")
            finally:
                if self._db and self._db.in_transaction:
                    self._db.rollback()

    def hold(self, task_id: str, commits: Iterable[str]) -> None:
        """Remember commits that only a person may merge."""
        self.write("INSERT OR IGNORE INTO held SELECT value, ? FROM json_each(?)", task_id, json.dumps(list(commits)))

    def holder(self, commits: list[str]) -> str | None:
        """The task whose held commit is among these."""
        rows = self.rows("SELECT task FROM held WHERE hash IN (SELECT value FROM json_each(?))", json.dumps(commits))
        return str(rows[0][0]) if rows else None
