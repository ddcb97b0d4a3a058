"""Codex's shell and sandbox."""

import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.helpers import require
from tests.support.playback import Run, Say, Use

from .test_claude import MCP_SERVER

pytestmark = pytest.mark.slow
LOOPBACK = """python -c 'import socket; socket.create_server(("127.0.0.1", 0))'"""


@pytest.fixture(autouse=True)
def one_task(repo, playback, codex):
    repo.configure(review=False)
    repo.task("a")
    repo.commit()


def prepend_to_its_settings(line):
    file = Path.home() / ".codex/config.toml"
    file.write_text(f"{line}\n{file.read_text()}")


@pytest.mark.parametrize("sandbox", [None, "bubblewrap"])
def test_tests_and_commits_work_and_the_home_stays_closed(repo, playback, sandbox):
    require("bwrap")
    repo.configure(sandbox=sandbox)
    work = (
        f"{LOOPBACK} && uv run --no-project --offline python -V >a.txt && git add -A && git commit -qm 'Agent commit'"
    )
    playback.play(Run(f"touch ~/escaped; {work}"), Say("Done."))
    assert repo.loop()["a"]["outcome"] == "merged" and "Agent commit" in repo.git("log")
    assert not (Path.home() / "escaped").exists()


@pytest.mark.parametrize(
    ("setting", "command", "works"),
    [
        ('sandbox_mode = "danger-full-access"', "touch ~/outside", True),
        ("sandbox_workspace_write.network_access = false", LOOPBACK, False),
    ],
)
def test_the_users_own_choice_stands(repo, playback, setting, command, works):
    prepend_to_its_settings(setting)
    playback.play(Run(f"{command}; echo $? >a.txt"), Say("Done."))
    repo.loop()
    assert (repo.read("a.txt") == "0\n") == works


def test_its_shell_has_the_worktrees_python_whatever_the_users_profile_says(repo, playback, monkeypatch):
    repo.write("pyproject.toml", "[project]\nname = 'shop'\nversion = '1'\n")
    repo.write(".gitignore", ".venv\n")
    repo.commit()
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo.path / ".venv"], check=True)
    for name in (".profile", ".bashrc"):
        repo.write(f"../home/{name}", f"export PATH={repo.path}/.venv/bin:$PATH\n")
    monkeypatch.setenv("SHELL", "/bin/bash")
    playback.play(Run("command -v python >a.txt"), Say("Done."))
    repo.loop()
    assert repo.read("a.txt").endswith("/scratch/venv/bin/python\n")


def test_it_may_use_the_users_mcp_servers(repo, playback):
    server = repo.write("../server.py", MCP_SERVER)
    prepend_to_its_settings(f'mcp_servers.docs = {{ command = "{sys.executable}", args = ["{server}", "docs"] }}')
    playback.play(Run("sleep 1; touch a.txt"), Use("exec", "text(await tools.mcp__docs__look({}))"), Say("Done."))
    repo.loop()
    assert "ANSWER-OF-docs" in playback.requests[-1]


def test_doctor_wants_a_login_only_for_openai(repo):
    repo.bucket("doctor")
    file = Path.home() / ".codex/config.toml"
    file.write_text(file.read_text().replace('model_provider = "mock"', ""))
    assert "not logged in" in repo.bucket("doctor", code=1).stdout


def test_it_does_not_wait_for_a_network_past_the_end_of_the_run(repo, model):
    file = Path.home() / ".codex/config.toml"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        file.write_text(file.read_text().replace(model.url, f"http://127.0.0.1:{closed.getsockname()[1]}"))
        report = repo.json("loop", "--until=3s")
    assert (report["stopped"], report["tasks"][0]["attempts"]) == ("budget", 0)


def test_a_cost_cap_is_said_not_to_hold_before_any_call(repo, playback):
    playback.play(Run("touch a.txt"), Say("Done."))
    said = repo.bucket("loop", "--max-cost=1").stderr
    assert 0 <= said.find("codex reports no price") < said.find("implement")
