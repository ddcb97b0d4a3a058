"""What must hold when a task, a branch or the base changes at an awkward moment. Only the command line is used."""

import pytest

from tests.support.helpers import (
    APPROVE,
    COMMIT,
    WRITE,
    add_preset,
    files_on,
    hook,
    in_queue,
    on_merge_of,
    outcomes,
    wait_for,
)

JUNIT = """\
if test -e repaired && test ! -e broken; then failure=''; else failure='<failure/>'; fi
echo "<testsuite><testcase name='old'>$failure</testcase></testsuite>" >r.xml
test -z "$failure"
"""

CAPPED_EXECUTOR = """
@hookimpl
def bucket_execute(request):
    if request.max_cost is not None:
        return AgentResult(ok=False, failure="budget", cost_usd=request.max_cost)
    (request.cwd / "a.txt").write_text("a")
    return AgentResult(ok=True, text="VERDICT: approve", cost_usd=1)
"""


def edit_of_task(repo, name, **fields):
    """Write a ready task, and return shell code that gives it these fields without making a commit."""
    edited = repo.task(name, **fields).rename(repo.agent.folder / f"{name}.edited")
    file = repo.task(name)
    return f"if test -e {edited}; then mv {edited} {file}; fi"


def test_a_task_withdrawn_while_its_merge_is_verified_does_not_land(repo):
    withdraw = edit_of_task(repo, "a", status="closed/wontdo")
    repo.configure(verify=[on_merge_of("a.txt", withdraw)])
    repo.commit()

    repo.loop()

    assert "a.txt" not in files_on(repo, "main")
    assert "a.txt" in files_on(repo, "bucket/a")
    assert "status: closed/wontdo" in repo.read("tasks/a.md")


def test_a_merge_that_comes_out_differently_on_a_moved_base_is_verified_again(repo, agent):
    # Merging and reverting the first commit leaves the base's files as they were, but the next merge omits `library`.
    merge_and_revert = f"cd {repo.path} && git merge -q --ff-only bucket/a~1 && git revert --no-edit HEAD"
    once = f"test -e {agent.folder}/moved || ({merge_and_revert} && touch {agent.folder}/moved)"
    repo.configure(verify=["test ! -e caller || test -e library", on_merge_of("caller", once)], max_attempts=1)
    repo.task("a")
    repo.commit()
    agent.on(implement=f"echo library >library; {COMMIT}; echo caller >caller; {COMMIT}")

    tasks = repo.loop(code=None)

    assert (agent.folder / "moved").exists()
    assert "caller" not in files_on(repo, "main")
    assert outcomes(tasks) == {"a": "blocked"}


def test_a_task_whose_whole_change_is_already_on_the_base_does_not_land(repo, agent):
    repo.configure(jobs=2, max_attempts=1)
    repo.task("a")
    repo.task("b")
    repo.commit()
    a_has_landed = f"until git -C {repo.path} cat-file -e main:same.txt; do sleep 0.02; done"
    agent.on("a", implement=f"{wait_for('b-started')}; echo same >same.txt")
    agent.on("b", implement=f'touch "$here/b-started"; {a_has_landed}; echo same >same.txt')

    tasks = repo.loop(code=None)

    assert repo.landed() == ["a"]
    assert outcomes(tasks) == {"a": "merged", "b": "blocked"}


@pytest.mark.parametrize("history", ["squash", "merge"])
def test_a_hook_that_adds_a_protected_file_to_the_landing_commit_halts_the_run(repo, history):
    repo.configure(protected=["rules.txt"], history=history)
    repo.task("a")
    repo.commit()
    # Git refuses to amend while MERGE_HEAD exists.
    amend = "git merge --quit; echo anything >rules.txt; git add rules.txt; git commit -q --amend --no-edit"
    hook(repo, "post-merge", in_queue(amend))
    hook(repo, "pre-commit", in_queue("echo anything >rules.txt; git add rules.txt"))

    report = repo.json("loop", code=None)

    assert "rules.txt" not in files_on(repo, "main")
    assert repo.landed() == []
    assert report["stopped"] == "halted"


def test_a_task_withdrawn_while_its_pull_request_is_verified_opens_none(repo):
    withdraw = edit_of_task(repo, "a", status="closed/wontdo")
    repo.configure(deliver="pr", verify=[on_merge_of("a.txt", withdraw)])
    repo.commit()

    tasks = repo.loop()

    assert outcomes(tasks) == {"a": "skipped"}
    assert repo.json("pr", "list") == []
    assert "status: closed/wontdo" in repo.read("tasks/a.md")


def test_a_commit_that_reaches_the_base_just_before_a_landing_is_not_overwritten(repo):
    # The first move changes only a task, so the merge is made again with no verify. The second comes during that merge.
    first_move = f"git -C {repo.path} update-ref refs/heads/main new-task start || true"
    second_move = f"git -C {repo.path} update-ref refs/heads/main new-code new-task || true"
    repo.configure(base="main", verify=[on_merge_of("a.txt", first_move)])
    repo.task("a")
    repo.commit()
    repo.git("branch", "start")
    repo.git("switch", "-qc", "new-task")
    repo.task("later", status="planning/draft")
    repo.commit()
    repo.git("switch", "-qc", "new-code")
    repo.write("mine.txt", "mine")
    repo.commit()
    repo.git("switch", "-q", "start")
    hook(repo, "commit-msg", in_queue(f"unset GIT_INDEX_FILE; {second_move}"))

    repo.loop()

    assert "mine.txt" in files_on(repo, "main")


def test_a_trailer_in_an_agents_commit_does_not_mark_another_task_as_landed(repo, agent):
    repo.configure(history="merge")
    repo.task("a")
    repo.task("b")
    repo.commit()
    agent.on("a", implement=f"{WRITE}; git add -A; git commit -q -m Work -m 'Bucket-Task: b'")
    repo.loop("a")
    assert repo.landed() == ["b", "a"], "the false trailer is in the base's history"

    repo.loop()

    assert agent.roles("b") == ["implement", "review"]
    assert "b.txt" in files_on(repo, "main")


def test_a_commit_added_to_a_branch_that_waits_to_land_is_reviewed_first(repo, agent):
    repo.configure(max_attempts=1)
    repo.task("a")
    repo.commit()
    in_the_way = repo.write("a.txt", "mine")
    assert outcomes(repo.loop()) == {"a": "waiting"}
    in_the_way.unlink()
    repo.git("switch", "-q", "bucket/a")
    repo.write("a.txt", "added by hand")
    repo.commit()
    repo.git("switch", "-q", "main")
    agent.replies(review="VERDICT: reject")

    repo.loop(code=None)

    assert repo.landed() == []
    assert agent.roles() == ["implement", "review", "review"]
    assert "added by hand" in agent.calls(role="review")[-1].prompt


@pytest.mark.parametrize("change", [{"depends_on": "draft"}, {"executor": "unknown"}], ids=["dependency", "executor"])
def test_a_task_that_stops_being_runnable_as_it_starts_gets_no_agent(repo, agent, change):
    # The base is verified after the task is picked and before it starts.
    edit = edit_of_task(repo, "a", **change)
    repo.task("draft", status="planning/draft")
    repo.configure(verify=[in_queue(edit)])
    repo.commit()

    report = repo.json("loop", code=None)

    assert agent.calls() == []
    assert report["stopped"] == "drained"
    assert repo.status_of("a") == "open/ready"


def test_a_test_that_was_fixed_on_the_base_may_not_be_broken_again(repo, agent):
    repo.configure(verify=["sh junit.sh --junitxml=r.xml"], max_attempts=1)
    repo.write("junit.sh", JUNIT)
    repo.task("a")
    repo.commit()
    repair_the_base = f"cd {repo.path} && touch repaired && git add repaired && git commit -qm Repair"
    agent.on(implement=f"({repair_the_base}); echo broken >broken")

    tasks = repo.loop(code=None)

    assert "repaired" in files_on(repo, "main")
    assert "broken" not in files_on(repo, "main")
    assert outcomes(tasks) == {"a": "blocked"}


def test_no_more_than_max_batch_tasks_land_on_one_verify(repo, agent):
    # The queue stays busy with `a` until the others are approved, so that they all wait for it together.
    others = ["b", "c", "d", "e"]
    steps = [
        f"here={agent.folder}",
        'touch "$here/queue-busy"',
        *(wait_for(f"{name}-approved") for name in others),
        "git diff --name-only main HEAD -- '*.txt' | wc -l >>\"$here/sizes\"",
    ]
    repo.configure(jobs=5, max_batch=2, verify=[on_merge_of("a.txt", "; ".join(steps))])
    repo.task("a")
    for name in others:
        repo.task(name)
        agent.on(name, review=f'{wait_for("queue-busy")}; {APPROVE}; touch "$here/{name}-approved"')
    repo.commit()

    repo.loop()

    sizes = [int(size) for size in (agent.folder / "sizes").read_text().split()]
    assert sorted(repo.landed()) == ["a", *others]
    assert max(sizes) <= 2


def test_a_call_that_stops_at_the_runs_cost_cap_uses_no_attempt(repo):
    add_preset(repo, CAPPED_EXECUTOR)
    repo.configure(max_attempts=1)
    repo.task("a")
    repo.commit()

    report = repo.json("loop", "--max-cost=1", code=None)

    assert report["stopped"] == "budget"
    assert report["tasks"][0]["outcome"] == "waiting"
    assert report["tasks"][0]["attempts"] == 0
    assert outcomes(repo.loop()) == {"a": "merged"}
