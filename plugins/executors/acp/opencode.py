"""Over the protocol, opencode reports only its last request, and only at the end. Its database has the totals."""

from __future__ import annotations

import os
import sqlite3
from contextlib import closing
from pathlib import Path

TOTALS = """
WITH RECURSIVE family(id) AS (SELECT ? UNION SELECT session.id FROM session JOIN family ON parent_id = family.id)
SELECT sum(cost), sum(tokens_input + tokens_output + tokens_reasoning + tokens_cache_read + tokens_cache_write)
FROM session WHERE id IN family
"""


def totals_of(session: str) -> tuple[float | None, int | None]:
    """Dollars and tokens, with those of its subagents. `None` where they cannot be read."""
    file = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "opencode/opencode.db"
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True, timeout=1)) as database:
            cost, tokens = database.execute(TOTALS, [session]).fetchone()
    except sqlite3.Error:
        return None, None
    return cost, tokens
