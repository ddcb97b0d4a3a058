"""No task is blamed for its surroundings."""

import json
import random
import threading

import pytest

from bucket_core.verify.turns import Turns
from tests.support.helpers import WRITE, eventually, hook, in_queue, lines_in, outcomes, wait_for

DOWN = "test ! -e {}/down"


@pytest.mark.slow
def test_a_suite_that_needs_one_port_costs_no_call(repo, agent):
    port = f"{agent.folder}/port"
    # The first to get the port holds it until another has failed to.
    others = f"test ! -e a.txt -a ! -e b.txt -a ! -e c.txt || until test -e {port}.refused; do sleep 0.02; done"
    repo.configure(
        verify=[f"mkdir {port} || {{ echo . >>{port}.refused; exit 1; }}; {others}; sleep 0.15; rmdir {port}"]
    )
    for name in "abcdef":
        repo.task(name)

    report = repo.json("loop")

    assert {(task["outcome"], task["attempts"]) for task in report["tasks"]} == {("merged", 1)}
    assert len(agent.calls()) == 12
    (notice,) = report["notices"]
    assert "one at a time" in notice
    assert len(lines_in(agent.folder / "port.refused")) <= 2, "only the first three ever meet"


def test_an_agents_ignored_leftovers_cost_no_call(repo, agent):
    repo.configure(verify=["test ! -e server.pid || ! ls a.txt"])
    repo.write(".gitignore", "*.pid\n")
    repo.task("a")
    repo.commit()
    agent.on(implement=f"{WRITE}; touch server.pid")

    repo.loop()

    assert agent.roles() == ["implement", "review"]


def test_all_that_runs_at_once_has_a_slot_of_its_own(repo, agent):
    note = f'echo "$BUCKET_SLOT $PWD" >>{agent.folder}/slots'
    repo.configure(setup=[note], verify=[note])
    for name in "abc":
        repo.task(name)
    agent.on(implement=f'{note}; touch "$here/$BUCKET_TASK_ID"; {"; ".join(map(wait_for, "abc"))}; {WRITE}')

    repo.loop()

    assert sorted(line.split()[0] for line in set(lines_in(agent.folder / "slots"))) == ["0", "1", "2", "3"]


@pytest.mark.parametrize("where", ["slot", "queue", "setup"])
@pytest.mark.slow
def test_an_outage_is_waited_out(repo, agent, where):
    check = DOWN.format(agent.folder)
    repo.configure(
        **{"slot": {"verify": [check]}, "queue": {"verify": [in_queue(check)]}, "setup": {"setup": [check]}}[where]
    )
    repo.task("a")
    agent.on(implement=f'{WRITE}; touch "$here/down"')
    run = repo.start("loop", "--json")

    eventually(lambda: "fails on the base too" in run.stderr.readline())
    (agent.folder / "down").unlink()

    (task,) = json.loads(run.communicate()[0])["tasks"]
    assert (task["outcome"], task["attempts"], agent.roles()) == ("merged", 1, ["implement", "review"])


@pytest.mark.parametrize("bound", ["until", "timeout"])
@pytest.mark.slow
def test_an_outage_that_outlasts_the_run_halts_it_and_the_next_goes_on(repo, agent, bound):
    repo.configure(jobs=2, verify=[f"{DOWN.format(agent.folder)} || {{ echo no database; false; }}"], max_attempts=1)
    repo.configure(timeout=3 if bound == "timeout" else None)
    for name in "abcd":
        repo.task(name)
    agent.on(implement=f'{WRITE}; touch "$here/down"')

    report = repo.json("loop", *(["--until=4s"] if bound == "until" else []), code=3)

    assert "no database" in report["reason"]
    assert {(task["outcome"], task["attempts"]) for task in report["tasks"]} == {("waiting", 0)}
    assert agent.roles() == ["implement"] * 2
    (agent.folder / "down").unlink()
    agent.on(implement=WRITE)
    repo.configure(timeout=None)
    assert set(outcomes(repo.loop()).values()) == {"merged"}
    assert len(agent.calls()) == 8


@pytest.mark.slow
def test_a_commit_hook_that_meets_an_outage_uses_no_attempt(repo, agent):
    repo.configure(verify=[DOWN.format(agent.folder)], max_attempts=1)
    repo.task("a")
    repo.commit()
    hook(repo, "pre-commit", DOWN.format(agent.folder))
    agent.on(implement=f'test -e a.txt || {{ {WRITE}; touch "$here/down"; }}')
    run = repo.start("loop")

    eventually(lambda: "fails on the base too" in run.stderr.readline())
    (agent.folder / "down").unlink()

    assert (run.wait(), repo.landed()) == (0, ["a"])


def test_stop_ends_the_wait_for_an_outage(repo, agent):
    repo.configure(verify=[DOWN.format(agent.folder)])
    repo.task("a")
    agent.on(implement=f'{WRITE}; touch "$here/down"')
    run = repo.start("loop")
    eventually(lambda: "fails on the base too" in run.stderr.readline())

    repo.bucket("stop")

    assert (run.wait(60), agent.roles()) == (130, ["implement"])


def test_an_outage_that_ends_while_the_base_is_tried_blames_nobody(repo, agent):
    runs = f"{agent.folder}/runs"
    repo.configure(verify=[f"test ! -e a.txt || {{ echo . >>{runs}; test $(wc -l <{runs}) -gt 2; }}"])
    repo.task("a")

    repo.loop()

    assert agent.roles() == ["implement", "review"]


def test_a_failure_that_names_the_change_is_not_tried_a_third_time(repo, agent):
    repo.configure(verify=[f"ls | grep txt >>{agent.folder}/runs || echo base >>{agent.folder}/runs; ! ls a.txt"])
    repo.task("a")
    agent.on(fix="echo 'BLOCKED: How?'")

    repo.loop(code=1)

    assert lines_in(agent.folder / "runs") == ["base", "a.txt", "a.txt", "base"]


@pytest.mark.parametrize("seed", range(5))
def test_a_turn_alone_never_has_company(seed):
    rng, turns, running, seen = random.Random(seed), Turns(threading.Event()), [], []

    def verify(wishes):
        for alone in wishes:
            with turns.take(alone) as turn, turns.take(alone):
                running.append(alone)
                threading.Event().wait(0.001)
                seen.append((alone, len(running), turn))
                running.pop()

    threads = [threading.Thread(target=verify, args=([rng.random() < 0.3 for _ in range(30)],)) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    assert {(count, turn.had_company) for alone, count, turn in seen if alone} == {(1, False)}
    assert {turn.had_company for _, count, turn in seen if count > 1} == {True}


@pytest.fixture
def blocked(repo, agent):
    for name in ("a", "b", "2"):
        repo.task(name, status="in-progress/blocked")
    repo.task("3", status="closed/done")
    repo.task("mine", status="in-progress/blocked", autonomy="human-only")


@pytest.mark.parametrize(
    ("words", "retried", "answer"),
    [
        (["a", "b"], "ab", None),
        (["a", "2"], "2a", None),
        (["a", "b", "Use commas"], "ab", "Use commas"),
        (["a", "3"], "a", "3"),
        (["a", "--answer", "b"], "a", "b"),
        (["--all"], "2ab", None),
        (["--all", "Use commas"], "2ab", "Use commas"),
    ],
)
def test_retry_takes_several_tasks_or_all(repo, agent, blocked, words, retried, answer):
    repo.bucket("retry", *words)
    repo.loop()

    calls = agent.calls(role="implement")
    assert "".join(sorted(call.task for call in calls)) == retried
    assert {call.prompt.partition("told you since\n\n```\n")[2].partition("\n")[0] or None for call in calls} == {
        answer
    }


@pytest.mark.parametrize("words", [["a", "mine", "b"], ["a", "nothing", "b"], ["--all", "a"], []])
def test_retry_changes_nothing_if_it_cannot_do_it_all(repo, blocked, words):
    repo.bucket("retry", *words, code=2)
    assert repo.status_of("a") == "in-progress/blocked"
