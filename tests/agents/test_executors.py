"""The real agent CLIs, against the scripted model server."""

import json
import time
from datetime import datetime
from pathlib import Path

import pytest

from bucket_plugins.executors.codex.stream import reset_time
from tests.support.helpers import outcomes, require

pytestmark = pytest.mark.slow


def scripted(name, needs=".", extra=""):
    command = f"test -e {needs} && echo {name} >{name}.txt && git add -A && git commit -qm 'Agent commit'"
    return f"RUN: {command}\nSAY: VERDICT: approve\n{extra}\n\n## Acceptance criteria\n\n- Done.\n"


def test_claude_takes_three_tasks_to_a_verified_base(repo, claude):
    repo.task("a", scripted("a")), repo.task("b", scripted("b", "a.txt"), depends_on="a"), repo.task("c", scripted("c"))
    repo.configure(verify=["test ! -e b.txt || test -e a.txt"]), repo.commit()
    report = repo.json("loop", "--max-cost=5")
    assert sorted(repo.landed()) == ["a", "b", "c"] and repo.git("log", "--format=%s").count("Agent commit") == 3
    assert all(task["cost_usd"] > 0 and task["tokens"] > 0 for task in report["tasks"])
    assert "billed by the token" in report["notices"][0]


@pytest.mark.parametrize("executor", ["claude", "codex", "opencode"])
def test_each_agent_gets_a_megabyte_intact_and_lands_a_task(repo, model, agent, request, executor):
    request.getfixturevalue(executor)
    filler = "All work and no play. " * 48_000 + "The end."
    model.run = scripted("a").splitlines()[0].removeprefix("RUN: ")
    repo.configure(roles={"review": "command"}), repo.task("a", scripted("a", extra=filler)), repo.commit()
    assert repo.loop()["a"]["outcome"] == "merged" and "Agent commit" in repo.git("log")
    assert agent.roles() == ["review"]
    by_file = [file.read_text() for file in Path.home().glob(".local/state/bucket/*/*.d/scratch/prompt.md")]
    assert filler in (by_file[0] if executor == "codex" else model.log.read_text())


@pytest.mark.parametrize("executor", ["claude", "codex", "opencode"])
def test_a_refused_login_halts_and_is_never_success(repo, model, request, executor):
    request.getfixturevalue(executor)
    model.fail = "401"
    repo.task("a")
    report = repo.json("loop", code=3)
    assert "not logged in" in report["reason"] and (report["tasks"][0]["attempts"], repo.landed()) == (0, [])


@pytest.mark.parametrize("executor", ["claude", "codex"])
def test_a_usage_limit_is_read_with_its_reset_and_a_subscription_hides_the_key(
    repo, model, request, monkeypatch, executor
):
    request.getfixturevalue(executor)
    # With the metered key, Claude Code would retry this reply for minutes and name no reset.
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "dummy")
    model.fail = "limit"
    repo.task("a")
    report = repo.json("loop", "--until=30m")
    assert (report["stopped"], report["tasks"][0]["attempts"]) == ("budget", 0)
    assert len(report["notices"]) == 1 and "usage limit" in report["notices"][0]


def test_an_agent_that_finishes_but_never_exits_is_not_waited_for(repo):
    result = json.dumps({"type": "result", "subtype": "success", "is_error": False, "result": "Done"})
    fake = repo.write("../claude", f"#!/bin/sh\ntouch made; echo '{result}'; sleep 300\n", executable=True)
    repo.configure(executor="claude", claude={"command": [str(fake)]}, review=False), repo.task("a")
    assert repo.loop()["a"]["outcome"] == "merged"


def test_models_are_set_per_role_and_a_task_picks_only_who_builds_it(repo, agent):
    repo.configure(model="usual", roles={"review": {"model": "careful"}}, agents={"big": {"model": "large"}})
    repo.task("a"), repo.task("b", executor="big"), repo.task("c", executor="claude")
    agent.on(implement="echo $BUCKET_MODEL >$BUCKET_TASK_ID", review='echo "VERDICT: approve $BUCKET_MODEL"')
    tasks = repo.loop()
    assert outcomes(tasks) == {"a": "merged", "b": "merged", "c": "skipped"}
    assert (repo.read("a"), repo.read("b"), tasks["b"]["verdict"]) == ("usual\n", "large\n", "approve careful")


def test_claude_lands_a_task_from_inside_the_sandbox(repo, claude):
    require("bwrap")
    escape = f"touch {repo.path}/escaped; "
    (
        repo.configure(sandbox="bubblewrap"),
        repo.task("a", scripted("a").replace("RUN: ", f"RUN: {escape}")),
        repo.commit(),
    )
    assert repo.loop()["a"]["outcome"] == "merged" and "Agent commit" in repo.git("log")
    assert not (repo.path / "escaped").exists()


@pytest.mark.parametrize("sandbox", [None, "bubblewrap"])
def test_claude_obeys_local_settings_and_starts_with_linked_ones(repo, claude, sandbox):
    require("bwrap")
    repo.configure(sandbox=sandbox, review=False)
    repo.task("a", "RUN: echo $FROM_LOCAL $FROM_HOME >a.txt\n\n## Acceptance criteria\n\n- Done.\n")
    repo.commit()
    repo.write(".claude/settings.local.json", json.dumps({"env": {"FROM_LOCAL": "local"}}))
    dotfile = repo.write("../home/dotfiles/settings.json", json.dumps({"env": {"FROM_HOME": "home"}}))
    (Path.home() / ".claude").mkdir()
    (Path.home() / ".claude/settings.json").symlink_to(dotfile)

    assert repo.loop()["a"]["files"] == ["a.txt"]
    assert repo.read("a.txt") == "local home\n"


@pytest.mark.parametrize("trusted", [True, False])
def test_codex_commits_and_reads_the_projects_settings_if_the_checkout_is_trusted(repo, codex, model, trusted):
    with (Path.home() / ".codex/config.toml").open("a") as file:
        file.write(f'[projects."{repo.path}"]\ntrust_level = "{"trusted" if trusted else "untrusted"}"\n')
    repo.configure(review=False)
    repo.task("a", scripted("a"))
    repo.commit()
    repo.write(".codex/config.toml", 'developer_instructions = "THE-HOUSE-RULE"\n')

    repo.loop()

    assert "Agent commit" in repo.git("log")
    assert ("THE-HOUSE-RULE" in model.log.read_text()) == trusted


def test_codexs_reset_time():
    now = datetime(2030, 1, 2, 8)
    assert time.localtime(reset_time("Try again at 9:11 AM.", now))[:5] == (2030, 1, 2, 9, 12)
    assert time.localtime(reset_time("Try again at Jan 3rd, 2030 12:05 PM.", now))[:5] == (2030, 1, 3, 12, 6)
    assert reset_time("Try again later.", now) is None
