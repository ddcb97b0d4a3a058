"""`bucket undo` and `bucket land`."""

import shutil

import pytest

import bucket_core as bucket
from tests.ask.test_ask import PLAN, SHORT
from tests.support.helpers import (
    COMMIT,
    WRITE,
    after_landing,
    eventually,
    files_on,
    hook,
    outcomes,
    rebase_onto_a_colleagues_commit,
    statuses,
    wait_for,
    worktrees,
)

PR = {"autonomy": "autonomous/pr"}
DONE, BLOCKED = "closed/done", "in-progress/blocked"


@pytest.mark.parametrize("history", ["squash", "merge"])
@pytest.mark.slow
def test_undo_reverts_and_blocks_in_one_commit_and_retry_passes_the_reason_on(repo, agent, history):
    repo.configure(history=history)
    repo.task("a")
    repo.task("b")
    repo.commit()
    start = repo.git("rev-parse", "HEAD")
    repo.loop()
    rebase_onto_a_colleagues_commit(repo, start)
    before = repo.git("rev-parse", "HEAD")

    commit = repo.json("undo", "a", "Too {{ clever }}")["commit"]

    assert repo.git("rev-list", f"{before}..main") == commit
    assert repo.git("show", "--name-status", "--format=%s").split("\n") == [
        'Revert "Task a"',
        "",
        "D\ta.txt",
        "M\ttasks/a.md",
    ]
    assert (statuses(repo), repo.git("status", "--porcelain")) == ({"a": BLOCKED, "b": DONE}, "")
    assert [task["outcome"] for task in repo.json("report")["tasks"] if task["id"] == "a"] == ["blocked"]
    repo.bucket("retry", "a")
    assert outcomes(repo.loop()) == {"a": "merged"}
    assert agent.calls("a", "implement")[1].prompt.count("Too {{ clever }}") == 1


@pytest.mark.parametrize(
    ("how", "words"),
    [("declared", "depend on it: b"), ("same lines", "same lines of a.txt: b"), ("verify", "need its code: b")],
)
@pytest.mark.slow
def test_undo_refuses_and_names_the_later_task_that_needs_it(repo, agent, how, words):
    repo.configure(jobs=1, verify=["test ! -e uses-a || test -e a.txt"])
    for name in ("a", "innocent", "b", "last"):
        repo.task(name, depends_on=["a"] if (name, how) == ("b", "declared") else [])
        repo.commit()
        agent.on("b", implement={"declared": WRITE, "same lines": "echo b >a.txt", "verify": "touch uses-a"}[how])
        bucket.run_loop(repo.project())
    tip = repo.git("rev-parse", "main")

    said = repo.bucket("undo", "a", code=1).stderr

    assert f"{words}." in said and "bucket undo b" in said
    assert (repo.git("rev-parse", "main"), repo.status_of("a")) == (tip, DONE)
    bucket.undo_task(repo.project(), "b")
    bucket.undo_task(repo.project(), "a")
    assert "a.txt" not in files_on(repo, "main")


@pytest.mark.slow
def test_undo_takes_only_its_own_part_out_of_a_persons_squash(repo):
    repo.task("a")
    repo.task("b")
    repo.task("p", **PR)
    repo.commit()
    start = repo.git("rev-parse", "HEAD")
    repo.loop()
    repo.git("merge", "-q", "--squash", "bucket/p")
    repo.git("reset", "-q", "--soft", start)
    repo.git("commit", "-qm", "Everything")
    repo.loop()

    repo.bucket("undo", "a")
    assert statuses(repo) == {"a": BLOCKED, "b": DONE, "p": DONE}
    repo.bucket("undo", "p")

    assert [name for name in files_on(repo, "main") if name.endswith(".txt")] == ["b.txt"]
    assert statuses(repo) == {"a": BLOCKED, "b": DONE, "p": BLOCKED}


def test_there_is_nothing_to_undo_of_a_task_that_has_not_landed_or_was_undone(repo):
    repo.task("a")
    repo.commit()
    assert "has not landed" in repo.bucket("undo", "a", code=2).stderr
    repo.loop()
    repo.bucket("undo", "a")
    assert "nothing to undo" in repo.bucket("undo", "a", code=2).stderr


@pytest.mark.slow
def test_land_takes_a_pull_request_only_on_green_and_in_the_stacks_order(repo, agent):
    repo.configure(verify=["! { test -e a.txt && test -e poison; }"])
    repo.task("a", **PR)
    repo.task("b", depends_on="a", **PR)
    repo.commit()
    repo.loop()
    assert "bucket land a" in repo.bucket("pr", "show", "a").stdout
    repo.write("poison", "")
    repo.commit()

    assert "verify fails" in repo.bucket("land", "a", code=1).stderr
    repo.git("revert", "--no-edit", "HEAD")
    assert "needs a" in repo.bucket("land", "b", code=1).stderr
    assert repo.landed() == []
    before = repo.git("rev-parse", "HEAD")
    repo.bucket("land", "a")
    commit = bucket.land_task(repo.project(), "b").commit

    assert repo.git("show", "--name-only", "--format=", commit).split() == ["b.txt", "tasks/b.md"]
    assert (repo.landed(), repo.git("rev-list", "--count", f"{before}..")) == (["a", "b"], "2")
    assert (statuses(repo), repo.json("pr", "list"), len(agent.calls())) == ({"a": DONE, "b": DONE}, [], 4)
    assert repo.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"


@pytest.fixture
def blocked(repo, agent):
    repo.configure(verify=["test ! -e broken"], max_attempts=1)
    repo.task("a")
    repo.commit()
    agent.on(implement=f"{WRITE}; touch broken")
    repo.loop(code=1)


def by_hand(repo, *command):
    repo.git("switch", "-q", "bucket/a")
    repo.git(*command)
    repo.git("commit", "-qam", "Put it right")
    repo.git("switch", "-q", "main")


@pytest.mark.slow
def test_land_takes_a_branch_that_a_person_fixed(repo, agent, blocked):
    repo.bucket("land", "a", code=1)
    by_hand(repo, "rm", "-q", "broken")
    calls = len(agent.calls())

    repo.bucket("land", "a")

    assert (repo.landed(), repo.status_of("a"), len(agent.calls())) == (["a"], DONE, calls)
    assert "a.txt" in files_on(repo, "main")


def test_land_leaves_no_uncommitted_part_of_a_fix_behind(repo, blocked):
    by_hand(repo, "rm", "-q", "broken")
    repo.git("worktree", "add", "-q", "../mine", "bucket/a")
    repo.write("../mine/a.txt", "the rest of the fix\n")

    assert "uncommitted edits" in repo.bucket("land", "a", code=2).stderr


def test_land_heeds_the_plugins_objections(repo, blocked):
    repo.git("switch", "-q", "bucket/a")
    repo.write("a.txt", "<<<<<<< ours\n")
    by_hand(repo, "rm", "-q", "broken")

    assert "conflict markers" in repo.bucket("land", "a", code=1).stderr


@pytest.mark.slow
def test_after_a_fix_by_hand_the_agent_is_told_of_that_and_not_of_the_old_failure(repo, agent, blocked):
    by_hand(repo, "rm", "-q", "broken")
    repo.bucket("retry", "a")
    agent.on(implement="true")

    assert outcomes(repo.loop()) == {"a": "merged"}
    prompt = agent.calls(role="implement")[-1].prompt
    assert "a person has changed this branch" in prompt and "It failed because" not in prompt


@pytest.mark.parametrize("command", ["land p", "undo a"])
@pytest.mark.slow
def test_an_agent_can_do_neither(repo, agent, command):
    repo.task("a")
    repo.task("p", **PR)
    repo.commit()
    repo.loop()
    repo.task("thief")
    agent.on("thief", implement=f'{WRITE}; cd {repo.path}; bucket {command} 2>"$here/said"; true')

    repo.loop()

    assert "for a person" in (agent.folder / "said").read_text()
    assert "a.txt" in files_on(repo, "main") and "p.txt" not in files_on(repo, "main")


@pytest.mark.slow
def test_both_work_beside_a_run_but_not_on_its_tasks(repo, agent):
    repo.task("a")
    repo.task("p", **PR)
    repo.commit()
    repo.loop()
    repo.task("slow")
    repo.commit()
    agent.on("slow", implement=f"{WRITE}; {wait_for('go')}")
    run = repo.start("loop")
    eventually(lambda: agent.calls("slow"))

    repo.bucket("land", "p")
    repo.bucket("undo", "a")
    assert "active run" in repo.bucket("land", "slow", code=2).stderr
    (agent.folder / "go").touch()

    assert run.wait() == 0
    assert [name for name in files_on(repo, "main") if name.endswith(".txt")] == ["p.txt", "slow.txt"]


@pytest.mark.parametrize("amended", ["mine", "a.txt"])
def test_undo_leaves_what_a_person_amended_into_the_commit_unless_it_is_the_tasks_own(repo, amended):
    repo.task("a")
    repo.commit()
    repo.loop()
    repo.write(amended, "mine\n")
    repo.git("add", "-A")
    repo.git("commit", "-q", "--amend", "--no-edit")

    repo.bucket("undo", "a")

    assert {"mine", "a.txt"}.intersection(files_on(repo, "main")) == {amended} - {"a.txt"}


@pytest.mark.slow
def test_undo_of_a_merged_pull_request_leaves_what_its_branch_took_in_and_knows_what_needs_it(repo):
    repo.task("p", **PR)
    repo.task("upper", depends_on="p", **PR)
    repo.commit()
    repo.loop()
    repo.write("mine", "")
    repo.commit()
    repo.git("switch", "-q", "bucket/p")
    repo.git("merge", "-q", "--no-edit", "main")
    repo.git("switch", "-q", "main")
    repo.loop()
    for branch in ("bucket/p", "bucket/upper"):
        repo.git("merge", "-q", "--no-ff", "--no-edit", branch)

    assert "depend on it: upper" in repo.bucket("undo", "p", code=1).stderr
    repo.bucket("undo", "upper")
    repo.bucket("undo", "p")

    assert {"mine", "p.txt", "upper.txt"}.intersection(files_on(repo, "main")) == {"mine"}


@pytest.mark.slow
def test_a_bucket_of_ask_is_undone_by_its_id_in_the_plan(repo, agent):
    agent.on(implement=SHORT)
    repo.bucket("ask", "--plan", str(repo.write("../plan.toml", PLAN)), "--approve")

    assert "depend on it" in repo.bucket("undo", "a", code=1).stderr
    assert "z: BLOCKED" in repo.bucket("undo", "z", "Too slow").stderr

    assert "z.txt" not in files_on(repo, "main")
    assert bucket.last_build(repo.project()).entries["z"].done == "no"
    repo.bucket("ask", "--resume")
    assert "z.txt" in files_on(repo, "main")
    assert "Too slow" in agent.calls(role="implement")[-1].prompt


@pytest.mark.slow
def test_a_land_that_was_killed_before_it_closed_the_task_is_finished_by_the_next_run(repo, blocked, monkeypatch):
    repo.configure(history="merge")
    repo.commit()
    by_hand(repo, "rm", "-q", "broken")
    with monkeypatch.context() as patch:
        after_landing(repo, patch, "kill -9 $PPID")
        assert repo.start("land", "a").wait() == -9

    assert outcomes(repo.loop()) == {"a": "merged"}


def test_neither_land_nor_retry_acts_on_the_wrong_branch(repo, agent, blocked):
    repo.task("p", **PR)
    repo.commit()
    agent.on("p", implement=WRITE)
    repo.loop()
    repo.git("switch", "-qc", "mine")
    assert "is for main" in repo.bucket("land", "p", code=2).stderr
    repo.git("switch", "-q", "bucket/a")
    assert "a task's branch" in repo.bucket("retry", "a", code=2).stderr


@pytest.mark.parametrize("ignored", ["", "tasks/"])
def test_undo_of_one_task_is_no_revert_of_another_that_was_fixed_up_into_it(repo, agent, ignored):
    repo.configure(jobs=1)
    repo.write(".gitignore", ignored)
    original = repo.write("shared", "a\n\n\n\nb\n").read_text()
    repo.task("a")
    repo.task("b", priority="low")
    repo.commit()
    agent.on(implement='perl -pi -e "s/$BUCKET_TASK_ID/changed/ if /^$BUCKET_TASK_ID/" shared')
    repo.loop()
    repo.git("reset", "-q", "--soft", "HEAD^")
    repo.git("commit", "-q", "--amend", "--no-edit")

    repo.bucket("undo", "a")

    assert statuses(repo) == {"a": BLOCKED, "b": DONE}
    repo.bucket("undo", "b")
    assert repo.read("shared") == original


@pytest.mark.slow
def test_land_passes_over_neither_feedback_nor_a_new_spec_in_silence(repo):
    repo.task("p", **PR)
    repo.task("q", **PR)
    repo.commit()
    repo.loop()
    repo.bucket("pr", "revise", "p", "Not like this")
    repo.write("tasks/q.md", repo.read("tasks/q.md") + "- [ ] And JSON too.\n")
    repo.commit()

    assert "feedback" in repo.bucket("land", "p", code=1).stderr
    assert "spec was edited" in repo.bucket("land", "q").stderr
    repo.agent.on(implement="touch revised")
    repo.loop("p")
    repo.bucket("land", "p")


def test_a_pull_request_whose_task_was_renamed_says_how_to_get_it_back(repo):
    repo.task("p", **PR)
    repo.commit()
    repo.loop()
    repo.git("mv", "tasks/p.md", "tasks/new.md")
    repo.commit()

    assert "`id: p`" in repo.bucket("loop").stderr
    repo.write("tasks/new.md", repo.read("tasks/new.md").replace("---\n", "---\nid: p\n", 1))
    repo.bucket("land", "p")


def test_land_stops_if_the_spec_is_edited_while_it_verifies(repo, blocked):
    by_hand(repo, "rm", "-q", "broken")
    repo.configure(verify=[f"echo '- And more.' >>{repo.path}/tasks/a.md"])

    assert "changed meanwhile" in repo.bucket("land", "a", code=1).stderr


@pytest.mark.slow
def test_land_lets_no_pull_request_ride_in_and_takes_no_cancelled_task(repo, agent, blocked):
    repo.task("p", **PR)
    repo.commit()
    agent.on("p", implement=WRITE)
    repo.loop()
    by_hand(repo, "rm", "-q", "broken")
    by_hand(repo, "checkout", "bucket/p", "--", "p.txt")

    assert "work of p" in repo.bucket("land", "a", code=1).stderr
    repo.task("a", status="closed/wontdo")
    assert "nothing to land" in repo.bucket("land", "a", code=2).stderr


def test_land_leaves_no_edits_behind_that_a_hook_refused(repo, agent):
    repo.configure(max_attempts=1)
    repo.task("a")
    repo.commit()
    hook(repo, "pre-commit", "test ! -e rest")
    agent.on(implement=f"{WRITE}; {COMMIT}; touch rest")
    repo.loop(code=1)
    for worktree in worktrees():
        shutil.rmtree(worktree)

    assert "not on its branch" in repo.bucket("land", "a", code=2).stderr


def test_undo_waits_for_a_pull_request_that_builds_the_task_again(repo, agent):
    repo.task("a")
    repo.loop()
    repo.task("a", **PR)
    repo.bucket("retry", "a")
    agent.on(implement="touch second")
    repo.loop()

    assert "being built again" in repo.bucket("undo", "a", code=2).stderr
