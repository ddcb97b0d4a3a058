"""A repository and journal of schema version 1 open whole, and carry on with no work redone.

`version_1/make.py` made them, and says what each of their five runs left behind.
"""

import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.helpers import WRITE, outcomes

STORED = Path(__file__).parent / "version_1"
PROVER = "ask-3daaf6-prover"
BUILT = "ask-62a22b-built"
HALTED = "ask-ab383d-halted"
LAST = "ask-948ffc-last"
MERGES = {
    "merge": ["merge -q --no-ff --no-edit bucket/lower"],
    "squash": ["merge -q --squash bucket/lower", "commit -qm Squashed"],
}


@pytest.fixture(autouse=True)
def version_1(repo):
    """Puts the stored history, journal and plan in the place of those of `repo`."""
    root = repo.path.parent
    stream = (STORED / "repository.fast-export").read_bytes()
    subprocess.run(["git", "fast-import", "--quiet", "--force"], cwd=repo.path, input=stream, check=True)
    repo.git("reset", "-q", "--hard", "main")
    shutil.copy(STORED / "plan.toml", root)
    journal = repo.path / ".git/bucket/journal.sqlite"
    journal.parent.mkdir(mode=0o700)
    journal.touch(mode=0o600)
    with closing(sqlite3.connect(journal)) as db:
        db.executescript((STORED / "journal.sql").read_text().replace("@ROOT@", str(root)))


def tasks_of_run(repo, run):
    return {task["id"]: task for task in repo.json("report", "--run", str(run))["tasks"]}


def calls(agent):
    return [(call.task, call.role) for call in agent.calls()]


def is_on_main(repo, commit):
    """Whether main has each file that the branch at this commit had made."""
    made = repo.git("diff", "--name-only", f"main...{commit}").split()
    return bool(made) and not repo.git("diff", "main", commit, "--", *made)


# It opens whole.


def test_the_restored_commits_have_their_original_ids(repo):
    original = re.findall(
        r"^commit .+\nmark .+\noriginal-oid (.+)", (STORED / "repository.fast-export").read_text(), re.M
    )
    assert set(repo.git("rev-list", "--all").split()) == set(original)


@pytest.mark.parametrize(
    ("run", "stopped", "agent_calls"),
    [(1, "drained", 8), (2, "budget", 2), (3, "drained", 2), (4, "interrupted", 1), (5, "halted", 5)],
)
def test_each_old_run_keeps_how_it_ended_and_its_agent_calls(repo, run, stopped, agent_calls):
    report = repo.json("report", "--run", str(run))
    assert report["run"] == run
    assert report["base"] == "main"
    assert report["stopped"] == stopped
    assert report["agent_calls"] == agent_calls
    assert report["cost_usd"] is None
    assert 0 < report["started"] < report["ended"]


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        (1, {"landed": "merged", "lower": "pr", "upper": "pr", "asked": "blocked", "tried": "waiting"}),
        (2, {"tried": "waiting"}),
        (3, {"approved": "waiting"}),
        (4, {"stopped": "waiting"}),
        (5, {PROVER: "merged", BUILT: "waiting", HALTED: "blocked", LAST: "waiting"}),
    ],
)
def test_each_old_run_keeps_its_outcomes(repo, run, expected):
    assert outcomes(tasks_of_run(repo, run)) == expected


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        (1, {"landed": 1, "lower": 1, "upper": 1, "asked": 1, "tried": 1}),
        (2, {"tried": 1}),
        (3, {"approved": 0}),
        (4, {"stopped": 0}),
        (5, {PROVER: 1, BUILT: 0, HALTED: 1, LAST: 0}),
    ],
)
def test_each_old_run_keeps_its_attempt_counts(repo, run, expected):
    assert {name: task["attempts"] for name, task in tasks_of_run(repo, run).items()} == expected


def test_an_old_run_keeps_its_timeline(repo):
    spans = repo.json("report", "--run", "2")["spans"]
    assert [span["phase"] for span in spans if span["task"] == "tried"] == ["implement", "verify", "review"]


def test_an_old_run_keeps_its_notice(repo):
    assert len(repo.json("report", "--run", "4")["notices"]) == 1


def test_the_landed_task_keeps_what_was_verified_and_what_was_claimed(repo):
    landed = tasks_of_run(repo, 1)["landed"]
    assert landed["verified"] == ["true"]
    assert landed["verdict"] == "approve"
    assert landed["claimed"] == "Wrote landed.txt"


def test_the_blocked_task_keeps_its_question_and_its_branch(repo):
    asked = tasks_of_run(repo, 1)["asked"]
    assert "Commas or semicolons?" in asked["reason"]
    assert asked["branch"] == "bucket/asked"


def test_status_shows_the_last_old_run(repo):
    status = repo.json("status")
    assert status["run"] == 5
    assert status["running"] is False
    assert status["stopped"] == "halted"
    assert status["counts"] == {"merged": 1, "waiting": 2, "blocked": 1}


def test_the_pull_requests_are_listed_open_and_in_merge_order(repo):
    pulls = [(pull["id"], pull["state"], pull["branch"], pull["stacked_on"]) for pull in repo.json("pr", "list")]
    assert pulls == [("lower", "open", "bucket/lower", []), ("upper", "open", "bucket/upper", ["lower"])]


@pytest.mark.parametrize(("name", "other"), [("lower", "upper"), ("upper", "lower")])
def test_a_pull_request_shows_its_description_and_only_its_own_diff(repo, name, other):
    shown = repo.bucket("pr", "show", name).stdout
    assert "It is done." in shown
    assert f"Wrote {name}.txt" in shown
    assert f"+{name}" in shown
    assert f"{other}.txt" not in shown


def test_the_ask_report_keeps_the_halt(repo):
    halt = repo.json("ask", "--report")["halt"]
    assert halt["kind"] == "decision"
    assert halt["bucket"] == "halted"
    assert halt["question"] == "Wall time or CPU time?"


def test_the_ask_report_keeps_the_progress_of_each_bucket(repo):
    done = {name: entry["done"] for name, entry in repo.json("ask", "--report")["entries"].items()}
    assert done == {"prover": "yes", "built": "partial", "halted": "no", "last": "no"}


def test_the_ask_report_keeps_decisions_and_follow_ups(repo):
    shown = repo.bucket("ask", "--report").stdout
    assert "Read times from JUnit files" in shown
    assert "Draw a chart" in shown


# It carries on.


def test_the_loop_makes_only_the_agent_calls_that_are_still_owed(repo, agent):
    repo.loop()
    assert sorted(calls(agent)) == [("stopped", "review"), ("tried", "implement"), ("tried", "review")]


def test_the_loop_lands_the_ready_tasks_once_and_leaves_the_others(repo):
    tasks = repo.loop()
    assert sorted(repo.landed()) == ["approved", PROVER, "landed", "stopped", "tried"]
    assert outcomes(tasks) == {
        "approved": "merged",
        "stopped": "merged",
        "tried": "merged",
        "asked": "blocked",
        "lower": "pr",
        "upper": "pr",
    }


@pytest.mark.parametrize("name", ["approved", "stopped", "tried"])
def test_a_ready_task_lands_with_its_old_work(repo, name):
    old_tip = repo.git("rev-parse", f"bucket/{name}")
    repo.loop(name)
    assert is_on_main(repo, old_tip)


def test_attempts_are_counted_on_from_the_old_ones(repo):
    tasks = repo.loop()
    assert tasks["approved"]["attempts"] == 1
    assert tasks["stopped"]["attempts"] == 1
    assert tasks["tried"]["attempts"] == 2


def test_a_task_that_used_one_of_three_attempts_gets_two_more(repo, agent):
    agent.replies("tried", review="VERDICT: reject Still no unit")
    tried = repo.loop("tried", code=1)["tried"]
    assert tried["outcome"] == "blocked"
    assert tried["attempts"] == 3
    assert agent.roles() == ["implement", "review", "implement", "review"]


def test_the_old_answer_and_the_old_rejection_reach_the_next_prompt(repo, agent):
    repo.loop("tried")
    prompt = agent.calls("tried", "implement")[0].prompt
    assert "Use metres throughout" in prompt
    assert "The unit is not shown" in prompt


def test_the_approved_task_waits_without_an_agent_while_the_file_is_in_its_way(repo, agent):
    repo.write("approved.txt", "untracked\n")
    assert repo.loop("approved")["approved"]["outcome"] == "waiting"
    assert repo.read("approved.txt") == "untracked\n"
    assert calls(agent) == []


@pytest.mark.slow
def test_a_new_run_is_numbered_after_the_old_ones_and_leaves_them_readable(repo):
    assert repo.json("loop")["run"] == 6
    assert tasks_of_run(repo, 1)["landed"]["claimed"] == "Wrote landed.txt"


def test_a_retry_builds_on_the_work_that_was_committed_before_the_question(repo, agent):
    old_tip = repo.git("rev-parse", "bucket/asked")
    repo.bucket("retry", "asked", "Use semicolons")
    repo.loop("asked")
    assert calls(agent) == [("asked", "implement"), ("asked", "review")]
    assert is_on_main(repo, old_tip)
    assert repo.read("asked-draft.txt") == "draft\n"


def test_a_retry_gives_the_agent_the_old_question_with_the_new_answer(repo, agent):
    repo.bucket("retry", "asked", "Use semicolons")
    repo.loop("asked")
    prompt = agent.calls("asked", "implement")[0].prompt
    assert "Commas or semicolons?" in prompt
    assert "Use semicolons" in prompt


@pytest.mark.parametrize("how", MERGES)
def test_merging_the_lower_pull_request_closes_it_and_calls_no_agent(repo, agent, how):
    for command in MERGES[how]:
        repo.git(*command.split())
    assert outcomes(repo.loop("lower", "upper")) == {"lower": "merged", "upper": "pr"}
    assert [pull["id"] for pull in repo.json("pr", "list")] == ["upper"]
    assert calls(agent) == []


def test_the_commits_of_an_old_pull_request_cannot_land_through_another_task(repo, agent):
    agent.on("tried", implement=f"git merge -q --no-edit bucket/lower; {WRITE}")
    assert repo.loop("tried")["tried"]["outcome"] == "pr"
    assert not is_on_main(repo, repo.git("rev-parse", "bucket/lower"))


def test_the_commits_of_an_old_pull_request_cannot_land_even_after_its_branch_is_deleted(repo, agent):
    old_tip = repo.git("rev-parse", "bucket/lower")
    repo.git("branch", "-qD", "bucket/lower", "bucket/upper")
    agent.on("tried", implement=f"git merge -q --no-edit {old_tip}; {WRITE}")
    assert repo.loop("tried", code=None)["tried"]["outcome"] == "pr"
    assert not is_on_main(repo, old_tip)


def test_a_resumed_ask_calls_agents_only_for_the_unfinished_buckets_and_the_whole(repo, agent):
    repo.bucket("ask", "--resume", "Use wall time")
    assert calls(agent) == [
        (HALTED, "implement"),
        (HALTED, "judge"),
        (LAST, "implement"),
        (LAST, "judge"),
        ("ask", "judge"),
    ]


def test_a_resumed_ask_lands_each_bucket_once_with_its_old_work(repo):
    old_tips = repo.git("rev-parse", f"bucket/{BUILT}", f"bucket/{HALTED}").split()
    repo.bucket("ask", "--resume", "Use wall time")
    assert repo.landed() == ["landed", PROVER, BUILT, HALTED, LAST]
    assert all(is_on_main(repo, tip) for tip in old_tips)


def test_a_resumed_ask_gives_the_agent_the_old_question_with_the_new_answer(repo, agent):
    repo.bucket("ask", "--resume", "Use wall time")
    prompt = agent.calls(HALTED, "implement")[0].prompt
    assert "Wall time or CPU time?" in prompt
    assert "Use wall time" in prompt


def test_the_old_approval_still_covers_the_plan_file(repo, agent):
    repo.bucket("ask", "--plan", "../plan.toml")
    assert repo.landed()[-1] == LAST
    assert agent.calls(BUILT) == []


def test_a_task_that_landed_under_a_merge_commit_stays_landed_and_can_be_undone(repo, agent):
    repo.write("tasks/landed.md", repo.read("tasks/landed.md").replace("closed/done", "open/ready"))
    repo.commit()
    assert (repo.loop("landed")["landed"]["outcome"], calls(agent)) == ("merged", [])

    repo.bucket("undo", "landed")

    assert repo.status_of("landed") == "in-progress/blocked"
    assert not (repo.path / "landed.txt").exists()
