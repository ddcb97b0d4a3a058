"""The user's checkout is theirs."""

import json
import subprocess

import pytest

from tests.support.helpers import (
    APPROVE,
    COMMIT,
    WRITE,
    hook,
    in_history,
    lines_in,
    on_merge_of,
    outcomes,
    require,
    use_new_git,
    worktrees,
)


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


HOOKS = "pre-commit prepare-commit-msg commit-msg post-commit post-merge post-checkout post-index-change reference-transaction"


def test_no_hook_runs_in_the_checkout_and_commit_hooks_still_see_every_commit(repo, agent):
    repo.write("notes", "old\n")
    repo.task("a")
    repo.task("b", status="planning/draft")
    repo.commit()
    repo.write("notes", "half done\n")
    for name in HOOKS.split():
        hook(repo, name, f'echo "{name} $(pwd -P)" >>{agent.folder}/hooked; test {name} != pre-commit || git add -u')

    repo.loop()
    repo.bucket("close", "b")

    hooked = lines_in(agent.folder / "hooked")
    assert not [line for line in hooked if line.endswith(str(repo.path))]
    assert sum(line.startswith("commit-msg") for line in hooked) == 4
    assert (repo.git("status", "--porcelain"), in_history(repo, "half done")) == ("M notes", False)


def test_a_hook_in_gits_config_runs_only_for_commits_in_a_worktree(repo, agent, monkeypatch):
    use_new_git(monkeypatch)
    repo.task("a")
    repo.commit()
    for event in ("post-checkout", "post-merge", "reference-transaction", "commit-msg"):
        repo.git("config", f"hook.on-{event}.event", event)
        repo.git("config", f"hook.on-{event}.command", f"echo {event} $(pwd -P) >>{agent.folder}/hooked; true")

    repo.loop()

    hooked = lines_in(agent.folder / "hooked")
    assert not [line for line in hooked if line.endswith(str(repo.path)) or line.startswith("post-checkout")]
    assert sum(line.startswith("commit-msg") for line in hooked) == 3


def test_pre_commit_formats_a_task_file_and_never_stashes_what_is_being_typed(repo, agent):
    require("pre-commit")
    fix = f"sh -c 'cat {repo.path}/notes >>{agent.folder}/seen; grep -q Formatted $0 || echo Formatted >>$0'"
    local = {"id": "format", "name": "format", "entry": fix, "language": "system", "files": "^tasks/"}
    repo.write(".pre-commit-config.yaml", json.dumps({"repos": [{"repo": "local", "hooks": [local]}]}))
    repo.write("notes", "old\n")
    repo.task("a")
    repo.commit()
    subprocess.run(["pre-commit", "install"], cwd=repo.path, check=True, capture_output=True)
    repo.write("notes", "being typed\n")

    repo.loop()

    assert set(lines_in(agent.folder / "seen")) == {"being typed"}
    assert repo.read("tasks/a.md").endswith("Formatted\n")
    assert repo.git("status", "--porcelain") == "M notes"


def test_what_a_hook_adds_to_a_commit_of_task_files_is_left_out(repo):
    repo.task("a")
    repo.commit()
    hook(repo, "pre-commit", "echo unverified >code; git add code")

    repo.bucket("close", "a")

    assert repo.git("show", "--name-only", "--format=%s").split("\n") == ["Close task a", "", "tasks/a.md"]
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("deed", "named"),
    [
        ("echo more >>notes", "notes"),
        ("echo more >>mine", "mine"),
        ("git checkout -q mine", "mine"),
        ("rm notes", "notes"),
        ("echo MODE=other >.env", ".env"),
        ("touch drafts/new", "drafts/new"),
        ("echo more >>notes; git commit -qm Oops notes", "notes"),
        ("git switch -qc other", "which branch is checked out"),
    ],
)
def test_a_change_of_the_checkout_during_a_call_flags_that_task_with_its_paths(repo, agent, deed, named):
    repo.configure(base="main", jobs=1, copy=".env")
    repo.write(".gitignore", ".env\n")
    repo.write(".env", "MODE=mine\n")
    for name in ("notes", "mine", "gone"):
        repo.write(name, "old\n")
    repo.task("a", priority="high")
    repo.task("b")
    repo.commit()
    repo.write("mine", "my edit\n")
    repo.write("drafts/old", "mine")
    (repo.path / "gone").unlink()
    agent.on("a", implement=f"{WRITE}; cd {repo.path}; {deed}")

    tasks = repo.loop()

    (flag,) = tasks["a"]["flags"]
    assert (flag["kind"], flag["text"].rpartition("check ")[2]) == ("checkout-changed", named)
    assert tasks["b"]["flags"] == []
    assert f"Work only in {worktrees()[0]}," in agent.calls()[0].prompt
