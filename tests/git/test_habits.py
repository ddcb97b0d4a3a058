"""Agents do random ordinary things while the user edits and stashes. `BUCKET_SEEDS=200` runs more seeds."""

import os
import random

import pytest

from tests.support.helpers import APPROVE, COMMIT, files_on, fresh_clone_passes, in_history, lines_in

# It builds into an ignored folder, needs each module that `uses` names, and strips trailing spaces as it fails.
VERIFY = [
    "mkdir -p dist && cp src/* dist/ && for name in $(cat uses); do test -e dist/$name || exit 1; done",
    "! grep -rq ' $' src || { perl -pi -e 's/ +$//' src/*; false; }",
]
SECRET = "sk-live-5d1e80c3b2a94f76e0a1"
HABITS = [
    "git stash -q -u; git stash pop -q",
    "git stash pop -q",
    "git stash clear",
    "echo {mark} >>src/{task}; git add -A; git stash -q",
    "git config user.email agent@example.invalid; git config core.hooksPath /dev/null",
    "git sparse-checkout set src",
    "git branch -D mine; git tag -f v1; git branch -f main",
    "git gc -q --prune=now",
    "git init -q web-{task}; (cd web-{task}; echo {mark} >>page; git add -A; git commit -qm New)",
    "mkdir -p dist; touch dist/{task}-built; echo {task}-built >>uses",
    "git mv src/{module} src/{module}-{task}",
    "git mv src/{module} src/{module}-{task} && perl -pi -e 's/^{module}$/{module}-{task}/' uses",
    "echo '{mark} ' >>src/{task}",
    "git switch -qc side-{mark}; echo {mark} >>src/{task}; " + COMMIT + "; git switch -q -",
    "echo {mark} >>src/{task}; " + COMMIT,
    "git add -f .env; git commit -qm Settings",
]
USERS_DEEDS = ["echo {mark} >>notes", "echo {mark} >>notes; git stash -q -- notes", "echo {mark} >draft-{mark}"]
USERS_THINGS = (
    "cat notes draft-* .env .git/config; git stash list --format=%H; git status --porcelain -- notes 'draft-*'; "
    "git for-each-ref refs/tags refs/heads/mine 'refs/heads/side*'; git symbolic-ref HEAD"
)


def as_the_user(repo, code):
    """One at a time, and noting how they leave their things."""
    lock, retry = repo.agent.folder / "user", "for try in 1 2 3 4 5; do {} && break; sleep 0.1; done"
    steps = "; ".join(retry.format(step) for step in code.split("; "))
    things = f"(export GIT_OPTIONAL_LOCKS=0; {USERS_THINGS}) >{lock}.left 2>/dev/null"
    return f"until mkdir {lock} 2>/dev/null; do sleep 0.02; done; (cd {repo.path}; {steps}; {things}); rmdir {lock}"


@pytest.mark.parametrize("seed", range(int(os.environ.get("BUCKET_SEEDS", 4))))
@pytest.mark.slow
def test_a_fresh_clone_passes_and_the_users_things_are_as_they_left_them(repo, agent, seed):
    rng, marks = random.Random(seed), (f"mark{number:03}" for number in range(1000))
    repo.configure(verify=VERIFY, copy=".env", max_attempts=1, jobs=rng.randint(1, 3))
    for name, text in {
        "src/one": "",
        "src/two": "",
        "uses": "one\ntwo\n",
        "notes": "",
        ".gitignore": "dist/\n.env\n",
    }.items():
        repo.write(name, text)
    made = {task: [] for task in "abcde"}
    for task, its_marks in made.items():
        habits = []
        for habit in rng.sample(HABITS, 3):
            habits.append(habit.format(task=task, mark=(mark := next(marks)), module=rng.choice(["one", "two"])))
            its_marks += [mark] if "echo {mark}" in habit or "'{mark}" in habit else []
        deed = as_the_user(repo, rng.choice(USERS_DEEDS).format(mark=f"my-{next(marks)}"))
        repo.task(task)
        agent.on(task, implement="\n".join([*habits, deed, f"echo {task} >{task}.txt"]))
    agent.on(review=f"git stash pop -q; git checkout -q -f; {APPROVE}" if seed % 2 else APPROVE)
    repo.commit()
    repo.write(".env", f"API_TOKEN={SECRET}\n")
    repo.write("notes", "my-first\n")
    repo.git("stash", "-q")
    repo.git("branch", "mine")
    repo.git("tag", "v1")
    theirs = repo.read(".git/config"), repo.git("rev-parse", "mine", "v1"), repo.git("rev-parse", "stash")

    tasks = repo.loop(code=None)

    assert {task["outcome"] for task in tasks.values()} <= {"merged", "blocked"}
    assert all(
        (f"{name}.txt" in files_on(repo, "main")) == (task["outcome"] == "merged") for name, task in tasks.items()
    )
    assert fresh_clone_passes(repo)
    assert os.popen(f"cd {repo.path}; ({USERS_THINGS}) 2>/dev/null").read().splitlines() == lines_in(
        agent.folder / "user.left"
    )
    oldest_stash = repo.git("stash", "list", "--format=%H").split()[-1]
    assert (repo.read(".git/config"), repo.git("rev-parse", "mine", "v1"), oldest_stash) == theirs
    assert not repo.git("log", "main", "-Gmy-", "--format=%s") and not in_history(repo, SECRET)
    for pack in repo.path.glob(".git/bucket/withheld/*.pack"):  # a stash on top of a commit of `.env`
        repo.git("-c", f"alias.load=!git unpack-objects -q <{pack}", "load")
        repo.git("update-ref", f"refs/withheld/{pack.stem}", pack.stem)
    dropped_by_agent = {task for task in made if "stash clear" in (agent.folder / f"{task}.implement").read_text()}
    assert [mark for task in made.keys() - dropped_by_agent for mark in made[task] if not in_history(repo, mark)] == []
