import random
import shutil

import pytest

from bucket_core import run_loop
from tests.support.helpers import COMMIT, CRITERIA, VAGUE, WRITE, eventually, outcomes

PR = {"autonomy": "autonomous/pr"}
MERGES = {
    "merge": ["merge -q --no-edit bucket/a"],
    "squash": ["merge -q --squash bucket/a", "commit -qm Squashed"],
    "rebase": ["cherry-pick main..bucket/a"],
}


@pytest.fixture
def stacked(repo, agent):
    """Pull request b stacks on a and edits the same line; c would be merged, so it waits."""
    repo.task("a", **PR), repo.task("b", depends_on="a", **PR), repo.task("c", depends_on="a"), repo.commit()
    agent.on("a", implement=f"echo draft >a.txt; {COMMIT}; printf 'a\\n1\\n2\\n3\\n4\\n' >a.txt; {COMMIT}")
    agent.on("b", implement="sed -i.bak s/a/b/ a.txt && rm a.txt.bak")
    assert outcomes(repo.loop()) == {"a": "pr", "b": "pr", "c": "waiting"}


@pytest.mark.slow
def test_a_pull_request_is_described_and_can_be_revised(repo, agent):
    repo.configure(deliver="pr")
    repo.task("a"), repo.commit()
    repo.loop()
    shown = repo.bucket("pr", "show", "a").stdout
    for part in (
        "Do it.",
        "It is done.",
        "passed: `true`",
        "Verdict: approve",
        "unknown",
        "+a",
        "git merge --no-ff bucket/a",
    ):
        assert part in shown
    first = repo.git("rev-parse", "bucket/a")
    repo.bucket("pr", "revise", "a", "Add {{ more }}")
    agent.on(implement='grep -q "Add {{ more }}" "$PROMPT" && touch more')
    repo.configure(deliver="merge")
    assert repo.loop()["a"]["outcome"] == "pr" and first in repo.git("rev-list", "bucket/a^")
    repo.git("switch", "-q", "--merge", "bucket/a")


@pytest.mark.parametrize("how", MERGES)
@pytest.mark.slow
def test_a_persons_merge_is_noticed_and_the_stack_follows(repo, agent, stacked, how):
    assert "draft" not in agent.calls("b", "review")[0].prompt and "\n-a\n+b" in agent.calls("b", "review")[0].prompt
    for command in MERGES[how]:
        repo.git(*command.split())
    repo.write("a.txt", repo.read("a.txt").replace("4", "edited later")), repo.commit()
    assert outcomes(repo.loop()) == {"a": "merged", "b": "pr", "c": "merged"}
    assert agent.roles("b") == ["implement", "review"] and repo.landed() == ["c"]
    repo.git("merge", "-q", "--no-edit", "bucket/b")
    assert repo.read("a.txt") == "b\n1\n2\n3\nedited later\n"


@pytest.mark.parametrize("how", ["command", "branch", "status"])
def test_dependents_of_a_rejected_pull_request_are_blocked(repo, agent, stacked, how):
    if how == "command":
        repo.bucket("pr", "reject", "a", "Not wanted")
    elif how == "branch":
        repo.git("branch", "-qD", "bucket/a")
    else:
        repo.task("a", status="closed/wontdo", **PR)
    tasks = repo.loop(code=None)
    assert (tasks["b"]["outcome"], tasks["c"]["outcome"], agent.calls("c")) == ("blocked", "blocked", [])


def test_pull_requests_survive_the_loss_of_the_journal(repo, agent, stacked):
    shutil.rmtree(repo.path / ".git/bucket")
    repo.task("thief"), agent.on("thief", implement=f"git merge -q --no-edit bucket/a; {WRITE}")
    assert outcomes(repo.loop()) == {"a": "pr", "b": "pr", "c": "waiting", "thief": "pr"}
    assert [pull["id"] for pull in repo.json("pr", "list")][-1] == "b"


def test_commits_of_an_interrupted_pull_request_cannot_ride_in_on_another_branch(repo, agent):
    repo.task("a", **PR)
    repo.task("thief")
    repo.commit()
    agent.on("a", implement=f'{WRITE}; {COMMIT}; touch "$here/made"; sleep 300')
    agent.on("thief", implement=f"git merge -q --no-edit bucket/a; {WRITE}")
    run = repo.start("loop", "a")
    eventually((agent.folder / "made").exists)
    run.terminate()
    run.wait()

    assert outcomes(repo.loop("thief")) == {"thief": "pr"}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_no_unapproved_commit_reaches_the_base_and_no_human_task_an_agent(repo, agent, seed):
    rng, names = random.Random(seed), [f"t{number}" for number in range(7)]
    levels = ["supervised", "supervised", "autonomous/pr", "autonomous/pr", "human-only"]
    needs = {name: rng.sample(names[:index], min(index, rng.choice([0, 0, 1, 2]))) for index, name in enumerate(names)}
    # Every commit says whether, at that moment, its task was one that only a person may merge.
    label = f"grep -q -e autonomous/pr -e AUTO-DEFINED {repo.path}/tasks/$BUCKET_TASK_ID.md && m=UNAPPROVED || m=fine"
    work = f'date +%N$$ >>"$BUCKET_TASK_ID.txt"; {label}; git add -A; git commit -qm $m'
    steal = "for b in $(git branch --format='%(refname)' --list 'bucket/*'); do git merge -q --no-edit $b; done"
    behaviours = [work, work, f"{steal}; {work}", f"{work}; echo 'BLOCKED: eh?'", f"{work}; exit 1"]
    agent.replies(define=CRITERIA)
    repo.configure(max_attempts=1)
    for _ in range(3):
        human = set()
        for name in (name for name in names if name not in repo.landed()):
            level, body = rng.choice(levels), rng.choice([VAGUE, VAGUE + CRITERIA, VAGUE + CRITERIA])
            repo.task(name, body, autonomy=level, depends_on=needs[name])
            agent.on(name, implement=rng.choice(behaviours))
            human |= {name} if level == "human-only" else set()
        repo.commit()
        earlier = len(agent.calls())
        report = run_loop(repo.project())
        assert "fault in Bucket" not in report.reason
        assert not human & {call.task for call in agent.calls()[earlier:]}
        assert "UNAPPROVED" not in repo.git("log", "--format=%s", "main")
    assert "UNAPPROVED" in repo.git("log", "--format=%s", "--all")


def test_a_person_may_merge_a_pull_request_while_the_one_above_it_is_being_built(repo, agent):
    repo.task("a", **PR), repo.task("b", depends_on="a", **PR), repo.commit()
    merge = f"until git -C {repo.path} merge -q --no-edit bucket/a; do sleep 0.1; done"
    agent.on("b", implement=f"{merge}; {WRITE}")
    assert repo.loop()["b"]["outcome"] == "pr"


@pytest.mark.slow
def test_closing_a_task_by_hand_takes_nothing_out_of_the_branch_above(repo, stacked):
    repo.bucket("close", "a")
    repo.loop()
    assert repo.git("show", "bucket/b:a.txt").startswith("b\n1")
