"""Claude Code's tools, logins and slash commands."""

import json
import subprocess
import sys

import pytest

from bucket_core import read_report, run_status
from tests.ask.test_ask import PLAN
from tests.support.playback import TOKENS, Fill, Run, Say, Use

pytestmark = pytest.mark.slow
MCP_SERVER = """
import json, sys
tools = [{"name": "look", "description": "Look", "inputSchema": {"type": "object"}}]
answers = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "x", "version": "1"}},
    "tools/list": {"tools": tools},
    "tools/call": {"content": [{"type": "text", "text": "ANSWER-OF-" + sys.argv[1]}]},
}
for message in map(json.loads, sys.stdin):
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": answers.get(message["method"], {})}), flush=True)
"""
WRITE = Run("echo x >a.txt")


@pytest.fixture(autouse=True)
def one_task(repo, playback, claude):
    repo.configure(review=False)
    repo.task("a")
    repo.commit()


def in_claude_code(repo, command):
    done = subprocess.run(
        ["claude", "-p", "--output-format=json"], input=command, cwd=repo.path, text=True, capture_output=True
    )
    return json.loads(done.stdout)


def test_it_has_the_users_tools_but_for_those_that_need_a_person_or_a_later_turn(repo, playback):
    def server(name):
        return {name: {"command": sys.executable, "args": ["-c", MCP_SERVER, name]}}

    repo.write(".mcp.json", json.dumps({"mcpServers": server("shared") | server("guarded")}))
    repo.write("../home/.claude.json", json.dumps({"projects": {str(repo.path): {"mcpServers": server("local")}}}))
    repo.write("../home/.claude/settings.json", json.dumps({"permissions": {"ask": ["mcp__guarded"]}}))
    repo.write(".claude/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: d\nallowed-tools: Read\n---\nSKILL-TEXT")
    uses = [Use(f"mcp__{name}__look", {}) for name in ("shared", "local", "guarded")]
    playback.play(
        *uses, Use("Skill", {"skill": "tidy"}), Use("WebSearch", {"query": "pytest"}), Say("-"), WRITE, Say("Done.")
    )

    report = repo.json("loop")

    seen = playback.requests[-1]
    assert [text in seen for text in ("ANSWER-OF-shared", "ANSWER-OF-local", "ANSWER-OF-guarded")] == [
        True,
        True,
        False,
    ]
    assert "SKILL-TEXT" in seen and "Web search results" in seen
    assert not any(tool in playback.requests[0] for tool in ("ScheduleWakeup", "CronCreate", "run_in_background"))
    assert [text.split(",")[0] for text in report["notices"][1:]] == [
        "Claude Code denied its agent a use of mcp__guarded__look"
    ]


def test_its_first_result_is_not_its_last_if_the_user_turns_the_background_on(repo, playback):
    repo.write("../home/.claude/settings.json", json.dumps({"env": {"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "0"}}))
    later = Run("sleep 5; echo 2 >second.txt", (("run_in_background", True),))
    playback.play(WRITE, later, Say("I will finish when it reports."), Say("All finished."))
    task = repo.loop()["a"]
    assert task["files"] == ["a.txt", "second.txt"] and task["claimed"].startswith("All finished.")


@pytest.mark.parametrize("last", [Say("Done."), Fill({"outcome": "done", "summary": "Done.", "why_stopped": ""})])
def test_a_reply_that_reaches_the_cap_is_not_thrown_away(repo, playback, last):
    playback.play(WRITE, last)
    assert repo.loop("--max-cost=0.008")["a"]["outcome"] == "merged"


def test_a_reply_that_is_cut_off_as_it_reaches_the_cap_is_no_reply(repo, playback):
    playback.play(WRITE, Say("That is the first part. Next I will", stop_reason="max_tokens"))
    assert repo.loop("--max-cost=0.008")["a"]["outcome"] == "waiting"


def test_a_form_that_it_cannot_fill_in_is_not_taken_for_done(repo, playback):
    playback.play(WRITE, Fill({"outcome": "blocked", "why_stopped": ["Which currency?"]}))
    assert "Which currency?" in repo.loop(code=1)["a"]["reason"]


def test_output_tokens_count_as_it_works_and_the_log_has_no_pieces_of_answers(repo, playback):
    playback.play(Run("sleep 0.5"))
    repo.loop(f"--max-tokens={2 * TOKENS - 10}")
    assert playback.answered == 2 and "stream_event" not in repo.bucket("logs", "a").stdout


@pytest.mark.parametrize(
    ("variables", "settings", "named"),
    [
        ({"ANTHROPIC_AUTH_TOKEN": "dummy"}, {}, "ANTHROPIC_AUTH_TOKEN"),
        ({}, {"apiKeyHelper": "echo dummy"}, "apiKeyHelper"),
        ({}, {"env": {"ANTHROPIC_API_KEY": "dummy"}}, "ANTHROPIC_API_KEY from"),
        ({}, {}, None),
    ],
)
def test_every_metered_login_gets_a_notice(repo, playback, monkeypatch, variables, settings, named):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    for name, value in {"CLAUDE_CODE_OAUTH_TOKEN": "dummy", **variables}.items():
        monkeypatch.setenv(name, value)
    repo.write("../home/.claude/settings.json", json.dumps(settings))
    playback.play(WRITE, Say("Done."))
    notices = repo.json("loop")["notices"]
    assert [named in text and "billed by the token" in text for text in notices] == ([True] if named else [])


@pytest.mark.parametrize("handed_over", [True, False])
def test_the_slash_command_on_a_token_login(repo, playback, monkeypatch, handed_over):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    for name in ("CLAUDE_CODE_OAUTH_TOKEN", "BUCKET_CLAUDE_TOKEN")[: 1 + handed_over]:
        monkeypatch.setenv(name, "dummy-token")
    repo.bucket("init", "--claude-code")
    repo.commit()
    playback.play(Run("bucket loop --detach && bucket status --wait 100"), Run("env >a.txt"), Say("Done."))

    in_claude_code(repo, "/bucket")

    run_status(repo.project(), 60)
    if handed_over:
        assert repo.landed() == ["a"] and "dummy-token" not in repo.read("a.txt")
    else:
        assert "export the same token as BUCKET_CLAUDE_TOKEN" in read_report(repo.project()).reason


def test_the_ask_command_needs_no_permission_and_its_plan_keeps_the_interview(repo, playback, tmp_path):
    repo.bucket("init", "--claude-code")
    repo.configure(executor="command")
    repo.commit()
    file = tmp_path.parent.joinpath("/tmp", f"bucket-plan-{tmp_path.parent.name}-{id(repo)}.toml")
    write = Use("Write", {"file_path": str(file), "content": f'interview = [["Why?", "CI is slow"]]\n{PLAN}'})
    steps = [f"bucket ask --plan {file} --approve --detach", "bucket status --wait 100", "bucket ask --report"]
    playback.play(write, *map(Run, steps), Say("Built."))
    try:
        assert in_claude_code(repo, "/bucket-ask A test timer")["permission_denials"] == []
    finally:
        file.unlink(missing_ok=True)
    assert "serves the anchor" in playback.requests[-1] and "CI is slow" in repo.agent.calls()[0].prompt


def test_the_model_cannot_start_the_slash_commands_itself(repo, playback):
    repo.bucket("init", "--claude-code")
    playback.play(Say("Hello."))
    in_claude_code(repo, "Hello")
    assert "relay its report" not in playback.requests[0]


def test_it_interviews_plans_builds_and_judges_in_forms(repo, playback):
    buckets = [{"id": n, "title": n, "done": ["It works"], "depends_on": [], "prover": n == "p"} for n in "pqr"]
    plan = {"anchor": {"goal": "G", "decision": "D", "success": "S"}, "buckets": buckets}
    playback.play(Fill({"questions": ["For whom?"]}), Fill({"questions": []}), Fill(plan))
    drafted = json.loads(repo.bucket("ask", "A test timer", "--json", stdin="For me\n").stdout)
    assert drafted["plan"] == plan | {"interview": [["For whom?", "For me"]]}

    lists = {"decisions": ["Plain text"], "deviations": [], "follow_ups": []}
    built = Fill({"outcome": "done", "summary": "A part.", "why_stopped": "", **lists})
    judged = Fill(
        {"verdict": "approve", "reason": "", "criteria": [], "findings": [], "drift": "", "follow_ups": ["Charts"]}
    )
    playback.play(*[Run('touch "$BUCKET_TASK_ID"'), built, judged] * 3)
    build = repo.json("ask", "--plan", drafted["file"], "--approve", "-j1")["ask"]

    assert (build["verdict"], build["follow_ups"], len(repo.landed())) == ("serves the anchor", ["Charts"], 3)
    assert ["DECISION", "Plain text"] in build["entries"]["p"]["notes"]
