import shutil
import signal

import pytest

from tests.support.helpers import COMMIT, WRITE, eventually, outcomes, wait_for


def test_an_always_failing_task_is_bounded_across_restarts_and_holds_back_only_its_dependents(repo, agent):
    repo.task("bad", impact="high"), repo.task("after", depends_on="bad"), repo.task("free")
    agent.on("bad", implement="echo it went wrong >&2; exit 1")
    assert repo.json("loop", "-j1", "--max-passes=1")["stopped"] == "budget"
    tasks = repo.loop(code=1)
    assert outcomes(tasks) == {"bad": "blocked", "after": "waiting", "free": "merged"}
    assert "it went wrong" in repo.read("tasks/bad.md") and tasks["bad"]["attempts"] == 3
    repo.loop()
    assert len(agent.calls("bad")) == 3


def test_a_question_blocks_at_once_and_the_answer_reaches_the_agent(repo, agent):
    repo.task("a")
    agent.on(implement=f'grep -q "Port 8080" "$PROMPT" || {{ {WRITE}; echo "BLOCKED: Which port?"; }}')
    assert repo.loop(code=1)["a"]["reason"] == "Which port?"
    repo.bucket("retry", "a", "Port 8080")
    assert "blocked_reason" not in repo.read("tasks/a.md")
    assert repo.loop()["a"]["outcome"] == "merged", "a branch that is ahead goes on even if this attempt adds nothing"
    assert agent.roles() == ["implement", "implement", "review"]


@pytest.mark.slow
def test_a_free_slot_is_refilled_at_once_and_new_tasks_are_picked_up(repo, agent):
    repo.configure(jobs=2)
    repo.task("slow", impact="high"), repo.task("a"), repo.task("b", depends_on="a")
    agent.on("slow", implement=f"{wait_for('last')}; {WRITE}")
    agent.on("b", implement=f"{WRITE}; cp {repo.path}/tasks/b.md $here/x; mv $here/x {repo.path}/tasks/late.md")
    agent.on("late", implement=f'{WRITE}; touch "$here/last"')
    repo.loop()
    assert sorted(repo.landed()) == ["a", "b", "late", "slow"]


def test_tasks_that_touch_the_same_files_are_kept_apart_while_other_work_is_ready(repo, agent):
    repo.configure(jobs=2)
    for name, path in {"a": "src/", "b": "src/x.py", "c": "docs/y.md"}.items():
        repo.task(name, f"Do it.\n\n## Files to touch\n\n- `{path}` (new)\n\n## Acceptance criteria\n\n- Done.\n")
    agent.on(implement=f'touch "$here/$BUCKET_TASK_ID"; {wait_for("c")}; {wait_for("a")}; {WRITE}')
    repo.loop()
    assert {call.task for call in agent.calls()[:2]} == {"a", "c"}


def test_faults_hold_back_only_the_tasks_concerned(repo, agent):
    repo.task("x", depends_on="y"), repo.task("y", depends_on="x"), repo.task("lost", depends_on="nobody")
    repo.task("twin1", id="twin"), repo.task("twin2", id="twin"), repo.task("needy", depends_on="B-7")
    broken = repo.write("tasks/broken.md", "---\nid: B-7\ntitle: Fix: it\nstatus: open/ready\n---\n")
    repo.task("epic"), repo.task("fine", parent_key="[[epic]]"), repo.task("mine", autonomy="human-only")
    repo.write("tasks/README.md", "Notes"), repo.task("reserved", autonomy="autonomous/merge")
    before = broken.read_bytes()
    report = repo.json("loop")
    assert {call.task for call in agent.calls()} == {"fine"} and broken.read_bytes() == before
    checked = repo.bucket("check", code=1).stdout
    for expected in (
        "broken.md:3: not valid YAML",
        "x.md:3: dependency cycle",
        "lost.md:3: unknown",
        "twin2.md:3: dup",
    ):
        assert expected in checked and expected in "".join(report["problems"])
    assert "reserved.md:3" in checked and "is reserved" in checked and "README.md: has no frontmatter" in checked
    assert "broken.md:3" in repo.bucket("list", "--json").stderr


def test_a_landed_task_is_closed_from_git_alone_but_a_reused_id_is_new_work(repo, agent):
    repo.task("a"), repo.task("b")
    repo.loop()
    shutil.rmtree(repo.path / ".git/bucket")
    repo.task("a"), repo.task("b", "Something else.\n\n## Acceptance criteria\n\n- Other.\n")
    agent.on("b", implement="echo again >b.txt")
    repo.loop()
    assert (len(agent.calls("a")), repo.status_of("a"), repo.read("b.txt")) == (2, "closed/done", "again\n")


def test_a_second_loop_is_refused_and_other_commands_see_the_run(repo, agent):
    repo.configure(jobs=1)
    repo.task("a"), repo.task("b"), repo.commit()
    agent.on(implement=f"echo reading the code; {wait_for('go')}; {WRITE}")
    run = repo.start("loop")
    eventually(agent.calls)
    assert "another run is active" in repo.bucket("loop", code=2).stderr
    assert [(a["task"], a["action"]) for a in repo.json("status")["active"]] == [("a", "reading the code")]
    follower = repo.start("logs", "a", "-f")
    repo.write("tasks/a.md", repo.read("tasks/a.md") + "\nA person's note.\n")
    repo.bucket("stop")
    (agent.folder / "go").touch()
    assert (run.wait(), repo.landed()) == (130, ["a"])
    assert "VERDICT: approve" in follower.communicate()[0]
    assert repo.status_of("a") == "closed/done" and repo.git("diff").count("A person's note.") == 1


@pytest.mark.slow
def test_watch_picks_up_new_tasks_and_merged_pull_requests(repo, agent):
    repo.task("pull", autonomy="autonomous/pr"), repo.commit()
    agent.on(implement=f"{WRITE}; {COMMIT}")
    run = repo.start("loop", "--watch")
    eventually(lambda: "in-progress/review" in repo.git("show", "main:tasks/pull.md"))
    eventually(lambda: not (repo.path / ".git/index.lock").exists())
    repo.git("merge", "-q", "--no-edit", "bucket/pull")
    repo.task("new", depends_on="pull")
    eventually(lambda: repo.landed() == ["new"])
    run.send_signal(signal.SIGINT)
    assert (run.wait(), repo.status_of("pull")) == (130, "closed/done")


def test_a_dry_run_changes_nothing_and_says_what_would_happen(repo, agent):
    repo.task("merges"), repo.task("pull", autonomy="autonomous/pr"), repo.task("waits", depends_on="pull")
    (
        repo.task("parks", "TBD"),
        repo.task("defined", "Vague.", autonomy="autonomous/pr"),
        repo.task("x", depends_on="parks"),
    )
    repo.commit()
    before = repo.git("for-each-ref")
    tasks = repo.loop("--dry-run")
    expected = {
        "merges": "merged",
        "pull": "pr",
        "waits": "waiting",
        "parks": "parked",
        "defined": "pr",
        "x": "waiting",
    }
    assert outcomes(tasks) == expected and "auto-defined" in tasks["defined"]["reason"]
    assert (agent.calls(), repo.git("for-each-ref"), repo.git("status", "--porcelain")) == ([], before, "")


def test_inferred_dependencies_are_shown_obeyed_and_cached(repo, agent):
    repo.configure(infer_dependencies=True)
    repo.task("a"), repo.task("b")
    agent.replies(plan="NEEDS: a <- b\nNEEDS: b <- a\nNEEDS: a <- nobody")
    assert "inferred: after b" in repo.bucket("plan").stdout
    repo.loop()
    assert (repo.landed(), len(agent.calls(role="plan"))) == (["b", "a"], 1)


@pytest.mark.parametrize("flag", ["--max-iterations=3", "--max-cost=lots", "--max-cost=nan", "--until=25:00", "-j0"])
def test_a_malformed_limit_is_a_startup_error(repo, agent, flag):
    repo.task("a")
    repo.bucket("loop", flag, code=2)
    assert agent.calls() == []
