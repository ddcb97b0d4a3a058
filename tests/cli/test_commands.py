import os
import shutil
import subprocess
import tomllib
from pathlib import Path

import click
import pytest

from bucket_core.cli import HOMES, bucket


def test_init_detects_the_project_and_never_overwrites(repo, monkeypatch):
    (repo.path / "bucket.toml").unlink(), repo.git("switch", "-qc", "trunk")
    repo.write("package.json", '{"scripts": {"test": "node --test"}}'), repo.write("backlog/config.yml", "")
    monkeypatch.setenv("PATH", str(repo.write("../bin/claude", "", executable=True).parent), prepend=":")
    repo.bucket("init", "--no-sandbox")
    written = tomllib.loads(text := repo.read("bucket.toml"))
    assert (written["base"], written["executor"], written["preset"]) == ("trunk", "claude", ["backlog-md", "node"])
    assert written["verify"] == ["CI=true npm run test"]
    repo.bucket("init", "--executor", "codex")
    assert repo.read("bucket.toml") == text


def test_the_backlog_commands(repo):
    assert repo.bucket("new", "Añadir: CSV", "-c", "It exports").stdout == "tasks/añadir-csv.md\n"
    assert repo.json("new", "Añadir: CSV", "--depends-on", "añadir-csv", "-c", 'Say "hi"')["id"] == "añadir-csv-2"
    assert repo.json("plan")["waves"] == [["añadir-csv"], ["añadir-csv-2"]]
    assert (
        "t0 --> t1" in repo.bucket("plan", "--mermaid").stdout
        and "It exports" in repo.bucket("view", "AÑADIR-csv").stdout
    )
    repo.bucket("close", "añadir-csv"), repo.bucket("check")
    assert [len(repo.json("list", *flags)) for flags in ([], ["--all"])] == [1, 2]
    assert "Did you mean" in repo.bucket("view", "anadir-csv", code=2).stderr
    completing = {"_BUCKET_COMPLETE": "bash_complete", "COMP_WORDS": "bucket retry añadir-csv-", "COMP_CWORD": "2"}
    assert repo.bucket(env=os.environ | completing).stdout == "plain,añadir-csv-2\n"


def test_every_command_has_help_with_an_example():
    commands = [bucket.get_command(click.Context(bucket), name) for name in HOMES]
    commands += [sub for command in commands for sub in getattr(command, "commands", {}).values()]
    assert [command.name for command in commands if "Example: bucket " not in command.help] == []


@pytest.mark.parametrize("place", ["tasks", "linked"])
def test_commands_work_from_a_subfolder_or_a_linked_worktree_on_a_path_with_spaces(repo, monkeypatch, place):
    repo.configure(base="main"), repo.task("é"), repo.commit()
    repo.path = repo.path.rename(repo.path.with_name("my prøject"))
    monkeypatch.setenv("XDG_STATE_HOME", str(repo.path.parent / "stäte dir"))
    repo.git("worktree", "add", "-q", "-b", "side", "../linked")
    repo.bucket("loop", cwd=repo.path / place if place == "tasks" else repo.path.parent / place)
    assert (repo.landed(), repo.status_of("é"), repo.git("status", "--porcelain")) == (["é"], "closed/done", "")


BREAKAGES = {
    "no commit yet": lambda repo: (shutil.rmtree(repo.path / ".git"), repo.git("init", "-q")),
    "not in a git repository": lambda repo: shutil.rmtree(repo.path / ".git"),
    "HEAD is detached": lambda repo: repo.git("switch", "-q", "--detach"),
    "no identity": lambda _: (Path.home() / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n"),
    "no verify commands": lambda repo: repo.configure(verify=None),
    "no executor": lambda repo: repo.configure(executor=None),
    "does not exist": lambda repo: repo.configure(base="trunk"),
}


@pytest.mark.parametrize("message", BREAKAGES)
def test_a_repository_that_is_not_ready_gets_a_clear_error(repo, agent, message):
    repo.task("a"), BREAKAGES[message](repo)
    assert message in repo.bucket("loop", code=2).stderr and agent.calls() == []
    assert message in repo.bucket("doctor", code=1).stdout


def test_doctor_passes_a_healthy_project(repo):
    assert all(finding["ok"] for finding in repo.json("doctor"))


def test_a_closed_pipe_harms_nothing(repo):
    repo.task("a")
    read, write = os.pipe()
    os.close(read)
    repo.start("loop", stdout=write, stderr=write).wait()
    listing = repo.start("list", "--all", stdout=write, stderr=subprocess.PIPE)
    assert (listing.communicate()[1], repo.status_of("a")) == ("", "closed/done")
    os.close(write)


def test_the_demo_shows_a_fix_a_conflict_a_dependency_and_a_cheat(repo, tmp_path):
    report = repo.json("demo", str(tmp_path / "demo"))
    assert {"fix", "resolve", "define"} <= {span["phase"] for span in report["spans"]}
    assert sorted(task["outcome"] for task in report["tasks"]) == ["merged"] * 4 + ["parked", "pr", "pr"]
    reasons = {task["id"]: task["reason"] for task in report["tasks"]}
    assert "test_collapses_spaces` passes only because it was edited" in reasons["trim"]
    assert "not empty" in repo.bucket("demo", str(tmp_path / "demo"), code=2).stderr
