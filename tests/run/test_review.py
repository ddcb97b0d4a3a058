"""What a reviewer is shown, what becomes of its reply, and what becomes of its edits."""

from pathlib import Path

import pytest

from bucket_core.rules.review_patch import LARGEST_PATCH, for_review
from tests.support.helpers import APPROVE, COMMIT, WRITE, ever_on, hook

APPEND = "echo x >>a.txt"


@pytest.fixture(autouse=True)
def one_task(repo):
    repo.task("a")
    repo.commit()


def first_then(first, then):
    return f'if mkdir "$here/once-$BUCKET_ROLE" 2>/dev/null; then {first}; else {then}; fi'


def test_it_is_shown_the_account_every_file_and_the_code_before_what_is_generated(repo, agent):
    repo.write(".gitattributes", "schema.ts linguist-generated\n")
    repo.commit()
    files = "seq 9000 >Cargo.lock; seq 9000 >schema.ts; (echo '// @generated'; seq 9000) >api.go; seq 3 >small.lock"
    agent.on(
        implement=f"{files}; seq -f 'big %g' 90000 >big.csv; echo 'the real change' >z.py; echo 'I skipped units.'"
    )

    repo.loop()

    prompt = agent.calls(role="review")[0].prompt
    assert "> I skipped units." in prompt and "Cargo.lock\napi.go\nbig.csv\nschema.ts\nsmall.lock\nz.py" in prompt
    assert prompt.count("looks generated, so 900") == 3 and "+big 1\n" in prompt and "+1\n+2\n+3\n" in prompt
    assert "+the real change" in prompt and len(prompt) < LARGEST_PATCH + 10_000


def test_a_short_patch_is_shown_as_it_is():
    patch = "diff --git a/a b/a\n@@ -0,0 +1 @@\n+diff --git a/x b/x\n"
    assert for_review(patch, (), "git diff") == patch


def test_the_next_attempt_and_the_next_reviewer_get_the_whole_review(repo, agent):
    rejection = "echo 'BLOCKER: the header is dropped'; seq -f 'Detail %g' 600; echo 'VERDICT: reject see above'"
    agent.on(
        implement=APPEND,
        review=first_then(rejection, f"echo 'MET: it is done - I ran it'; echo 'NIT: long'; {APPROVE}"),
    )

    task = repo.loop()["a"]

    for call in agent.calls()[2:]:
        assert "header is dropped" in call.prompt and "Detail 600" in call.prompt
    assert task["criteria"] == [{"criterion": "it is done", "met": True, "evidence": "I ran it"}]
    assert (task["attempts"], task["findings"]) == (2, [{"severity": "nit", "text": "long"}])


def test_a_review_that_was_answered_is_not_shown_again(repo, agent):
    repo.configure(deliver="pr")
    agent.on(implement=APPEND, review=first_then("echo 'VERDICT: reject no header'", APPROVE))
    repo.loop()
    repo.bucket("pr", "revise", "a", "Use tabs")
    repo.loop()
    assert ["no header" in call.prompt for call in agent.calls(role="review")] == [False, True, False]


def test_attempts_that_change_something_are_all_made(repo, agent):
    agent.on(implement=APPEND, review="echo 'VERDICT: reject no header'")
    assert repo.loop(code=1)["a"]["attempts"] == 3


def test_a_second_reviewer_may_reject_in_the_same_words(repo, agent):
    repo.configure(max_attempts=2)
    agent.on(implement=APPEND, review="echo 'It drops rows.'; echo 'VERDICT: reject no header'")
    assert "rejected it: no header" in repo.loop(code=1)["a"]["reason"]
    assert agent.roles() == ["implement", "review"] * 2


def test_an_unclear_verdict_is_asked_for_again_and_its_findings_are_kept(repo, agent):
    unclear = "echo 'The header is dropped.'; echo 'VERDICT: approve with changes'"
    agent.on(implement=APPEND, review=first_then(unclear, "echo 'VERDICT: reject'"))
    repo.configure(max_attempts=2)

    repo.loop(code=1)

    calls = agent.calls()
    assert [call.role for call in calls] == ["implement", "review", "review", "implement", "review"]
    assert "came with a condition" in calls[2].prompt and "+x" in calls[2].prompt
    assert "header is dropped" in calls[3].prompt and "Your last reply" not in calls[4].prompt


@pytest.mark.parametrize(("review", "calls"), [("echo 'Reads well.'", 2), ("exit 1", 3)])
def test_a_reviewer_that_fails_never_costs_a_new_implementation(repo, agent, review, calls):
    agent.on(review=review)
    assert repo.loop(code=1)["a"]["alternatives"] == ["bucket retry a", "bucket land a"]

    agent.on(review=APPROVE)
    repo.bucket("retry", "a")

    assert repo.loop()["a"]["outcome"] == "merged"
    assert agent.roles() == ["implement"] + ["review"] * (calls + 1)


def test_advice_after_a_failed_review_goes_to_the_implementer(repo, agent):
    agent.on(review="true")
    repo.loop(code=1)
    repo.bucket("retry", "a", "Use tabs")
    repo.loop(code=1)
    assert "Use tabs" in agent.calls(role="implement")[1].prompt


def test_its_edits_are_flagged_and_its_scratch_files_are_kept_aside(repo, agent):
    agent.on(
        review=f"echo more >more.txt; {COMMIT}; echo better >a.txt; mkdir tmp; echo notes >tmp/notes.md; {APPROVE}"
    )

    report = repo.json("loop")

    task = report["tasks"][0]
    assert (task["files"], repo.read("a.txt")) == (["a.txt", "more.txt"], "better\n")
    assert [(flag["kind"], "a.txt, more.txt" in flag["text"]) for flag in task["flags"]] == [("reviewer-edited", True)]
    assert "tmp/notes.md" not in ever_on(repo, "main")
    assert Path(report["notices"][0].rpartition(" ")[2], "tmp/notes.md").read_text() == "notes\n"


def test_the_flag_outlives_a_retry_and_a_fixer_hears_of_it(repo, agent):
    repo.configure(verify=["! grep -qs broken a.txt"])
    agent.on(review=first_then("echo broken >a.txt", "echo Hmm"), fix=WRITE)
    repo.loop(code=1)
    assert "the reviewer edited a.txt" in agent.calls(role="fix")[0].prompt

    agent.on(review=APPROVE)
    repo.bucket("retry", "a")
    assert [flag["kind"] for flag in repo.loop()["a"]["flags"]] == ["reviewer-edited"]


@pytest.mark.parametrize("deed", ["echo half >a.txt; exit 1", f"mv a.txt b.txt; {APPROVE}"], ids=["crash", "move"])
def test_half_of_a_reviewers_edit_does_not_land(repo, agent, deed):
    agent.on(review=first_then(deed, APPROVE))
    report = repo.json("loop")
    assert (report["tasks"][0]["files"], report["tasks"][0]["flags"], repo.read("a.txt")) == (["a.txt"], [], "a\n")
    assert "kept in" in report["notices"][0]


def test_scratch_files_alone_are_no_edit(repo, agent):
    agent.on(review=f"touch try.py; {APPROVE}")
    report = repo.json("loop")
    assert report["tasks"][0]["flags"] == [] and [span["phase"] for span in report["spans"]].count("verify") == 2


def test_a_secret_in_a_structured_reply_is_masked(repo, agent, monkeypatch):
    monkeypatch.setenv("SHOP_API_TOKEN", "tok-4f9a8b7c6d5e4f3a")
    code = """
import os
@hookimpl
def bucket_execute(request):
    (request.cwd / "a.txt").write_text("x")
    return AgentResult(ok=True, data={"outcome": "done", "summary": os.environ["SHOP_API_TOKEN"] + " works"})
"""
    repo.write("presets/team/plugin.py", f"from bucket_core import *\n{code}")
    repo.write("presets/team/preset.toml", "")
    repo.configure(preset="team", review=False)
    claimed = repo.loop()["a"]["claimed"]
    assert "works" in claimed and "tok-4f9a" not in claimed


@pytest.mark.parametrize("settings", [{}, {"history": "merge"}, {"deliver": "pr"}], ids=str)
def test_what_an_agent_commits_without_the_hooks_is_shown_to_them(repo, agent, settings):
    repo.configure(**settings)
    repo.commit()
    hook(repo, "pre-commit", "! git diff --cached | grep '^+FORBIDDEN'")
    agent.on(implement="echo FORBIDDEN >a.txt; git add -A; git commit -qnm Work", fix=WRITE)
    repo.loop()
    assert "+FORBIDDEN" in agent.calls(role="fix")[0].prompt
