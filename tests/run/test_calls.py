"""No call is wasted: what agents are told, when they stop, and who is called next."""

import re
from pathlib import Path

import pytest

from bucket_core.model.state import Policy
from bucket_core.rules import attempts
from bucket_core.system.excerpt import excerpt
from tests.support.helpers import APPROVE, WRITE, add_preset, hook, in_queue, require

APPEND = "echo x >>a.txt"
NOISE = "seq -f 'noise %g' 200000"
SESSIONS = """
import json, os
@hookimpl
def bucket_execute(request):
    with open(os.path.expanduser("~/calls"), "a") as log:
        print(request.role, request.model, request.session, file=log)
    if request.session and os.path.exists(os.path.expanduser("~/forgetful")):
        return AgentResult(ok=False, text="no such session", cost_usd=os.path.getsize(os.path.expanduser("~/forgetful")))
    with open(request.cwd / "a.txt", "a") as file:
        file.write("x\\n")
    if os.path.exists(os.path.expanduser("~/slow")):
        os.remove(os.path.expanduser("~/slow"))
        return AgentResult(ok=False, failure="timeout", session="stuck", tokens=1)
    return AgentResult(ok=True, session=f"of-{request.role}", tokens=1)
"""


@pytest.fixture(autouse=True)
def one_task(repo):
    repo.task("a")
    repo.commit()


@pytest.mark.parametrize("where", [str, in_queue], ids=["slot", "queue"])
@pytest.mark.slow
def test_a_fix_is_told_what_failed_and_where_the_rest_is(repo, agent, where):
    output = f"printf '\\033[31mFIRST\\033[0m\\n'; seq 200; echo 'FAILED test_rounding'; {NOISE}; echo LAST"
    repo.configure(verify=[where(f"test ! -e a.txt || {{ {output}; exit 1; }}")], max_attempts=1)
    repo.loop(code=1)

    prompt = agent.calls(role="fix")[0].prompt
    assert all(f"> {line}\n" in prompt for line in ("FIRST", "FAILED test_rounding", "LAST"))
    assert "\x1b" not in prompt and len(prompt) < 8000
    assert "one turn only" in prompt and "If a test contradicts the task, stop and say so" in prompt
    assert "noise 199000\n" in Path(re.search(r"All of that output is in (.*)", prompt)[1]).read_text()


@pytest.mark.slow
def test_output_that_is_too_long_loses_whole_lines(repo, agent):
    repo.configure(verify=["test ! -e a.txt || { seq -f 'whole-%07g-line' 170000; exit 1; }"], max_attempts=1)
    repo.loop(code=1)
    lines = (repo.path / ".git/bucket/logs/failures/a.log").read_text().splitlines()[1:]
    assert [line for line in lines if len(line) != len("whole-0000001-line")] == ["[...]"]


def test_a_confined_agent_can_read_that_log(repo, agent):
    require("bwrap")
    fix = 'cat "$(sed -n "s/All of that output is in //p")" | grep -q "^250$" && rm bad'
    script = f"case $BUCKET_ROLE in implement) touch a.txt bad;; fix) {fix};; esac"
    repo.configure(sandbox="bubblewrap", review=False, max_attempts=1, command={"run": ["sh", "-c", script]})
    repo.configure(verify=["test ! -e bad || { seq 500; exit 1; }"])
    assert repo.loop()["a"]["outcome"] == "merged"


def test_the_log_of_an_earlier_failure_is_not_named(repo, agent):
    repo.configure(verify=["test ! -e bad"], max_attempts=2)
    agent.on(implement=f"{APPEND}; touch bad", fix="rm bad", review="echo 'VERDICT: reject no'")
    repo.loop(code=1)
    assert "All of that output" not in agent.calls(role="implement")[1].prompt


def test_a_fix_is_told_the_failing_tests_of_a_junit_file(repo, agent):
    report = '<testsuite><testcase classname="shop" name="rounding"><failure/></testcase></testsuite>'
    repo.configure(
        verify=[{"run": f"test ! -e a.txt || ! echo '{report}' >junit.xml", "junit": "junit.xml"}], max_attempts=1
    )
    repo.loop(code=1)
    assert "Failing tests: shop::rounding" in agent.calls(role="fix")[0].prompt


def test_an_excerpt_names_the_failing_tests_and_drops_redrawn_lines():
    assert excerpt("10%\r100%\r\nok", ["::b", "m::a"]) == "Failing tests: b, m::a\n100%\nok"


def test_an_agent_with_nothing_to_do_costs_one_call_and_the_report_offers_both_ways_on(repo, agent):
    agent.replies(implement="That is there already.")
    repo.loop(code=1)
    report = repo.bucket("report").stdout
    assert all(text in report for text in ("there already", "$ bucket retry a", "$ bucket close a"))
    assert agent.roles() == ["implement"]


def test_a_question_is_not_offered_close(repo, agent):
    agent.replies(implement="- **Blocked:** Which port?\n\nThanks!")
    assert repo.loop(code=1)["a"]["alternatives"] == []


@pytest.mark.parametrize(("verify", "second"), [("true", "review"), ("test ! -e a.txt", "fix")])
@pytest.mark.slow
def test_an_attempt_that_changes_nothing_is_the_last(repo, agent, verify, second):
    repo.configure(verify=[verify], max_attempts=5)
    agent.on(implement=f"{WRITE}; echo 'It is right as it is.'", review="echo 'VERDICT: reject no header'")
    assert "changed nothing. It said:\nIt is right as it is." in repo.loop(code=1)["a"]["reason"]
    assert agent.roles() == ["implement", second] * 2

    repo.bucket("retry", "a")
    repo.loop(code=1)
    assert agent.roles() == ["implement", second] * 4


def test_work_that_an_agent_finished_before_it_crashed_gets_all_its_attempts(repo, agent):
    agent.on(implement=f'{WRITE}; ! mkdir "$here/crashed"', review="echo 'VERDICT: reject no header'")
    assert repo.loop(code=1)["a"]["attempts"] == 3


@pytest.mark.parametrize("hooked", [False, True])
@pytest.mark.slow
def test_a_call_that_runs_out_of_time_after_making_progress_uses_no_attempt(repo, agent, hooked):
    repo.configure(idle_timeout=0.7, max_attempts=1)
    repo.commit()
    finished = "test $(wc -l <a.txt) -ge 3"
    if hooked:  # half-done work is then refused, and waits on the shelf
        hook(repo, "pre-commit", f"test ! -e a.txt || {finished}")
    agent.on(implement=f"{APPEND}; {finished} || sleep 30")
    task = repo.loop()["a"]
    assert (task["outcome"], task["attempts"]) == ("merged", 1)
    assert ["ran out of time" in call.prompt for call in agent.calls(role="implement")] == [False, True, True]


def test_an_empty_commit_is_no_progress(repo, agent):
    repo.configure(idle_timeout=0.7, max_attempts=1)
    agent.on(implement="git commit -q --allow-empty -m Thinking; sleep 30")
    assert (repo.loop(code=1)["a"]["attempts"], len(agent.calls())) == (1, 1)


def test_endless_progress_lets_others_go_first_and_ends_at_the_runs_bounds(repo, agent):
    repo.configure(idle_timeout=0.5, max_passes=2, jobs=1)
    repo.task("b")
    agent.on(implement=f"{APPEND}; sleep 30")
    report = repo.json("loop")
    assert (report["stopped"], report["tasks"][0]["attempts"]) == ("budget", 0)
    assert [call.task for call in agent.calls()] == ["a", "b"]


def test_endless_progress_ends_without_them_too(repo, agent, monkeypatch):
    from bucket_core import run_loop

    monkeypatch.setattr(attempts, "MOST_EXTENSIONS", 1)
    repo.configure(idle_timeout=0.5, max_attempts=1)
    agent.on(implement=f"{APPEND}; sleep 30")
    assert (run_loop(repo.project()).tasks[0].outcome, len(agent.calls())) == ("blocked", 2)


def calls_with_sessions(repo, **settings):
    add_preset(repo, SESSIONS)
    repo.configure(review=False, verify=["test ! -e a.txt"], **settings)
    repo.loop(code=1)
    return (Path.home() / "calls").read_text().splitlines()


def test_a_fix_resumes_the_session_and_a_new_attempt_does_not(repo):
    assert calls_with_sessions(repo, max_attempts=2) == ["implement None None", "fix None of-implement"] * 2


def test_another_agent_does_not_get_the_session(repo):
    assert calls_with_sessions(repo, max_attempts=1, roles={"fix": {"model": "big"}})[1] == "fix big None"


def test_a_session_that_the_agent_has_lost_costs_no_attempt(repo):
    (Path.home() / "forgetful").touch()
    assert calls_with_sessions(repo, max_attempts=1)[1:] == ["fix None of-implement", "fix None None"]


def test_a_resumed_call_that_cost_something_is_a_failure_like_any_other(repo):
    (Path.home() / "forgetful").write_text("$")
    assert calls_with_sessions(repo, max_attempts=1)[1:] == ["fix None of-implement"]


def test_a_session_that_ran_out_of_time_is_not_resumed(repo):
    (Path.home() / "slow").touch()
    assert calls_with_sessions(repo, max_attempts=1)[:2] == ["implement None None"] * 2


def test_later_attempts_escalate_and_the_reviewer_stays(repo, agent):
    repo.configure(escalate=["big", "huge"], agents={"big": {"model": "b"}, "huge": {"model": "h"}}, max_attempts=4)
    note = 'echo "$BUCKET_ROLE:$BUCKET_MODEL" >>"$here/models"'
    agent.on(
        implement=f"{note}; {WRITE}", review=f'{note}; grep -q :h "$here/models" && {APPROVE} || echo "VERDICT: reject"'
    )
    assert repo.loop()["a"]["attempts"] == 3
    assert (agent.folder / "models").read_text().split()[::2] == ["implement:", "implement:b", "implement:h"]
    assert set((agent.folder / "models").read_text().split()[1::2]) == {"review:"}


@pytest.mark.parametrize(("chosen", "builders"), [(None, [None, *"bhh"]), ("b", list("bhhh")), ("h", list("hhhh"))])
def test_escalation_goes_only_upwards(repo, chosen, builders):
    policy = Policy.of(repo.project().config.model_copy(update={"escalate": ["b", "h"]}), chosen)
    assert [policy.builder(chosen, failures) for failures in range(4)] == builders


def test_a_reviewers_failure_does_not_escalate(repo, agent):
    repo.configure(escalate=["big", "huge"], agents={"big": {"model": "b"}, "huge": {"model": "h"}})
    agent.on(implement='echo "m$BUCKET_MODEL" >>a.txt', review='! mkdir "$here/crashed" && echo "VERDICT: reject"')
    repo.loop(code=1)
    assert repo.git("show", "bucket/a:a.txt").split() == ["m", "mb"]


def test_an_unknown_agent_to_escalate_to_is_found_at_the_start(repo, agent):
    repo.configure(escalate="bigg")
    assert "no executor `bigg`" in repo.bucket("loop", code=2).stderr and agent.calls() == []
