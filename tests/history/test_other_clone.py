"""A colleague runs Bucket on the same tasks, and has only git to go by."""

import copy

import pytest

from tests.support.helpers import files_on, landing_of, outcomes, statuses

DONE, BLOCKED = "closed/done", "in-progress/blocked"


def clone(repo):
    other = copy.copy(repo)
    other.path = repo.path.parent / "clone"
    repo.git("clone", "-q", ".", str(other.path))
    return other


def pull(repo, other, *options):
    repo.git("pull", "-q", *options, str(other.path), "main")


@pytest.fixture
def colleague(repo):
    """Their clone was made after task a had landed."""
    repo.task("a")
    repo.commit()
    repo.loop()
    return clone(repo)


def test_a_revert_shows_before_the_first_run(colleague):
    colleague.git("revert", "--no-edit", landing_of(colleague, "a"))

    assert statuses(colleague) == {"a": BLOCKED}


@pytest.mark.slow
def test_their_retry_counts_here(repo, colleague):
    colleague.bucket("undo", "a")
    colleague.bucket("retry", "a")
    pull(repo, colleague)

    assert outcomes(repo.loop()) == {"a": "merged"} and "a.txt" in files_on(repo, "main")


@pytest.mark.slow
def test_undo_takes_out_the_version_that_they_built(repo, agent, colleague):
    colleague.bucket("undo", "a")
    colleague.bucket("retry", "a")
    agent.on(implement=f"cp {repo.path}/a.txt .; touch second.txt")
    colleague.loop()
    pull(repo, colleague)

    assert "second.txt" in repo.bucket("undo", "a").stdout
    assert not [name for name in files_on(repo, "main") if name.endswith(".txt")]


def test_if_both_built_it_theirs_will_do(repo, agent, monkeypatch):
    repo.task("a")
    repo.commit()
    colleague = clone(repo)
    with monkeypatch.context() as patch:
        patch.setenv("GIT_AUTHOR_DATE", "2020-01-01T00:00:00Z")
        colleague.loop()
    colleague.write("tasks/a.md", colleague.read("tasks/a.md").replace("---\n", "---\nnote: theirs\n", 1))
    colleague.commit()
    agent.on(implement="echo mine >another.txt")
    repo.loop()

    repo.git("reset", "-q", "--hard", "HEAD^")
    pull(repo, colleague)

    assert statuses(repo) == {"a": DONE}
    repo.bucket("undo", "a")
    assert "a.txt" not in files_on(repo, "main")


def test_the_report_offers_no_command_for_a_pull_request_of_theirs(repo):
    repo.task("p", autonomy="autonomous/pr")
    repo.commit()
    repo.loop()

    entry = clone(repo).loop()["p"]

    assert entry["next"] is None and "this clone" in entry["reason"]
