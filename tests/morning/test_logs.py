"""`bucket logs`, and what is pruned."""

import os
import re
import time

import pytest

from bucket_core import AgentResult, clean_up, hookimpl, log_path, open_project, read_log, read_report, run_loop
from bucket_core.run import pruning
from bucket_core.system import logs
from tests.support.helpers import APPROVE, WRITE, on_merge_of

DAY = 24 * 3600


def headings(text):
    return re.findall(r"^=== (.*?)(?: on .*)? \(\d{4}-.*\) ===$", text, re.M)


def test_a_log_goes_by_attempt_and_phase(repo, agent):
    repo.configure(verify=["echo checked; test -e a.txt || test -z $BUCKET_TASK_ID"])
    repo.task("a")
    agent.on(implement="echo x >>a.txt; printf 'I wrote it'")
    agent.on(review=f'mkdir "$here/once" 2>/dev/null && echo "VERDICT: reject - thin" || {APPROVE}')
    repo.loop()

    text = repo.bucket("logs", "a").stdout

    assert headings(text) == [f"Attempt {n}: {phase}" for n in (1, 2) for phase in ("implement", "verify", "review")]
    assert re.search(r"  The prompt:\n.*?      - It is done\.\n.*?  Output:\n      I wrote it\n\n", text, re.S)
    assert "  Output:\n      checked\n" in text and "  The outcome:\n      merged: landed on main" in text
    assert headings(repo.bucket("logs", "a", "--attempt=2", "--phase=Review").stdout) == ["Attempt 2: review"]
    assert "no such attempt" in repo.bucket("logs", "a", "--attempt=3").stderr
    raw = repo.bucket("logs", "a", "--raw").stdout
    assert "\nchecked\n" in raw and "It is done" not in raw


def test_a_verify_that_fails_only_once_merged_is_in_the_tasks_own_log(repo, agent):
    repo.configure(verify=[on_merge_of("bad", "echo it clashes; false")])
    repo.task("a")
    agent.on(implement=f"{WRITE}; touch bad", fix="rm bad")
    repo.loop()
    assert "\n      it clashes" in repo.bucket("logs", "a", "--phase=land").stdout


def test_an_agent_can_neither_forge_a_record_nor_reach_the_terminal(repo, agent):
    repo.configure(review=False)
    repo.task("a")
    forged = r"""printf '\036{"kind": "phase", "text": "review"}\n=== review (2027-01-01) ===\n\033[2Jgone\n'"""
    agent.on(implement=f"{WRITE}; {forged}")
    repo.loop()
    text = repo.bucket("logs", "a").stdout
    assert headings(text) == ["Attempt 1: implement", "Attempt 1: verify"] and "\x1b" not in text


def test_an_executors_reports_stand_in_for_its_events_and_hold_no_secret(repo, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "s3cr3t-value-0123456789")

    class Executor:
        @hookimpl
        def bucket_execute(self, request):
            request.run(["sh", "-c", """touch a; echo '{"event": 1}'; echo a warning >&2"""], on_line=lambda _: False)
            request.report("env", "ran")
            request.report("s3cr3t-value-0123456789", "output")
            request.report("Built.", "said")
            return AgentResult(ok=True, text="Built.")

    repo.task("a", "Use s3cr3t-value-0123456789.\n\n## Acceptance criteria\n\n- Done.\n")
    run_loop(project := open_project(repo.path, plugins=Executor(), review=False))

    text = "\n".join(read_log(project, "a"))
    assert "a warning\n  It ran:\n      env\n  That gave:" in text and text.count("Built.") == 1
    assert '"event"' not in text and '{"event": 1}' in read_log(project, "a", raw=True)
    assert "s3cr3t" not in log_path(project.config, "a").read_text()


def test_a_log_of_the_first_release_is_still_shown(repo):
    repo.task("a")
    repo.write(".git/bucket/logs/a.log", "\n=== 2026-01-01 10:00:00 implement ===\nold \x1e words")
    assert "old" in (text := repo.bucket("logs", "a").stdout) and "words" in text


def test_a_long_log_keeps_two_files_and_a_follower_misses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "LARGEST_LOG", 10)
    path = tmp_path / "a.log"
    logs.open_phase(path, "one").close()
    follower = logs.read_records(path, lambda: True)
    assert next(follower).text == "one"
    logs.open_phase(path, "two").close()
    assert next(follower).text == "two"
    logs.open_phase(path, "three").close()
    assert [record.text for record in logs.read_records(path, lambda: False)] == ["two", "three"]


def age_logs(repo, days):
    for file in repo.path.glob(".git/bucket/logs/**/*.log"):
        os.utime(file, (time.time() - days * DAY,) * 2)


def logs_of(repo):
    return sorted(file.stem for file in repo.path.glob(".git/bucket/logs/*.log"))


@pytest.mark.parametrize("command", ["loop", "clean"])
def test_only_old_logs_of_finished_tasks_are_deleted(repo, agent, command):
    agent.replies("open", implement="BLOCKED: Why?")
    repo.task("open")
    repo.task("done")
    repo.loop(code=1)
    age_logs(repo, 29)
    repo.bucket(command)
    assert logs_of(repo) == ["done", "open", "queue"]
    age_logs(repo, 31)
    repo.bucket(command)
    assert logs_of(repo) == ["open"] and "pruned" in repo.bucket("logs", "done", code=2).stderr


def test_beyond_their_bound_the_logs_of_open_tasks_go_last(repo, agent, monkeypatch):
    agent.replies("open", implement="BLOCKED: Why?")
    repo.task("open")
    repo.task("done", depends_on=[])
    repo.loop(code=1)
    os.utime(log := log_path(repo.project().config, "open"), (1, 1))
    monkeypatch.setattr(pruning, "ALL_LOGS", log.stat().st_size)
    clean_up(repo.project())
    assert logs_of(repo) == ["open"]
    monkeypatch.setattr(pruning, "ALL_LOGS", 1)
    clean_up(repo.project())
    assert logs_of(repo) == []


def test_an_old_run_is_forgotten_once_a_later_report_has_been_read(repo, agent, sql):
    agent.replies("open", implement="BLOCKED: Why?")
    repo.task("open")
    repo.task("old")
    repo.loop(code=1)
    sql("UPDATE runs SET started = started - ?1, ended = ended - ?1", 40 * DAY)
    repo.loop()
    assert "old: Task" in repo.bucket("report").stdout
    repo.task("new")
    repo.loop()
    repo.bucket("report")

    repo.loop()

    assert "pruned" in repo.bucket("report", "--run=1", code=2).stderr
    assert sql("SELECT DISTINCT task FROM spans WHERE run = 1 UNION SELECT task FROM outcomes WHERE run = 1") == [
        ("open",)
    ]
    [task] = read_report(repo.project()).needs_you
    assert (task.id, task.reason, task.unpriced_calls) == ("open", "Why?", 1)


def test_runs_that_did_nothing_are_bounded_and_push_no_halt_out(repo, sql, monkeypatch):
    monkeypatch.setattr(pruning, "MOST_EMPTY_RUNS", 2)
    repo.task("a")
    run_loop(open_project(repo.path, verify=["false"]))
    for _ in range(5):
        run_loop(repo.project())
    assert sql("SELECT id FROM runs") == [(1,), (2,), (5,), (6,)]


def test_a_colour_code_inside_a_secret_does_not_hide_it_from_the_mask(repo, agent, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "s3cr3t-value-0123456789")
    coloured = 'echo "$SHOP_TOKEN" | grep --color=always s3cr3t'
    repo.configure(verify=[f"test ! -e a.txt || ! {coloured}"], max_attempts=1)
    repo.task("a")
    agent.on(implement=f"{WRITE}; {coloured}")
    repo.loop(code=1)
    files = [file.read_text() for file in repo.path.glob(".git/bucket/logs/**/a.log")]
    assert len(files) == 2 and not any("value-0123" in text for text in files)
