"""An epic closes with its last child."""

import pytest

from bucket_core import BLOCKED, DONE, READY
from tests.support.helpers import revert, statuses


def test_an_epic_closes_with_its_last_child_and_opens_when_one_is_taken_back(repo, agent):
    repo.task("top")
    repo.task("epic", parent_key="top")
    repo.task("a", parent_key="epic")
    repo.task("b", parent_key="epic")
    repo.task("after", depends_on="top")
    repo.commit()
    assert repo.loop("--dry-run")["after"]["outcome"] == "merged"

    repo.loop()

    assert set(statuses(repo).values()) == {DONE} and sorted(repo.landed()) == ["a", "after", "b"]
    revert(repo)
    assert statuses(repo) == {"top": READY, "epic": READY, "a": BLOCKED, "b": DONE, "after": DONE}


def test_an_epic_that_a_person_reopened_stays_open(repo):
    repo.task("epic")
    repo.task("a", parent_key="epic")
    repo.loop()
    assert repo.status_of("epic") == DONE
    repo.task("epic")

    repo.loop()

    assert repo.status_of("epic") == READY


@pytest.mark.parametrize(
    ("epic", "other_child", "closes"),
    [
        ({}, "---\nstatus: closed/wontdo\nparent_key: epic\n---\n", True),
        ({}, "---\nstatus: planning/draft\nparent_key: epic\n---\n", False),
        ({}, "---\nstatus: [\nparent_key: epic\n---\n", False),
        ({"autonomy": "human-only"}, "", False),
        ({"status": "planning/draft"}, "", False),
    ],
)
def test_an_epic_closes_only_if_nothing_of_it_is_left_to_a_person(repo, epic, other_child, closes):
    repo.task("epic", **epic)
    repo.task("a", parent_key="epic")
    repo.write("tasks/other.md", other_child)

    repo.bucket("close", "a")

    assert (repo.status_of("epic") == DONE) == closes
