"""Records of version 1 that the stored repository does not hold."""

import json
import sqlite3
from contextlib import closing

import pytest

from bucket_core import BucketError
from bucket_core.model.state import Ending, Stage
from bucket_core.store import migrations
from bucket_core.store.journal import Journal, Overlay
from bucket_core.store.states import States
from bucket_core.system.orphans import myself

PULL = dict.fromkeys(("branch", "base", "tip", "onto", "title", "description", "why"), "x")


def version_1(folder, name="a", **record):
    with closing(sqlite3.connect(folder / "journal.sqlite")) as db, db:
        migrations.STEPS[0](db)
        db.execute("PRAGMA user_version = 1")
        db.execute("INSERT INTO records VALUES (?, ?)", (name, json.dumps({"id": name, **record})))
    return Journal(folder)


@pytest.mark.parametrize(
    ("record", "stage"),
    [
        ({}, Stage.READY),
        ({"progress": {}}, Stage.READY),
        ({"blocked": True, "failures": 3}, Stage.BLOCKED),
        ({"blocked": True, "landed": "closed"}, Stage.DONE),
        ({"blocked": True, "landed": "closed", "failures": 1}, Stage.BLOCKED),
        ({"pull": PULL}, Stage.PULL_REQUEST),
        ({"pull": PULL, "revising": True}, Stage.READY),
        ({"pull": PULL, "landed": "closed", "unpulled": "abc"}, Stage.DONE),
    ],
)
def test_a_record_becomes_the_stage_that_it_stood_for(tmp_path, record, stage):
    states = States(version_1(tmp_path, **record))
    assert states.get("a").stage is stage
    assert ("a" in states.unfinished()) == (stage is not Stage.DONE or "pull" in record)


def test_nothing_that_a_person_said_or_paid_is_lost(tmp_path):
    record = {"answers": ["Use CSV"], "cost_usd": 1.5, "auto_defined": True, "pull": PULL, "unpulled": "abc"}
    journal = version_1(tmp_path, overlay={"status": "in-progress/blocked", "reason": "Which?"}, **record)
    state = States(journal).get("a")
    assert (state.answers, state.cost_usd, state.auto_defined, state.pull.unpulled) == (("Use CSV",), 1.5, True, "abc")
    assert journal.overlay("a") == Overlay("in-progress/blocked", "Which?")


def test_an_approval_that_may_predate_a_fix_is_not_carried_over(tmp_path):
    progress = {"phase": "land", "tip": "abc", "spec": "s", "reviewed": True, "fixed": True}
    attempt = States(version_1(tmp_path, progress=progress)).get("a").attempt
    assert (attempt.built_for, attempt.approved) == ("s", None)


def test_a_bucket_that_a_person_was_told_to_merge_is_still_looked_for(tmp_path):
    journal = version_1(tmp_path, "ask-abcdef-b", pull_only="it touches x", last_failure="it touches x")
    assert States(journal).get("ask-abcdef-b").ending is Ending.NEEDS_MERGE


def test_a_migration_that_is_cut_short_changes_nothing(tmp_path, monkeypatch):
    journal = version_1(tmp_path, failures=2)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(migrations, "_stage", lambda _: 1 / 0)
        States(journal).get("a")
    assert States(journal).get("a").failures == 2


def test_a_newer_journal_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "journal.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(BucketError, match="newer Bucket"):
        Journal(tmp_path).recall("anything")


def test_a_journal_is_not_migrated_under_a_run_that_still_uses_it(tmp_path):
    journal = version_1(tmp_path)
    with closing(sqlite3.connect(journal.file)) as db, db:
        db.execute("INSERT INTO runs (owner) VALUES (?)", [myself()])
    with pytest.raises(BucketError, match="older Bucket is active"):
        journal.recall("anything")
