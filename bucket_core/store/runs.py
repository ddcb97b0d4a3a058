"""What the journal keeps of each run: its phases, notices and outcomes."""

from __future__ import annotations

import json
import time
from collections.abc import Iterable
from typing import Any, NamedTuple

from ..model.events import AgentAction, Event, Notice, PhaseFinished, PhaseStarted
from ..system import orphans
from .journal import Journal


class RunRow(NamedTuple):
    id: int
    owner: str
    base: str
    started: float
    ended: float | None
    stopped: str | None
    reason: str | None
    command: str
    selected: list[str]


class SpanRow(NamedTuple):
    task: str
    phase: str
    slot: int
    started: float
    ended: float | None
    action: str | None
    called_agent: bool | None
    cost_usd: float | None
    tokens: int | None


FINISHED = "coalesce(json_extract(data, '$.finished'), (SELECT started FROM runs WHERE id = run))"
"""When an outcome came about. One of version 1 does not say."""


def _run(row: Any) -> RunRow:
    return RunRow(**dict(row) | {"selected": json.loads(row["selected"])})


class Runs:
    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.current = 0
        """The run that this command is recording, if any."""
        self._open_spans: dict[str, int] = {}

    # Recording.

    def begin(self, command: str, base: str, selected: Iterable[str]) -> None:
        sql = "INSERT INTO runs (owner, base, started, command, selected) VALUES (?, ?, ?, ?, ?)"
        self.current = self.journal.write(
            sql, orphans.myself(), base, time.time(), command, json.dumps(sorted(selected))
        )

    def finish(self, stopped: str, reason: str) -> None:
        sql = "UPDATE runs SET ended = ?, stopped = ?, reason = ? WHERE id = ?"
        self.journal.write(sql, time.time(), stopped, reason, self.current)

    def start_of_dead_run(self) -> float | None:
        """When the last run began that was killed and has not been cleared up after."""
        rows = self.journal.rows("SELECT max(started) FROM runs WHERE ended IS NULL AND id != ?", self.current)
        started: float | None = rows[0][0] if rows else None
        return started

    def bury_dead_runs(self) -> None:
        self.journal.write("UPDATE runs SET ended = started WHERE ended IS NULL AND id != ?", self.current)

    def record(self, event: Event) -> None:
        if not self.current:
            return
        write = self.journal.write
        match event:
            case PhaseStarted():
                row = (self.current, event.task_id, event.phase, event.slot, event.time)
                sql = "INSERT INTO spans (run, task, phase, slot, started) VALUES (?, ?, ?, ?, ?)"
                self._open_spans[event.task_id] = write(sql, *row)
            case AgentAction():
                write("UPDATE spans SET action = ? WHERE id = ?", event.text, self._open_spans.get(event.task_id))
            case PhaseFinished():
                span = self._open_spans.pop(event.task_id, 0)
                sql = "UPDATE spans SET ended = ?, called_agent = ?, cost_usd = ?, tokens = ? WHERE id = ?"
                write(sql, event.time, event.called_agent, event.cost_usd, event.tokens, span)
            case Notice():
                write("INSERT OR IGNORE INTO notices VALUES (?, ?)", self.current, event.text)

    def save_outcome(self, task_id: str, entry: dict[str, Any]) -> None:
        if self.current:
            self.journal.write("REPLACE INTO outcomes VALUES (?, ?, ?)", self.current, task_id, json.dumps(entry))

    def has_outcome(self, task_id: str) -> bool:
        return bool(self.journal.rows("SELECT 1 FROM outcomes WHERE run = ? AND task = ?", self.current, task_id))

    # Reading.

    def active_pid(self) -> int | None:
        rows = self.journal.rows("SELECT owner FROM runs WHERE ended IS NULL ORDER BY id DESC LIMIT 1")
        return orphans.alive(rows[0][0]) if rows else None

    def get(self, run: int | None = None) -> RunRow | None:
        """By default, the last."""
        rows = self.journal.rows("SELECT * FROM runs WHERE id = coalesce(?, id) ORDER BY id DESC LIMIT 1", run)
        return _run(rows[0]) if rows else None

    def eventful_since(self, moment: float) -> list[RunRow]:
        """The last, and any other that has dealt with a task since then, or did not simply finish."""
        sql = f"""
            SELECT * FROM runs WHERE id = (SELECT max(id) FROM runs)
            OR id IN (SELECT run FROM outcomes WHERE {FINISHED} > ?1) OR (ended > ?1 AND stopped IS NOT 'drained')
            ORDER BY id
        """
        return list(map(_run, self.journal.rows(sql, moment)))

    def has_news(self, moment: float) -> bool:
        """Whether a task has come to rest since then, or a run has halted."""
        sql = f"""
            SELECT 1 FROM outcomes WHERE {FINISHED} > ?1
            AND json_extract(data, '$.outcome') NOT IN ('waiting', 'skipped')
            UNION ALL SELECT 1 FROM runs WHERE ended > ?1 AND stopped = 'halted' LIMIT 1
        """
        return bool(self.journal.rows(sql, moment))

    def outcomes(self, run: int, since: float = 0) -> dict[str, dict[str, Any]]:
        sql = f"SELECT task, data FROM outcomes WHERE run = ? AND {FINISHED} > ? ORDER BY rowid"
        return {row[0]: json.loads(row[1]) for row in self.journal.rows(sql, run, since)}

    def flagged_landings(self, before: float) -> list[tuple[str, int, dict[str, Any]]]:
        """Each task whose last landing came before then and had flags, with its run and its outcome."""
        sql = f"""
            SELECT task, max(run), data FROM outcomes WHERE json_extract(data, '$.outcome') = 'merged' GROUP BY task
            HAVING json_array_length(data, '$.flags') AND {FINISHED} <= ?
        """
        return [(task, run, json.loads(data)) for task, run, data in self.journal.rows(sql, before)]

    def last_outcome(self, task_id: str) -> dict[str, Any]:
        rows = self.journal.rows("SELECT data FROM outcomes WHERE task = ? ORDER BY run DESC LIMIT 1", task_id)
        return dict(json.loads(rows[0][0])) if rows else {}

    def notices(self, run: int) -> list[str]:
        return [row[0] for row in self.journal.rows("SELECT text FROM notices WHERE run = ? ORDER BY rowid", run)]

    def spans(self, run: int) -> list[SpanRow]:
        rows = self.journal.rows(f"SELECT {', '.join(SpanRow._fields)} FROM spans WHERE run = ? ORDER BY id", run)
        return [SpanRow(*row) for row in rows]

    def cost_of(self, task_id: str) -> tuple[float | None, int]:
        """Over all runs: the dollars that are known, and how many calls had no price."""
        sql = "SELECT sum(cost_usd), count(*) - count(cost_usd) FROM spans WHERE task = ? AND called_agent"
        dollars, unpriced = self.journal.rows(sql, task_id)[0]
        return dollars, unpriced

    # Pruning.

    def forget(self, before: float, most_empty: int) -> None:
        """Delete the runs that ended before then, and all but the newest of those in which no task was dealt with.

        Halts are counted apart. The last run always stays, so that no number is used twice.
        So does the cost of a task that is not finished.
        """
        sql = """
            DELETE FROM runs WHERE id < (SELECT max(id) FROM runs) AND (ended < ? OR id IN (
                SELECT id FROM (
                    SELECT id, row_number() OVER (PARTITION BY stopped IS 'halted' ORDER BY id DESC) AS age
                    FROM runs WHERE id NOT IN (SELECT run FROM outcomes)
                ) WHERE age > ?
            ))
        """
        if self.journal.changes(sql, before, most_empty):
            gone = "run NOT IN (SELECT id FROM runs)"
            self.journal.write(f"DELETE FROM outcomes WHERE {gone}")
            self.journal.write(f"DELETE FROM notices WHERE {gone}")
            still_costing = "called_agent IS 1 AND task IN (SELECT id FROM states WHERE NOT finished)"
            self.journal.write(f"DELETE FROM spans WHERE {gone} AND NOT ({still_costing})")
