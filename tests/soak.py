"""Kills `loop`, `land` and `undo` again and again, then checks that the same command finishes the job.

Usage: python -m tests.soak [--kills 500] [--seed 1]
"""

import argparse
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from bucket_core.testing import Repo, ScriptedAgent
from tests.support.helpers import running

# Runs as a git hook, a checkout filter and a step of the agent. When the fuse has burnt down it kills Bucket,
# and every process between itself and Bucket, so git dies while it holds locks or has half written a checkout.
TRIGGER = """\
n=$(cat "$HOME/fuse" 2>/dev/null) && [ -n "$n" ] || exit 0
echo $((n - 1)) >"$HOME/fuse"; [ "$n" = 0 ] || exit 0
rm "$HOME/fuse"; echo "$1" >"$HOME/where"; top=$(cat "$HOME/pid"); victims=""; p=$PPID
while [ "$p" -gt 1 ] && [ "$p" != "$top" ]; do victims="$victims $p"; p=$(ps -o ppid= -p "$p" | tr -d ' '); done
[ "$p" = "$top" ] && kill -9 "$top" $victims
"""
IN_A_REF_UPDATE = '#!/bin/sh\nsh "$HOME/trigger" "ref update"; exit 0\n'
WITH_THE_HOOK = """\
#!/bin/sh
for word; do
  shift; [ "$word" != core.hooksPath=/dev/null ] || word="core.hooksPath=$HOME/hooks"; set -- "$@" "$word"
done
exec REAL_GIT "$@"
"""
# Kills Bucket between the writing of a task file's new bytes and their renaming into place.
IN_A_WRITE = """\
import os, sys
from bucket_core.__main__ import main
left, real = [int(sys.argv.pop(1))], os.fsync
def fsync(file):
    left[0] -= 1
    os.kill(os.getpid(), 9) if left[0] < 0 else real(file)
os.fsync = fsync
main()
"""
AGENT = """\
echo $$ >>"$here/pids"; sleep 60 & echo $! >>"$here/pids"
for part in 1 2; do
  mkdir -p out; echo "$$-$part" >>"out/$BUCKET_TASK_ID-$part.dat"; echo "$$-$part" >>"$here/written"
  sh "$HOME/trigger" agent; sleep 0.02
done
case $BUCKET_TASK_ID in t1|t2) grep -q $BUCKET_TASK_ID shared || echo $BUCKET_TASK_ID >>shared;; t3) git add -A; git commit -qm w;; esac
"""
TASKS = {"t0": [], "t1": [], "t2": [], "t3": ["t0"], "t4": ["t1", "t3"]}


def prepare(repo, history):
    home = Path.home()
    repo.configure(history=history)
    (home / "trigger").write_text(TRIGGER)
    for name, needs in TASKS.items():
        repo.task(name, depends_on=needs)
    repo.task("pull", autonomy="autonomous/pr"), repo.task("vague", "TBD")
    repo.write("shared", "start\n"), repo.write("mine", "old\n"), repo.write(".gitattributes", "*.dat filter=fuse\n")
    repo.commit()
    repo.write("mine", "my edit\n"), repo.write("staged", "my staged file\n"), repo.git("add", "staged")
    # Bucket turns hooks off, so a script in front of git turns this one on again.
    for name, code in {"hooks/reference-transaction": IN_A_REF_UPDATE, "bin/git": WITH_THE_HOOK}.items():
        (home / name).parent.mkdir()
        (home / name).write_text(code.replace("REAL_GIT", shutil.which("git")))
        (home / name).chmod(0o755)
    repo.git("config", "filter.fuse.smudge", 'sh "$HOME/trigger" checkout </dev/null; cat')
    repo.agent.on(implement=AGENT, resolve="grep -v '^[<=>]' shared >new; mv new shared")


def kill_once(repo, rng, words):
    """Start the command and kill it somehow. Returns how, or `None` if it finished first."""
    home, how = Path.home(), rng.choice(["process", "group", "everything", "fuse", "fuse", "fuse", "file write"])
    is_loop = words == ["loop"]
    command = (
        ["-c", IN_A_WRITE, str(rng.randrange(3 if is_loop else 1))] if how == "file write" else ["-m", "bucket_core"]
    )
    if how == "fuse":
        (home / "fuse").write_text(str(rng.randrange(45 if is_loop else 14)))
    with (home / "output").open("w") as output:
        options = {"cwd": repo.path, "stdout": output, "stderr": output, "start_new_session": True}
        options["env"] = os.environ | {"PATH": f"{home}/bin:{os.environ['PATH']}"}
        process = subprocess.Popen([sys.executable, *command, *words], **options)
    (home / "pid").write_text(str(process.pid))
    with suppress(subprocess.TimeoutExpired):
        process.wait(60 if how in ("fuse", "file write") else rng.uniform(0.4, 1.3 if is_loop else 0.6))
    if process.poll() is None:
        assert how not in ("fuse", "file write"), "the run hangs"
        process.send_signal(signal.SIGSTOP)
        for child in psutil.Process(process.pid).children(recursive=True) if how == "everything" else ():
            with suppress(psutil.Error):
                child.kill()
        (os.killpg if how == "group" else os.kill)(process.pid, signal.SIGKILL)
    code = process.wait()
    (home / "fuse").unlink(missing_ok=True)
    said = (home / "output").read_text()
    assert code in (0, -signal.SIGKILL) or "nothing to undo" in said, said
    return None if code >= 0 else f"inside {(home / 'where').read_text().strip()}" if how == "fuse" else how


def check(repo):
    assert sorted(repo.landed()) == sorted(TASKS), "each task lands exactly once"
    statuses = {task["id"]: task["status"] for task in repo.json("list")}
    assert statuses == {"pull": "in-progress/review", "vague": "planning/needs-definition"}
    saved = repo.git("grep", "-h", "", "main", "bucket/pull", "--", "out").split()
    assert set((repo.agent.folder / "written").read_text().split()) <= set(saved), "no edit of an agent's is lost"
    assert sorted(repo.read("shared").split()) == ["start", "t1", "t2"]
    check_surroundings(repo)


def check_by_hand(repo, saved):
    assert sorted(repo.landed()) == sorted([*TASKS, "pull"])
    assert len(repo.git("rev-list", "--grep=^Bucket-Undo: t4$", "main").split()) == 1
    statuses = {task["id"]: task["status"] for task in repo.json("list")}
    assert statuses == {"t4": "in-progress/blocked", "vague": "planning/needs-definition"}
    assert repo.json("pr", "list") == [] and "Not this way" in repo.read("tasks/t4.md")
    assert repo.git("ls-tree", "-r", "main", "out").split("\n") == [line for line in saved if "/t4-" not in line]
    check_surroundings(repo)


def check_surroundings(repo):
    assert repo.git("status", "--porcelain").split("\n") == ["M mine", "A  staged"] and repo.read("mine") == "my edit\n"
    assert not any(map(running, (repo.agent.folder / "pids").read_text().split())), "no orphan runs"
    assert not [lock for lock in (repo.path / ".git").rglob("*.lock") if lock.parent.name != "bucket"]
    repo.git("fsck", "--no-dangling")


def survive(repo, rng, most, *words):
    """Kill the command up to `most` times, and then let it finish."""
    kills = Counter()
    for _ in range(most):
        if how := kill_once(repo, rng, list(words)):
            kills[words[0], how] += 1
    done = repo.bucket(*words, code=None)
    assert not done.returncode or "nothing to undo" in done.stderr, done.stdout + done.stderr
    return kills


def round_of_kills(repo, seed, most=7):
    rng = random.Random(seed)
    prepare(repo, history=["squash", "merge"][seed % 2])
    kills = survive(repo, rng, most, "loop")
    check(repo)
    files = {line for ref in ("main", "bucket/pull") for line in repo.git("ls-tree", "-r", ref, "out").split("\n")}
    calls = len(repo.agent.calls())
    kills += survive(repo, rng, most // 2, "land", "pull")
    kills += survive(repo, rng, most // 2, "undo", "t4", "Not this way")
    repo.bucket("loop")
    assert len(repo.agent.calls()) == calls
    check_by_hand(repo, sorted(files, key=lambda line: line.split("\t")[1]))
    return kills


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    options, kills, rounds = parser.parse_args(), Counter(), 0
    while kills.total() < options.kills:
        folder, seed = Path(tempfile.mkdtemp(prefix="bucket-soak-")), options.seed * 10_000 + rounds
        (folder / ".gitconfig").write_text("[user]\nname = Soak\nemail = soak@example.invalid\n")
        path = os.environ["PATH"]
        os.environ.clear()
        os.environ.update(HOME=str(folder), PATH=path)
        print(f"seed {seed} in {folder}: {kills.total()} kills so far", flush=True)
        kills += round_of_kills(Repo(folder / "repo", ScriptedAgent(folder / "agent")), seed)
        shutil.rmtree(folder)
        rounds += 1
    print(f"{kills.total()} kills in {rounds} rounds, all recovered:")
    for (command, how), count in sorted(kills.items()):
        print(f"{count:5} {command}: {how}")


if __name__ == "__main__":
    main()
