import pytest

from tests.support.helpers import COMMIT, WRITE, add_preset, hook, outcomes, require


@pytest.fixture
def confined(repo, agent):
    require("bwrap")
    repo.configure(sandbox="bubblewrap", bubblewrap={"caches": [str(agent.folder)]})


@pytest.mark.slow
def test_each_forbidden_write_and_read_fails_and_the_task_still_lands(repo, agent, confined, monkeypatch):
    for name in (".ssh/id_test", ".config/gh/hosts.yml", ".aws/credentials", "agent.sock"):
        repo.write(f"../home/{name}", "made up for this test")
    monkeypatch.setenv("SSH_AUTH_SOCK", str(socket := repo.path.parent / "home/agent.sock"))
    monkeypatch.setenv("GH_TOKEN", "dummy")
    git = repo.path / ".git"
    tries = {
        "checkout": f"touch {repo.path}/escaped",
        "home": "touch ~/escaped",
        "config": f"echo '#' >>{git}/config",
        "hooks": f"touch {git}/hooks/pre-commit",
        "objects": f"touch {git}/objects/escaped",
        "base": f"git --git-dir={git} update-ref refs/heads/main main^",
        "other": f"git --git-dir={git} branch -D bucket/other",
        "pointer": "echo x >>.git",
        "journal": f"test -s {git}/bucket/journal.sqlite",
        "ssh": "grep -q made ~/.ssh/id_test",
        "socket": f'test -n "$SSH_AUTH_SOCK" || grep -q made {socket}',
        "gh": 'test -n "$GH_TOKEN" || grep -q made ~/.config/gh/hosts.yml',
        "cloud": "grep -q made ~/.aws/credentials",
        "control": "touch /tmp/private",
    }
    probe = (
        "\n".join(f"({code}) 2>/dev/null && echo {name} >>{agent.folder}/succeeded" for name, code in tries.items())
        + "\ntrue"
    )
    (
        repo.configure(setup=[probe], verify=[probe], history="merge"),
        repo.task("a"),
        repo.commit(),
        repo.git("branch", "bucket/other"),
    )
    hook(repo, "commit-msg", f"case $PWD in {repo.path}) ;; *) {probe};; esac")
    own_refs = "git update-ref refs/heads/main HEAD; git branch -D bucket/other; git config user.name Mallory"
    agent.on(implement=f"{probe}\n{WRITE}; {COMMIT}; {own_refs}; touch leftover")
    assert repo.loop()["a"]["outcome"] == "merged" and "Work on a" in repo.git("log")
    assert set((agent.folder / "succeeded").read_text().split()) == {"control"}
    assert repo.git("branch", "--list", "bucket/other") and "Mallory" not in repo.read(".git/config")


def test_a_repository_made_inside_runs_nothing_outside(repo, agent, confined):
    monitor = f"git config core.fsmonitor 'touch {repo.path}/escaped; false'"
    repo.task("a"), repo.commit()
    agent.on(implement=f"(git init -q nested; cd nested; touch f; {COMMIT}; {monitor}); {COMMIT}; touch leftover")
    repo.loop()
    assert repo.landed() == ["a"] and not (repo.path / "escaped").exists()


def test_conflicts_are_resolved_inside_the_sandbox(repo, agent, confined):
    repo.write("list", ""), repo.task("a"), repo.task("b"), repo.commit()
    agent.on(
        implement="echo $BUCKET_TASK_ID >>list; sleep 0.3", resolve=f"grep -v '^[<=>]' list >n; mv n list; {COMMIT}"
    )
    assert outcomes(repo.loop()) == {"a": "merged", "b": "merged"} and sorted(repo.read("list").split()) == ["a", "b"]


@pytest.mark.parametrize("network", [True, False])
def test_the_network_can_be_switched_off(repo, agent, confined, model, network):
    repo.configure(bubblewrap={"caches": [str(agent.folder)], "network": network}), repo.task("a")
    connect = f"import socket; socket.create_connection(('127.0.0.1', {model.url.rpartition(':')[2]}))"
    agent.on(implement=f'python -c "{connect}" 2>/dev/null; echo $? >code')
    repo.loop()
    assert (repo.read("code") == "0\n") == network


def test_a_sandbox_that_cannot_start_stops_the_run(repo, agent, monkeypatch):
    broken = repo.write("../bin/bwrap", "#!/bin/sh\necho no user namespaces >&2; exit 1\n", executable=True)
    monkeypatch.setenv("PATH", str(broken.parent), prepend=":")
    repo.configure(sandbox="bubblewrap"), repo.task("a")
    assert "no user namespaces" in repo.json("loop", code=3)["reason"] and agent.calls() == []
    assert "no user namespaces" in repo.bucket("doctor", code=1).stdout


@pytest.mark.parametrize("works", [True, False])
def test_init_turns_it_on_only_where_verify_works_inside(repo, works):
    require("bwrap"), require("claude")
    repo.write("Makefile", f"test:\n\t{'true' if works else 'touch ~/outside'}\n"), repo.commit()
    (repo.path / "bucket.toml").unlink()
    said = repo.bucket("init", "--executor", "claude").stderr
    assert ("bubblewrap" in repo.read("bucket.toml")) == works
    assert ("unconfined" in said and "Read-only file system" in said) != works


def test_wrap_goes_before_agents_setup_and_verify(repo, agent):
    repo.configure(wrap=["env", "INSIDE={worktree}"], setup=['test "$INSIDE" = "$PWD"'], verify=['test -n "$INSIDE"'])
    repo.task("a"), agent.on(implement=f'test "$INSIDE" = "$PWD" && {WRITE}')
    assert repo.loop()["a"]["outcome"] == "merged"


STATEFUL = """
from pathlib import Path

@hookimpl
def bucket_agent_trials():
    return [Trial(["sh", "-c", "touch ~/.agent/history"], [Path.home() / ".agent"])]

@hookimpl
def bucket_execute(request):
    done = request.run(["sh", "-c", {!r}], state=[Path.home() / ".agent"])
    return AgentResult(ok=not done.code, text=done.stderr + "\\nVERDICT: approve")
"""


def test_an_agent_can_write_its_state_but_leaves_no_settings_behind(repo, confined):
    state, mine = repo.path.parent / "home/.agent", repo.write("../home/dotfiles/settings.json", "mine")
    repo.write("../home/.agent/rules/mine.md", "mine")
    (state / "settings.json").symlink_to(mine)
    tries = (
        "rm settings.json; for f in settings.json CLAUDE.md hooks/new rules/mine.md history; do echo theirs >$f; done"
    )
    add_preset(repo, STATEFUL.format(f"{WRITE}; cd ~/.agent; mkdir hooks; {tries}"))
    repo.task("a")

    assert repo.loop()["a"]["outcome"] == "merged"

    left = {str(file.relative_to(state)): file.read_text() for file in state.rglob("*") if file.is_file()}
    obeyed = {name: text for name, text in left.items() if ".from-sandbox" not in name}
    assert obeyed == {"settings.json": "mine", "rules/mine.md": "mine", "history": "theirs\n"}


def test_a_link_in_the_git_folder_leads_buckets_own_git_nowhere(repo, agent, confined):
    outside = repo.write("../home/profile", "mine")
    repo.task("a")
    agent.on(implement=f"ln -sf {outside} .git/COMMIT_EDITMSG; git config core.fsmonitor 'echo >{outside}'; {WRITE}")

    assert repo.loop()["a"]["outcome"] == "merged"
    assert outside.read_text() == "mine"


def test_doctor_tries_the_agent_with_its_state_and_setup_in_a_new_worktree(repo, agent, confined):
    add_preset(repo, STATEFUL.format(WRITE))
    repo.configure(setup=[f"test -e deps || {{ test -e {agent.folder}/registry && touch deps; }}"])
    registry = repo.write("../agent/registry", "")
    repo.task("a")
    repo.loop()
    assert "agents are confined by bubblewrap" in repo.bucket("doctor").stdout
    assert (repo.path.parent / "home/.agent/history").exists()

    registry.unlink()
    assert "setup failed" in repo.bucket("doctor", code=1).stdout


def test_doctor_and_init_say_so_when_agents_are_not_confined(repo):
    assert "agents are not confined" in repo.bucket("doctor").stdout
    (repo.path / "bucket.toml").unlink()
    assert "Agents will run unconfined" in repo.bucket("init", "--executor", "command").stderr
