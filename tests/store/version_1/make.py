"""Makes `repository.fast-export` and `journal.sql`: a repository and its journal at schema version 1.

It must run on commit 9571d9f, because the point of these files is that the Bucket of that commit wrote them:

    git clone . ../old && git -C ../old checkout 9571d9f
    python3 -m venv ../old/.venv && ../old/.venv/bin/pip install -e '../old[test]'
    ../old/.venv/bin/python tests/store/version_1/make.py

| run | command | what it leaves                                                                               |
|-----|---------|----------------------------------------------------------------------------------------------|
| 1   | loop    | `landed` is on main. `upper` is a pull request stacked on `lower`. `asked` and `tried` ask.  |
| 2   | loop    | `tried` has had its answer, and the reviewer has rejected one attempt.                       |
| 3   | loop    | `approved` waits to land, because an untracked file is in its way. The file is then deleted. |
| 4   | loop    | `stopped` is implemented and verified. The run is stopped before the reviewer answers.       |
| 5   | ask     | `prover` is on main, `built` is approved, `halted` asks, and `last` has not started.         |

In the dump, `@ROOT@` stands for the folder that holds `repo`, `home`, `agent` and `plan.toml`.
Logs and worktrees are not kept. Times and commit ids differ each time that this runs.
"""

import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import bucket_core
from bucket_core.testing.repo import Repo, ScriptedAgent

HERE = Path(__file__).resolve().parent
BUCKET_COMMIT = "9571d9f"
WRITE = 'echo "$BUCKET_TASK_ID" >"$BUCKET_TASK_ID.txt"'
COMMIT = 'git add -A && git commit -qm "Work on $BUCKET_TASK_ID"'
BUILD_BUCKET = """\
name=${BUCKET_TASK_ID##*-}
echo "$name" >"$name.txt"
echo "Built $name"
case $name in
  prover) echo 'DECISION: Read times from JUnit files' ;;
  built) echo 'FOLLOW-UP: Draw a chart' ;;
  halted) echo 'BLOCKED: Wall time or CPU time?' ;;
esac"""


def git(folder, *args, stdin=None):
    return subprocess.run(["git", *args], cwd=folder, input=stdin, stdout=subprocess.PIPE, check=True).stdout


def check_bucket_commit():
    package = Path(bucket_core.__file__).parent
    head = git(package, "rev-parse", "HEAD").decode()
    edits = git(package, "status", "--porcelain", "--untracked-files=no")
    if edits or not head.startswith(BUCKET_COMMIT):
        sys.exit(f"{package} is not an unchanged checkout of {BUCKET_COMMIT}. The top of make.py says how to get one.")


def empty_repo(root):
    """The same surroundings as the `repo` fixture gives: an empty home and no credentials."""
    home = root / "home"
    home.mkdir()
    (home / ".gitconfig").write_text("[user]\nname = Tester\nemail = tester@example.invalid\n")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    os.environ.clear()
    os.environ.update(PATH=path, HOME=str(home), LANG="C.UTF-8", TZ="UTC", GIT_CONFIG_NOSYSTEM="1")
    agent = ScriptedAgent(root / "agent")
    # The committed bucket.toml finds the agent through HOME, so it works wherever it is restored.
    agent.argv = ["sh", "-c", 'exec sh "$HOME/../agent/agent.sh"']
    return Repo(root / "repo", agent)


def write_tasks(repo):
    repo.configure(jobs=1, max_attempts=3)
    for name in ("landed", "asked", "tried", "approved", "stopped"):
        repo.task(name)
    repo.task("lower", autonomy="autonomous/pr")
    repo.task("upper", autonomy="autonomous/pr", depends_on=["lower"])
    repo.commit("Add the tasks")


def land_stack_and_ask(repo):
    repo.agent.on(implement=f'{WRITE}; echo "Wrote $BUCKET_TASK_ID.txt"')
    repo.agent.on("asked", implement=f"echo draft >asked-draft.txt; {COMMIT}; echo 'BLOCKED: Commas or semicolons?'")
    repo.agent.replies("tried", implement="BLOCKED: Metres or feet?")
    repo.loop("landed", "lower", "upper", "asked", "tried", code=1)


def answer_and_use_an_attempt(repo):
    repo.bucket("retry", "tried", "Use metres throughout")
    repo.agent.on("tried", implement="echo draft >tried-draft.txt")
    repo.agent.replies("tried", review="VERDICT: reject The unit is not shown")
    repo.loop("tried", "--max-passes=1")


def approve_with_a_file_in_the_way(repo):
    obstacle = repo.write("approved.txt", "untracked\n")
    repo.loop("approved")
    obstacle.unlink()


def stop_before_the_review(repo):
    repo.agent.on("stopped", review=f"cd {repo.path} && bucket stop --now >/dev/null; sleep 60")
    repo.loop("stopped", code=130)


def halt_an_ask(repo):
    plan = shutil.copy(HERE / "plan.toml", repo.path.parent)
    repo.agent.on(implement=BUILD_BUCKET)
    repo.bucket("ask", "--plan", plan, "--approve", code=3)


def dump_journal(repo):
    with closing(sqlite3.connect(repo.path / ".git/bucket/journal.sqlite")) as db:
        settings = ("journal_mode", "user_version")
        pragmas = [f"PRAGMA {name} = {db.execute(f'PRAGMA {name}').fetchone()[0]};" for name in settings]
        dump = "\n".join([*pragmas, *db.iterdump(), ""])
    return dump.replace(str(repo.path.parent), "@ROOT@")


def check_export(repo, stream, dump):
    """The stream must give back every ref at the same commit, and every commit that the journal names."""
    root = repo.path.parent
    copy = root / "copy"
    git(root, "init", "-q", "--bare", copy)
    git(copy, "fast-import", "--quiet", stdin=stream)
    assert git(copy, "for-each-ref") == git(repo.path, "for-each-ref")
    for commit in set(re.findall(r"\b[0-9a-f]{40}\b", dump)):
        git(copy, "cat-file", "-e", commit)
    assert repo.git("status", "--porcelain") == ""
    assert root.name not in stream.decode() + dump


def main():
    check_bucket_commit()
    with tempfile.TemporaryDirectory() as folder:
        repo = empty_repo(Path(folder).resolve())
        write_tasks(repo)
        land_stack_and_ask(repo)
        answer_and_use_an_attempt(repo)
        approve_with_a_file_in_the_way(repo)
        stop_before_the_review(repo)
        halt_an_ask(repo)
        # Not `--all`, which also takes in the detached heads of Bucket's worktrees.
        refs = repo.git("for-each-ref", "--format=%(refname)").splitlines()
        stream = git(repo.path, "fast-export", "--show-original-ids", *refs)
        dump = dump_journal(repo)
        check_export(repo, stream, dump)
    (HERE / "repository.fast-export").write_bytes(stream)
    (HERE / "journal.sql").write_text(dump)


if __name__ == "__main__":
    main()
