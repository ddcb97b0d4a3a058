"""Shares of the caps, and waiting out what is nobody's fault."""

import random
from pathlib import Path
from types import SimpleNamespace

import pytest

from bucket_core import AgentResult
from bucket_core.attempt import availability
from bucket_core.attempt.budget import Budget
from bucket_core.model.config import Agent
from bucket_core.system.control import Control
from tests.benchmark.rough_night import TASKS, rough_night
from tests.support.helpers import add_preset, eventually, lines_in

EXECUTOR = """
import os, time
calls = []

@hookimpl
def bucket_meters():
    return Meters(cost=True, tokens=True)

@hookimpl
def bucket_execute(request):
    calls.append(request.task.id)
    with open(os.path.expanduser("~/shares"), "a") as log:
        print(request.max_cost, file=log)
    {}
    (request.cwd / f"{{request.task.id}}.txt").write_text("x")
    return AgentResult(ok=True, text="VERDICT: approve", cost_usd=0.25, tokens=10)
"""
SOURCE = """
import time
closed, down = set(), dict.fromkeys(["list", "view", "close"], {times})

def meet(request):
    if down[request]:
        down[request] -= 1
        raise Unavailable("the tracker answers 503", retry_after={retry_after})

def task(name):
    body = "Do it.\\n\\n## Acceptance criteria\\n\\n- Done.\\n"
    return Task(id=name, body=body, status=DONE if name in closed else READY)

@hookimpl
def bucket_list_tasks():
    meet("list")
    return [task("a")]

@hookimpl
def bucket_view_task(task_id):
    meet("view")
    return task(task_id)

@hookimpl
def bucket_close_task(task):
    meet("close")
    closed.add(task.id)
    return True
"""


def with_executor(repo, code="pass", tasks="a"):
    add_preset(repo, EXECUTOR.format(code))
    repo.configure(review=False)
    for name in tasks:
        repo.task(name)


def shares():
    return [float(line) for line in lines_in(Path.home() / "shares")]


@pytest.mark.parametrize("seed", range(20))
def test_a_cap_is_overshot_by_at_most_one_request_for_each_slot(seed):
    rng, jobs, request = random.Random(seed), seed % 5 + 1, 0.3
    config = SimpleNamespace(max_cost=10, max_task_cost=None, max_tokens=None)
    budget, running = Budget(SimpleNamespace(config=config)), []
    budget.count_callers = lambda: rng.randint(1, jobs)
    while running or not budget.spent():
        if len(running) < jobs and rng.random() < 0.6 and (share := budget.reserve(0, patience=0)):
            running.append(share)
        elif running:
            share = running.pop(rng.randrange(len(running)))
            cost = rng.choice([rng.random() * share.cost, share.cost + request])
            budget.settle(share, AgentResult(ok=True, cost_usd=cost), has_prices=True)
    assert 10 - 1e-6 <= budget.cost <= 10 + jobs * request + 1e-6


@pytest.mark.parametrize(("tasks", "expected"), [("a", [3]), ("abc", [1, 1, 1])])
def test_the_cap_is_shared_among_the_tasks_at_work(repo, tasks, expected):
    with_executor(repo, f"while len(calls) < {len(tasks)}: time.sleep(0.01)", tasks)
    repo.loop("--max-cost=3")
    assert shares() == pytest.approx(expected)


def test_tokens_are_shared_too_and_a_lost_price_follows_those_that_were_seen():
    budget = Budget(SimpleNamespace(config=SimpleNamespace(max_cost=100, max_task_cost=None, max_tokens=900)))
    budget.count_callers = lambda: 3
    first, second = budget.reserve(0, patience=0), budget.reserve(0, patience=0)
    assert (first.tokens, second.tokens) == (300, 300)

    budget.settle(first, AgentResult(ok=True, cost_usd=1, tokens=100), has_prices=True)
    assert budget.settle(second, AgentResult(ok=False, tokens=200), has_prices=True) == 2


def test_whatever_an_executor_makes_of_being_stopped_uses_no_attempt(repo):
    code = """try: request.run(["sleep", "30"])
    except Interrupted: return AgentResult(ok=False, text="it died", cost_usd=1)"""
    with_executor(repo, code)
    run = repo.start("loop")
    eventually(lambda: lines_in(Path.home() / "shares"))
    run.terminate()
    assert run.wait() == 130
    task = repo.json("report")["tasks"][0]
    assert (task["attempts"], task["cost_usd"]) == (0, 1)


def test_a_call_is_ended_at_its_share_and_what_it_used_counts(repo):
    run = 'request.run(["sh", "-c", "echo 1; echo 2; echo 3; sleep 30"], on_line=lambda n: request.count(cost_usd=int(n), tokens=7))'
    with_executor(repo, f'return {run}.failure("it")')
    report = repo.json("loop", "--max-cost=2.5")
    task = report["tasks"][0]
    assert (report["stopped"], task["attempts"], task["cost_usd"], task["tokens"]) == ("budget", 0, 3, 7)


def test_a_call_that_reaches_its_share_goes_on_while_the_run_has_money(repo):
    code = 'if len(calls) == 1: return AgentResult(ok=False, failure="budget", cost_usd=1)'
    with_executor(repo, code)
    assert (repo.loop("--max-cost=3")["a"]["attempts"], shares()) == (1, [3, 2])


@pytest.mark.parametrize(("cap", "outcome"), [("--max-cost=2", "waiting"), ("--max-task-cost=2", "blocked")])
def test_a_call_that_dies_without_naming_its_price_counts_by_its_tokens(repo, cap, outcome):
    with_executor(repo, 'request.count(tokens=150_000); raise RuntimeError("crash")')
    report = repo.json("loop", cap, code=None)
    assert (report["tasks"][0]["outcome"], report["cost_usd"], shares()) == (outcome, None, pytest.approx([2, 0.5]))
    assert "counts as $1.50" in report["notices"][0]


def test_under_watch_a_lone_task_leaves_shares_for_those_to_come(repo):
    with_executor(repo)
    run = repo.start("loop", "--watch", "--max-cost=3")
    assert eventually(shares) == [1]
    run.terminate()


def test_a_call_counts_although_its_branch_was_taken_meanwhile(repo):
    take = 'os.system(f"cd {config_root} && git branch bucket/a $(git commit-tree -p main -m Mine main^{{tree}})")'
    with_executor(repo, f"config_root = {str(repo.path)!r}; {take}")
    task = repo.loop()["a"]
    assert (task["outcome"], task["cost_usd"]) == ("waiting", 0.25)


def test_a_question_stops_at_the_cap_for_its_task(repo):
    with_executor(repo, 'return AgentResult(ok=False, failure="budget", cost_usd=1)', tasks="")
    repo.task("a", "Vague.\n", autonomy="autonomous/pr")
    repo.loop("--max-task-cost=2", code=None)
    assert shares() == [2, 1]


@pytest.mark.parametrize(("cap", "words"), [("--max-cost=1", "no price"), ("--max-tokens=9", "no tokens")])
def test_a_cap_that_cannot_hold_is_named_before_the_first_call(repo, cap, words):
    repo.task("a")
    said = repo.bucket("loop", cap).stderr
    assert 0 <= said.find(f"command reports {words}") < said.find("implement") and said.count(words) == 1


def test_an_executor_that_does_not_say_what_it_reports_is_judged_by_its_first_call(repo):
    add_preset(repo, "@hookimpl\ndef bucket_execute(request):\n    return AgentResult(ok=True, tokens=1)")
    repo.task("a")
    repo.task("b")
    notices = repo.json("loop", "--max-cost=1", "--max-tokens=9", code=1)["notices"]
    assert [text.split(",")[0] for text in notices] == ["command reports no price"]


@pytest.mark.parametrize(
    "code", ['return AgentResult(ok=False, failure="outage", text="502")', 'raise Unavailable("502", retry_after=0.1)']
)
@pytest.mark.slow
def test_an_outage_uses_no_attempt_and_no_call(repo, code):
    with_executor(repo, f"if len(calls) == 1: {code}")
    report = repo.json("loop")
    assert (report["tasks"][0]["attempts"], report["agent_calls"]) == (1, 1) and "502" in report["notices"][0]


@pytest.mark.slow
def test_an_outage_halts_a_run_without_an_end_once_it_outlasts_timeout(repo):
    with_executor(repo, 'raise Unavailable("502", retry_after=0.01)')
    repo.configure(timeout=0.5)
    report = repo.json("loop", code=3)
    assert "still cannot reach its model: 502" in report["reason"] and report["tasks"][0]["attempts"] == 0


def hopeless_after(repo, monkeypatch, calls):
    """Each call is its result and its seconds, and is made as soon as the last pause is over."""
    clock, agent = SimpleNamespace(now=0.0), Agent(executor="x")
    monkeypatch.setattr(
        availability, "time", SimpleNamespace(time=lambda: clock.now, strftime=lambda *_: "", localtime=str)
    )
    host = SimpleNamespace(config=repo.project().config, control=Control(), notice=str)
    pauses = availability.Availability(host)
    for result, seconds in calls:
        clock.now += seconds
        pauses.note(agent, AgentResult(ok=False, **result), seconds)
        pauses.stop_if_hopeless(agent)
        clock.now += pauses._seconds_until_free(agent)
    return host.control.stopping.is_set()


DOWN = {"failure": "outage"}


@pytest.mark.parametrize(
    ("calls", "hopeless"),
    [
        ([(DOWN, 3000), ({"failure": "timeout"}, 3600), (DOWN, 3000)], False),
        ([(DOWN, 1), (DOWN | {"tokens": 9}, 3600)], False),
        ([({"failure": "limit", "resets_at": 18_000}, 1), (DOWN, 1), (DOWN, 1)], False),
        ([(DOWN, 3000), (DOWN, 3000)], True),
        ([(DOWN | {"tokens": 9}, 1)] * 30, True),
        ([(DOWN, 1), ({"failure": "limit"}, 1)] * 30, True),
        ([(DOWN | {"resets_at": 864_000}, 1)], True),
    ],
)
def test_only_time_that_is_lost_to_an_outage_counts_towards_giving_up(repo, monkeypatch, calls, hopeless):
    assert hopeless_after(repo, monkeypatch, calls) is hopeless


def test_a_fallback_may_be_another_model_of_the_same_executor(repo):
    with_executor(
        repo, 'if request.model == "big": return AgentResult(ok=False, failure="limit", resets_at=time.time() + 9999)'
    )
    repo.configure(model="big", fallback="small", agents={"small": {"model": "small"}})
    assert repo.loop("--until=1m")["a"]["outcome"] == "merged"


@pytest.mark.slow
def test_a_source_that_is_unavailable_is_waited_for(repo, agent):
    add_preset(repo, SOURCE.format(times=1, retry_after=None))
    report = repo.json("loop")
    assert (repo.landed(), agent.roles()) == (["a"], ["implement", "review"])
    assert all("the run waits for it" in text for text in report["notices"]) and report["notices"]


@pytest.mark.parametrize(("retry_after", "timeout"), [(None, 0.5), (3600, 600)])
def test_but_only_within_the_runs_bounds(repo, retry_after, timeout):
    add_preset(repo, SOURCE.format(times=99, retry_after=retry_after))
    repo.configure(timeout=timeout)
    assert "503" in repo.bucket("loop", code=2).stderr


@pytest.mark.slow
def test_a_rough_night_lands_every_task_on_two_calls():
    assert rough_night(seed=1)["calls"] == 2 * TASKS
