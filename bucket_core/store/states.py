"""The tasks' states in the journal. The only way to change one is to apply a result to it."""

from __future__ import annotations

import json
import threading
from functools import cache, lru_cache

from pydantic import TypeAdapter

from ..model.results import Result
from ..model.state import Policy, Stage, TaskState
from ..rules.effects import Move
from ..rules.lifecycle import advance
from .journal import Journal


@cache
def _adapter() -> TypeAdapter[TaskState]:
    return TypeAdapter(TaskState)


@lru_cache(maxsize=256)
def _parsed(data: str) -> TaskState:
    return _adapter().validate_python(json.loads(data))


class States:
    """Any thread may read. Only the thread that opened it may write, and other commands wait for its transaction."""

    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self._writer = threading.get_ident()

    def get(self, task_id: str) -> TaskState:
        rows = self.journal.rows("SELECT data FROM states WHERE id = ?", task_id)
        return _parsed(rows[0][0]) if rows else TaskState()

    def unfinished(self) -> dict[str, TaskState]:
        """All but those that are done and have no pull request left to follow."""
        return {row[0]: _parsed(row[1]) for row in self.journal.rows("SELECT id, data FROM states WHERE NOT finished")}

    def stages(self) -> dict[str, Stage]:
        return {row[0]: Stage(row[1]) for row in self.journal.rows("SELECT id, stage FROM states")}

    def apply(self, task_id: str, result: Result, policy: Policy | None = None) -> Move:
        """Read, advance and write as one transaction. What people do to a task needs no policy."""
        if threading.get_ident() != self._writer:
            raise RuntimeError("only one thread may change a task's state")
        with self.journal.transaction():
            state, effects = advance(self.get(task_id), result, policy or Policy())
            finished = state.stage is Stage.DONE and not state.pull
            # Through `json`, which unlike pydantic's writer takes a path that is not valid UTF-8.
            data = json.dumps(_adapter().dump_python(state, exclude_defaults=True))
            self.journal.write("REPLACE INTO states VALUES (?, ?, ?, ?)", task_id, state.stage, finished, data)
        return state, effects
