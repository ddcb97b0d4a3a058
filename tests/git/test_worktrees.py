"""No work is lost in a worktree, and nothing leaks from one."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.support.helpers import APPROVE, COMMIT, WRITE, hook, outcomes, require, worktrees


def test_edits_that_a_hook_rejects_come_back_to_the_agent_or_are_kept(repo, agent):
    repo.configure(max_attempts=2), repo.task("stuck"), repo.task("learns"), repo.commit()
    hook(repo, "pre-commit", "if git diff --cached | grep -q '^+bad'; then echo 'lint: no bad words'; exit 1; fi")
    agent.on("stuck", implement="echo bad >stuck.txt")
    agent.on("learns", implement='if grep -q "no bad words" "$PROMPT"; then rm x; else echo bad >x; echo y >keep; fi')
    tasks = repo.loop(code=1)
    assert outcomes(tasks) == {"stuck": "blocked", "learns": "merged"} and repo.read("keep") == "y\n"
    kept = Path(tasks["stuck"]["reason"].rpartition("laid out in ")[2])
    assert "lint: no bad words" in tasks["stuck"]["reason"] and str(kept) in repo.json("report")["kept"]
    assert f"kept {kept}" in repo.bucket("clean").stdout and (kept / "stuck.txt").read_text() == "bad\n"


@pytest.mark.parametrize(("history", "commits"), [("squash", 1), ("merge", 3)])
def test_hooks_see_every_commit_that_bucket_makes(repo, history, commits):
    repo.configure(history=history), repo.task("a"), repo.commit()
    start = repo.git("rev-parse", "HEAD")
    hook(repo, "commit-msg", "grep -q '^chore' \"$1\" && echo 'Checked: yes' >>\"$1\"")
    repo.loop()
    messages = repo.git("log", "--format=%B%x00", f"{start}..main").split("\0")[:-1]
    assert len(messages) == commits and all("Checked: yes" in message for message in messages)


@pytest.mark.parametrize("blocks", [False, True])
def test_commits_are_signed_or_the_run_stops_within_a_timeout(repo, agent, blocks):
    sign = (
        'cat >/dev/null; printf "\\n[GNUPG:] SIG_CREATED \\n" >&2; printf -- "-----BEGIN PGP SIGNATURE-----\\n\\nx\\n"'
    )
    signer = repo.write("../signer", f"#!/bin/sh\n{'sleep 300' if blocks else sign}\n", executable=True)
    repo.configure(timeout=1 if blocks else 60), repo.task("a"), repo.commit()
    start = repo.git("rev-parse", "HEAD")
    repo.git("config", "commit.gpgsign", "true"), repo.git("config", "gpg.program", str(signer))
    done = repo.bucket("loop", code=2 if blocks else 0)
    made = repo.git("rev-list", "--all", f"^{start}").split()
    assert all("gpgsig" in repo.git("cat-file", "commit", commit) for commit in made)
    assert (len(made), "signing fails" in done.stderr) == ((0, True) if blocks else (1, False))


def test_an_agent_cannot_lose_earlier_commits(repo, agent):
    tricks = {
        "reset": "git reset -q --hard HEAD^",
        "switch": "git switch -qc elsewhere HEAD^; echo more >switch.more; git add switch.more",
        "amend": "echo amended >amend.txt; git commit -qa --amend -m Amended",
        "delete": "git switch -q --detach HEAD^; git branch -qD bucket/delete",
    }
    for name, trick in tricks.items():
        repo.task(name), agent.on(name, review=f"{trick}; {APPROVE}")
    assert set(outcomes(repo.loop()).values()) == {"merged"}
    assert [repo.read(f"{name}.txt").strip() for name in tricks] == ["reset", "switch", "amended", "delete"]
    assert repo.read("switch.more") == "more\n"


def test_the_pool_is_bounded_and_warm_and_setup_is_skipped_while_its_inputs_stand(repo, agent):
    repo.configure(jobs=1, setup=[f"mkdir -p deps; echo . >>{agent.folder}/setups"], setup_inputs=["lock"])
    repo.write(".gitignore", "deps/\n"), repo.write("lock", "1")
    repo.task("a"), repo.task("b", depends_on="a"), repo.task("c", depends_on="b"), repo.commit()
    agent.on(implement=f"test -d deps && {WRITE}"), agent.on("c", implement="echo 2 >lock")
    repo.loop()
    assert repo.landed() == ["a", "b", "c"] and len(worktrees()) == 2
    assert len((agent.folder / "setups").read_text().split()) == 4, "once per worktree, and again for the new lock"
    assert not any(path.is_relative_to(repo.path) for path in worktrees())


def test_clean_removes_only_what_holds_no_work(repo, agent):
    repo.configure(max_attempts=1), repo.task("a"), repo.task("b")
    agent.replies("b", review="VERDICT: reject no")
    repo.loop(code=1)
    edited = worktrees()[0]
    (edited / "notes").write_text("mine")
    repo.git("branch", "bucket/a", "main")
    assert "kept branch bucket/b" in repo.bucket("clean").stdout
    assert (worktrees(), repo.git("branch", "--format=%(refname:short)").split()) == (
        [edited],
        ["bucket/b", "main"],
    )


@pytest.mark.slow
def test_submodules_are_populated_and_removable(repo, agent):
    repo.git("clone", "-q", ".", "../lib")
    repo.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", "../lib", "lib")
    repo.configure(verify=["test -e lib/bucket.toml"]), repo.task("a"), repo.commit()
    agent.on(implement=f"test -e lib/bucket.toml && {WRITE}")
    assert repo.loop()["a"]["outcome"] == "merged"
    repo.bucket("clean")
    assert worktrees() == []


def test_a_missing_lfs_filter_is_one_clear_error(repo, agent):
    repo.write("art/.gitattributes", "*.png filter=lfs\n"), repo.task("a"), repo.commit()
    assert "git lfs install" in repo.bucket("loop", code=2).stderr and agent.calls() == []


@pytest.mark.slow
def test_a_full_disk_halts_without_blame_and_the_same_command_then_finishes(repo, agent):
    require("bwrap")
    repo.task("a"), repo.task("b"), repo.commit()
    fill = 'test -e "$here/filled" || { touch "$here/filled"; cat /dev/zero >/tmp/small/filler; }'
    script = f"""cp -r {repo.path} /tmp/small/r; cd /tmp/small/r; export XDG_STATE_HOME=/tmp/small
        bucket loop -j1; echo "first=$?"; rm ../filler; bucket loop -j1; echo "second=$?"
        echo "files=$(cat a.txt b.txt | xargs) dirty=$(git status --porcelain)."
    """.replace("/tmp/small", str(small := repo.path.parent / "small"))
    agent.on("a", implement=f"{WRITE}; {fill}".replace("/tmp/small", str(small)))
    small.mkdir()
    mount = ["bwrap", "--dev-bind", "/", "/", "--size", "8000000", "--tmpfs", small]
    done = subprocess.run([*mount, "sh", "-c", script], capture_output=True, text=True)
    assert "Traceback" not in done.stdout + done.stderr
    assert re.findall(r"^(?:first|second|files)=.*", done.stdout, re.M) == ["first=3", "second=0", "files=a b dirty=."]


def test_one_tasks_ignored_files_and_a_failed_setups_output_reach_no_commit(repo, agent):
    repo.configure(jobs=1, setup=["test ! -e b.txt || test -e made-by-setup || { touch made-by-setup; false; }"])
    repo.task("a", autonomy="autonomous/pr"), repo.task("b"), repo.commit()
    agent.on("a", implement="echo deps/ >.gitignore; mkdir deps; touch deps/big")
    assert outcomes(repo.loop()) == {"a": "pr", "b": "merged"}
    assert not re.search("deps/big|made-by-setup", repo.git("log", "--all", "--name-only"))


def test_what_an_amend_takes_out_stays_out_and_a_wordy_password_is_left_alone(repo, agent, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "postgres")
    repo.task("a")
    amend = f"git rm -q debug; git commit -q --amend --no-edit; {APPROVE}"
    agent.on(implement=f"echo 'image: postgres' >compose; touch debug; {COMMIT}", review=amend)
    repo.loop()
    assert repo.read("compose") == "image: postgres\n" and not (repo.path / "debug").exists()
