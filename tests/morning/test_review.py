"""`bucket review`, in a real pseudo-terminal."""

import os
import sys

import pexpect
import pytest

from bucket_core import read_report, read_review
from tests.support.helpers import WRITE, files_on, statuses

EDITING = "\x1b[?2004h"
"""The line editor has started."""


class Terminal:
    def __init__(self, repo, *args, rows=200):
        env = os.environ | {"TERM": "xterm", "NO_COLOR": "1", "PAGER": "sed s/^/paged:/"}
        argv = ["-m", "bucket_core", "review", *args]
        self.child = pexpect.spawn(
            sys.executable, argv, cwd=repo.path, env=env, dimensions=(rows, 200), encoding="utf-8"
        )
        self.child.delaybeforesend, self.child.timeout = None, 60

    def until(self, text="[q] quit"):
        self.child.expect_exact(text)
        return self.child.before

    def press(self, key, then="[q] quit"):
        self.child.send(key)
        return self.until(then)

    def answer(self, key, question, words, then="[q] quit"):
        self.press(key, question)
        return self.press(f"{words}\r", then)

    def end(self):
        self.child.expect(pexpect.EOF)
        self.child.close()
        return self.child.exitstatus


@pytest.fixture
def review(repo):
    terminals = []

    def start(*args, **options):
        terminals.append(Terminal(repo, *args, **options))
        return terminals[-1]

    yield start
    for terminal in terminals:
        terminal.child.close(force=True)


def test_every_item_of_a_night_is_settled_with_its_keys(repo, agent, night, review):
    terminal = review()
    assert "1 of 6" in (screen := terminal.until()) and "<i>Eh?" in screen and "[l] land" not in screen
    assert "vague" in terminal.answer("a", "Your answer", "Like so")
    terminal.press("e", "## Goal")
    for line in ("Be better.", "", "It is better."):
        terminal.until(EDITING)
        terminal.child.send(f"{line}\r")
    terminal.until(EDITING)
    assert "z-first: Task" in terminal.press("\r")
    assert "+z-first" in terminal.press("d")
    assert "z-first: landed on main" in terminal.press("l")
    assert "page.html.bak" in terminal.answer("x", "Why reject", "Not needed")
    assert "messy: reverted" in terminal.answer("u", "Why undo", "A mess")
    terminal.press("k", "All are settled.")
    assert terminal.end() == 0

    assert {"z-first.txt", "done.txt"} <= set(files_on(repo, "main")) and "messy.txt" not in files_on(repo, "main")
    blocked = [name for name, status in statuses(repo).items() if status == "in-progress/blocked"]
    assert blocked == ["a-second", "messy"] and "0 for you" in repo.bucket("report").stdout
    agent.on("asks", implement=WRITE)
    repo.loop()
    assert "Like so" in agent.calls("asks")[1].prompt and "- [ ] It is better." in agent.calls("vague")[0].prompt
    assert [task.id for task in read_report(repo.project()).having("merged")] in (["asks", "vague"], ["vague", "asks"])


@pytest.mark.slow
def test_it_can_be_left_and_goes_on_whatever_has_run_or_been_read_since(repo, agent, review):
    agent.on(implement=f"{WRITE}; touch $BUCKET_TASK_ID.bak")
    repo.task("a")
    repo.task("b", depends_on="a")
    repo.loop()
    terminal = review()
    terminal.until()
    terminal.press("k")
    assert terminal.press("q", "1 left") is not None and terminal.end() == 0

    for name in ("c", "d"):
        repo.task(name)
        repo.loop()
        repo.bucket("report")

    screen = review().until()
    assert "1 of 3" in screen and "b: Task b" in screen


@pytest.mark.slow
def test_revise_sends_a_pull_request_back_and_takes_landed_work_out_first(repo, agent, night, review):
    terminal = review("a-second", "done")
    terminal.until()
    terminal.answer("r", "What should", "Quote it")
    assert "Say what to change" in terminal.answer("r", "What should", "")
    terminal.answer("r", "What should", "Shorter", then="All are settled")
    assert "done.txt" not in files_on(repo, "main")
    agent.on("a-second", implement="echo more >>a-second.txt")
    repo.loop()
    assert "Quote it" in agent.calls("a-second", "implement")[1].prompt
    assert "Shorter" in agent.calls("done", "implement")[1].prompt


@pytest.mark.slow
def test_a_decision_that_fails_or_is_taken_back_changes_nothing(repo, night, review):
    before = repo.git("rev-parse", "main")
    terminal = review("a-second", "messy")
    terminal.until()
    assert "needs z-first, which must land first" in terminal.press("l")
    assert "messy: Task" in terminal.press("s")
    terminal.press("u", "Why undo")
    assert "Nothing was done" in terminal.press("\x03")
    assert "a-second: Task" in terminal.press("b")
    terminal.child.send("\x03")
    assert terminal.end() == 130 and repo.git("rev-parse", "main") == before


@pytest.mark.slow
def test_nothing_is_done_to_a_task_that_has_changed_since_it_was_shown(repo, night, review):
    terminal = review("z-first")
    terminal.until()
    repo.git("update-ref", "refs/heads/bucket/z-first", "bucket/a-second")
    assert "has changed since it was shown" in terminal.press("l")
    assert "z-first.txt" not in files_on(repo, "main")


@pytest.mark.slow
def test_a_key_that_was_pressed_before_an_item_was_shown_is_ignored(repo, night, review):
    terminal = review("z-first")
    terminal.child.send("l")
    terminal.until()
    terminal.press("q", "1 left")
    assert "z-first.txt" not in files_on(repo, "main")


@pytest.mark.slow
def test_one_key_keeps_all_clean_work_and_a_long_diff_is_paged(repo, agent, review):
    agent.on("a", implement="seq 100 >a.txt")
    repo.task("a")
    repo.task("b", depends_on="a")
    repo.loop()
    terminal = review(rows=30)
    terminal.until()
    assert "paged:+100" in terminal.press("d") and "The prompt:" in terminal.press("o")
    terminal.press("K", "All are settled")
    assert all(item.task.settled for item in read_review(repo.project()).items)
    review().until("Nothing to review")


def test_a_named_task_that_has_not_run_is_refused(repo, review):
    repo.task("a")
    review("a").until("nothing to decide about a: ready to run")


def test_without_a_terminal_it_says_what_to_use(repo):
    assert "needs a terminal" in repo.bucket("review", code=2).stderr


@pytest.mark.slow
def test_keeping_the_rest_leaves_out_a_task_that_has_changed(repo, agent, review):
    repo.task("a")
    repo.task("b", depends_on="a")
    repo.loop()
    terminal = review()
    terminal.until()
    agent.replies("b", implement="BLOCKED: Why?")
    repo.bucket("retry", "b")
    repo.loop(code=1)
    assert "1 kept" in (screen := terminal.press("K")) and "Why?" in screen
    assert "does nothing here" in terminal.press("?")


@pytest.mark.slow
def test_a_review_shows_an_earlier_halt_before_it_counts_the_report_as_read(repo, review):
    repo.task("a")
    repo.configure(verify=["false"])
    repo.loop(code=3)
    repo.configure(verify=["true"])
    repo.loop()
    terminal = review()
    assert "Run 1 halted: the base is red" in terminal.until()
    terminal.press("k", "All are settled")
    terminal.end()
    repo.task("b")
    repo.loop()
    report = read_report(repo.project())
    assert ([task.id for task in report.tasks], report.earlier_halts) == (["b"], [])
