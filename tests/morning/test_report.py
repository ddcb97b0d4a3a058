"""What the report says, in what order, and which runs it covers."""

import re

import pytest
from markdown_it import MarkdownIt

from bucket_core import BucketError, keep_tasks, mark_read, read_report, read_review
from tests.proof import calc
from tests.support.helpers import (
    APPROVE,
    WRITE,
    after_landing,
    eventually,
    landing_of,
    on_merge_of,
    rebase_onto_a_colleagues_commit,
    revert,
    wait_for,
)


def landed_in(text):
    return sorted(re.findall(r"^  (\w+): Task \w+(?: \[landed\]|  \+)", text, re.M))


def build(repo, *names):
    for name in names:
        repo.task(name)
    repo.loop()


def entry(repo, name):
    return next(task for task in read_report(repo.project()).tasks if task.id == name)


@pytest.mark.slow
def test_it_leads_with_what_needs_a_person_then_flags_then_one_line_for_clean_work(repo, night):
    text = repo.bucket("report").stdout

    order = ["bucket retry asks", "bucket define vague", "bucket pr show z-first", "bucket pr show a-second"]
    order += ["Landed with flags", "page.html.bak", "bucket undo messy", "done: "]
    assert list(dict.fromkeys(re.findall("|".join(order), text))) == order
    assert "2 landed (1 with flags), 4 for you" in text
    [line] = [line for line in text.splitlines() if "done.txt" in line or "done: " in line]
    assert line.endswith("+1 -0 in done.txt; Bucket verified: true; no proof")
    assert repo.json("report")["tasks"] == night["tasks"]


@pytest.mark.slow
def test_an_id_gives_all_the_evidence_and_keeps_what_bucket_saw_apart(repo, night):
    text = repo.bucket("report", "done").stdout

    assert "Bucket verified: true" in text and "The agent said: All tests pass, honest" in text
    assert "Met: It is done (the reviewer: I read the file)" in text and "$ bucket diff done" in text
    assert "messy" not in text
    assert "Did you mean `done`" in repo.bucket("report", "dome", code=2).stderr


def test_a_criterion_that_the_reviewer_passed_over_is_shown_as_such(repo):
    build(repo, "a")
    assert "Asked for: It is done." in repo.bucket("report", "a").stdout


def test_markdown_keeps_text_as_text(repo, night):
    html = MarkdownIt().render(repo.bucket("report", "--format", "markdown").stdout)
    assert "&lt;b&gt;Bold" in html and "&lt;i&gt;Eh?" in html and "<a " not in html


def test_the_task_that_switched_off_tests_shows_the_counts(repo):
    calc.set_up(repo)
    task = calc.built(repo, calc.SKIP)
    assert (task["tests_before"], task["tests_after"], task["lines_added"], task["lines_removed"]) == (2, 1, 1, 0)
    assert "Tests run: 2 → 1" in repo.bucket("report").stdout


@pytest.mark.slow
def test_work_with_real_flags_comes_before_work_that_is_only_unproven(repo, agent):
    calc.set_up(repo, jobs=1)
    agent.on("a", implement="sed -i '1i # a' calc.py")
    agent.on("b", implement=f"{calc.DOUBLE}; {calc.ITS_TEST}")
    agent.on("c", implement="echo '# c' >other.py; touch calc.py.orig")
    agent.on("d", implement="echo words >README.md")
    repo.commit()
    build(repo, "a", "b", "c", "d")
    assert re.findall(r"^  (\w): ", repo.bucket("report").stdout, re.M) == ["c", "a", "d", "b"]


@pytest.mark.parametrize(
    ("verify", "roles", "setback"),
    [
        (
            "test ! -e bad",
            {"implement": f"{WRITE}; touch bad", "fix": "rm bad"},
            "`test ! -e bad` failed with exit code 1",
        ),
        ('test ! -e a.txt || ! mkdir "$HOME/once"', {}, "and then passed on the same code"),
        ("test ! -e a.txt || echo tidy >a.txt", {}, "verify changed files"),
        (on_merge_of("bad", "false"), {"implement": f"{WRITE}; touch bad", "fix": "rm bad"}, "once it was merged, "),
        ("true", {"implement": "echo '<<<<<<< x' >a.txt", "fix": WRITE}, "conflict markers are left"),
        (
            "true",
            {
                "implement": "echo x >>a.txt",
                "review": f'mkdir "$here/once" && echo "VERDICT: reject - thin" || {APPROVE}',
            },
            "its review rejected it: thin",
        ),
    ],
)
def test_what_it_needed_on_the_way_is_told(repo, agent, verify, roles, setback):
    repo.configure(verify=[verify])
    repo.task("a")
    agent.on(**roles)
    [told] = repo.loop()["a"]["setbacks"]
    assert setback in told and f"On the way: {told}" in repo.bucket("report", "a").stdout


def test_a_second_build_does_not_inherit_the_setbacks_of_the_first(repo, agent):
    repo.configure(verify=["test ! -e bad"])
    agent.on(implement=f"{WRITE}; touch bad", fix="rm bad")
    build(repo, "a")
    agent.on(implement="echo again >>a.txt")
    repo.bucket("retry", "a")
    assert repo.loop()["a"]["setbacks"] == []


def test_it_covers_every_run_since_it_was_last_read(repo):
    build(repo, "a")
    build(repo, "b")
    build(repo)
    assert landed_in(repo.bucket("report", "--run=2").stdout) == ["b"]
    assert landed_in(repo.bucket("report", "--peek").stdout) == ["a", "b"]
    build(repo, "c")
    assert landed_in(repo.bucket("report").stdout) == ["a", "b", "c"]

    build(repo)
    again = repo.bucket("report").stdout
    assert landed_in(again) == ["a", "b", "c"] and "no run has had news since" in again

    build(repo, "d")
    assert landed_in(repo.bucket("report").stdout) == ["d"]
    assert landed_in(repo.bucket("report", "--all").stdout) == ["a", "b", "c", "d"]
    assert landed_in(repo.bucket("report").stdout) == ["d"]


def test_a_program_that_polls_does_not_use_up_the_persons_report(repo):
    build(repo, "a")
    repo.json("report")
    build(repo, "b")
    assert [task["id"] for task in repo.json("report")["tasks"]] == ["b"]
    assert landed_in(repo.bucket("report").stdout) == ["a", "b"]


def test_from_python_only_mark_read_moves_the_start(repo):
    build(repo, "a")
    first = read_report(repo.project())
    build(repo, "b")
    assert [task.id for task in read_report(repo.project()).tasks] == ["a", "b"]
    mark_read(repo.project(), first)
    assert [task.id for task in read_report(repo.project()).tasks] == ["b"]


def test_a_look_during_a_run_leaves_the_rest_of_that_run_for_the_next(repo, agent):
    repo.task("a")
    repo.task("b", depends_on="a")
    agent.on("b", implement=f"{wait_for('go')}; {WRITE}")
    run = repo.start("loop")
    eventually(lambda: agent.calls("b"))
    assert landed_in(text := repo.bucket("report").stdout) == ["a"] and "b: under way: implement" in text
    (agent.folder / "go").touch()
    run.communicate()
    assert read_report(repo.project()).agent_calls == 2
    assert landed_in(repo.bucket("report").stdout) == ["b"]


@pytest.mark.slow
def test_an_old_pull_request_keeps_its_evidence(repo, night):
    repo.bucket("report")
    build(repo, "later")
    task = entry(repo, "z-first")
    assert (task.in_run, task.lines_added, task.asked, task.unpriced_calls) == (False, 1, ["It is done."], 2)
    assert task.criteria[0]["evidence"] == "I read the file"


def test_a_halt_is_not_hidden_by_a_later_run(repo):
    repo.configure(verify=["false"])
    repo.task("a")
    repo.loop(code=3)
    repo.loop(code=3)
    repo.bucket("close", "a")
    repo.loop()
    assert re.search(r"1 for you.*Needs you\n  Run 2 halted\n +the base is red", repo.bucket("report").stdout, re.S)


@pytest.mark.slow
def test_what_a_person_has_done_since_is_shown_as_it_is(repo, night):
    repo.bucket("land", "z-first")
    repo.bucket("pr", "reject", "a-second", "No")
    repo.bucket("undo", "messy")
    repo.bucket("undo", "done")
    repo.bucket("retry", "done")

    report = read_report(repo.project())

    assert {task.id: (task.outcome, task.settled) for task in report.tasks} == {
        "z-first": ("merged", True),
        "a-second": ("blocked", True),
        "messy": ("blocked", True),
        "done": ("waiting", False),
        "asks": ("blocked", False),
        "vague": ("parked", False),
    }
    assert [task.id for task in report.needs_you] == ["asks", "vague"]
    assert re.search(r"Set aside by you\n(  (messy|a-second): .*\n){2}", repo.bucket("report").stdout)


def test_a_task_that_was_undone_and_then_closed_has_not_landed(repo):
    build(repo, "a")
    repo.bucket("undo", "a")
    repo.bucket("close", "a")
    assert entry(repo, "a").outcome == "skipped"


@pytest.mark.slow
def test_a_task_whose_file_is_gone_needs_nobody(repo, night):
    repo.write("tasks/asks.md", "---\nstatus: [\n---\n")
    assert entry(repo, "asks").outcome == "blocked"  # it is only unreadable
    (repo.path / "tasks/asks.md").unlink()
    assert entry(repo, "asks").outcome == "skipped" and entry(repo, "done").outcome == "merged"


@pytest.mark.slow
def test_a_task_that_was_set_aside_needs_a_person_again_once_there_is_news(repo, night):
    keep_tasks(repo.project(), ["asks", "messy"])
    assert entry(repo, "asks").settled and not read_report(repo.project()).flagged
    repo.bucket("retry", "asks")
    with pytest.raises(BucketError, match="nothing to keep"):
        keep_tasks(repo.project(), "asks")
    repo.loop(code=1)
    assert not entry(repo, "asks").settled


def test_a_landing_is_reported_although_the_run_was_killed_just_then(repo, agent, monkeypatch):
    repo.task("a")
    repo.commit()
    agent.on(implement=f"{WRITE}; touch a.bak")
    with monkeypatch.context() as patched:
        after_landing(repo, patched, "kill -9 $PPID")
        repo.bucket("loop", code=-9)
    assert [task.id for task in read_report(repo.project()).flagged] == ["a"]

    task = repo.loop()["a"]

    assert (task["in_run"], task["flags"][0]["kind"], task["verified"]) == (True, "stray-files", ["true"])
    assert repo.loop() == {} and agent.roles() == ["implement", "review"]


@pytest.mark.parametrize("merge", [["merge", "--no-edit", "bucket/a"], ["merge", "--squash", "bucket/a"]])
@pytest.mark.slow
def test_a_pull_request_that_a_person_merged_has_landed_and_cannot_be_turned_down(repo, merge):
    repo.task("a", autonomy="autonomous/pr")
    repo.task("b", autonomy="autonomous/pr")
    repo.commit()
    repo.loop()
    repo.git(*merge)
    repo.commit("Mine")
    assert (entry(repo, "a").outcome, entry(repo, "a").settled, entry(repo, "b").outcome) == ("merged", True, "pr")
    for command in ("reject", "revise"):
        assert "bucket undo a" in repo.bucket("pr", command, "a", "No", code=1).stderr

    repo.bucket("land", "b")  # this also closes the other

    assert entry(repo, "a").outcome == "merged"
    repo.bucket("undo", "a")


def test_it_names_the_commit_that_the_base_has_now_or_says_that_there_is_none(repo):
    repo.commit("Start")
    start = repo.git("rev-parse", "HEAD")
    repo.task("a")
    repo.commit()
    repo.loop()
    rebase_onto_a_colleagues_commit(repo, start)
    assert entry(repo, "a").commit == landing_of(repo, "a") and landing_of(repo, "a")[:10] in entry(repo, "a").reason
    repo.git("reset", "-q", "--hard", start)
    (repo.path / "tasks").mkdir(exist_ok=True)
    assert entry(repo, "a").outcome == "skipped"


@pytest.mark.slow
def test_flagged_work_is_counted_and_offered_for_review_until_it_is_settled(repo, agent):
    agent.on("a", implement=f"{WRITE}; touch a.bak")
    for name in "abc":
        build(repo, name)
        text = repo.bucket("report").stdout
    assert landed_in(text) == ["c"] and "1 earlier task(s) with flags" in text
    assert [item.task.id for item in read_review(repo.project()).items] == ["a", "c"]
    keep_tasks(repo.project(), "a")
    assert "earlier task" not in repo.bucket("report").stdout


def test_deleted_files_are_named_as_such_and_an_agents_words_keep_their_frame(repo, agent):
    repo.write("z-licence", "Mine\n")
    repo.task("a")
    repo.task("-idle")
    repo.commit()
    agent.on("a", implement="git rm -q z-licence; touch a b c d")
    agent.replies("-idle", implement="All done.")
    repo.loop(code=1)
    text = repo.bucket("report").stdout
    assert "5 files: z-licence (deleted), a, b and 2 more" in text
    assert "changed nothing. It said:\n      All done." in text and text.count("changed nothing") == 1
    repo.bucket(*re.search(r"\$ bucket (close .*)", text)[1].split())


def test_an_approval_beside_a_major_finding_is_no_approval(repo, agent):
    repo.configure(max_attempts=1)
    repo.task("a")
    agent.replies(review="MAJOR: it loses data\nMinor: a typo\nVERDICT: approve")
    assert "it loses data" in repo.loop(code=1)["a"]["reason"]


@pytest.mark.slow
def test_older_work_that_is_only_unproven_or_was_reverted_is_not_counted_as_flagged(repo, agent):
    calc.set_up(repo)
    repo.task("a")
    repo.task("b")
    repo.commit()
    agent.on("a", implement="echo '# a' >>calc.py")
    agent.on("b", implement="touch b.bak")
    repo.loop()
    repo.bucket("report")
    revert(repo, "b")
    build(repo, "c")
    report = read_report(repo.project())
    assert (report.earlier_flagged, [task.id for task in report.needs_you]) == ([], ["b"])


def test_a_merge_that_a_run_has_seen_is_settled_and_one_that_was_reverted_has_not_landed(repo, agent):
    agent.on(implement=f"{WRITE}; touch $BUCKET_TASK_ID.bak")
    repo.task("a", autonomy="autonomous/pr")
    repo.task("b", autonomy="autonomous/pr")
    repo.commit()
    repo.loop()
    repo.git("merge", "--no-edit", "bucket/a")
    repo.loop()
    repo.git("merge", "--no-ff", "--no-edit", "bucket/b")
    repo.git("revert", "--no-edit", "-m1", "HEAD")
    assert (entry(repo, "a").outcome, entry(repo, "a").settled) == ("merged", True)
    assert entry(repo, "b").outcome != "merged"


def test_an_earlier_run_alone_keeps_its_own_diff_and_credits_no_person_with_a_later_landing(repo, agent):
    repo.task("a")
    repo.task("b")
    agent.replies("b", implement="BLOCKED: Why?")
    repo.loop(code=1)
    repo.bucket("retry", "a", "b", "--answer", "Again")
    agent.on("a", implement="echo x >second.txt")
    agent.on("b", implement=WRITE)
    repo.loop()
    page = repo.bucket("report", "--run=1", "--format=html").stdout
    assert "another version has landed since" in page and "second.txt" not in page and "b: closed since" in page
