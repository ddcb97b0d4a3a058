"""What holds for Claude Code, Codex, opencode and Gemini CLI alike."""

import re

import pytest

from tests.support.helpers import eventually, require
from tests.support.playback import TOKENS, Fill, Refuse, Run, Say, Stall, Use

pytestmark = pytest.mark.slow
WRITE = Run("echo x >>a.txt")
only = lambda *names: pytest.mark.parametrize("any_agent", names, indirect=True)  # noqa: E731


@pytest.fixture(autouse=True)
def one_task(repo):
    repo.configure(review=False)
    repo.task("a")
    repo.commit()


def test_a_fix_and_a_second_ask_resume_their_sessions_and_each_token_is_counted_once(repo, playback, any_agent):
    repo.configure(review=True, verify=["test ! -e bad"])
    building = [Run("touch a.txt bad"), Say("I built the FIRST-DRAFT."), Run("rm bad"), Say("Fixed.")]
    playback.play(*building, Say("It is a GOOD-READ."), Say("**Verdict:** approve\n\nAnything else?"))

    report = repo.json("loop")

    task, (fix, review, second_ask) = report["tasks"][0], (playback.requests[number] for number in (2, 4, 5))
    assert (task["outcome"], task["attempts"], report["agent_calls"]) == ("merged", 1, 4)
    assert "FIRST-DRAFT" in fix and "touch a.txt bad" not in review
    assert second_ask.count("Review another agent") == 2 and second_ask.count("# The changes") == 1
    assert task["tokens"] == playback.answered * TOKENS
    dollars_each = {"claude": 0.005, "opencode": 0.00375}.get(any_agent)
    assert task["cost_usd"] == (dollars_each and pytest.approx(playback.answered * dollars_each))


@only("claude", "codex")
def test_structured_replies(repo, playback, any_agent):
    repo.configure(review=True)
    criteria = [{"criterion": "It is done", "met": True, "evidence": "I read a.txt"}]
    review = {
        "verdict": "approve",
        "reason": "Fine",
        "criteria": criteria,
        "findings": [{"severity": "nit", "text": "x"}],
    }
    playback.play(WRITE, Fill({"outcome": "blocked", "summary": "Half.", "why_stopped": "Which currency?"}))
    assert repo.loop(code=1)["a"]["reason"] == "Which currency?"

    repo.bucket("retry", "a", "Euros")
    playback.play(Fill({"outcome": "done", "summary": "All of it.", "why_stopped": ""}), Fill(review))
    task = repo.loop()["a"]

    assert (task["outcome"], task["claimed"], task["criteria"]) == ("merged", "All of it.", criteria)
    assert "why_stopped" in playback.requests[0] and "severity" in playback.requests[-1]


@only("claude", "codex")
def test_a_question_in_text_counts_although_a_form_was_asked_for(repo, playback, any_agent):
    playback.play(WRITE, Say("**BLOCKED:** Which currency?\n\nThanks!"))
    assert "Which currency?" in repo.loop(code=1)["a"]["reason"]


def test_a_question_counts_although_a_tool_call_follows_it(repo, playback, any_agent):
    playback.play(Run("touch a.txt", after_saying="BLOCKED: Which currency?"), Say("See above."))
    assert "Which currency?" in repo.loop(code=1)["a"]["reason"]


@only("claude", "codex", "opencode")
def test_a_subagents_requests_count_against_a_cap(repo, playback, any_agent):
    start = {
        "claude": [Use("Agent", {"description": "Part", "prompt": "Do it", "subagent_type": "general-purpose"})],
        "opencode": [Use("task", {"description": "Part", "prompt": "Do it", "subagent_type": "general"})],
        "codex": [Use("spawn_agent", {"task_name": "part", "message": "Do it", "fork_turns": "none"}, "collaboration")],
    }[any_agent]
    playback.play(*start, Run("sleep 1"))
    if any_agent == "codex":  # its parent would otherwise go on at once
        playback.answer_to = {"Implement the task": Use("wait_agent", {"timeout_ms": 60000}, "collaboration")}

    report = repo.json("loop", f"--max-tokens={int(4.5 * TOKENS)}")

    assert report["stopped"] == "budget" and playback.answered <= 7
    assert 4.5 * TOKENS < report["tasks"][0]["tokens"] <= playback.answered * TOKENS


@only("claude", "codex")
def test_a_session_that_is_gone_is_replaced_by_a_new_one(repo, playback, any_agent):
    repo.configure(verify=["rm -rf ~/.claude/projects ~/.codex/sessions ~/.codex/*.sqlite*; test ! -e bad"])
    playback.play(Run("touch a.txt bad"), Say("Built."), Run("rm bad"), Say("Fixed."))
    task = repo.loop()["a"]
    assert (task["outcome"], task["attempts"], task["tokens"]) == ("merged", 1, playback.answered * TOKENS)


def test_a_token_cap_ends_the_call_within_a_request_or_two(repo, playback, any_agent):
    playback.play(Run("echo x >>a.txt; sleep 0.5"))

    report = repo.json("loop", f"--max-tokens={int(2.5 * TOKENS)}")

    task = report["tasks"][0]
    assert (report["stopped"], task["outcome"], task["attempts"]) == ("budget", "waiting", 0)
    # Opencode records a request only once its tool has run, when the next may be on its way.
    assert playback.answered in ((3, 4) if any_agent == "opencode" else (3,))
    assert 3 * TOKENS <= task["tokens"] <= playback.answered * TOKENS


@only("claude", "opencode")
def test_slots_share_a_cost_cap(repo, playback, any_agent):
    repo.task("b")
    playback.play(Run('echo x >>"$BUCKET_TASK_ID.txt"; sleep 0.3'))
    report = repo.json("loop", "--max-cost=0.02")
    dollars_each, overshoot = (0.005, 1) if any_agent == "claude" else (0.00375, 2)
    assert (
        0.02
        <= report["cost_usd"]
        <= playback.answered * dollars_each + 1e-9
        <= 0.02 + 2 * overshoot * dollars_each + 1e-6
    )


@pytest.mark.parametrize("ending", ["timeout", "stop"])
def test_a_call_that_is_ended_is_not_free(repo, playback, any_agent, ending):
    silence = 20 if any_agent in ("opencode", "gemini") else 5  # these two are silent while they start
    repo.configure(idle_timeout=silence if ending == "timeout" else None, max_attempts=1)
    playback.play(Run("true"), Run("true"), Stall())
    until = ["--until=3s"] if ending == "timeout" else []
    run = repo.start("loop", *until)
    eventually(lambda: len(playback.requests) == 3, seconds=90)
    if ending == "stop":
        repo.bucket("stop", "--now")

    assert run.wait() == (130 if ending == "stop" else 0)
    task = repo.json("report")["tasks"][0]
    assert (task["tokens"], task["attempts"]) == (2 * TOKENS, 0)
    assert task["cost_usd"] == {"claude": 0.01, "opencode": 0.0075}.get(any_agent)


@only("claude")
def test_a_call_that_times_out_in_the_sandbox_still_names_its_price(repo, playback, any_agent):
    require("bwrap")
    repo.configure(sandbox="bubblewrap", timeout=6, max_attempts=1)
    playback.play(Run("sleep 100"))
    assert repo.loop(code=1)["a"]["cost_usd"] == 0.005


@only("claude", "codex", "gemini")
def test_an_outage_in_the_middle_of_a_call_is_waited_out(repo, playback, any_agent):
    repo.configure(max_attempts=1)
    playback.play(WRITE, Refuse(500), Say("Done."))

    report = repo.json("loop")

    task = report["tasks"][0]
    assert (task["outcome"], task["attempts"], task["tokens"]) == ("merged", 1, playback.answered * TOKENS)
    assert "cannot reach its model" in report["notices"][-1] and "echo x" in playback.requests[-1]


def limit_of_codex(kind):
    return Refuse(429, "usage_limit_reached", headers=(("x-codex-rate-limit-reached-type", kind),))


@pytest.mark.parametrize(
    ("any_agent", "step", "words"),
    [
        ("claude", Refuse(529, "overloaded_error"), "529"),
        ("claude", Refuse(400, "invalid_request_error", "Your credit balance is too low."), "Credit balance"),
        ("claude", Refuse(400, "invalid_request_error", "You have reached your specified API usage limits."), "limits"),
        ("codex", Refuse(503, "server_is_overloaded"), "at capacity"),
        ("codex", limit_of_codex("workspace_member_credits_depleted"), "out of credits"),
        ("codex", limit_of_codex("workspace_member_usage_limit_reached"), "spend cap"),
        ("opencode", Refuse(400, "invalid_request_error", "Your credit balance is too low."), "credit balance"),
        ("gemini", Refuse(503, message="The model is overloaded."), "overloaded"),
    ],
    indirect=["any_agent"],
)
def test_trouble_that_outlasts_the_run_is_named_and_uses_no_attempt(repo, playback, any_agent, step, words):
    playback.play(step)
    report = repo.json("loop", "--until=3s")
    assert (report["stopped"], report["tasks"][0]["attempts"], report["agent_calls"]) == ("budget", 0, 0)
    assert words in report["notices"][-1] and "logged in" not in str(report)


def test_an_api_that_never_answers_uses_no_attempt(repo, playback, any_agent):
    repo.configure(idle_timeout=12 if any_agent in ("opencode", "gemini") else 4, max_attempts=1)
    playback.play(Stall(), WRITE, Say("Done."))
    assert repo.loop()["a"]["outcome"] == "merged"


@only("claude", "codex")
@pytest.mark.parametrize("status", [400, 403])
def test_a_request_that_the_api_finds_wrong_uses_an_attempt(repo, playback, any_agent, status):
    repo.configure(max_attempts=1)
    playback.play(Refuse(status, "invalid_request_error", "There is no such model."))
    assert "no such model" in repo.loop(code=1)["a"]["reason"]


def test_the_log_tells_what_the_agent_said_and_ran_in_place_of_its_events(repo, playback, any_agent):
    playback.play(Run("echo x >a.txt; echo WHAT-IT | tr A-Z a-z", after_saying="Let me look."), Say("I wrote it."))
    repo.loop()

    text = repo.bucket("logs", "a", "--phase=implement").stdout

    parts = ["The prompt:", "Let me look.", "It ran:", "echo x >a.txt", "That gave:", "what-it", "I wrote it."]
    assert re.search(".*".join(map(re.escape, parts)), text, re.S) and '{"' not in text, text
    assert text.count("It ran:") == 1 and '{"' in repo.bucket("logs", "a", "--raw").stdout
