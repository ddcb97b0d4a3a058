"""Ensure ready, auto-define or park."""

import pytest

from tests.support.helpers import CRITERIA, VAGUE, outcomes


def last_line(done):
    return done.stdout.splitlines()[-1]


def test_auto_define_fills_only_the_gap_asks_nothing_and_marks_the_spec(repo, agent):
    before = repo.task("a", VAGUE + "\n## Notes\n\nMine.\n", autonomy="autonomous/pr", owner="me").read_text()
    repo.commit()
    reply = f"---\nautonomy: supervised\n---\n## Notes\n\nOverwritten.\n\n{CRITERIA}\n\n## Extra\n\nUnasked."
    agent.on(define=f"touch junk; git add junk; git commit -qm junk; echo '{reply}'")
    assert last_line(repo.bucket("auto-define", "a")) == "TASK-AUTO-DEFINE-DEFINED: a"
    after = repo.git("show", "main:tasks/a.md")
    assert [line for line in after.splitlines() if line in before.splitlines() and line] == [
        line for line in before.splitlines() if line
    ]
    assert "AUTO-DEFINED:" in after and "measurably" in after and "Overwritten" not in after and "Unasked" not in after
    assert "junk" not in repo.git("log", "--branches", "--name-only")
    assert last_line(repo.bucket("auto-define", "a")) == "TASK-AUTO-DEFINE-NO-CHANGES: a"
    assert last_line(repo.bucket("ensure-ready", "a")) == "ENSURE-READY-OK: a"
    assert agent.roles() == ["define"]


@pytest.mark.parametrize("autonomy", ["supervised", "human-only", None])
def test_a_gap_parks_any_other_task_without_touching_its_body(repo, agent, autonomy):
    repo.task("a", VAGUE, autonomy=autonomy)
    assert last_line(repo.bucket("ensure-ready", "a", code=1)) == "ENSURE-READY-NEEDS-DEFINITION: a"
    text = repo.read("tasks/a.md")
    assert "planning/needs-definition" in text and "definition_gap" in text and text.endswith(f"# Task a\n\n{VAGUE}")
    repo.bucket("auto-define", "a", code=2)
    assert agent.calls() == []


def test_ensure_ready_auto_defines_and_checks_again(repo, agent):
    repo.task("a", VAGUE, status="planning/needs-definition", autonomy="autonomous/pr", definition_gap="old")
    agent.replies(define=CRITERIA)
    done = repo.bucket("ensure-ready", "a")
    assert last_line(done) == "ENSURE-READY-OK: a" and "The spec is auto-defined" in done.stdout
    text = repo.read("tasks/a.md")
    assert "open/ready" in text and "readiness_verified_at" in text and "definition_gap" not in text


def test_the_loop_defines_once_parks_what_stays_vague_and_never_pays_for_it_again(repo, agent):
    replies = {"good": CRITERIA, "unsure": "INSUFFICIENT: better how?", "stub": "## Acceptance criteria\n\nTBD"}
    for name, reply in replies.items():
        repo.task(name, VAGUE, autonomy="autonomous/pr"), agent.replies(name, define=reply)
    repo.task("echo", VAGUE, autonomy="autonomous/pr"), agent.on("echo", define='cat "$PROMPT"')
    repo.task("plain", VAGUE)
    tasks = repo.loop()
    assert outcomes(tasks) == dict.fromkeys(tasks, "parked") | {"good": "pr"}
    assert "better how?" in tasks["unsure"]["reason"]
    assert repo.json("pr", "list")[0]["description"].startswith("> AUTO-DEFINED:")
    calls = len(agent.calls())
    repo.loop()
    assert (len(agent.calls()), len(agent.calls(role="define")), repo.landed()) == (calls, 4, [])


def test_an_auto_defined_task_is_never_merged_whatever_its_file_becomes(repo, agent):
    repo.task("a", VAGUE, autonomy="autonomous/pr")
    agent.replies(define=CRITERIA)
    repo.bucket("auto-define", "a")
    repo.task("a"), repo.task("noted", f"AUTO-DEFINED: elsewhere\n\nDo it.\n\n{CRITERIA}\n")
    assert outcomes(repo.loop()) == {"a": "pr", "noted": "pr"}


def test_paths_are_looked_up_in_the_commit_that_the_task_starts_from(repo, agent):
    body = "Do it.\n\n## Files to touch\n\n| Location | Kind |\n|---|---|\n| `{}` | modify |\n\n" + CRITERIA
    repo.task("a"), repo.task("b", body.format("a.txt"), depends_on="a"), repo.task("c", body.format("src/a.py"))
    repo.write("src/a.py", "not committed")
    tasks = repo.loop()
    assert outcomes(tasks) == {"a": "merged", "b": "merged", "c": "parked"}
    assert tasks["c"]["reason"] == "Files to touch: `src/a.py` is marked modify but does not exist"


def test_define_asks_about_every_gap_and_writes_the_answers_in(repo, agent):
    repo.bucket("new", "Add export")
    done = repo.bucket("define", "add-export", stdin="Export the orders.\n\nOne row per order\nA header\n\n")
    assert last_line(done) == "ENSURE-READY-OK: add-export" and agent.calls() == []
    text = repo.read("tasks/add-export.md")
    assert "open/ready" in text and "- [ ] A header" in text and "TBD" not in text and "AUTO-DEFINED" not in text
