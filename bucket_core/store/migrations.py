"""The journal's schema, as the steps that build it. A released step never changes, and uses none of today's types."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]


def _create(db: sqlite3.Connection) -> None:
    db.execute("CREATE TABLE records (id TEXT PRIMARY KEY, data TEXT NOT NULL)")
    db.execute("CREATE TABLE held (hash TEXT, task TEXT, PRIMARY KEY (hash, task))")
    db.execute("CREATE TABLE notes (key TEXT PRIMARY KEY, data TEXT NOT NULL)")
    db.execute(
        "CREATE TABLE runs (id INTEGER PRIMARY KEY, owner TEXT, base TEXT, started REAL, ended REAL, stopped TEXT,"
        " reason TEXT, command TEXT, selected TEXT)"
    )
    db.execute(
        "CREATE TABLE spans (id INTEGER PRIMARY KEY, run INTEGER, task TEXT, phase TEXT, slot INTEGER, started REAL,"
        " ended REAL, action TEXT, called_agent INTEGER, cost_usd REAL, tokens INTEGER)"
    )
    db.execute("CREATE INDEX spans_of_run ON spans (run)")
    db.execute("CREATE INDEX spans_of_task ON spans (task)")
    db.execute("CREATE TABLE outcomes (run INTEGER, task TEXT, data TEXT NOT NULL, PRIMARY KEY (run, task))")
    db.execute("CREATE TABLE notices (run INTEGER, text TEXT, PRIMARY KEY (run, text))")


def _records_to_states(db: sqlite3.Connection) -> None:
    db.execute("CREATE TABLE states (id TEXT PRIMARY KEY, stage TEXT, finished INTEGER, data TEXT NOT NULL)")
    db.execute("CREATE INDEX unfinished_states ON states (id) WHERE NOT finished")
    db.execute("CREATE TABLE overlays (id TEXT PRIMARY KEY, data TEXT NOT NULL)")
    for task_id, data in db.execute("SELECT id, data FROM records").fetchall():
        record = json.loads(data)
        state = _state(task_id, record)
        finished = state["stage"] == "done" and "pull" not in state
        db.execute("INSERT INTO states VALUES (?, ?, ?, ?)", (task_id, state["stage"], finished, json.dumps(state)))
        if record.get("overlay") is not None:
            db.execute("INSERT INTO overlays VALUES (?, ?)", (task_id, json.dumps(record["overlay"])))
    db.execute("DROP TABLE records")


def _state(task_id: str, record: Json) -> Json:
    same = (
        "failures",
        "last_failure",
        "answers",
        "cost_usd",
        "auto_defined",
        "pull_only",
        "merged_below",
        "superseded",
    )
    state = {key: record[key] for key in same if key in record}
    state["stage"] = _stage(record)
    if state["stage"] == "done" and record["landed"] != "closed":
        state["landed"] = record["landed"]
    if record.get("progress") is not None:
        state["attempt"] = _attempt(record["progress"])
    if record.get("pull"):
        state["pull"] = record["pull"] | {"unpulled": record.get("unpulled", "")}
    elif task_id.startswith("ask-") and record.get("pull_only") and record["pull_only"] == record.get("last_failure"):
        # `ask` kept here the reason for which a person was told to merge the bucket.
        state |= {"pull_only": "", "ending": "needs-merge"}
    return state


def _stage(record: Json) -> str:
    if record.get("progress") is not None:
        return "ready"  # if it has landed, git says so
    if record.get("landed") and not record.get("failures"):
        return "done"
    if record.get("blocked"):
        return "blocked"
    return "pull-request" if record.get("pull") and not record.get("revising") else "ready"


def _attempt(progress: Json) -> Json:
    same = ("onto", "link", "tip", "stacked_on", "fixed", "resolved", "returns", "paths", "summary", "verdict", "notes")
    attempt = {key: progress[key] for key in (*same, "passed") if key in progress}
    phase, spec, tip = progress.get("phase", "implement"), progress.get("spec") or "unknown", progress.get("tip", "")
    attempt |= {"spec": spec, "change": tip, "conflicted": phase == "resolve"}
    if phase != "implement":
        attempt["built_for"] = spec
    if phase == "fix":
        attempt["to_fix"] = progress.get("failure") or "verify fails"
    # Version 1 let an approval outlive a fix or a resolve, so after either it is not known what the reviewer saw.
    if progress.get("reviewed") and not progress.get("fixed") and not progress.get("resolved"):
        attempt["approved"] = {"change": tip, "spec": spec}
    return attempt


STEPS: list[Callable[[sqlite3.Connection], None]] = [_create, _records_to_states]
"""The journal's `user_version` is the number of steps that it has been through."""


def version_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def migrate(db: sqlite3.Connection) -> None:
    """In one transaction, so that a crash leaves the journal as it was."""
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("BEGIN IMMEDIATE")
    with db:
        for step in STEPS[version_of(db) :]:  # read again, since another command may have been quicker
            step(db)
        db.execute(f"PRAGMA user_version = {len(STEPS)}")
