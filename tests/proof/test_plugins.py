"""What other plugins can do with test results, and proof under `ask`, a sandbox and a cluster."""

import pytest

from tests.ask.test_ask import PLAN, task_id
from tests.support.helpers import add_preset, lines_in, require

from .calc import AGREE, BREAK, DOUBLE, ITS_TEST, built, set_up, verdict


def test_a_check_that_takes_reruns_comes_after_verify_and_may_ask_for_a_fix(repo, agent):
    set_up(repo)
    add_preset(
        repo,
        """
@hookimpl
def bucket_check_change(change, reruns):
    if len(reruns.run(reruns.commands[0], change.commit).tests) < 3:
        return [Objection("fix", "add a test")]
""",
    )
    agent.on(fix=ITS_TEST)
    task = built(repo, DOUBLE)
    assert (verdict(task), task["proof"], agent.roles()) == (("merged", []), "proven", ["implement", "fix", "review"])


def test_other_checks_are_asked_once_and_a_wrapper_sees_what_proof_says(repo, agent):
    set_up(repo)
    add_preset(
        repo,
        f"""
@hookimpl
def bucket_check_change():
    print("asked", file=open("{agent.folder}/asked", "a"))

@hookimpl(wrapper=True, specname="bucket_check_change")
def bucket_wrap():
    answers = yield
    return [[Objection("note", "wrapped")], *([o for o in answer if o.action != "pr"] for answer in answers)]
""",
    )
    assert verdict(built(repo, BREAK, AGREE)) == ("merged", ["note"])
    assert lines_in(agent.folder / "asked") == ["asked"]


@pytest.mark.parametrize(("undone", "code"), [("double", 0), ("half", 3)])
@pytest.mark.slow
def test_under_ask_only_the_plans_own_tests_are_left_to_the_judge(repo, agent, undone, code):
    set_up(repo)
    repo.commit()
    edits = {
        "double": "sed -i 's/2 \\* a/3 * a/' calc.py; sed -i 's/(2), 4/(2), 6/' test_calc.py",
        "half": f"{BREAK}; {AGREE}",
    }
    agent.on(task_id("p"), implement=f"{DOUBLE}; {ITS_TEST}")
    agent.on(task_id("z"), implement=edits[undone])

    repo.bucket("ask", "--plan", str(repo.write("../plan.toml", PLAN)), "--approve", code=code)

    assert f"test_{undone}` passes only because it was edited" in agent.calls(task_id("z"), "judge")[0].prompt
    assert (task_id("z") in repo.landed()) == (code == 0)


def test_tests_are_reported_from_inside_the_sandbox(repo, agent):
    require("bwrap")
    set_up(repo, sandbox="bubblewrap", bubblewrap={"caches": [str(agent.folder)]})
    assert "test_half` passes only" in built(repo, BREAK, AGREE)["reason"]


def test_tests_are_reported_through_a_wrap_that_drops_the_environment(repo):
    set_up(repo, wrap=["sh", "-c", 'exec env -i PATH="$PATH" HOME="$HOME" BUCKET_ROLE="$BUCKET_ROLE" "$@"', "-"])
    assert "test_half` passes only" in built(repo, BREAK, AGREE)["reason"]


@pytest.mark.slow
def test_the_old_tests_run_on_a_worker(repo):
    set_up(repo, workers="dask", dask={"local_workers": 1})
    assert "test_half` passes only" in built(repo, BREAK, AGREE)["reason"]
