"""What a person has seen of the runs, and what they have decided on."""

from __future__ import annotations

from typing import NamedTuple

from .journal import Journal

PERSON, PROGRAM, REVIEW = "person", "program", "review"
"""Who has looked. A program that polls the report must not use up the person's."""
SETTLED = "settled:"


class Look(NamedTuple):
    """A report that was shown. It covered the time from `since` to `at`."""

    since: float = 0
    at: float = 0


class Reading:
    def __init__(self, journal: Journal) -> None:
        self.journal = journal

    def last_look(self, reader: str) -> Look:
        return Look(*self.journal.recall(f"look:{reader}") or ())

    def note_look(self, reader: str, look: Look | None) -> None:
        self.journal.note(f"look:{reader}", look)

    def settle(self, task_id: str, outcome: str) -> None:
        """A person is content with the task as it is. That holds until a run has news of it."""
        self.journal.note(SETTLED + task_id, outcome)

    def unsettle(self, task_id: str) -> None:
        self.journal.write("DELETE FROM notes WHERE key = ?", SETTLED + task_id)

    def settled(self) -> dict[str, str]:
        rows = self.journal.rows("SELECT key, json_extract(data, '$') FROM notes WHERE key GLOB ?", f"{SETTLED}*")
        return {key.removeprefix(SETTLED): outcome for key, outcome in rows}

    def forget_finished(self) -> None:
        """Of tasks that no report can show any more."""
        in_use = "SELECT ?1 || task FROM outcomes UNION SELECT ?1 || id FROM states WHERE NOT finished"
        self.journal.write(f"DELETE FROM notes WHERE key GLOB ?1 || '*' AND key NOT IN ({in_use})", SETTLED)
