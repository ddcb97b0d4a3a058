import os
import shutil
import sys
from pathlib import Path

import pexpect
import pytest

from bucket_core import BucketError
from bucket_core.ask.plan import Plan
from tests.support.helpers import APPROVE, WRITE, add_preset, wait_for

PLAN = """\
[anchor]
goal = "Find {{ slow }} tests"
decision = "Which test to speed up"
success = "The slowest is named"
""" + "".join(
    f'\n[[buckets]]\nid = "{name}"\ntitle = "Part {name}"\ndone = ["{name} works"]\n{extra}\n'
    for name, extra in {"p": "prover = true", "a": "", "b": "", "z": 'depends_on = ["a", "b"]'}.items()
)
SHORT = 'n=${BUCKET_TASK_ID##*-}; echo $n >$n.txt; echo "Built $n"'


def task_id(name):
    return Plan.parse(PLAN, "").task_id(name)


def built(repo):
    return "".join(sorted(file.stem for file in repo.path.glob("?.txt")))


@pytest.mark.parametrize("git", [True, False])
@pytest.mark.slow
def test_the_whole_dialogue_from_an_empty_folder_to_a_verified_project(repo, agent, git):
    shutil.rmtree(repo.path), repo.path.mkdir(), repo.configure(verify=None)
    if git:
        repo.git("init", "-q", "-b", "main")
    agent.on(
        interview='grep -q "^A: Vague" "$PROMPT" && echo "1. Really, why?" || printf "1. Why?\\n2. For whom?\\n3. Limits?"'
    )
    agent.replies(plan=f"Here it is:\n```toml\n{PLAN}```")
    agent.on(
        implement=f"{SHORT}; echo 'DECISION: Used text, as it is simple'; printf 'test:\\n\\ttest -e p.txt\\n' >Makefile"
    )
    agent.on(judge="echo 'FOLLOW-UP: Add charts'; echo 'VERDICT: approve It names the slowest'")
    # The first edit breaks the plan, and the second fixes it and renames a bucket.
    edit = 'if grep -q nobody "$1"; then s=s/nobody/a/; else s=\'s/^    "a",/"nobody",/;s/Part z/Renamed/\'; fi; sed -i.bak "$s" "$1"'
    env = os.environ | {
        "EDITOR": str(repo.write("../editor", f"#!/bin/sh\n{edit}\n", executable=True)),
        "NO_COLOR": "1",
    }
    terminal = pexpect.spawn(sys.executable, ["-m", "bucket_core", "ask"], cwd=repo.path, env=env, encoding="utf-8")
    terminal.expect("Rung: full" if git else "Rung: inline")
    dialogue = [
        ("want built:", "A test timer"),
        ("3. Limits.*Answer 1:", "Vague"),
        ("Answer 2:", "Me"),
        ("Answer 3:", ""),
    ]
    dialogue += [("Really, why.*Answer 1:", "CI is slow"), (r"wave 1: a, b.*halts only.*\[c\]ancel", "")]
    for prompt, answer in [*dialogue, (r"\[c\]ancel", "e"), (r"unknown bucket.*\[c\]ancel", "e")]:
        terminal.expect(prompt), terminal.sendline(answer)
    terminal.expect(r"Renamed.*\[c\]ancel")
    assert agent.roles() == ["interview", "interview", "plan"] and built(repo) == ""
    terminal.sendline("a")
    report = terminal.read()
    assert (terminal.wait(), built(repo)) == (0, "abpz")
    for part in ("z Renamed: done: yes", "checked by: make test", "Used text", "serves the anchor", "Add charts"):
        assert part in report
    assert all("Find {{ slow }} tests" in c.prompt and "CI is slow" in c.prompt for c in agent.calls(role="implement"))
    repo.bucket("ask", "--save-follow-ups")
    assert repo.status_of("add-charts") == "planning/draft"


def test_without_a_terminal_nothing_is_built_and_an_invalid_plan_goes_back_once(repo, agent):
    (agent.folder / "plan.toml").write_text(PLAN)
    agent.on(
        plan='grep -q "cycle among" "$PROMPT" && s= || s=\'s/id = "a"/&\\ndepends_on = "z"/\'; sed "$s" "$here/plan.toml"'
    )
    shown = repo.bucket("ask", "A test timer", stdin="approve\n" * 9).stdout
    assert "--approve" in shown and agent.roles() == ["interview", "plan", "plan"]
    repo.bucket("ask", "--resume", code=2), repo.bucket("ask", "An idea", "--approve", code=2)
    agent.replies(plan="No.")
    assert "invalid plan twice" in repo.bucket("ask", "A test timer", code=3).stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("prover = true", "", "exactly one"),
        ('id = "b"', 'id = "a"', "same id"),
        ('done = ["a works"]', "done = []", "done"),
        ("prover = true", 'prover = true\ndepends_on = "a"', "built first"),
        ('goal = "', 'aim = "', "anchor.goal"),
    ],
)
def test_code_validates_a_plan(old, new, message):
    with pytest.raises(BucketError, match=message):
        Plan.parse(PLAN.replace(old, new), "plan")


def test_the_prover_runs_alone_and_a_wave_runs_side_by_side(repo, agent, build):
    for name in "ab":
        meet = f'touch "$here/{name}"; {wait_for("a")}; {wait_for("b")}'
        agent.on(task_id(name), implement=f"{meet}; test -e p.txt && {SHORT}")
    agent.on(task_id("z"), implement="cat a.txt b.txt >z.txt")
    build()
    assert (repo.landed(), repo.read("z.txt")) == ([task_id(name) for name in "pabz"], "a\nb\n")
    calls = len(agent.calls())
    build()
    assert len(agent.calls()) == calls == 9


@pytest.mark.parametrize(
    ("name", "roles", "kind"),
    [
        ("p", {"judge": "echo 'VERDICT: reject It cannot work'"}, "drift"),
        ("b", {"implement": f"{SHORT}; echo 'DRIFT: It needs a server'; echo Stopping."}, "drift"),
        ("b", {"implement": f"{SHORT}; echo 'BLOCKED: Wall or CPU time?'"}, "decision"),
        ("b", {"implement": "touch bad"}, "failure"),
    ],
)
@pytest.mark.slow
def test_a_halt_lands_none_of_its_wave_and_resumes_with_no_second_gate(repo, agent, build, name, roles, kind):
    repo.configure(verify=["test ! -e bad"]), agent.on(task_id(name), **roles)
    halt = build(code=3)["halt"]
    assert (halt["kind"], halt["bucket"], built(repo)) == (kind, name, "" if name == "p" else "p")
    assert len(halt["worktrees"]) == (1 if name == "p" else 2) and all(
        Path(path).is_dir() for path in halt["worktrees"]
    )
    assert not agent.calls(task_id("z"))
    assert repo.json("report")["tasks"][-1]["outcome"] == "waiting" and "ask --resume" in repo.bucket("report").stdout
    Path(halt["worktrees"][-1], "by-hand").write_text("mine")
    agent.on(task_id(name), implement=f'rm -f bad; grep -q "Go ahead" "$PROMPT" && {{ {SHORT}; }}', judge=APPROVE)
    repo.bucket("ask", "--resume", "Go ahead")
    assert built(repo) == "abpz" and not any(Path(path).exists() for path in halt["worktrees"])
    assert len(agent.calls(task_id("a"), "implement")) == 1 and repo.read("by-hand") == "mine"


@pytest.mark.parametrize("fixed", [True, False])
@pytest.mark.parametrize("trouble", ["conflict", "red"])
def test_a_wave_gets_one_repair(repo, agent, build, trouble, fixed):
    repo.configure(verify=["! { test -e a.mark && test -e b.mark; }"])
    for name in "ab":
        agent.on(
            task_id(name), implement=f"{SHORT}; echo {name} >{'same' if trouble == 'conflict' else name + '.mark'}"
        )
    agent.on(resolve="echo both >same" * fixed, fix="rm a.mark" * fixed)
    build(code=0 if fixed else 3)
    assert built(repo) == ("abpz" if fixed else "p") and len(repo.landed()) == len(built(repo))
    assert len(agent.calls(role="fix") + agent.calls(role="resolve")) == 1


def test_the_sequential_rung_commits_each_bucket_and_none_of_the_users_changes(repo, agent, build):
    repo.write("mine", "x")
    agent.on(task_id("b"), judge="echo 'DRIFT: Wandering'")
    assert build("--rung=sequential", code=3)["halt"]["kind"] == "drift"
    agent.on(task_id("b"), judge=APPROVE)
    repo.bucket("ask", "--resume")
    assert repo.landed() == [task_id(name) for name in "pabz"] and repo.git("status", "--porcelain") == "?? mine"
    assert len(repo.git("worktree", "list").splitlines()) == 1


def test_a_protected_path_halts_the_lower_rungs_too(repo, build):
    repo.configure(protected=["a.txt"]), repo.commit()
    assert build("--rung=sequential", code=3)["halt"]["kind"] == "decision" and len(repo.landed()) == 1
    repo.bucket("ask", "--resume")
    assert len(repo.landed()) == 4


def test_a_budget_pauses_and_the_approval_is_tied_to_the_content(repo, build):
    priced = '(request.cwd / request.task.id).touch(); return AgentResult(ok=True, text="VERDICT: approve", cost_usd=1)'
    add_preset(repo, f"@hookimpl\ndef bucket_execute(request): {priced}")
    assert (build("--max-cost=2")["halt"], len(repo.landed())) == (None, 1)
    file = repo.write("../plan.toml", PLAN.replace("Part z", "Something else"))
    assert "has changed" in repo.bucket("ask", "--resume", code=2).stderr
    assert repo.json("ask", "--plan", str(file))["approved"] is False
    file.write_text(f"# A comment\n{PLAN}")
    repo.bucket("ask", "--resume")
    assert len(repo.landed()) == 4


@pytest.mark.slow
def test_git_says_what_is_built_after_a_reset_an_edit_or_a_save(repo, agent, build):
    (repo.path / "tasks").rmdir()
    build()
    repo.git("reset", "-q", "--hard", "HEAD^")
    repo.write("../plan.toml", PLAN.replace("z works", "z really works"))
    build(), repo.bucket("status"), repo.bucket("logs", "z"), repo.bucket("clean")
    assert (built(repo), len(agent.calls(role="implement"))) == ("abpz", 5)
    repo.bucket("ask", "--plan", "../plan.toml", "--approve", "--save-tasks"), repo.loop()
    assert len(repo.landed()) == 4
    repo.configure(deliver="pr")
    assert "--save-tasks" in repo.json("ask", "--resume", code=2)["error"]


@pytest.mark.slow
def test_the_approval_outlives_a_crash(repo, agent, build):
    agent.on(task_id("z"), judge=f'mkdir "$here/once" && kill -9 $PPID; {APPROVE}')
    repo.bucket("ask", "--plan", "../plan.toml", "--approve", code=-9)
    repo.bucket("ask", "--resume", "--detach")
    assert "drained" in repo.bucket("status", "--wait=60").stdout
    assert len(repo.landed()) == len(agent.calls(role="implement")) == 4


def test_an_approved_plan_can_be_saved_for_the_loop(repo, agent, build):
    repo.bucket("ask", "--plan", "../plan.toml", "--approve", "--save-tasks")
    assert agent.calls() == []
    agent.on(implement=WRITE), repo.loop()
    assert (repo.landed()[0], repo.landed()[3]) == (task_id("p"), task_id("z"))
    assert "Which test to speed up" in agent.calls()[0].prompt


@pytest.mark.parametrize("how", [["merge -q --no-edit {}"], ["merge -q --squash {}", "commit -qm Squashed"]])
def test_a_bucket_that_a_person_merged_as_told_is_not_built_again(repo, agent, build, how):
    repo.configure(protected="a.txt")
    repo.commit()
    branch = f"bucket/{task_id('a')}"
    assert f"Merge {branch} yourself" in build(code=3)["halt"]["question"]
    for command in how:
        repo.git(*command.format(branch).split())
    repo.git("branch", "-qD", branch)
    repo.bucket("ask", "--resume")
    assert build()["entries"]["a"]["done"] == "yes"
    assert (built(repo), len(agent.calls(role="implement"))) == ("abpz", 4)


def test_a_bucket_lands_once_its_agent_leaves_the_protected_file_alone(repo, agent, build):
    repo.configure(protected="rules")
    agent.on(task_id("a"), implement=f'{SHORT}; if grep -q "Leave it" "$PROMPT"; then rm rules; else touch rules; fi')
    build(code=3)
    repo.bucket("ask", "--resume", "Leave it")
    assert built(repo) == "abpz"


@pytest.mark.slow
def test_a_bucket_that_was_begun_again_does_not_pass_for_one_that_a_person_merged(repo, agent, build):
    repo.configure(protected="rules")
    agent.on(task_id("a"), implement="touch rules")
    build(code=3)
    repo.bucket("clean")
    repo.git("branch", "-qD", f"bucket/{task_id('a')}")
    agent.on(task_id("a"), implement="exit 75")
    repo.bucket("ask", "--resume", "Leave it", "--until=4s")
    agent.on(task_id("a"), implement=SHORT)
    repo.bucket("ask", "--resume")
    assert built(repo) == "abpz"


def test_flags_and_diffs_of_buckets_are_shown_in_a_project_that_has_no_tasks(repo, agent, build):
    (repo.path / "tasks").rmdir()
    agent.on(implement='touch "$BUCKET_TASK_ID.bak"')
    assert repo.bucket("ask", "--plan", "../plan.toml", "--approve").stdout.count("Flag on ") == 4
    assert "4 landed (4 with flags), 0 for you" in repo.bucket("report").stdout
    assert repo.json("diff", "z")["files"][0]["path"].endswith("-z.bak")
    repo.git("reset", "-q", "--hard", "HEAD^")
    assert "3 landed" in repo.bucket("report").stdout
    repo.git("reset", "-q", "--hard", "ORIG_HEAD")
    (repo.path / "tasks").mkdir()
    repo.bucket("undo", "z")
    assert "3 landed (3 with flags), 0 for you" in repo.bucket("report").stdout
