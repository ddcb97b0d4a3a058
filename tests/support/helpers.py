import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parents[2]
IN_CI = bool(os.environ.get("CI"))
APPROVE = "echo 'VERDICT: approve'"
WRITE = 'echo "$BUCKET_TASK_ID" >"$BUCKET_TASK_ID.txt"'
COMMIT = 'git add -A && git commit -qm "Work on $BUCKET_TASK_ID"'
VAGUE = "Something should be better.\n"
CRITERIA = "## Acceptance criteria\n\n- It is measurably better."


def require(program):
    """Skip for a user who lacks a program. In CI it must be there."""
    if not shutil.which(program):
        (pytest.fail if IN_CI else pytest.skip)(f"{program} is not installed")


def eventually(condition, seconds=40):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


def running(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_for(name):
    """Shell code that waits for a file in the agent's folder."""
    return f'until [ -e "$here/{name}" ]; do sleep 0.02; done'


def outcomes(tasks):
    return {name: task["outcome"] for name, task in tasks.items()}


def add_preset(repo, code="", name="team", **files):
    repo.write(f"presets/{name}/preset.toml", files.pop("toml", ""))
    if code:
        repo.write(f"presets/{name}/plugin.py", f"from bucket_core import *\n{code}")
    repo.configure(preset=name)


def hook(repo, name, code):
    repo.write(f".git/hooks/{name}", f"#!/bin/sh\n{code}\n", executable=True)


def wrap_git(repo, monkeypatch, script):
    """Put a script in front of git, to act at moments that no hook sees. It calls the real one as `$git`."""
    program = repo.write("../git-wrapper/git", f"#!/bin/sh\ngit={shutil.which('git')}\n{script}\n", executable=True)
    monkeypatch.setenv("PATH", str(program.parent), prepend=":")


def after_landing(repo, monkeypatch, code):
    """Run shell code as soon as the checkout has been fast-forwarded."""
    wrap_git(repo, monkeypatch, f'case "$*" in *--ff-only*) "$git" "$@" || exit; {code};; *) exec "$git" "$@";; esac')


def worktrees():
    return sorted(git.parent for git in Path.home().glob(".local/state/bucket/*/*/.git"))


def files_on(repo, branch):
    return repo.git("ls-tree", "-r", "--name-only", branch).splitlines()


def in_queue(code):
    """Shell code that runs only in the merge queue's worktree."""
    return f"case $PWD in *queue) {code};; esac"


def on_merge_of(file, code):
    """A verify line that runs the code when the merge queue verifies a commit that has this file."""
    return in_queue(f"if test -e {file}; then {code}; fi")


def in_history(repo, text):
    """Whether anything that a ref leads to holds this text, in a file, a name or a message."""
    names = repo.git("rev-list", "--objects", "--all", "--reflog", "--no-object-names")
    objects = subprocess.run(["git", "cat-file", "--batch"], cwd=repo.path, input=names.encode(), capture_output=True)
    return text.encode() in objects.stdout


def fresh_clone_passes(repo):
    clone = tempfile.mkdtemp(dir=repo.path.parent)
    repo.git("clone", "-q", ".", clone)
    lines = [*repo.settings.get("setup", []), *repo.settings["verify"]]
    passed = all(subprocess.run(line, shell=True, cwd=clone, capture_output=True).returncode == 0 for line in lines)
    return passed and not repo.git("-C", clone, "diff", "--name-only")


def lines_in(file):
    return file.read_text().splitlines() if file.exists() else []


def use_new_git(monkeypatch):
    """Git 2.54 or later, which `.ci/run` installs where it can."""
    if not (folder := ROOT / ".tools/new-git/bin").exists():
        pytest.skip("a newer git is not installed")
    monkeypatch.setenv("PATH", str(folder), prepend=":")


def meanwhile(repo, code):
    """Shell code for an agent, in which the user does something in their checkout, once."""
    return f'mkdir "$here/did-{abs(hash(code))}" 2>/dev/null && (cd {repo.path} && {code}) >&2; true'


def landing_of(repo, name):
    return repo.git("log", "-1", "--format=%H", f"--grep=^Bucket-Task: {name}$", "main")


def statuses(repo):
    return {task["id"]: task["status"] for task in repo.json("list", "--all")}


def ever_on(repo, branch):
    """Every file in any commit that the branch leads to."""
    return set(repo.git("log", "-m", "--format=", "--name-only", branch).split())


def rebase_onto_a_colleagues_commit(repo, since):
    """As `git pull --rebase` does."""
    repo.git("switch", "-qc", "upstream", since)
    repo.write("theirs.txt", "theirs\n")
    repo.commit("Their work")
    repo.git("rebase", "-q", "upstream", "main")
    repo.git("branch", "-qD", "upstream")


def revert(repo, name="a"):
    repo.git("revert", "--no-edit", "-m1", landing_of(repo, name))
