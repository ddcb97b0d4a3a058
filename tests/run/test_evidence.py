"""A verify or an approval counts only for the change, the spec and the commands that it was made for."""

from hashlib import sha256

import pytest

from tests.support.helpers import (
    APPROVE,
    COMMIT,
    WRITE,
    add_preset,
    after_landing,
    eventually,
    on_merge_of,
    outcomes,
    wait_for,
)

ONCE = 'mkdir "$here/once" 2>/dev/null'


def test_a_criterion_added_mid_run_is_built_and_reviewed_before_the_task_is_closed(repo, agent):
    file = repo.task("a")
    agent.on(review=f"{ONCE} && echo '- It handles Unicode.' >>{file}; {APPROVE}")
    task = repo.loop()["a"]
    assert (task["outcome"], task["attempts"], repo.status_of("a")) == ("merged", 1, "closed/done")
    assert agent.roles() == ["implement", "review", "implement", "review"]
    assert ["Unicode" in call.prompt for call in agent.calls()] == [False, False, True, True]


def test_a_criterion_added_as_the_task_lands_is_not_closed_as_done(repo, agent, monkeypatch):
    file = repo.task("a")
    after_landing(repo, monkeypatch, f"grep -q Unicode {file} || echo '- It handles Unicode.' >>{file}")
    agent.on(implement='grep -c Unicode "$PROMPT" >a.txt || true')
    repo.loop()
    assert (repo.landed(), repo.read("a.txt"), repo.status_of("a")) == (["a", "a"], "1\n", "closed/done")


def test_a_dependency_added_mid_run_holds_the_task_back_and_costs_no_call(repo, agent):
    file = repo.task("a")
    repo.task("mine", autonomy="human-only")
    agent.on(review=f"sed -i.bak '2a depends_on: mine' {file}; {APPROVE}")
    assert (repo.loop()["a"]["outcome"], repo.landed()) == ("waiting", [])
    repo.bucket("close", "mine")
    assert (repo.loop()["a"]["outcome"], agent.roles()) == ("merged", ["implement", "review"])


def test_a_verify_command_added_mid_run_must_pass(repo, agent):
    add_preset(repo, "@hookimpl\ndef bucket_verify_commands(task): return [task.extra.get('check', 'true')]")
    repo.configure(max_attempts=1)
    file = repo.task("a")
    agent.on(review=f"sed -i.bak '2a check: test -e more' {file}; {APPROVE}")
    assert (repo.loop(code=1)["a"]["outcome"], repo.landed()) == ("blocked", [])


def test_a_spec_that_changes_during_every_attempt_does_not_cost_calls_for_ever(repo, agent):
    repo.configure(max_attempts=1, review=False)
    file = repo.task("a")
    agent.on(implement=f"{WRITE}; echo '- More.' >>{file}")
    assert "kept changing" in repo.loop(code=1)["a"]["reason"]
    assert len(agent.calls()) == 6


def test_a_fix_after_approval_is_reviewed(repo, agent):
    repo.configure(verify=[on_merge_of("a.txt", "test -e extra.txt")])
    repo.task("a")
    agent.on(fix="echo unseen >extra.txt")
    assert repo.loop()["a"]["outcome"] == "merged"
    assert agent.roles() == ["implement", "review", "fix", "review"]
    assert "+unseen" in agent.calls()[-1].prompt


def test_a_resolved_conflict_is_reviewed(repo, agent):
    repo.task("a")
    repo.commit()
    theirs = f"(cd {repo.path}; echo theirs >a.txt; git add a.txt; git commit -qm Theirs)"
    agent.on(review=f"{ONCE} && {theirs}; {APPROVE}", resolve="echo both >a.txt")
    repo.loop()
    assert agent.roles() == ["implement", "review", "resolve", "review"]
    assert "+both" in agent.calls()[-1].prompt


def test_a_fix_that_changes_nothing_keeps_its_approval(repo, agent):
    repo.configure(verify=[on_merge_of("a.txt", f"test -e {agent.folder}/fixed")])
    repo.task("a")
    agent.on(fix='touch "$here/fixed"')
    assert (repo.loop()["a"]["outcome"], agent.roles()) == ("merged", ["implement", "review", "fix"])


def test_readiness_applies_to_a_task_that_is_resumed_and_the_dry_run_agrees(repo, agent):
    repo.task("a")
    agent.on(implement=f"{WRITE}; echo 'BLOCKED: Which one?'")
    repo.loop(code=1)
    repo.task("a", "Do it.\n\n## Acceptance criteria\n\n- TBD\n")
    assert outcomes(repo.loop("--dry-run")) == outcomes(repo.loop()) == {"a": "parked"}
    assert agent.roles() == ["implement"]


def test_a_path_that_is_protected_while_work_waits_to_land_is_obeyed(repo, agent):
    repo.task("a")
    in_the_way = repo.write("a.txt", "mine")
    assert repo.loop()["a"]["outcome"] == "waiting"
    in_the_way.unlink()
    repo.configure(protected="a.txt")
    assert (repo.loop()["a"]["outcome"], agent.roles()) == ("pr", ["implement", "review"])


def test_an_answer_given_while_the_task_runs_reaches_the_agent_before_it_lands(repo, agent):
    repo.task("a")
    agent.on(implement=f"{wait_for('go')}; {WRITE}; {COMMIT} || true")
    run = repo.start("loop")
    eventually(agent.calls)
    repo.bucket("retry", "a", "Use semicolons")
    (agent.folder / "go").touch()
    assert (run.wait(), repo.landed()) == (0, ["a"])
    assert "Use semicolons" in agent.calls(role="implement")[-1].prompt


def test_a_task_closed_while_it_runs_gets_no_further_call_and_keeps_its_branch(repo, agent):
    repo.task("a")
    agent.on(implement=f"{wait_for('go')}; {WRITE}")
    run = repo.start("loop")
    eventually(agent.calls)
    repo.bucket("close", "a")
    (agent.folder / "go").touch()
    assert (run.wait(), repo.landed(), agent.roles()) == (0, [], ["implement"])
    assert repo.git("show", "bucket/a:a.txt") == "a"


def test_an_agent_may_merge_a_base_that_bucket_itself_has_moved(repo, agent):
    repo.task("a")
    repo.task("b")
    repo.commit()
    closed = f"until git -C {repo.path} show main:tasks/a.md | grep -q closed; do sleep 0.02; done"
    agent.on("b", implement=f"{closed}; git pull -q {repo.path} main; {WRITE}")
    task = repo.loop()["b"]
    assert (task["outcome"], task["files"]) == ("merged", ["b.txt"])


def test_a_spec_edited_during_implement_is_not_reviewed_against_the_old_text(repo, agent):
    file = repo.task("a")
    agent.on(implement=f"{WRITE}; if {ONCE}; then echo '- More.' >>{file}; fi")
    repo.loop()
    assert agent.roles() == ["implement", "implement", "review"]


def test_ticking_a_box_is_no_edit(repo, agent):
    file = repo.task("a", "Do it.\n\n## Acceptance criteria\n\n- [ ] It is done.\n")
    agent.on(review=f"sed -i.bak 's/\\[ \\]/[x]/' {file}; {APPROVE}")
    assert (repo.loop()["a"]["outcome"], agent.roles()) == ("merged", ["implement", "review"])


def test_a_landing_whose_digest_counts_the_ticks_is_still_found(repo, agent):
    repo.task("a", "Do it.\n\n## Acceptance criteria\n\n- [x] It is done.\n")
    words = "Task a # Task a Do it. ## Acceptance criteria - [x] It is done."
    repo.commit(f"Landed\n\nBucket-Task: a\nBucket-Spec: {sha256(words.encode()).hexdigest()[:12]}")
    assert (repo.loop()["a"]["outcome"], agent.calls()) == ("merged", [])


@pytest.fixture
def older_branch(repo):
    repo.configure(base="main")
    repo.task("a")
    repo.commit()
    repo.git("branch", "older")
    repo.task("a", "Do it the new way.\n\n## Acceptance criteria\n\n- It is done.\n")
    repo.commit()


def test_a_branch_with_an_older_spec_that_is_checked_out_mid_run_is_no_edit(repo, agent, older_branch):
    agent.on(review=f"git -C {repo.path} switch -q older; {APPROVE}")
    assert (repo.loop()["a"]["outcome"], agent.roles()) == ("merged", ["implement", "review"])
    assert repo.git("status", "--porcelain") == ""
    assert "closed/done" in repo.git("show", "main:tasks/a.md")


def test_a_landed_task_is_not_built_again_from_an_older_branchs_spec(repo, agent, older_branch):
    repo.loop()
    repo.git("switch", "-q", "older")
    repo.loop()
    assert (repo.landed(), len(agent.calls())) == (["a"], 2)


def test_a_commit_added_to_the_branch_during_the_deciding_verify_is_reviewed_and_lands(repo, agent):
    add = "git worktree add -q ../mine bucket/a && cd ../mine && echo mine >mine && git add mine && git commit -qm Mine && git switch -q --detach"
    repo.configure(verify=[on_merge_of("a.txt", f"test -e {repo.path}/../mine || (cd {repo.path} && {add})")])
    repo.task("a")
    repo.loop()
    assert (repo.read("mine"), agent.roles()) == ("mine\n", ["implement", "review", "review"])


def test_files_that_a_rewound_base_would_bring_back_are_shown_to_the_reviewer(repo, agent):
    repo.task("a")
    repo.commit()
    repo.write("oops.txt", "dropped later")
    repo.commit()
    agent.on(review=f"{ONCE} && git -C {repo.path} reset -q --hard HEAD^; {APPROVE}")
    repo.loop()
    assert not (repo.path / "oops.txt").exists() or "oops.txt" in agent.calls(role="review")[-1].prompt


def test_a_review_that_is_resumed_gets_the_diff(repo, agent):
    repo.task("a")
    agent.on(review=f"{ONCE} && exit 75; {APPROVE}")
    assert repo.loop("--until=4s")["a"]["outcome"] == "waiting"
    repo.loop()
    assert "+++ b/a.txt" in agent.calls()[-1].prompt and len(agent.calls(role="implement")) == 1
