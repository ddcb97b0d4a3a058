"""The real `gh`, a bare remote on disk, and a loopback stand-in for GitHub."""

import pytest

from tests.support.helpers import CRITERIA, VAGUE, ever_on, hook, lines_in, outcomes

PR = {"autonomy": "autonomous/pr"}


@pytest.fixture(autouse=True)
def published(repo, hub):
    repo.configure(forge="github")
    repo.task("a", VAGUE, **PR), repo.task("b", depends_on="a", **PR), repo.task("c", depends_on="a"), repo.commit()
    repo.agent.replies(define=CRITERIA)
    (
        repo.git("init", "-q", "--bare", "../remote.git"),
        repo.git("remote", "add", "origin", str(repo.path.parent / "remote.git")),
    )
    repo.git("push", "-q", "origin", "main")


def remote(repo):
    return dict(line.split("\trefs/heads/")[::-1] for line in repo.git("ls-remote", "--heads", "origin").splitlines())


@pytest.mark.slow
def test_each_is_opened_exactly_once_even_if_github_errors_afterwards(repo, hub):
    hub.fail_after_create, before = True, remote(repo)["main"]
    assert outcomes(repo.loop()) == {"a": "pr", "b": "pr", "c": "waiting"}
    repo.bucket("pr", "publish", "a")
    assert [(pull["head"]["label"], pull["base"]) for pull in hub.pulls.values()] == [
        ("octo:bucket/a", "main"),
        ("octo:bucket/b", "bucket/a"),
    ]
    assert hub.pulls[1]["body"].startswith("> AUTO-DEFINED:") and repo.read("tasks/a.md").count("/pull/1") == 1
    assert set(remote(repo)) == {"main", "bucket/a", "bucket/b"} and remote(repo)["main"] == before
    assert "chore(tasks)" not in repo.git("log", "origin/bucket/b") and not [r for r in hub.requests if r[0] == "PUT"]


def test_the_repository_is_that_of_the_remote_not_a_forks_upstream(repo):
    repo.configure(github={})
    repo.git("remote", "set-url", "origin", "git@github.localhost:octo/demo.git")
    repo.git("remote", "add", "upstream", "git@github.localhost:other/demo.git")
    assert "gh reaches octo/demo" in repo.bucket("doctor").stdout


def test_unpushed_commits_of_the_base_keep_it_local(repo, hub):
    repo.write("private", "x"), repo.commit()
    assert "unpushed commits" in repo.loop("a")["a"]["reason"] and (hub.pulls, list(remote(repo))) == ({}, ["main"])
    repo.git("push", "-q", "origin", "main")
    assert "/pull/1" in repo.bucket("pr", "publish", "a").stdout


@pytest.mark.slow
def test_revise_takes_feedback_from_writers_and_red_checks_and_never_forces(repo, hub, agent):
    repo.loop("a")
    hub.permissions = {"maintainer": "write", "passer-by": "read"}
    hub.lists["/pulls/1/comments"] = [
        {"user": {"login": login}, "body": f"Words of {login}", "path": "a.txt", "line": 1}
        for login in ("maintainer", "passer-by", "stranger")
    ]
    hub.lists["check-runs"] = [{"name": "lint", "conclusion": "failure", "output": {"summary": "Too long"}}]
    repo.bucket("pr", "revise", "a")
    theirs = repo.git("commit-tree", "-p", "bucket/a", "-m", "Theirs", "bucket/a^{tree}")
    repo.git("push", "-q", "origin", f"{theirs}:refs/heads/bucket/a")
    agent.on(implement="touch more")
    assert "not pushed" in repo.loop("a")["a"]["reason"] and remote(repo)["bucket/a"] == theirs
    prompt = agent.calls(role="implement")[1].prompt
    assert (
        "Words of maintainer" in prompt
        and "Too long" in prompt
        and "passer-by" not in prompt
        and "stranger" not in prompt
    )


@pytest.mark.slow
def test_a_merge_on_the_forge_closes_the_task_and_dependents_wait_for_the_pull(repo, hub):
    repo.task("epic")
    repo.task("a", autonomy="autonomous/pr", parent_key="epic")
    repo.commit()
    repo.git("push", "-q", "origin", "main")
    repo.loop()
    squash = repo.git("commit-tree", "-p", "origin/main", "-m", "Squashed", "bucket/a^{tree}")
    repo.git("push", "-q", "origin", f"{squash}:refs/heads/main")
    hub.pulls[1] |= {"state": "closed", "merged": True, "merge_commit_sha": squash}
    tasks = repo.loop()
    assert tasks["a"]["outcome"] == "merged" and "pull it" in tasks["c"]["reason"]
    assert repo.status_of("epic") == "open/ready"
    repo.git("pull", "-q", "--rebase", "origin", "main")
    assert outcomes(repo.loop()) == {"b": "pr", "c": "merged"}
    assert (len(hub.pulls), hub.pulls[2]["base"], repo.status_of("epic")) == (2, "main", "closed/done")


@pytest.mark.slow
def test_a_pre_push_hook_applies_and_runs_outside_the_checkout(repo, hub, agent):
    hook(repo, "pre-push", f"pwd -P >>{agent.folder}/pushed-from; ! grep -q bucket/b")

    tasks = repo.loop()

    assert set(remote(repo)) == {"main", "bucket/a"} and "not pushed" in tasks["b"]["reason"]
    assert repo.git("rev-parse", "origin/bucket/a") == remote(repo)["bucket/a"]
    assert str(repo.path) not in lines_in(agent.folder / "pushed-from")


@pytest.mark.slow
def test_a_pull_request_on_the_forge_is_not_landed_and_says_there_when_it_is_stale(repo, hub):
    repo.loop("a")
    assert "/pull/1" in repo.bucket("land", "a", code=2).stderr
    assert "bucket land" not in repo.bucket("pr", "show", "a").stdout
    repo.write("a.txt", "mine\n")
    repo.commit()

    repo.loop("a")
    assert hub.pulls[1]["body"].startswith("> **Stale:** it conflicts with main in a.txt")
    repo.git("revert", "--no-edit", "HEAD")
    repo.loop("a")

    assert "Stale" not in hub.pulls[1]["body"] and len(hub.pulls) == 1


@pytest.mark.slow
def test_a_commit_that_the_base_has_dropped_is_never_pushed(repo, hub, agent):
    repo.loop("a")
    published = remote(repo)["bucket/a"]
    repo.git("push", "-q", "origin", "main")
    repo.write("creds", "hunter2\n")
    repo.commit()
    repo.bucket("pr", "revise", "a", "More")
    agent.on(implement="echo $$ >more")
    assert "unpushed commits" in repo.loop("a")["a"]["reason"]
    repo.git("rebase", "-q", "--onto", "HEAD^{/Prepare}^", "HEAD^{/Prepare}")

    assert "has dropped" in repo.bucket("pr", "publish", "a", code=1).stdout
    repo.loop("a")
    repo.bucket("pr", "publish", "a")

    assert {"more", "creds"} & ever_on(repo, "origin/bucket/a") == {"more"}
    assert published in repo.git("rev-list", "origin/bucket/a")


@pytest.mark.slow
def test_telling_the_forge_that_it_is_stale_pushes_nothing_new(repo, hub):
    repo.loop("a")
    published = remote(repo)
    repo.write("private", "x")
    repo.commit()
    repo.git("switch", "-q", "bucket/a")
    repo.git("merge", "-q", "--no-edit", "main")
    repo.git("switch", "-q", "main")
    repo.loop("a")
    repo.write("a.txt", "mine\n")
    repo.commit()

    assert "conflicts" in repo.loop("a")["a"]["reason"]
    assert remote(repo) == published
