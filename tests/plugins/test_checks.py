"""`bucket_check_change`, and the built-in plugins that use it."""

import pytest

from bucket_core import Objection, hookimpl, open_project, run_loop
from tests.support.helpers import APPROVE, COMMIT, WRITE, add_preset, outcomes

HOUSE_RULE = """
@hookimpl
def bucket_check_change(change):
    assert change.paths == [change.task.id + ".txt"] and "+" + change.task.id in change.patch
    return [Objection(action=action, reason=f"rule for {action}") for action in change.task.extra["wanted"]]
"""


@pytest.mark.parametrize(
    ("wanted", "outcome", "roles"),
    [
        ([], "merged", ["implement", "review"]),
        (["note"], "merged", ["implement", "review"]),
        (["fix", "note"], "blocked", ["implement", "fix"]),
        (["note", "pr"], "pr", ["implement", "review"]),
        (["pr", "fix"], "pr", ["implement", "fix", "review"]),
        (["pr", "block", "fix"], "blocked", ["implement"]),
    ],
)
def test_the_strictest_objection_wins_and_each_is_a_flag(repo, agent, wanted, outcome, roles):
    add_preset(repo, HOUSE_RULE)
    repo.configure(max_attempts=1)
    repo.task("a", wanted=wanted)
    task = repo.loop(code=None)["a"]
    assert (task["outcome"], agent.roles()) == (outcome, roles)
    assert task["flags"] == [{"kind": action, "text": f"rule for {action}"} for action in wanted]
    shown = repo.bucket("report").stdout
    assert all(f"rule for {action}" in shown for action in wanted)


def test_a_fix_is_told_the_objection_and_lands_once_it_is_met(repo, agent):
    class NoPrints:
        @hookimpl
        def bucket_check_change(self, change):
            return [Objection("fix", "remove the print")] if "+print" in change.patch else None

    repo.task("a")
    agent.on(implement="echo print >a.txt", fix=f'grep -q "remove the print" "$PROMPT" && {WRITE}')
    [task] = run_loop(open_project(repo.path, plugins=[NoPrints], review=False)).tasks
    assert (task.outcome, task.flags, task.files, repo.read("a.txt")) == ("merged", [], ["a.txt"], "a\n")
    assert "Bucket-Task: a" in repo.git("show", "-s", task.commit)


def test_a_pull_request_keeps_its_flags_in_its_description_and_in_later_reports(repo):
    add_preset(repo, HOUSE_RULE)
    repo.task("a", wanted=["pr", "note"])
    flags = repo.loop()["a"]["flags"]
    assert repo.loop()["a"]["flags"] == flags
    assert "- rule for note" in repo.bucket("pr", "show", "a").stdout


def test_an_unknown_action_names_the_plugin_and_lands_nothing(repo):
    add_preset(repo, HOUSE_RULE)
    repo.task("a", wanted=["warn"])
    reason = repo.json("loop", code=3)["reason"]
    assert "preset:team" in reason and "`warn` is not an action" in reason
    assert repo.landed() == []


def test_a_reviewers_edit_is_checked_too(repo, agent):
    repo.task("a")
    repo.commit()
    agent.on(review=f"echo '# x' >>bucket.toml; {APPROVE}")
    assert [flag["kind"] for flag in repo.loop()["a"]["flags"]] == ["protected", "reviewer-edited"]


def test_an_edit_that_a_rename_carries_into_a_protected_file_becomes_a_pull_request(repo, agent):
    repo.configure(protected="ci")
    repo.write("script", "".join(f"line {number}\n" for number in range(20)))
    repo.task("a")
    repo.commit()
    rename = f"(cd {repo.path}; mkdir ci; git mv script ci/script; git commit -qm Move)"
    agent.on(implement="echo more >>script", review=f"{rename}; {APPROVE}")
    assert (repo.loop()["a"]["outcome"], repo.landed(), agent.roles()) == ("pr", [], ["implement", "review", "review"])


def test_an_agent_that_changes_nothing_blocks_the_task_with_its_words(repo, agent):
    repo.task("a")
    agent.replies(implement="It is there already.")
    task = repo.loop(code=1)["a"]
    assert (agent.roles(), task["flags"][0]["kind"]) == (["implement"], "empty-change")
    assert "It is there already." in task["reason"]


def test_protected_lists_add_up_and_a_glob_matches_at_any_depth(repo, agent):
    add_preset(repo, toml='protected = "a.txt"')
    repo.configure(protected=["*.yml"])
    agent.on("b", implement="mkdir deep; touch deep/ci.yml")
    agent.on("c", implement="mkdir -p docs/tasks; touch docs/bucket.toml docs/tasks/x.md")
    for name in "abc":
        repo.task(name)
    assert outcomes(repo.loop()) == {"a": "pr", "b": "pr", "c": "merged"}


def test_a_built_in_check_can_be_switched_off(repo, agent):
    repo.configure(disable_plugins="conflict-markers")
    repo.task("a")
    agent.on(implement=f"echo '<<<<<<< an example' >guide.md; {COMMIT}")
    assert repo.loop()["a"]["outcome"] == "merged"
