"""The user's checkout is theirs."""

import subprocess

import pytest

from tests.support.helpers import APPROVE, COMMIT, WRITE, on_merge_of, outcomes


def test_staged_unstaged_and_untracked_changes_survive(repo):
    repo.write("staged", "1"), repo.write("unstaged", "1"), repo.task("a"), repo.commit()
    repo.write("staged", "2"), repo.git("add", "staged"), repo.write("unstaged", "2"), repo.write("untracked", "2")
    repo.git("config", "merge.autoStash", "true")
    before = repo.git("status", "--porcelain"), repo.git("diff", "--cached"), repo.git("diff")
    repo.loop()
    assert (repo.git("status", "--porcelain"), repo.git("diff", "--cached"), repo.git("diff")) == before
    assert "closed/done" in repo.git("show", "main:tasks/a.md")


@pytest.mark.parametrize("ignored", [False, True])
def test_a_task_waits_for_a_file_in_its_way_and_lands_later_with_no_new_agent_call(repo, agent, ignored):
    repo.write(".gitignore", "a.txt\n" * ignored), repo.task("a"), repo.task("b"), repo.commit()
    agent.on(implement=f'{WRITE}; git add -f "$BUCKET_TASK_ID.txt"')
    mine = repo.write("a.txt", "mine")
    tasks = repo.loop()
    assert (outcomes(tasks), mine.read_text()) == ({"a": "waiting", "b": "merged"}, "mine")
    assert "a.txt" in tasks["a"]["reason"] and tasks["a"]["branch"] == "bucket/a"
    mine.unlink()
    assert (repo.loop()["a"]["outcome"], agent.roles("a")) == ("merged", ["implement", "review"])


@pytest.mark.parametrize("operation", ["merge", "rebase"])
def test_nothing_lands_while_a_merge_or_rebase_is_under_way(repo, operation):
    repo.configure(base="main"), repo.task("a"), repo.commit()
    repo.git("switch", "-qc", "side"), repo.write("f", "side"), repo.commit()
    repo.git("switch", "-q", "main"), repo.write("f", "main"), repo.commit()
    subprocess.run(["git", operation, "side"], cwd=repo.path, capture_output=True)
    before = repo.git("rev-parse", "main"), repo.read("f")
    assert "under way" in repo.loop()["a"]["reason"]
    assert (repo.git("rev-parse", "main"), repo.read("f")) == before


def test_a_base_that_is_checked_out_nowhere_moves_and_its_tasks_never_run_again(repo, agent):
    repo.configure(base="main"), repo.task("a"), repo.commit()
    repo.git("switch", "-qc", "mine")
    before = repo.git("rev-parse", "HEAD")
    repo.loop()
    assert (repo.landed(), repo.git("rev-parse", "HEAD"), repo.git("branch", "--show-current")) == (
        ["a"],
        before,
        "mine",
    )
    repo.git("checkout", "--", "tasks")
    repo.loop()
    assert agent.roles() == ["implement", "review"]


@pytest.mark.parametrize(("path", "verifications"), [("tasks/other.md", 1), ("code.txt", 2)])
def test_a_base_that_moves_during_verify_is_verified_again_unless_only_tasks_changed(repo, agent, path, verifications):
    move = f"cd {repo.path} && echo x >{path} && git add {path} && git commit -qm Mine"
    count = f"echo . >>{agent.folder}/count; test -e {repo.path}/{path} || ({move})"
    repo.configure(verify=[on_merge_of("a.txt", count)])
    repo.task("a"), repo.commit()
    report = repo.json("loop")
    assert (repo.landed(), repo.read(path), "from outside" in report["notices"][0]) == (["a"], "x\n", True)
    assert len((agent.folder / "count").read_text().split()) == verifications


def test_a_tasks_own_commits_on_the_base_halt_the_run(repo, agent):
    repo.task("a"), repo.commit()
    agent.on(implement=f'{WRITE}; {COMMIT}; git -C {repo.path} pull -q --no-rebase "$PWD" HEAD')
    assert "appeared on main" in repo.json("loop", code=3)["reason"]
    assert repo.status_of("a") == "open/ready"


def test_an_agent_may_merge_a_base_that_a_person_moved(repo, agent):
    repo.task("a"), repo.commit()
    moved = f"(cd {repo.path}; echo x >theirs; git add theirs; git commit -qm Theirs)"
    agent.on(implement=f"{moved}; git pull -q {repo.path} main; {WRITE}")
    assert repo.loop()["a"]["outcome"] == "merged" and "theirs" not in agent.calls(role="review")[0].prompt


def test_ignored_and_uncommitted_task_files_work_and_stay_out_of_git(repo):
    repo.write(".gitignore", "tasks/secret.md\n"), repo.commit()
    repo.task("secret"), repo.task("new")
    repo.loop()
    assert {repo.status_of("secret"), repo.status_of("new"), repo.git("ls-files", "tasks")} == {"closed/done", ""}


def test_agents_cannot_push_by_accident(repo, agent):
    for name in ("fetch.git", "push.git", "plain.git"):
        repo.git("init", "-q", "--bare", f"../{name}")
    repo.git("remote", "add", "origin", str(repo.path.parent / "fetch.git"))
    repo.git("remote", "set-url", "--push", "origin", str(repo.path.parent / "push.git"))
    repo.git("remote", "add", "plain", str(repo.path.parent / "plain.git"))
    repo.task("a")
    agent.on(review=f"git push origin HEAD; git -C . push plain HEAD; {APPROVE}")
    assert repo.loop()["a"]["outcome"] == "merged"
    assert [repo.git("ls-remote", f"../{name}") for name in ("fetch.git", "push.git", "plain.git")] == [""] * 3


def test_old_task_files_on_another_branch_reopen_nothing(repo, agent):
    repo.configure(base="main"), repo.task("pull", autonomy="autonomous/pr"), repo.task("asks"), repo.commit()
    agent.replies("asks", implement="BLOCKED: Eh?")
    repo.loop(code=1)
    repo.git("switch", "-q", "bucket/pull")
    assert (outcomes(repo.loop()), len(agent.calls())) == ({"pull": "pr", "asks": "blocked"}, 3)
    repo.configure(base=None)
    assert "is a task's branch" in repo.bucket("loop", code=2).stderr


def test_a_base_that_a_person_makes_red_halts_the_run_before_the_next_task(repo, agent):
    repo.configure(verify=["test ! -e bad"], jobs=1), repo.task("a"), repo.task("b"), repo.commit()
    agent.on("a", implement=f"cd {repo.path}; touch bad; git add bad; git commit -qm Oops; echo 'BLOCKED: Eh?'")
    assert "the base is red" in repo.json("loop", code=3)["reason"] and agent.calls("b") == []


def test_work_that_waits_to_land_is_built_again_if_its_spec_is_rewritten(repo, agent):
    repo.task("a"), repo.commit()
    mine = repo.write("a.txt", "in the way")
    repo.loop(), mine.unlink()
    repo.task("a", "Something else.\n\n## Acceptance criteria\n\n- Other.\n")
    repo.loop()
    assert agent.roles() == ["implement", "review"] * 2 and "Something else." in agent.calls()[2].prompt
