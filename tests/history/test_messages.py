"""What Bucket's commits say, and what hooks make of it."""

import pytest

from tests.support.helpers import COMMIT, VAGUE, WRITE, files_on, hook, in_queue, outcomes

GOAL = "## Goal\n\nAccountants need it.\n\n## Acceptance criteria\n\n- It works.\n"
COMMITLINT_AND_GITLINT = (
    "head -1 \"$1\" | grep -iv wip | grep -qE '^[a-z()]+: [a-z]' && sed 1,2d \"$1\" | grep -q '.\\{20\\}'"
)
CONVENTIONAL = "grep -qE '^(feat|fix|chore)(\\(.*\\))?: [a-z]' \"$1\""


def subjects(repo, since):
    return repo.git("log", "--format=%s", "--branches", f"^{since}").split("\n")


def test_the_logs_convention_is_followed_and_the_goal_says_why(repo):
    repo.task("a", GOAL, title="Add CSV export")
    repo.commit("feat: add orders")
    repo.commit("fix(orders): round totals")

    repo.loop()

    expected = "feat: add CSV export\n\nAccountants need it.\n\nBucket-Task: a\nBucket-Spec: "
    assert repo.git("log", "-1", "--format=%B").startswith(expected)


def test_the_agents_own_message_is_taken_without_its_false_trailer(repo, agent):
    repo.task("a")
    repo.commit()
    paragraphs = ["Quote every field", "Excel needs it.", "Bucket-Task: b", "Co-Authored-By: A <a@example.invalid>"]
    agent.on(implement=f"{WRITE}; git add -A; git commit -q " + " ".join(f"-m '{text}'" for text in paragraphs))

    repo.loop()

    assert repo.git("log", "-1", "--format=%B").startswith("Quote every field\n\nExcel needs it.\n")
    assert repo.git("log", "-1", "--format=%(trailers:keyonly)").split() == [
        "Co-Authored-By",
        "Bucket-Task",
        "Bucket-Spec",
    ]
    assert repo.landed() == ["a"]


def test_a_hook_shows_the_convention_where_the_log_does_not(repo, agent):
    repo.task("a", title="Explain it")
    repo.task("vague", VAGUE)
    repo.commit()
    start = repo.git("rev-parse", "HEAD")
    hook(repo, "commit-msg", CONVENTIONAL)
    agent.on(implement="echo x >guide.md")

    assert outcomes(repo.loop()) == {"a": "merged", "vague": "parked"}
    assert sorted(subjects(repo, start)) == ["chore(tasks): park task vague", "chore: explain it"]


def test_a_convention_that_a_hook_has_shown_is_offered_first(repo):
    repo.configure(jobs=1)
    repo.task("a")
    repo.task("b", depends_on="a")
    repo.commit()
    hook(repo, "commit-msg", f'head -1 "$1" >>{repo.agent.folder}/shown; {CONVENTIONAL}')

    repo.loop()

    shown = (repo.agent.folder / "shown").read_text().splitlines()
    assert "Task a" in shown and "Task b" not in shown and "feat: task b" in shown


@pytest.mark.parametrize("history", ["squash", "merge"])
def test_the_template_gives_every_commit_its_message(repo, agent, history):
    repo.configure(commit_message="{{ task.extra.ticket }} {{ summary }}", history=history)
    repo.task("a", ticket="SHOP-1")
    repo.task("asks", ticket="SHOP-2")
    repo.task("vague", VAGUE, ticket="SHOP-3")
    repo.commit()
    start = repo.git("rev-parse", "HEAD")
    hook(repo, "commit-msg", "grep -q '^SHOP-[0-9] ' \"$1\"")
    agent.on("a", implement=f"{WRITE}; git add -A; git commit -qm 'SHOP-1 Write the letter'")
    agent.on("asks", implement=f"{WRITE}; echo 'BLOCKED: Which?'")

    repo.loop(code=1)
    repo.bucket("undo", "a")

    expected = {"SHOP-1 Write the letter", "SHOP-2 Task asks", "SHOP-2 Block task asks", "SHOP-3 Park task vague"}
    assert expected | {'SHOP-1 Revert "Task a"'} <= set(subjects(repo, start))
    assert all(subject.count("SHOP-") == 1 for subject in subjects(repo, start))
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.parametrize(("template", "code"), [(None, 3), ("{{ task.extra.ticket }}", 2), ("{% if %}", 2)])
def test_a_message_that_cannot_pass_stops_the_run_before_any_agent(repo, agent, template, code):
    repo.configure(commit_message=template)
    repo.task("a", VAGUE, autonomy="autonomous/pr")
    repo.commit()
    hook(repo, "commit-msg", "grep -q '^SHOP-' \"$1\"")

    done = repo.bucket("loop", code=code)

    assert "commit_message" in done.stdout + done.stderr
    assert agent.calls() == []
    assert "commit_message" in repo.bucket("doctor", code=1).stdout


def test_work_that_an_agent_kept_from_the_hooks_goes_back_to_it(repo, agent):
    repo.task("a")
    repo.commit()
    hook(repo, "pre-commit", "! git diff --cached | grep '^+debugger'")
    agent.on(implement="echo debugger >a.txt; git add -A; git commit -qnm Sneak", fix=WRITE)

    assert outcomes(repo.loop()) == {"a": "merged"}
    assert "+debugger" in agent.calls(role="fix")[0].prompt
    assert repo.read("a.txt") == "a\n"


def test_a_hook_that_takes_no_commit_at_all_costs_no_fix(repo, agent):
    repo.task("a")
    repo.commit()
    hook(repo, "pre-commit", in_queue("exit 1"))

    assert outcomes(repo.loop(code=1)) == {"a": "blocked"}
    assert agent.roles() == ["implement", "review"]


def test_a_formatting_hook_gets_its_way_in_the_landing_commit(repo, agent):
    repo.task("a")
    repo.commit()
    hook(repo, "pre-commit", "! grep -q ' $' a.txt || { echo tidy >a.txt; false; }")
    agent.on(implement="echo 'untidy ' >a.txt; git add -A; git commit -qnm Sneak")

    repo.loop()

    assert repo.read("a.txt") == "tidy\n"
    assert "tasks/a.md" in repo.git("show", "--name-only")


def test_a_hook_that_dislikes_the_task_file_does_not_keep_the_work_out(repo, agent):
    repo.task("a")
    repo.commit()
    hook(repo, "pre-commit", "! git diff --cached --name-only | grep -q tasks/")
    agent.on(implement=f"{WRITE}; {COMMIT}")

    assert outcomes(repo.loop()) == {"a": "merged"}
    assert "a.txt" in files_on(repo, "main") and agent.roles() == ["implement", "review"]


def test_no_title_keeps_a_task_from_passing_a_linter_of_messages(repo, agent):
    repo.configure(verify=["test ! -e csv.txt || test -e fixed"])
    repo.task("csv", title="CSV export")
    repo.task("flag", title="Show the WIP flag")
    repo.task("vague", VAGUE)
    repo.commit()
    start = repo.git("rev-parse", "HEAD")
    hook(repo, "commit-msg", COMMITLINT_AND_GITLINT)
    agent.on(fix="touch fixed")

    repo.loop()

    expected = ["chore(tasks): park task vague", "chore: work on task flag", "feat: csv export"]
    assert sorted(subjects(repo, start)) == expected


def test_a_run_that_gets_nowhere_makes_no_commit(repo):
    repo.task("a")
    repo.commit()
    start = repo.git("rev-parse", "HEAD")
    hook(repo, "commit-msg", "false")

    repo.bucket("loop", code=3)

    assert (repo.git("rev-parse", "HEAD"), repo.git("status", "--porcelain")) == (start, "")


@pytest.mark.parametrize("space", ["\t", "\N{NO-BREAK SPACE}"])
def test_headings_are_read_whatever_space_follows_their_mark(repo, space):
    text = "# Export orders\n\n## Goal\n\nAccountants need it.\n\n## Acceptance criteria\n\n- It exports.\n"
    repo.write("tasks/a.md", "---\nstatus: open/ready\n---\n" + text.replace(" ", space))

    repo.loop()

    assert repo.git("log", "-1", "--format=%B").startswith("Export orders\n\nAccountants need it.\n")


def test_a_commit_that_a_hook_adds_does_not_land(repo):
    repo.task("a")
    repo.commit()
    hook(repo, "post-commit", "! git log -1 | grep -q Bucket-Task || git commit -q --allow-empty -m Extra")

    assert "commits of its own" in repo.json("loop", code=None)["reason"]
    assert "Extra" not in repo.git("log", "main")
