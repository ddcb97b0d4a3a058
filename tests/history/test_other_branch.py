"""Tasks and rules are the base's. The checkout can only make them stricter, and gets no status."""

import pytest

from tests.support.helpers import (
    VAGUE,
    WRITE,
    add_preset,
    eventually,
    files_on,
    meanwhile,
    outcomes,
    statuses,
    wait_for,
)

PR = {"autonomy": "autonomous/pr"}
OTHER_SPEC = "Something else.\n\n## Acceptance criteria\n\n- It is there.\n"


@pytest.fixture(autouse=True)
def with_a_base(repo):
    repo.configure(base="main")
    repo.commit()


@pytest.mark.slow
def test_every_status_goes_to_the_base_and_none_to_the_checkout(repo, agent):
    repo.task("a")
    repo.task("asks")
    repo.task("vague", VAGUE)
    repo.task("p", **PR)
    repo.commit()
    repo.git("switch", "-qc", "mine")
    mine = repo.git("rev-parse", "mine")
    agent.replies("asks", implement="BLOCKED: Which?")

    assert outcomes(repo.loop(code=1)) == {"a": "merged", "asks": "blocked", "vague": "parked", "p": "pr"}
    seen_from_here = statuses(repo)
    assert len(repo.loop()) == 3 and len(agent.calls()) == 5
    repo.bucket("retry", "asks")
    repo.bucket("land", "p")
    repo.bucket("undo", "a")

    assert (repo.git("status", "--porcelain"), repo.git("rev-parse", "HEAD")) == ("", mine)
    expected = seen_from_here | {"asks": "open/ready", "p": "closed/done", "a": "in-progress/blocked"}
    assert statuses(repo) == expected
    repo.git("switch", "-q", "main")
    assert statuses(repo) == expected


def test_a_branch_from_before_the_first_task_runs_the_bases_tasks(repo):
    repo.git("branch", "old")
    repo.task("a")
    repo.commit()
    repo.git("switch", "-q", "old")

    assert outcomes(repo.loop()) == {"a": "merged"}


def test_the_stricter_of_two_versions_of_a_task_wins(repo, agent):
    for name in ("human-there", "human-here", "pull-there", "closed-here", "deleted-here", "edited-here", "needs"):
        repo.task(name)
    repo.task("after", depends_on="closed-here")
    repo.commit()
    repo.git("switch", "-qc", "mine")
    repo.task("human-here", autonomy="human-only")
    repo.task("closed-here", status="closed/done")
    repo.task("edited-here", OTHER_SPEC)
    repo.task("needs", depends_on="human-here")
    repo.task("only-here")
    repo.git("rm", "-q", "tasks/deleted-here.md")
    repo.commit()
    repo.git("switch", "-q", "main")
    repo.task("human-there", autonomy="human-only")
    repo.task("pull-there", **PR)
    repo.commit()
    repo.git("switch", "-q", "mine")
    repo.task("untracked")

    tasks = repo.loop()

    assert {call.task for call in agent.calls()} == {"pull-there", "untracked"}
    assert (tasks["pull-there"]["outcome"], repo.landed()) == ("pr", ["untracked"])
    assert "main does not have this task" in tasks["only-here"]["reason"]
    assert "closed/done" in repo.read("tasks/untracked.md")


def test_a_status_that_a_switch_carried_along_is_moved_to_the_base(repo, agent):
    repo.task("vague", VAGUE)
    repo.task("a")
    repo.commit()
    carry = "until grep -q needs-definition tasks/vague.md; do sleep 0.01; done; git switch -qc mine"
    agent.on(implement=f"{meanwhile(repo, carry)}; {WRITE}")

    repo.loop()

    assert repo.git("status", "--porcelain") == ""
    assert "needs-definition" in repo.git("show", "main:tasks/vague.md")


@pytest.mark.parametrize("strict", ["main", "mine"])
@pytest.mark.parametrize("rule", [{"deliver": "pr"}, {"protected": "a.txt"}])
def test_the_stricter_of_two_configs_wins(repo, rule, strict):
    repo.task("a")
    repo.commit()
    repo.git("branch", "mine")
    repo.git("switch", "-q", strict)
    repo.configure(**rule)
    repo.commit()
    repo.git("switch", "-q", "mine")

    assert outcomes(repo.loop()) == {"a": "pr"}


def test_an_old_branch_brings_neither_its_lack_of_a_preset_nor_its_old_verify_line(repo):
    repo.configure(verify=["test ! -e modern"])
    repo.task("a")
    repo.commit()
    repo.git("branch", "old")
    repo.write("modern", "")
    repo.configure(verify=["true"])
    add_preset(repo, "@hookimpl\ndef bucket_check_change():\n    return [Objection('pr', 'the team says so')]")
    repo.commit()
    repo.git("switch", "-q", "old")
    repo.write("bucket.toml", "jobs = 2\n" + repo.read("bucket.toml"))

    assert repo.project().config.jobs == 2
    assert "the team says so" in repo.loop()["a"]["reason"]


def test_a_branch_cannot_take_the_teeth_out_of_a_preset(repo):
    add_preset(repo, "@hookimpl\ndef bucket_check_change():\n    return [Objection('pr', 'the team says so')]")
    repo.task("a")
    repo.commit()
    repo.git("switch", "-qc", "mine")
    repo.write("presets/team/plugin.py", "")
    repo.commit()

    assert "the team says so" in repo.loop()["a"]["reason"]


# During a run.


def while_it_works(repo, agent, action):
    agent.on("a", implement=f"{WRITE}; {wait_for('go')}")
    run = repo.start("loop")
    eventually(agent.calls)
    action()
    (agent.folder / "go").touch()
    return run.communicate()[0]


@pytest.mark.parametrize(
    "rule",
    [{"deliver": "pr"}, {"protected": "*.txt"}, {"verify": ["true", "test ! -e a.txt"]}, {"sandbox": "bubblewrap"}],
)
def test_a_rule_that_is_tightened_holds_back_the_task_under_way(repo, agent, rule):
    repo.configure(max_attempts=1)
    repo.task("a")
    repo.commit()

    while_it_works(repo, agent, lambda: repo.configure(**rule))

    assert repo.landed() == [] and len(agent.calls(role="implement")) == 1


def test_review_can_be_switched_on_but_nothing_can_be_switched_off(repo, agent):
    repo.configure(review=False, protected="a.txt")
    repo.task("a")
    repo.commit()

    said = while_it_works(repo, agent, lambda: repo.configure(review=True, protected=None))

    assert (repo.landed(), agent.roles()) == ([], ["implement", "review"])
    assert "now obeys its review" in said


def test_a_verify_line_that_a_commit_replaces_is_dropped(repo, agent):
    repo.write("old-check", "")
    repo.configure(verify=["sh old-check"])
    repo.task("a")
    repo.commit()

    def rename():
        repo.git("mv", "old-check", "new-check")
        repo.configure(verify=["sh new-check"])
        repo.commit()

    while_it_works(repo, agent, rename)

    assert "a.txt" in files_on(repo, "main")


def test_a_new_verify_line_that_the_base_fails_costs_no_fix(repo, agent):
    repo.task("a")
    repo.commit()

    said = while_it_works(repo, agent, lambda: repo.configure(verify=["true", "false"]))

    assert "the base is red" in said and "fix" not in agent.roles()


def test_nothing_lands_while_the_config_cannot_be_read(repo, agent):
    repo.task("a")
    repo.commit()

    said = while_it_works(repo, agent, lambda: repo.write("bucket.toml", 'deliver = "p'))

    assert repo.landed() == [] and "not valid TOML" in said


def test_retry_says_why_a_task_of_this_branch_alone_is_held_back(repo):
    repo.git("switch", "-qc", "side")
    repo.task("a")
    repo.commit()

    assert "main does not have this task" in repo.bucket("retry", "a", code=2).stderr
