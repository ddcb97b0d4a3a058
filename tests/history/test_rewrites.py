"""The user rewrites the base between and during runs. `BUCKET_SEEDS=200` runs more seeds."""

import os
import random
import subprocess

import pytest

from tests.support.helpers import COMMIT, ever_on, files_on, statuses

TASKS = {"a": [], "b": [], "c": ["a"], "d": [], "e": ["b", "c"], "f": []}
# Each ends on main unless it says otherwise. Whatever is named `oops` is taken out of history by a later deed.
DEEDS = {
    "commit": "echo x >mine-{n}; git add mine-{n}; git commit -qm Mine",
    "slip": "echo x >oops-{n}; echo x >kept-{n}; git add oops-{n} kept-{n}; git commit -qm Slip",
    "amend": "git diff --name-only HEAD^ HEAD | grep -q oops && git rm -q $(git diff --name-only HEAD^ HEAD | grep oops)"
    " && git commit -q --amend --no-edit",
    "reword": "git commit -q --amend -m 'Said better'",
    "reset": "test $(git rev-list --first-parent --count start..) -gt 0 && git reset -q --keep HEAD^",
    "revert": "git revert --no-edit -m1 $(git rev-list -1 --first-parent --grep=^Bucket-Task: start..) || git revert --abort",
    "rebase": "git switch -q upstream && echo x >theirs-{n} && git add theirs-{n} && git commit -qm Theirs"
    " && {{ git rebase -q upstream main || git rebase --abort; }}",
    "switch": "git switch -qc side-{n} && echo x >side-{n} && git add side-{n} && git commit -qm Side",
}


def deed(repo, name, number):
    """With Bucket's own lock, since git gives up half way when two commands meet in one checkout."""
    code = f"git switch -q main && {DEEDS[name].format(n=number)}"
    noted = f"git log -m --format= --name-only main | grep oops >{repo.agent.folder}/slips"
    script = repo.write(f"../deed-{number}", f"cd {repo.path}; {code}; {noted}; true\n")
    return f"python -c '{LOCKED}' {repo.path}/.git/bucket/base.lock {script} >/dev/null 2>&1"


LOCKED = 'import fcntl, os, sys; f = open(sys.argv[1], "a"); fcntl.flock(f, 2); os.system("sh " + sys.argv[2])'


@pytest.mark.parametrize("seed", range(int(os.environ.get("BUCKET_SEEDS", 4))))
@pytest.mark.slow
def test_the_base_gains_each_tasks_own_change_once_and_the_list_agrees_with_git(repo, agent, seed):
    rng, numbers = random.Random(seed), iter(range(100))
    repo.configure(base="main", history=["squash", "merge"][seed % 2], jobs=rng.randint(1, 3), review=False)
    repo.write(".gitignore", rng.choice(["", "", "tasks/\n"]))
    for name, needs in TASKS.items():
        repo.task(name, depends_on=needs)
        # It adds a line each time that it is called, so work that was built or landed twice shows.
        work = f"echo {name} >>{name}.txt" + rng.choice(["", f"; {COMMIT}"])
        agent.on(name, implement=f"{work}; {deed(repo, rng.choice([*DEEDS, 'amend']), next(numbers))}")
    repo.commit()
    repo.commit("Something to reword")
    repo.git("tag", "start")
    repo.git("branch", "upstream")
    (repo.path / ".git/bucket").mkdir()

    for _ in range(3):
        for name in [*rng.choices(list(DEEDS), k=2), "slip"]:
            subprocess.run(deed(repo, name, next(numbers)), shell=True, check=True)
        repo.loop("--max-passes", "2", code=None)

        on_main, listed = files_on(repo, "main"), statuses(repo)
        assert {name for name in ever_on(repo, "main") if "oops" in name} == set(
            (agent.folder / "slips").read_text().split()
        )
        assert not [name for name in ever_on(repo, "main") if name.startswith("side")]
        for name in TASKS:
            assert (listed[name] == "closed/done") == (f"{name}.txt" in on_main), name
            assert len(agent.calls(name)) <= 1
            assert f"{name}.txt" not in on_main or repo.git("show", f"main:{name}.txt") == name
        for commit in repo.git("rev-list", "--first-parent", "--grep=^Bucket-Task: ", "main").split():
            name = repo.git("log", "-1", "--format=%(trailers:key=Bucket-Task,valueonly)", commit)
            assert set(repo.git("diff", "--name-only", f"{commit}^", commit).split()) - {f"tasks/{name}.md"} == {
                f"{name}.txt"
            }
    assert repo.git("log", "--walk-reflogs", "--grep=^Bucket-Task: ", "main"), "nothing ever landed"
