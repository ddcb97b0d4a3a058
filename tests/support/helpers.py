import os
import shutil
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
