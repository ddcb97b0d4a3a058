"""The tasks' states in the journal. The only way to change one is to apply a result to it."""

from __future__ import annotations

import json
import threading
from functools import cache, lru_cache
from typing import NamedTuple

from pydantic import TypeAdapter

from ..model.results import Result
from ..model.state import Policy, Stage, TaskState
from ..rules.effects import Announce, Move
from ..rules.lifecycle import advance
from .journal import Journal

SAVE = """
INSERT INTO states VALUES (?, ?, ?, ?) ON CONFLICT (id) DO UPDATE
SET stage = excluded.stage, finished = excluded.finished, data = excluded.data WHERE data IS ?
"""
"""It changes nothing if another command has saved the task since it was read, and then the result is applied again."""


class _Row(NamedTuple):
    state: TaskState
    data: str | None


@cache
def _adapter() -> TypeAdapter[TaskState]:
    return TypeAdapter(TaskState)


@lru_cache(maxsize=256)
def _parsed(data: str) -> TaskState:
    return _adapter().validate_python(json.loads(data))


class States:
    """Any thread may read. Only the thread that opened it may write."""

    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self._writer = threading.get_ident()
        self._at_work: dict[str, _Row] = {}
        """What was last saved for each task whose next result is on its way."""

    def get(self, task_id: str) -> TaskState:
        return self._read(task_id).state

    def unfinished(self) -> dict[str, TaskState]:
        """All but those that are done and have no pull request left to follow."""
        return {row[0]: _parsed(row[1]) for row in self.journal.rows("SELECT id, data FROM states WHERE NOT finished")}

    def starts_of(self, task_id: str) -> list[str]:
        """The commits that the task's branch is known to have been built on."""
        state = self.get(task_id)
        return [state.attempt.onto, state.pull.onto if state.pull else "", *state.merged_below]

    def stages(self) -> dict[str, Stage]:
        return {row[0]: Stage(row[1]) for row in self.journal.rows("SELECT id, stage FROM states")}

    def apply(self, task_id: str, result: Result, policy: Policy | None = None) -> Move:
        """Advance the task and save it. What people do to a task needs no policy."""
        if threading.get_ident() != self._writer:
            raise RuntimeError("only one thread may change a task's state")
        while True:
            before = self._at_work.pop(task_id, None) or self._read(task_id)
            state, effects = advance(before.state, result, policy or Policy())
            # Through `json`, which unlike pydantic's writer takes a path that is not valid UTF-8.
            data = json.dumps(_adapter().dump_python(state, exclude_defaults=True))
            finished = state.stage is Stage.DONE and not state.pull
            if self.journal.changes(SAVE, task_id, state.stage, finished, data, before.data):
                break
        if any(not isinstance(effect, Announce) for effect in effects):
            self._at_work[task_id] = _Row(state, data)
        return state, effects

    def _read(self, task_id: str) -> _Row:
        rows = self.journal.rows("SELECT data FROM states WHERE id = ?", task_id)
        return _Row(_parsed(rows[0][0]), rows[0][0]) if rows else _Row(TaskState(), None)
