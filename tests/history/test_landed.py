"""Landed is a fact about the base as it is now."""

import shutil

import pytest

from bucket_core.testing.repo import SPEC
from tests.support.helpers import (
    add_preset,
    after_landing,
    files_on,
    landing_of,
    outcomes,
    rebase_onto_a_colleagues_commit,
    revert,
    statuses,
)

DONE, BLOCKED, READY = "closed/done", "in-progress/blocked", "open/ready"


@pytest.fixture(params=["squash", "merge", "ignored task files"])
def landed(repo, request):
    """Task a has landed. Returns the commit before it."""
    repo.configure(history="merge" if request.param == "merge" else "squash")
    repo.write(".gitignore", "tasks/\n" if request.param == "ignored task files" else "")
    repo.task("a")
    repo.commit()
    start = repo.git("rev-parse", "HEAD")
    repo.loop()
    return start


def reset(repo):
    repo.git("reset", "-q", "--hard", f"{landing_of(repo, 'a')}^")


def purge(repo):
    reset(repo)
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "-q", "--prune=now")


@pytest.mark.parametrize("take_back", [revert, reset, purge])
@pytest.mark.slow
def test_a_task_that_was_taken_back_waits_for_a_person_and_so_do_its_dependents(repo, agent, landed, take_back):
    take_back(repo)
    repo.task("b", depends_on="a")
    tip = repo.git("rev-parse", "main")

    assert statuses(repo) == {"a": BLOCKED, "b": READY}
    assert outcomes(repo.loop()) == {"a": "blocked", "b": "waiting"}
    assert (len(agent.calls()), repo.git("rev-parse", "main")) == (2, tip)

    repo.bucket("retry", "a")
    assert outcomes(repo.loop()) == {"a": "merged", "b": "merged"}
    assert "An earlier version landed" in agent.calls("a", "implement")[1].prompt
    assert statuses(repo) == {"a": DONE, "b": DONE}


def test_it_is_done_again_once_the_base_has_it_back(repo, landed):
    tip = repo.git("rev-parse", "main")
    assert statuses(repo) == {"a": DONE}
    reset(repo)
    assert statuses(repo) == {"a": BLOCKED}
    repo.git("merge", "-q", "--ff-only", tip)
    assert statuses(repo) == {"a": DONE}
    revert(repo)
    assert statuses(repo) == {"a": BLOCKED}
    repo.git("revert", "--no-edit", "HEAD")
    assert statuses(repo) == {"a": DONE}


def test_it_stays_done_through_a_rebase_and_a_squash_that_loses_its_trailer(repo, agent, landed):
    rebase_onto_a_colleagues_commit(repo, landed)
    assert statuses(repo) == {"a": DONE}
    repo.git("reset", "-q", "--soft", landed)
    repo.git("commit", "-qm", "Everything")
    repo.git("branch", "-m", "main", "trunk")
    repo.task("b", depends_on="a")

    assert outcomes(repo.loop()) == {"b": "merged"}


def test_a_revert_is_still_known_after_a_rebase_and_without_the_journal(repo):
    repo.write(".gitignore", "tasks/\n")
    repo.task("a")
    repo.commit()
    start = repo.git("rev-parse", "HEAD")
    repo.loop()
    revert(repo)
    rebase_onto_a_colleagues_commit(repo, start)
    shutil.rmtree(repo.path / ".git/bucket")

    assert outcomes(repo.loop()) == {"a": "blocked"}


def test_a_revert_with_a_message_of_its_own_is_known_by_its_content(repo, agent):
    repo.task("a")
    repo.commit()
    repo.loop()
    repo.git("revert", "-n", "HEAD")
    repo.commit("Back that out")

    assert outcomes(repo.loop()) == {"a": "blocked"}
    assert len(agent.calls()) == 2


def test_later_work_that_removes_a_tasks_file_does_not_reopen_it(repo, landed):
    repo.git("rm", "-q", "a.txt")
    repo.commit("We no longer need that")

    assert statuses(repo) == {"a": DONE}


@pytest.mark.parametrize("evidence", ["task files", "reflog"])
def test_tasks_that_were_squashed_into_one_are_all_done(repo, agent, evidence):
    repo.write(".gitignore", "tasks/\n" if evidence == "reflog" else "")
    repo.task("a")
    repo.task("b", depends_on="a")
    repo.commit()
    agent.on(implement="echo $BUCKET_TASK_ID >shared")
    repo.loop()
    repo.git("reset", "-q", "--soft", "HEAD~2")
    repo.git("commit", "-qm", "Both")
    if evidence == "task files":
        repo.git("reflog", "expire", "--expire=now", "--all")

    assert statuses(repo) == {"a": DONE, "b": DONE}
    repo.git("commit", "-q", "--amend", "-m", "Both, said better")
    repo.git("reflog", "expire", "--expire=now", "refs/heads/main")
    assert statuses(repo) == {"a": DONE, "b": DONE}


def test_a_task_that_was_left_out_of_a_squash_is_not_done(repo):
    repo.configure(jobs=1)
    repo.write(".gitignore", "tasks/\n")
    for name in "abc":
        repo.task(name)
    repo.commit()
    repo.loop()
    repo.git("reset", "-q", "--soft", "HEAD~3")
    repo.git("restore", "--staged", "--worktree", "b.txt")
    repo.git("commit", "-qm", "Two of them")

    assert statuses(repo) == {"a": DONE, "b": BLOCKED, "c": DONE}
    repo.git("reset", "-q", "--hard", "HEAD^")
    assert set(statuses(repo).values()) == {BLOCKED}


@pytest.mark.parametrize("how", ["command", "edit"])
def test_a_person_may_say_that_it_is_done_all_the_same(repo, how):
    repo.task("a")
    repo.commit()
    repo.loop()
    revert(repo)
    if how == "command":
        repo.bucket("close", "a")
    else:
        repo.task("a", status=DONE)
        repo.commit()

    assert statuses(repo) == {"a": DONE}


@pytest.mark.slow
def test_a_new_spec_for_a_reverted_task_is_built(repo):
    repo.task("a")
    repo.commit()
    repo.loop()
    revert(repo)
    repo.task("a", SPEC.replace("Do it", "Do it another way"))

    assert outcomes(repo.loop()) == {"a": "merged"}


def test_an_earlier_landing_does_not_stand_in_for_one_that_was_dropped(repo, agent, monkeypatch):
    monkeypatch.setenv("GIT_AUTHOR_DATE", "2020-01-01T00:00:00Z")  # as when both land within one second
    repo.task("a")
    repo.commit()
    repo.loop()
    repo.bucket("retry", "a")
    agent.on(implement="touch second")
    repo.loop()

    reset(repo)

    assert statuses(repo) == {"a": BLOCKED}


@pytest.mark.slow
def test_a_retry_outlives_a_rebase_of_the_old_landing(repo, agent):
    repo.task("a")
    repo.commit()
    start = repo.git("rev-parse", "HEAD")
    repo.loop()
    repo.bucket("retry", "a")
    rebase_onto_a_colleagues_commit(repo, start)
    agent.on(implement="echo again >again")

    repo.loop()

    assert "again" in files_on(repo, "main")


def test_a_dependent_under_way_does_not_land_without_what_it_needs(repo, agent):
    repo.task("a")
    repo.task("b", depends_on="a")
    repo.commit()
    agent.on("b", review=f"git -C {repo.path} revert --no-edit HEAD >&2; echo 'VERDICT: approve'")

    assert outcomes(repo.loop(code=None)) == {"a": "blocked", "b": "waiting"}
    assert "b.txt" not in files_on(repo, "main")


@pytest.mark.parametrize("reverted", ["HEAD", "bucket/p"])
@pytest.mark.slow
def test_a_pull_request_that_a_person_merged_and_reverted_is_not_done(repo, reverted):
    repo.task("p", autonomy="autonomous/pr")
    repo.task("b", depends_on="p")
    repo.commit()
    repo.loop()
    repo.git("merge", "-q", "--no-ff", "--no-edit", "bucket/p")
    repo.git("revert", "--no-edit", "-m1", reverted)
    repo.git("branch", "-qd", "bucket/p")

    for _ in range(2):
        assert outcomes(repo.loop()) == {"p": "blocked", "b": "waiting"}
    assert DONE not in repo.git("show", "main:tasks/p.md"), "another clone has only that to go by"
    repo.git("revert", "--no-edit", "HEAD")
    assert outcomes(repo.loop()) == {"p": "merged", "b": "merged"}


@pytest.mark.slow
def test_a_pull_request_that_was_landed_and_dropped_can_be_retried(repo):
    repo.task("p", autonomy="autonomous/pr")
    repo.commit()
    repo.loop()
    repo.bucket("land", "p")
    repo.git("reset", "-q", "--hard", "HEAD^")
    assert statuses(repo) == {"p": BLOCKED}

    repo.bucket("retry", "p")

    assert outcomes(repo.loop()) == {"p": "pr"}


def test_dropping_the_commits_of_statuses_reopens_nothing_but_an_edit_does(repo, agent):
    repo.task("p", autonomy="autonomous/pr")
    repo.task("asks")
    repo.commit()
    start = repo.git("rev-parse", "HEAD")
    agent.replies("asks", implement="BLOCKED: Which?")
    repo.loop(code=1)
    repo.git("reset", "-q", "--hard", start)

    assert outcomes(repo.loop()) == {"p": "pr", "asks": "blocked"}
    assert (len(agent.calls()), repo.git("rev-parse", "HEAD")) == (3, start)
    repo.task("asks", priority="high")
    assert statuses(repo)["asks"] == READY
    repo.commit()
    assert statuses(repo)["asks"] == READY


def test_dropping_an_undo_makes_the_task_done_and_dropping_both_does_not_make_it_ready(repo, landed):
    repo.bucket("undo", "a")
    repo.git("reset", "-q", "--hard", "HEAD^")
    assert statuses(repo) == {"a": DONE}
    repo.git("reset", "-q", "--hard", landed)
    assert statuses(repo) == {"a": BLOCKED}


def test_the_base_may_be_renamed_during_a_run(repo, agent):
    repo.task("a")
    repo.commit()
    agent.on(implement=f"touch a.txt; git -C {repo.path} branch -m main trunk")

    assert outcomes(repo.loop()) == {"a": "merged"}
    assert (repo.landed("trunk"), len(agent.calls())) == (["a"], 2)


def test_no_agent_starts_on_a_dependency_that_was_reverted_a_moment_ago(repo, agent, monkeypatch):
    repo.write(".gitignore", "tasks/\n")
    repo.task("a")
    repo.task("b", depends_on="a")
    add_preset(repo, "from bucket_core.run import watch\nwatch.SHORTEST_GAP = 60")  # so only its start can notice
    repo.commit()
    after_landing(repo, monkeypatch, f'"$git" -C {repo.path} revert --no-edit HEAD >/dev/null')

    repo.loop(code=None)

    assert agent.calls("b") == [] and repo.landed() == ["a"]
