import shutil
from pathlib import Path

import pytest

from tests import soak
from tests.support.helpers import APPROVE, WRITE, after_landing, eventually, files_on, hook, running, wrap_git

KILL = 'test -e "{0}/killed" || {{ touch "{0}/killed"; kill -9 $(cat "{0}/bucket") {1}; }}'


def killed_run(repo):
    run = repo.start("loop")
    (repo.agent.folder / "bucket").write_text(str(run.pid))
    assert run.wait() == -9


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_a_slice_of_the_soak(repo, seed):
    assert soak.round_of_kills(repo, seed, most=3)


@pytest.mark.parametrize("lost", ["nothing", "journal", "pool"])
@pytest.mark.slow
def test_after_a_kill_the_same_command_ends_the_orphan_and_finishes(repo, agent, lost):
    repo.task("a"), repo.commit()
    hiding = "" if lost == "journal" else "env -i"  # one that drops its mark is known from the journal alone
    orphan = f'echo $$ >"$here/orphan"; echo edit >unsaved; git add unsaved; {KILL.format(agent.folder, "")}; exec {hiding} sleep 300'
    agent.on(review=f'test -e "$here/killed" || {{ {orphan}; }}; {APPROVE}')
    killed_run(repo)
    assert "was killed" in repo.bucket("status").stdout
    if lost != "nothing":
        shutil.rmtree(repo.path / ".git/bucket" if lost == "journal" else Path.home() / ".local/state/bucket")
    assert repo.loop()["a"]["attempts"] == 1
    assert (repo.landed(), repo.git("status", "--porcelain")) == (["a"], "")
    assert lost == "pool" or repo.read("unsaved") == "edit\n"
    assert not running((agent.folder / "orphan").read_text())
    assert len(agent.calls(role="implement")) == (2 if lost == "journal" else 1)


def test_a_kill_between_merge_and_close_costs_no_agent_call(repo, agent, monkeypatch):
    repo.configure(history="merge"), repo.task("a"), repo.commit()
    after_landing(repo, monkeypatch, KILL.format(agent.folder, ""))
    killed_run(repo)
    assert (repo.landed(), repo.status_of("a")) == (["a"], "open/ready")
    assert (repo.loop()["a"]["outcome"], repo.status_of("a"), len(agent.calls())) == ("merged", "closed/done", 2)


@pytest.mark.slow
def test_a_half_written_fast_forward_is_fixed_around_the_users_later_edit(repo, agent):
    repo.write(".gitattributes", "z.txt filter=deadly\n"), repo.write("b.txt", "old"), repo.task("a"), repo.commit()
    agent.on(implement=f"{WRITE}; echo new >b.txt; echo new >z.txt")
    smudge = f'if [ "$PWD" = {repo.path} ]; then {KILL.format(agent.folder, "$PPID")}; fi; cat'
    repo.git("config", "filter.deadly.smudge", smudge)
    killed_run(repo)
    assert (repo.path / ".git/index.lock").exists() and repo.read("b.txt") == "new\n"
    repo.write("a.txt", "typed after the crash")
    assert (repo.loop()["a"]["outcome"], repo.git("status", "--porcelain")) == ("waiting", "?? a.txt")
    (repo.path / "a.txt").unlink()
    assert (repo.loop()["a"]["outcome"], repo.git("status", "--porcelain")) == ("merged", "")


@pytest.mark.slow
def test_a_lock_that_is_not_buckets_own_stays(repo, agent):
    repo.task("a"), repo.commit()
    agent.on(implement=f"{WRITE}; {KILL.format(agent.folder, '')}")
    killed_run(repo)
    lock = repo.write(".git/index.lock", "")
    assert repo.loop()["a"]["outcome"] == "waiting" and eventually(lock.exists)


@pytest.mark.parametrize("why", ["unresolved", "refused by a hook"])
@pytest.mark.slow
def test_a_kill_while_a_merge_is_being_dropped_does_not_take_the_bases_work_out(repo, agent, monkeypatch, why):
    repo.write("shared", "start\n"), repo.task("a"), repo.commit()
    theirs = f"cd {repo.path}; echo mine >shared; echo mine >mine.txt; git add -A; git commit -qm Mine"
    first = "true" if why == "unresolved" else "echo bad >shared"
    agent.on(implement=f"echo a >shared; test -e {repo.path}/mine.txt || ({theirs})")
    agent.on(resolve=f'if test -e "$here/killed"; then echo both >shared; else {first}; fi')
    hook(repo, "pre-commit", "! grep -q bad shared")
    # Git puts the files back first, and forgets the merge last.
    half_a_reset = (
        f'test -e .git/MERGE_HEAD && "$git" read-tree --reset -u HEAD && {{ {KILL.format(agent.folder, "$$")}; }}'
    )
    wrap_git(repo, monkeypatch, f'case "$*" in *"reset -q --hard"*) {half_a_reset};; esac; exec "$git" "$@"')
    killed_run(repo)
    assert repo.loop()["a"]["outcome"] == "merged"
    assert "mine.txt" in files_on(repo, "main") and repo.read("shared") != "a\n"
