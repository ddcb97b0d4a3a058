"""Budgets, usage limits, timeouts and the processes that agents leave."""

import json
import signal
import time

import psutil
import pytest

from bucket_core import run_loop
from tests.support.helpers import APPROVE, COMMIT, WRITE, add_preset, eventually, outcomes, running, wait_for

EXECUTOR = """
import time
calls = []

@hookimpl
def bucket_execute(request):
    calls.append(request.role)
    {}
    (request.cwd / f"{{request.task.id}}.txt").write_text("x")
    return AgentResult(ok=True, text="VERDICT: approve", cost_usd=1, tokens=100)
"""


def with_executor(repo, code="pass", tasks="abc"):
    add_preset(repo, EXECUTOR.format(code))
    for name in tasks:
        repo.task(name)


@pytest.mark.parametrize("cap", ["--max-cost=3", "--max-tokens=300"])
def test_no_agent_call_starts_once_the_cap_is_reached_and_the_next_run_goes_on(repo, cap):
    with_executor(repo)
    report = repo.json("loop", "-j1", cap)
    assert (report["stopped"], report["cost_usd"], repo.landed()) == ("budget", 3, ["a"])
    assert repo.loop()["b"]["cost_usd"] == 1, "only its review was left to do"


def test_a_task_that_costs_too_much_is_blocked(repo):
    with_executor(repo, tasks="a")
    assert "cap for one task" in repo.loop("--max-task-cost=1", code=1)["a"]["reason"]


def test_unknown_cost_is_never_shown_as_zero(repo):
    repo.task("a")
    report = repo.json("loop", "--max-cost=5")
    assert report["cost_usd"] is None and report["tasks"][0]["cost_usd"] is None
    assert "reports no price" in report["notices"][0] and "$0" not in repo.bucket("report").stdout


def test_a_usage_limit_pauses_until_the_reset_and_repeats_the_same_phase(repo):
    limit = 'if len(calls) == 2: return AgentResult(ok=False, failure="limit", resets_at=time.time() + 0.1)'
    with_executor(repo, limit, tasks="a")
    report = repo.json("loop")
    spans = [span for span in report["spans"] if span["slot"]]
    assert [span["phase"] for span in spans] == ["implement", "verify", "review", "review"]
    assert spans[3]["started"] - spans[2]["started"] > 0.1 and report["tasks"][0]["attempts"] == 1


def test_a_limit_that_outlasts_the_deadline_ends_the_run_and_uses_no_attempt(repo, agent):
    repo.task("a")
    agent.on(implement="exit 75")
    report = repo.json("loop", "--until=4s")
    assert (report["stopped"], report["tasks"][0]["outcome"], report["tasks"][0]["attempts"]) == (
        "budget",
        "waiting",
        0,
    )


def test_a_limited_executor_hands_over_to_the_fallback(repo, agent):
    with_executor(repo, 'return AgentResult(ok=False, failure="limit", resets_at=time.time() + 9999)', tasks="a")
    repo.configure(executor=None, fallback="command")
    assert (repo.loop()["a"]["outcome"], agent.roles()) == ("merged", ["implement", "review"])


def test_limit_like_words_cause_no_wait(repo, agent):
    repo.task("a")
    agent.on(implement=f'{WRITE}; echo "hit your 5-hour limit: 429 in @upstash/ratelimit"')
    report = repo.json("loop")
    assert (report["notices"], agent.roles()) == ([], ["implement", "review"])


def test_a_login_failure_halts_and_uses_no_attempt(repo):
    with_executor(repo, 'return AgentResult(ok=False, failure="login", text="expired")')
    report = repo.json("loop", "-j1", code=3)
    assert len([span for span in report["spans"] if span["slot"]]) == 1
    assert {(task["outcome"], task["attempts"]) for task in report["tasks"]} == {("waiting", 0)}


@pytest.mark.parametrize("attempts", [1, 3])
def test_failures_on_three_tasks_in_a_row_halt_and_are_refunded(repo, agent, attempts):
    repo.configure(max_attempts=attempts)
    for name in "abcde":
        repo.task(name)
    agent.on(implement="exit 1")
    tasks = repo.loop("-j1", code=3)
    assert {(task["outcome"], task["attempts"]) for task in tasks.values()} == {("waiting", 0)}
    assert len(agent.calls()) == 3


@pytest.mark.slow
def test_time_limits_end_agents_and_verify_and_no_child_survives(repo, agent):
    children = "sleep 300 & echo $! >>\"$here/pids\"; python -c \"import os; os.setsid(); os.execvp('sleep', ['s', '300'])\" & echo $! >>\"$here/pids\""
    repo.configure(timeout=3, idle_timeout=1.5, verify_timeout=0.5, max_attempts=1, jobs=4)
    repo.configure(verify=[f"sleep 300 & echo $! >>{agent.folder}/pids; test ! -e hangs.txt || sleep 300"])
    scripts = {"silent": "sleep 300", "chatty": "while sleep 0.1; do echo .; done", "hangs": "", "lingers": "sleep 0.3"}
    for name, code in scripts.items():
        repo.task(name), agent.on(name, implement=f"{WRITE}; {children}; {code}")
    tasks = repo.loop(code=1)
    assert outcomes(tasks) == dict.fromkeys(scripts, "blocked") | {"lingers": "merged"}
    assert "silent for" in tasks["silent"]["reason"] and "timed out after 3" in tasks["chatty"]["reason"]
    assert repo.git("show", "bucket/silent:silent.txt") == "silent"
    assert not any(map(running, (agent.folder / "pids").read_text().split()))


def test_a_jump_of_the_wall_clock_times_nothing_out(repo, agent, monkeypatch):
    repo.task("a")
    agent.on(implement=f'touch "$here/asleep"; sleep 0.3; {WRITE}')
    real = time.time
    monkeypatch.setattr(time, "time", lambda: real() + 36_000 * (agent.folder / "asleep").exists())
    assert [task.outcome for task in run_loop(repo.project()).tasks] == ["merged"]


@pytest.mark.slow
def test_a_gigabyte_of_output_leaves_bucket_small(repo, agent):
    repo.task("a")
    agent.on(implement=f"head -c 1000000000 /dev/zero; {WRITE}", review=f"{wait_for('seen')}; {APPROVE}")
    run, peak = repo.start("loop"), 0
    while not agent.calls(role="review"):
        peak = max(peak, psutil.Process(run.pid).memory_info().rss)
        time.sleep(0.05)
    (agent.folder / "seen").touch()
    assert (run.wait(), repo.landed()) == (0, ["a"]) and peak < 150e6
    log = repo.path / ".git/bucket/logs/a.log"
    assert log.stat().st_size < 40e6 and log.stat().st_mode & 0o077 == 0


def test_the_first_interrupt_lets_running_tasks_finish(repo, agent):
    repo.task("a"), repo.task("b")
    agent.on(implement=f"{wait_for('go')}; {WRITE}")
    run = repo.start("loop", "-j1", "--json")
    eventually(agent.calls)
    run.send_signal(signal.SIGINT)
    eventually(lambda: "finishing running tasks" in run.stderr.readline())
    (agent.folder / "go").touch()
    assert (json.loads(run.stdout.read())["stopped"], run.wait(), repo.landed()) == ("interrupted", 130, ["a"])


@pytest.mark.parametrize("signals", [[signal.SIGTERM], [signal.SIGINT, signal.SIGINT]])
@pytest.mark.slow
def test_a_harder_stop_ends_agents_and_saves_their_work(repo, agent, signals):
    repo.task("a")
    agent.on(implement=f'echo 1 >one; {COMMIT}; echo 2 >two; sleep 300 & echo $! >"$here/pid"; wait')
    run = repo.start("loop")
    pid = eventually(lambda: (agent.folder / "pid").exists() and (agent.folder / "pid").read_text())
    for number in signals:
        run.send_signal(number)
        eventually(lambda: "note:" in run.stderr.readline())
    assert run.wait() == 130 and not running(pid)
    agent.on(implement="true")
    assert (repo.loop()["a"]["attempts"], repo.read("one"), repo.read("two")) == (1, "1\n", "2\n")


def test_notify_hears_of_a_blocked_task_and_of_the_end(repo, agent):
    repo.configure(notify=f'cat >>{agent.folder}/"$BUCKET_NOTIFY"')
    repo.task("a")
    agent.replies(implement="BLOCKED: Which port?")
    repo.loop(code=1)
    assert "Which port?" in (agent.folder / "needs-you").read_text()
    assert "bucket retry a" in (agent.folder / "finished").read_text()


def test_the_machine_is_kept_awake_for_the_length_of_the_run(repo, agent, monkeypatch):
    tool = repo.write(
        "../bin/caffeinate", f'#!/bin/sh\necho $$ >{agent.folder}/awake\nshift; exec "$@"\n', executable=True
    )
    monkeypatch.setenv("PATH", str(tool.parent), prepend=":")
    repo.task("a")
    agent.on(implement=f'{wait_for("awake")}; kill -0 $(cat "$here/awake") && {WRITE}')
    assert repo.loop()["a"]["outcome"] == "merged" and not running((agent.folder / "awake").read_text())
