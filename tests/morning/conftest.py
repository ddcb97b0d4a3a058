import sqlite3
from contextlib import closing

import pytest

from tests.support.helpers import WRITE

REVIEW = "echo 'MET: It is done - I read the file'; echo 'VERDICT: approve'"


@pytest.fixture
def night(repo, agent):
    """One task of each kind: clean, flagged, blocked, parked, and two stacked pull requests."""
    repo.task("done", title="<b>Bold</b> [link](x)")
    repo.task("messy")
    repo.task("asks")
    repo.task("vague", "TBD", depends_on="done")
    repo.task("z-first", autonomy="autonomous/pr")
    repo.task("a-second", autonomy="autonomous/pr", depends_on="z-first")
    repo.commit()
    agent.on(review=REVIEW)
    agent.on("done", implement=f"{WRITE}; echo All tests pass, honest")
    agent.on("messy", implement=f"{WRITE}; echo '<script>alert(1)</script>' >page.html.bak")
    agent.replies("asks", implement="BLOCKED: <i>Eh?")
    return repo.json("loop", code=1)


@pytest.fixture
def sql(repo):
    def run(statement, *values):
        with closing(sqlite3.connect(repo.path / ".git/bucket/journal.sqlite")) as db, db:
            return db.execute(statement, values).fetchall()

    return run
