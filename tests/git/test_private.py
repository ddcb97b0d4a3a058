"""An agent's git is its own, and still has what the user's has."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.helpers import (
    APPROVE,
    COMMIT,
    WRITE,
    eventually,
    files_on,
    hook,
    in_history,
    lines_in,
    outcomes,
    require,
    use_new_git,
    worktrees,
    wrap_git,
)


@pytest.fixture(params=["unconfined", "bubblewrap"])
def either_way(request, repo, agent):
    if request.param == "bubblewrap":
        require("bwrap")
        repo.configure(sandbox="bubblewrap", bubblewrap={"caches": [str(agent.folder)]})


def test_the_users_stash_config_hooks_and_refs_are_out_of_the_way(repo, agent):
    repo.write("notes", "old\n")
    repo.task("a")
    repo.commit()
    hook(repo, "pre-commit", "true")
    repo.git("branch", "mine")
    repo.write("notes", "half done\n")
    repo.git("stash")
    before = repo.read(".git/config"), repo.read(".git/hooks/pre-commit"), repo.git("rev-parse", "stash", "mine")
    habits = (
        "git stash pop; git config user.name Other; git branch -D mine; git tag v1; echo false >.git/hooks/pre-commit"
    )
    agent.on(implement=f"{habits}; {WRITE}")

    assert repo.loop()["a"]["outcome"] == "merged"

    assert (
        repo.read(".git/config"),
        repo.read(".git/hooks/pre-commit"),
        repo.git("rev-parse", "stash", "mine"),
    ) == before
    assert repo.read("notes") == "old\n"
    assert repo.git("tag") == ""
    assert "Other" not in repo.git("log")


def test_what_one_agent_does_to_its_git_does_not_reach_the_next(repo, agent):
    repo.configure(jobs=1)
    repo.write("lib/settings", "old\n")
    repo.task("a", priority="high")
    repo.task("b")
    repo.commit()
    agent.on("a", implement=f"git sparse-checkout set tasks; git tag left; {WRITE}")
    agent.on("b", implement="cp lib/settings seen; git tag >tags")

    repo.loop()

    assert (repo.read("seen"), repo.read("tags")) == ("old\n", "")


def test_an_agent_has_the_identity_tags_remotes_and_excludes_of_the_checkout(repo, agent, either_way):
    work = repo.write("../home/work.gitconfig", '[user]\nemail = work@example.invalid\nname = "A \\"B\\" C"\n')
    repo.git("config", "--global", f"includeIf.gitdir:{repo.path}/.path", str(work))
    repo.git("clone", "-q", "--bare", ".", "../remote.git")
    repo.git("remote", "add", "origin", "../remote.git")
    repo.git("fetch", "-q")
    repo.git("remote", "set-head", "origin", "main")
    repo.git("tag", "-a", "v1", "-m", "One")
    repo.write(".git/info/exclude", "*.tmp\n")
    repo.task("a")
    looks = "git fetch -q && git describe && git symbolic-ref --short refs/remotes/origin/HEAD"
    agent.on(implement=f"({looks}) >seen; touch junk.tmp; {COMMIT}")

    repo.loop()

    assert repo.read("seen").split() == ["v1", "origin/main"]
    assert repo.git("log", "-1", "--format=%an %ae", "--", "seen") == 'A "B" C work@example.invalid'
    assert "junk.tmp" not in files_on(repo, "main")


def test_huskys_ignored_hooks_apply_in_a_worktree(repo, agent):
    require("husky")
    repo.configure(max_attempts=1)
    repo.write(".husky/pre-commit", "! git diff --cached | grep -q '^+FORBIDDEN'\n")
    repo.task("bad")
    repo.task("good")
    repo.commit()
    subprocess.run(["husky"], cwd=repo.path, check=True)
    agent.on("bad", implement="echo FORBIDDEN >bad.txt")

    tasks = repo.loop(code=1)

    assert outcomes(tasks) == {"bad": "blocked", "good": "merged"}
    assert "husky - pre-commit script failed" in tasks["bad"]["reason"]
    assert not [path for path in files_on(repo, "main") if path.startswith(".husky/_")]


def test_a_hook_that_is_a_link_to_a_tracked_script_runs_in_the_users_language(repo, agent):
    repo.write("scripts/check", f'#!/bin/sh\necho "$0 $LC_ALL$LANGUAGE" >>{agent.folder}/ran\n', executable=True)
    repo.task("a")
    repo.commit()
    (repo.path / ".git/hooks/pre-commit").symlink_to("../../scripts/check")

    repo.loop()

    assert set(lines_in(agent.folder / "ran")) == {".git/hooks/pre-commit "}


def test_hooks_excludes_and_filter_keys_that_are_kept_in_the_git_folder_apply(repo, agent):
    repo.write(".gitattributes", "*.txt filter=crypt\n")
    repo.task("a")
    repo.commit()
    repo.write(".git/my-hooks/pre-commit", f"#!/bin/sh\ntouch {agent.folder}/hooked\n", executable=True)
    repo.write(".git/my-excludes", "junk\n")
    repo.write(".git/crypt/turn", "tr a-y b-z")
    repo.git("config", "core.hooksPath", ".git/my-hooks")
    repo.git("config", "core.excludesFile", ".git/my-excludes")
    repo.git("config", "filter.crypt.clean", 'sh "$(git rev-parse --git-common-dir)/crypt/turn"')
    repo.git("config", "filter.crypt.smudge", "tr b-z a-y")
    agent.on(implement=f"touch junk; {WRITE}")

    assert repo.loop()["a"]["files"] == ["a.txt"]
    assert (repo.git("show", "main:a.txt"), (agent.folder / "hooked").exists()) == ("b", True)


@pytest.mark.slow
def test_lfs_files_are_there_and_a_new_one_reaches_the_users_store(repo, agent, either_way):
    require("git-lfs")
    repo.git("lfs", "install")
    repo.git("lfs", "track", "*.bin")
    repo.write("old.bin", "old picture")
    repo.configure(verify=["grep -q picture old.bin", "test ! -e new.bin || grep -q 'new picture' new.bin"])
    repo.task("a")
    repo.commit()
    agent.on(implement=f"sed s/old/new/ old.bin >new.bin; {COMMIT}")

    assert repo.loop()["a"]["outcome"] == "merged"

    repo.bucket("clean")
    assert repo.read("new.bin") == "new picture"
    assert repo.git("show", "main:new.bin").startswith("version https://git-lfs")
    repo.git("lfs", "fsck")


def test_uncommitted_agent_settings_are_for_agents_and_not_for_verify(repo, agent):
    repo.write(".claude/settings.json", "{}")
    repo.configure(verify=["test ! -e CLAUDE.local.md"])
    repo.task("a")
    repo.commit()
    repo.write(".claude/settings.local.json", "local")
    repo.write("CLAUDE.local.md", "memo")
    agent.on(implement=f"cat .claude/settings.local.json CLAUDE.local.md >seen; echo more >>CLAUDE.local.md; {COMMIT}")

    report = repo.json("loop")

    assert (repo.read("seen"), report["tasks"][0]["files"]) == ("localmemo", ["seen"])
    (notice,) = report["notices"]
    assert Path(notice.rpartition("kept in ")[2], "CLAUDE.local.md").read_text() == "memomore\n"


def test_a_new_file_in_a_large_copied_folder_is_kept_and_reported(repo, agent):
    repo.configure(copy="fixtures")
    repo.task("a")
    repo.commit()
    for number in range(201):
        repo.write(f"fixtures/{number}", "")
    agent.on(implement=f"echo new >fixtures/new; {WRITE}")

    assert "its agent wrote fixtures/new," in repo.json("loop")["notices"][0]


def test_a_new_file_in_a_copied_folder_lands(repo, agent):
    repo.task("a")
    repo.commit()
    repo.write(".claude/skills/mine/SKILL.md", "mine")
    agent.on(implement=f"cp -r .claude/skills/mine .claude/skills/new; {COMMIT}")

    assert repo.loop()["a"]["files"] == [".claude/skills/new/SKILL.md"]


@pytest.mark.parametrize("mark", ["--skip-worktree", "--assume-unchanged"])
def test_an_edit_that_git_was_told_to_overlook_is_saved(repo, agent, mark):
    repo.write("settings", "old\n")
    repo.task("a")
    repo.commit()
    agent.on(implement=f"git update-index {mark} settings; echo new >settings")

    assert repo.loop()["a"]["files"] == ["settings"]


def test_edits_that_a_hook_refused_outlast_a_kill(repo, agent, monkeypatch):
    repo.configure(max_attempts=1)
    repo.task("a")
    repo.commit()
    hook(repo, "pre-commit", "test ! -e bad.txt")
    agent.on(implement=f'mkdir "$here/once" && {WRITE} && {COMMIT} && echo precious >bad.txt; true')
    kill = f"mkdir {agent.folder}/killed 2>/dev/null && kill -9 $PPID"
    wrap_git(repo, monkeypatch, f'case "$*" in *pack-objects*) {kill};; esac; exec "$git" "$@"')
    assert repo.start("loop").wait() == -9

    repo.loop(code=1)

    assert repo.git("show", "refs/bucket/saved/a:bad.txt") == "precious"


@pytest.mark.parametrize("option", ["--ref-format=reftable", "--object-format=sha256"])
def test_an_agent_commits_in_a_repository_of_a_newer_format(repo, agent, either_way, monkeypatch, option):
    use_new_git(monkeypatch)
    shutil.rmtree(repo.path / ".git")
    repo.git("init", "-q", "-b", "main", option)
    repo.task("a")
    repo.commit()
    agent.on(implement=f"{WRITE}; {COMMIT}")

    assert repo.loop()["a"]["outcome"] == "merged"
    assert repo.git("show", "main:a.txt") == "a"


def test_a_stash_and_a_side_branch_that_an_agent_leaves_are_kept_and_reported(repo, agent):
    repo.write("notes", "old\n")
    repo.task("a")
    repo.commit()
    side = f"git switch -qc side; echo sideways >side.txt; {COMMIT}; git switch -q -"
    detached = f"git switch -qd; echo adrift >side.txt; {COMMIT}; git switch -q -"
    agent.on(implement=f"echo forgotten >notes; git stash -q; {side}; {detached}; {WRITE}")

    report = repo.json("loop")

    assert report["tasks"][0]["files"] == ["a.txt"]
    assert in_history(repo, "forgotten") and in_history(repo, "sideways") and in_history(repo, "adrift")
    assert [notice.count("refs/bucket/rescued/") for notice in report["notices"]] == [1, 1, 1]
    assert repo.git("stash", "list") == ""


@pytest.mark.parametrize("then", ["true", f"git init -q; {COMMIT}"], ids=["deleted", "made again"])
def test_work_is_saved_when_a_tool_deletes_the_git_folder(repo, agent, then):
    repo.task("a")
    repo.commit()
    agent.on(implement=f"rm -rf .git; {WRITE}; {then}")

    assert repo.loop()["a"]["files"] == ["a.txt"]
    assert repo.landed() == ["a"]


@pytest.mark.parametrize(
    "deed", ["git switch -q bucket/a", "git branch -f bucket/a $(git commit-tree -p bucket/a -m Mine bucket/a^{tree})"]
)
def test_a_branch_that_a_person_takes_during_a_call_is_left_alone_and_no_edit_is_lost(repo, agent, deed):
    repo.configure(base="main")
    repo.task("a")
    repo.commit()
    once = f'mkdir "$here/once" && echo fixed >review.txt && git add review.txt && (cd {repo.path} && {deed} && git rev-parse bucket/a >"$here/tip")'
    agent.on(review=f"{once}; {APPROVE}")

    assert repo.loop()["a"]["outcome"] == "waiting"
    assert [repo.git("rev-parse", "bucket/a")] == lines_in(agent.folder / "tip")

    repo.git("switch", "-qf", "main")
    assert repo.loop()["a"]["outcome"] == "merged"
    assert repo.read("review.txt") == "fixed\n"


def test_a_branch_in_the_way_is_found_before_an_agent_is_paid(repo, agent):
    repo.task("a")
    repo.git("branch", "bucket")
    assert "git branch -m bucket" in repo.bucket("loop", code=2).stderr

    repo.git("branch", "-m", "bucket", "bucket/a/old")
    assert "bucket/a/old" in repo.loop()["a"]["reason"]
    assert agent.calls() == []


def test_a_demand_for_signed_merges_holds_nothing_back(repo):
    repo.git("config", "merge.verifySignatures", "true")
    repo.task("a")
    assert repo.loop()["a"]["outcome"] == "merged"


def test_unsaved_work_follows_a_repository_that_is_moved(repo, agent):
    repo.task("a")
    repo.commit()
    agent.on(implement='echo early >early.txt; touch "$here/working"; exec sleep 300')
    run = repo.start("loop")
    eventually((agent.folder / "working").exists)
    run.kill()
    run.wait()
    repo.path = repo.path.rename(repo.path.with_name("moved"))
    agent.on(implement=WRITE)

    assert repo.loop()["a"]["files"] == ["a.txt", "early.txt"]


def test_worktrees_are_on_a_path_without_spaces(repo, agent, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(Path.home() / "Library/Application Support"))
    repo.path = repo.path.rename(repo.path.with_name("my project"))
    repo.task("a")
    agent.on(implement="pwd >where")

    repo.loop()

    assert repo.read("where").startswith(f"{Path.home()}/.local/state/bucket/my-project-")


def test_a_persons_edits_in_an_idle_worktree_are_moved_aside(repo):
    repo.configure(jobs=1)
    repo.task("a")
    repo.loop()
    (worktrees()[0] / "thoughts").write_text("mine")
    repo.task("b")

    report = repo.json("loop")

    kept = Path(report["notices"][0].partition("moved to ")[2].partition(", because")[0])
    assert f"kept {kept}" in repo.bucket("clean").stdout
    assert (kept / "thoughts").read_text() == "mine"


@pytest.mark.slow
def test_a_fix_by_hand_in_a_kept_worktree_goes_on_with_the_retry(repo, agent):
    repo.configure(max_attempts=1)
    repo.task("a")
    repo.commit()
    hook(repo, "pre-commit", "! git diff --cached | grep -q '^+bad'")
    agent.on(implement="echo bad >a.txt")
    repo.loop(code=1)
    repo.task("a")
    kept = Path(repo.loop(code=1)["a"]["reason"].rpartition("laid out in ")[2])
    (kept / "a.txt").write_text("good\n")
    agent.on(implement="true")

    repo.bucket("retry", "a")
    repo.loop()

    assert repo.read("a.txt") == "good\n"


def test_a_kept_worktree_that_its_branch_has_left_behind_is_not_adopted(repo, agent):
    repo.configure(max_attempts=1)
    repo.task("a")
    repo.commit()
    hook(repo, "pre-commit", f"test -e {agent.folder}/allowed || test ! -e a.txt")
    agent.on(implement="echo old >a.txt")
    repo.loop(code=1)
    (agent.folder / "allowed").touch()
    repo.task("a")
    agent.on(implement="echo new >a.txt; echo 'BLOCKED: More?'")
    repo.loop(code=1)

    repo.bucket("retry", "a")

    assert repo.git("show", "bucket/a:a.txt") == "new"


@pytest.mark.slow
def test_a_linked_worktree_of_the_first_release_is_converted_with_its_unsaved_work(repo, agent):
    repo.configure(jobs=1, copy=[".env"])
    repo.task("first")
    repo.commit()
    repo.loop()
    pool = worktrees()[0].parent
    repo.bucket("clean")
    repo.task("a")
    repo.commit()
    repo.write(".env", "MODE=local\n")
    tip = repo.git("rev-parse", "HEAD")
    repo.git("worktree", "add", "-q", "-b", "bucket/a", str(pool / "bucket-1"))
    (pool / "bucket-1.d/scratch").mkdir(parents=True)
    lease = {"task_id": "a", "branch": "bucket/a", "pin": tip, "onto": tip, "subject": "Leftovers"}
    left = {"bucket-1.d/lease": json.dumps(lease), "bucket-1.d/in-use": "", "bucket-1/early.txt": "early"}
    for name, text in (left | {"bucket-1/.env": "MODE=local\n"}).items():
        (pool / name).write_text(text)

    assert repo.loop()["a"]["files"] == ["a.txt", "early.txt"]
    assert len(repo.git("worktree", "list").splitlines()) == 1
