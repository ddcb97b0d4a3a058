"""The interview, the gate, and going on after the whole is rejected."""

import json
import os
import sys

import pexpect
import pytest

from bucket_core import AgentResult, BucketError
from bucket_core.ask.plan import Plan
from bucket_core.ask.plan_reply import read_plan
from tests.support.helpers import APPROVE, COMMIT, eventually, ever_on, wait_for

from .test_ask import PLAN, SHORT, built, task_id

ANCHOR, _, BUCKETS = PLAN.partition("\n\n")
MERGED = PLAN.replace("Part a", "Parts a and b").replace(
    '\n[[buckets]]\nid = "b"\ntitle = "Part b"\ndone = ["b works"]\n', ""
)
MERGED = MERGED.replace(', "b"]', "]")


def in_a_terminal(repo, *args):
    env = os.environ | {"TERM": "xterm", "NO_COLOR": "1"}
    return pexpect.spawn(sys.executable, ["-m", "bucket_core", *args], cwd=repo.path, env=env, encoding="utf-8")


def of_the_whole(code):
    return f'if [ "$BUCKET_TASK_ID" = ask ]; then {code}; else {APPROVE}; fi'


@pytest.mark.parametrize(
    "text",
    [
        f"Sure!\n```toml\n{PLAN}```\nRun it with:\n```sh\nbucket ask --plan plan.toml\n```",
        f"First:\n```toml\n{ANCHOR}\n```\nThen:\n```\n{BUCKETS}```",
        f"A draft:\n```toml\n{MERGED}```\nBetter:\n~~~toml\n{PLAN}~~~",
        f"Here it is.\n\n{PLAN}\nShall I go on?",
        f"As JSON:\n```json\n{Plan.parse(PLAN, '').model_dump_json()}\n```",
    ],
    ids=["second fence", "two halves", "second thoughts", "no fence", "json"],
)
def test_a_plan_is_found_in_its_reply(text):
    assert read_plan(AgentResult(ok=True, text=text)) == Plan.parse(PLAN, "")


def test_a_reply_without_a_plan_says_so():
    with pytest.raises(BucketError, match="no TOML"):
        read_plan(AgentResult(ok=True, text="I would rather not."))


@pytest.mark.slow
def test_typing_pasting_and_a_change_in_plain_words(repo, agent):
    agent.on(
        implement=SHORT,
        interview='grep -q "^A:" "$PROMPT" || printf "**1. Why?**\\n- Speed?\\n\\n**2. Who?**\\n\\n**3. When?**"',
    )
    (agent.folder / "plan").write_text(PLAN)
    (agent.folder / "merged").write_text(MERGED)
    agent.on(plan='grep -q "^> merge 2 and 3" "$PROMPT" && cat "$here/merged" || cat "$here/plan"')
    terminal = in_a_terminal(repo, "ask", "A test timer")
    typed = [
        ("Answer 1:", "\x1b[200~CI is slow.\rVery slow.\x1b[201~\r"),
        ("Answer 2:", "Me.\rAnd my team.\r"),
        ("Answer 3:", "Tday\x1b[D\x1b[D\x1b[Do\r"),
        (r"(?s)3\. b .*\[c\]ancel", "looks good\r"),
        (r"(?s)good.*\[c\]ancel", "merge 2 and 3\r"),
        (r"(?s)Parts a and b.*\[c\]ancel", "a\r"),
    ]
    for prompt, keys in typed:
        terminal.expect(prompt)
        terminal.send(keys)
    terminal.read()

    assert (terminal.wait(), built(repo), agent.roles().count("plan")) == (0, "apz", 2)
    prompt = agent.calls(role="plan")[0].prompt
    assert "Why? - Speed?\nA: CI is slow.\nVery slow.\nQ: Who?\nA: Me.\nAnd my team.\nQ: When?\nA: Today\n" in prompt


def test_what_is_typed_ahead_approves_nothing_and_ctrl_c_names_the_plan(repo, agent):
    (agent.folder / "plan").write_text(PLAN)
    agent.on(interview="echo '1. Why?'", plan=f'{wait_for("typed")}; cat "$here/plan"')
    terminal = in_a_terminal(repo, "ask", "A test timer")
    terminal.expect("Answer 1:")
    terminal.send("\r")
    eventually(lambda: agent.calls(role="plan"))
    terminal.sendline("y")
    terminal.expect("y\r\n")
    (agent.folder / "typed").touch()
    terminal.expect(r"\[c\]ancel")
    terminal.send("ok\r")
    terminal.expect(r"(?s)Type `a` to approve.*\[c\]ancel")
    terminal.sendintr()
    assert "To build it: bucket ask --plan" in terminal.read() and agent.roles() == ["interview", "plan"]


def test_a_change_without_a_terminal_leaves_the_file_and_builds_nothing(repo, agent):
    file = repo.write("../plan.toml", f'interview = [["Why?", "CI is slow"]]\n{PLAN}')
    agent.replies(plan=MERGED)
    plan = repo.json("ask", "--plan", str(file), "merge 2 and 3")["plan"]
    assert [answer for _, answer in plan["interview"]] == ["CI is slow", "merge 2 and 3"] and len(plan["buckets"]) == 3
    assert "Part b" in agent.calls()[0].prompt and "Part b" in file.read_text()
    repo.bucket("ask", "--plan", str(file), "merge 2 and 3", "--approve", code=2)
    assert agent.roles() == ["plan"]


def test_the_interview_is_never_skipped_and_a_failed_plan_keeps_its_answers(repo, agent):
    agent.replies(interview="Sounds great.", plan="No.")
    said = repo.bucket("ask", "A test timer", stdin="CI is slow\n", code=3).stderr
    assert "1. What is the real goal" in said and "bucket ask 'A test timer'" in said

    agent.replies(plan=PLAN)
    drafted = json.loads(repo.bucket("ask", "a test timer", "--json").stdout)

    assert drafted["plan"]["interview"][0][1] == "CI is slow" and agent.roles().count("interview") == 1
    repo.bucket("ask", "a test timer")
    assert agent.roles().count("interview") == 2


@pytest.mark.parametrize("rung", ["full", "sequential", "inline"])
def test_the_judges_edits_do_not_land(repo, agent, build, rung):
    repo.write("node_modules/.gitignore", "*\n")
    agent.on(
        judge=f"test -e p.txt && {APPROVE}; echo judged >p.txt; touch scratch node_modules/x; ({COMMIT}) >/dev/null 2>&1; true"
    )
    assert build("--rung", rung)["verdict"] == "serves the anchor" and not (repo.path / "node_modules/x").exists()
    assert (
        repo.read("p.txt") == "p\n" and not (repo.path / "scratch").exists() and "scratch" not in ever_on(repo, "main")
    )


def test_nor_do_they_land_with_a_fix(repo, agent, build):
    agent.on(
        task_id("a"),
        judge=f'test -e fixed && {APPROVE} || {{ touch scratch; echo "VERDICT: reject"; }}',
        fix="touch fixed",
    )
    build()
    assert "fixed" in ever_on(repo, "main") and "scratch" not in ever_on(repo, "main")


@pytest.mark.parametrize("changes", [True, False])
@pytest.mark.slow
def test_going_on_after_the_whole_is_rejected(repo, agent, build, changes):
    agent.on(judge=of_the_whole("echo 'It has no totals.'; echo 'VERDICT: reject it is not enough'"))
    build(code=1)
    report = repo.bucket("ask", "--report").stdout
    assert "It has no totals." in report and 'bucket ask --resume "your advice"' in report

    agent.on(
        implement="touch totals" if changes else "true",
        judge=of_the_whole(f'grep -q "Per file" "$PROMPT" && {APPROVE}'),
    )
    resumed = repo.json("ask", "--resume", "Per file")["ask"]

    assert (resumed["verdict"], resumed["halt"], len(repo.landed())) == ("serves the anchor", None, 4 + changes)
    repair = agent.calls(role="implement")[4:]
    assert len(repair) == 1 and "It has no totals." in repair[0].prompt and "Per file" in repair[0].prompt
    assert ("repair-1" in repo.bucket("ask", "--report").stdout) == changes


@pytest.mark.slow
def test_an_edited_plan_gets_a_repair_of_its_own(repo, agent, build):
    agent.on(judge=of_the_whole("echo 'VERDICT: reject'"), implement='touch "$BUCKET_TASK_ID"')
    for plan in (PLAN, PLAN.replace("Part z", "Part z, again")):
        repo.write("../plan.toml", plan)
        build(code=1)
        repo.bucket("ask", "--resume", "Do better", code=1)
    assert sum(call.task.endswith("repair-1") for call in agent.calls(role="implement")) == 2


def test_a_whole_without_a_verdict_is_no_success(repo, agent, build):
    agent.on(judge=of_the_whole("echo Hmm."))
    assert "asked twice" in build(code=3)["halt"]["question"] and len(agent.calls("ask")) == 2
    agent.on(judge=APPROVE)
    assert repo.json("ask", "--resume")["ask"]["verdict"] == "serves the anchor"


def test_an_edited_plan_keeps_what_its_landed_buckets_reported(repo, agent, build):
    agent.on(
        task_id("p"), implement="touch p.txt; echo 'Sure! All done.'; echo 'I wrote the timer.'; echo 'DECISION: Text'"
    )
    agent.replies(task_id("z"), implement="BLOCKED: Which?")
    build(code=3)
    repo.write("../plan.toml", PLAN.replace("Part z", "Part z, in seconds"))
    entry = build()["entries"]["p"]
    assert (entry["built"], entry["notes"]) == ("I wrote the timer.", [["DECISION", "Text"]])


@pytest.mark.slow
def test_a_bucket_that_runs_out_of_time_after_making_progress_goes_on(repo, agent, build):
    repo.configure(idle_timeout=0.7)
    agent.on(task_id("a"), implement="test -e a.txt || { touch a.txt; sleep 30; }")
    assert build()["halt"] is None and len(agent.calls(task_id("a"), "implement")) == 2
