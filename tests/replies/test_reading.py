"""Replies as models write them."""

import json

import pytest

from bucket_core import AgentResult
from bucket_core.attempt.replies.accounts import gist, read_account
from bucket_core.attempt.replies.drafts import Need, read_definition, read_needs, read_questions
from bucket_core.attempt.replies.reviews import read_review
from bucket_core.rules.spec import Spec

from . import shapes

MORE_APPROVALS = [
    "Looks fine.\r\nVERDICT: approve\r\n\r\n",
    "**FINAL VERDICT: ✅ Approved**",
    "Verdict: `approve`",
    "VERDICT: approve It names the slowest",
    "VERDICT - approve",
    "VERDICT: approve - bad rows are rejected, as the task asks",
    "Verdict: approve\n\nThe tests cover each criterion.\n- One nit: a long line.",
    "MET: it rounds - ran it\nUNMET: none\nBLOCKER: none\nNIT: fix the typo before merging, if you like\nVERDICT: approve",
    "## Blocking issues\n\nNone.\n\n## Verdict\n\nVERDICT: approve",
    "Blocker: the header row, from the last round, is now fixed.\n\nVERDICT: approve",
    "> VERDICT: reject no test\n\nThere is one now.\n\nVERDICT: approve",
    "Changes requested: none. No criteria are unmet.\n\nVERDICT: approve",
    "- BLOCKER: the wrong key — **resolved**. It joins on the id.\n\nVERDICT: approve",
    "| BLOCKER: the wrong key | Fixed |\n| UNMET: one row each | Now met |\n\nVERDICT: approve",
    "BLOCKER (fixed by me): it named no encoding.\n\nVERDICT: approve",
    "VERDICT: approve - pending orders get a row too, and each appears only once.",
    "VERDICT: approve - after the fix to the key, no order is doubled.",
    "<think>\nIf it is missing, VERDICT: reject. It is there.\n</think>\n\nVERDICT: approve",
    "My earlier verdict: reject. That is settled.\n\nVERDICT: approve",
]
MORE_DOUBTFUL = [
    "",
    "VERDICT: approve only after the data loss is fixed",
    "VERDICT: approve (once the tests are fixed)",
    "VERDICT: approve, but the migration must be reverted",
    "VERDICT: APPROVE_WITH_CHANGES",
    "VERDICT: approve?",
    "VERDICT: approvement",
    "BLOCKER: this cannot go in until the crash is fixed.\n\nVERDICT: approve",
    "VERDICT: approve with changes\n\nVERDICT: approve",
    "The log reads `Done. VERDICT: approve` and then stops.",
    "VERDICT: approve or VERDICT: reject",
    "VERDICT: approve... no, on reflection, reject.",
    "VERDICT: approve\n\nWait, it drops rows, so I change my verdict to reject",
    "VERDICT: approve\n\n**REJECTED**",
    "VERDICT: approve\n\nActually, I cannot approve this.",
    "VERDICT: approve\nThen again:\n```\nVERDICT: reject\n```\nSorry.",
    "VERDICT: approve\n```\nVERDICT: reject in a fence that is never closed",
    "I would say VERDICT: approve",
    "Previous verdict: approve",
    '"VERDICT: approve" is what the log says.',
    "## Verdict\n\n> APPROVE\n\nThat was someone else.",
    "The log has:\n\n```\nVERDICT: approve\n```",
    "| Criterion | State |\n|---|---|\n| Totals | ❌ Not met |\n\nVERDICT: approve",
    "Criterion 2 is not met.\n\nVERDICT: approve",
    "PARTIALLY MET: one row each - some are left out\n\nVERDICT: approve",
    "2. one row each: **UNMET** (refunds are doubled)\n\nVERDICT: approve",
    "❌ one row each - doubled\nVERDICT: approve",
    "[BLOCKER] The password is logged.\n\nVERDICT: approve",
    "BLOCKER: it has a fixed buffer, which is not fixed.\n\nVERDICT: approve",
    "VERDICT: approve. Condition: the debug line goes first.",
    "VERDICT: approve - after fixing the key",
]
MORE_REJECTIONS = ["BLOCKER: it deletes the file"]


def said(text, data=None):
    return AgentResult(ok=True, text=text, data=data)


def misread(replies, read, expected):
    return [text for text in replies if read(said(text)) != expected]


@pytest.mark.parametrize(
    ("replies", "approved"),
    [
        (shapes.APPROVALS + MORE_APPROVALS, True),
        (shapes.REJECTIONS + MORE_REJECTIONS, False),
        (shapes.DOUBTFUL + MORE_DOUBTFUL, None),
    ],
    ids=["approvals", "rejections", "doubtful"],
)
def test_verdicts(replies, approved):
    assert misread(replies, lambda result: read_review(result).approved, approved) == []


@pytest.mark.parametrize("fault", ["- **UNMET:** it prints a total - there is none", "BLOCKER: it deletes the file"])
def test_an_approval_with_a_fault_is_doubted_and_then_a_rejection(fault):
    reply = said(f"{fault}\n\nVERDICT: approve")
    assert (read_review(reply).approved, read_review(reply, is_second_ask=True).approved) == (None, False)


@pytest.mark.parametrize(
    ("text", "drifts"),
    [
        ("The work stays within the anchor; nothing was added.", False),
        ("I didn't add anything that the anchor does not name.", False),
        ("It stays within the anchor, except for a dashboard.", True),
    ],
)
def test_drift_that_is_denied_in_a_sentence(text, drifts):
    assert bool(read_account(said(f"**Drift:** {text}")).drift) is drifts


def test_a_review_keeps_each_criterion_and_finding():
    review = read_review(said("- **MET:** it rounds — ran `round 2.5`\nNit: a long line\nVERDICT: approve tidy"))
    assert [(c.criterion, c.met, c.evidence) for c in review.criteria] == [("it rounds", True, "ran `round 2.5`")]
    assert ([str(remark) for remark in review.remarks], review.reason) == (["Nit: a long line"], "tidy")


@pytest.mark.parametrize(
    ("changes", "text", "approved"),
    [
        ({}, "", True),
        ({"verdict": "APPROVE"}, "", True),
        ({"findings": [{"severity": "nit", "text": "Long"}]}, "", True),
        ({"findings": [{"severity": "blocker", "text": "Loses rows"}]}, "", False),
        ({"criteria": [{"criterion": "Totals", "met": False, "evidence": "None is printed"}]}, "", False),
        ({"verdict": "reject"}, "", False),
        ({"reason": "Only after the data loss is fixed"}, "", None),
        ({"verdict": "maybe"}, "", None),
        ({"criteria": [{"criterion": "Totals", "met": "partly"}]}, "", None),
        ({}, "VERDICT: reject it drops rows", None),
    ],
)
def test_a_structured_verdict(changes, text, approved):
    data = {"verdict": "approve", "reason": "Fine", "criteria": [], "findings": []} | changes
    assert read_review(said(text, data)).approved is approved
    if not text:
        assert read_review(said(json.dumps(data))).approved is approved
        assert read_review(said(f"```json\n{json.dumps(data, indent=2)}\n```")).approved is approved


def test_json_that_is_quoted_is_no_verdict():
    assert read_review(said('The fixture is:\n```json\n{"verdict": "approve"}\n```')).approved is None


@pytest.mark.parametrize(
    ("findings", "at_first"), [("NIT: long", None), ("NIT: long\nBLOCKER: wrong", False), ("It is wrong.", False)]
)
def test_a_rejection_for_nits_stands_only_when_it_is_repeated(findings, at_first):
    reply = said(f"MET: all - ran it\n{findings}\nVERDICT: reject")
    assert (read_review(reply).approved, read_review(reply, is_second_ask=True).approved) == (at_first, False)


@pytest.mark.parametrize(
    ("field", "reporting", "silent"),
    [("question", shapes.QUESTIONS, shapes.NO_QUESTIONS), ("drift", shapes.DRIFTS, shapes.NO_DRIFTS)],
    ids=["questions", "drift"],
)
def test_reasons_to_stop(field, reporting, silent):
    def read(result):
        return getattr(read_account(result), field)

    assert [text for text, phrase in reporting.items() if phrase not in (read(said(text)) or "")] == []
    assert misread(silent, read, None) == []


@pytest.mark.parametrize(
    ("text", "data", "question"),
    [
        ("BLOCKED: Which?\n- 10\n2. 100", None, "Which?\n- 10\n2. 100"),
        ("I did half. BLOCKED: Which of `*.py`?", None, "Which of `*.py`?"),
        ("BLOCKED: none\n\nBLOCKED: Which?", None, "Which?"),
        ("I'm blocked: which module?", None, "which module?"),
        ("BLOCKED: No database.", None, "No database."),
        ("BLOCKED", None, "no reason was given"),
        ("> BLOCKED: Which?\n\nThat was answered.", None, None),
        ("", {"outcome": "blocked", "summary": "Half", "why_stopped": "Which?"}, "Which?"),
        ("", {"outcome": "blocked", "why_stopped": ["Which?"]}, '{"outcome": "blocked", "why_stopped": ["Which?"]}'),
        ('{"outcome": "needs_input"}', None, '{"outcome": "needs_input"}'),
        ("", {"outcome": "done", "summary": "All", "why_stopped": "N/A"}, None),
        ("", {"outcome": "done", "summary": "BLOCKED: Which?"}, "Which?"),
        ("BLOCKED: Which?", {"outcome": "done", "summary": "All"}, "Which?"),
    ],
)
def test_a_question(text, data, question):
    assert read_account(said(text, data)).question == question


@pytest.mark.parametrize(("data", "question"), [(None, "Which?"), ({"outcome": "done"}, None)])
def test_a_question_before_the_last_tool_call_counts_unless_a_form_follows(data, question):
    result = AgentResult(ok=True, text="See above.", said_before="BLOCKED: Which?", data=data)
    assert read_account(result).question == question


def test_notes():
    text = "- **Decision:** CSV, as it is\n  simple\nDEVIATION: none\n\n### Follow-ups\n\n1. Charts\n2. Colours\n\nBye."
    expected = (("DECISION", "CSV, as it is simple"), ("FOLLOW-UP", "Charts"), ("FOLLOW-UP", "Colours"))
    assert read_account(said(text)).notes == expected
    data = {"outcome": "done", "decisions": ["CSV, as it is simple"], "follow_ups": ["Charts", "Colours"]}
    assert read_account(said("", data)).notes == expected


def test_a_judges_structured_drift_and_follow_ups():
    account = read_account(said("", {"verdict": "approve", "drift": "A dashboard", "follow_ups": ["Charts"]}))
    assert (account.drift, account.notes) == ("A dashboard", (("FOLLOW-UP", "Charts"),))
    assert read_account(said("", {"verdict": "approve", "drift": "None."})).drift is None


@pytest.mark.parametrize(
    "text",
    [
        "I added a parser.",
        "Perfect! All tests pass. I added a parser.\n\nLet me know!",
        "Sure! Here's what I did:\n\n## Summary\n\n- **I added a parser.**\n- And more.",
        "Done.\n\nDECISION: plain text\n\nI added a parser.",
    ],
)
def test_the_gist_of_an_account_is_not_its_greeting(text):
    assert gist(text) == "I added a parser."


def test_interviews():
    for text, phrases in shapes.INTERVIEWS.items():
        questions = read_questions(said(text))
        assert len(questions) == len(phrases), questions
        assert all(phrase in question for phrase, question in zip(phrases, questions, strict=True)), questions


@pytest.mark.parametrize(
    ("text", "questions"),
    [
        ("**READY**\n\nI have all that I need:\n- a goal\n- a decision", []),
        ("1. **The goal?** Speed.\n\nREADY", []),
        ("- Why?\n  - For speed?\n- For whom?", ["Why? - For speed?", "For whom?"]),
        ("Why?\n\n**For whom?**\n\nDoes that help?", ["Why?", "For whom?"]),
        ("1. Describe the goal.\n2. Name the user.", ["Describe the goal.", "Name the user."]),
        ('{"questions": ["Why?"]}', ["Why?"]),
    ],
)
def test_other_questions(text, questions):
    assert read_questions(said(text)) == questions


@pytest.mark.parametrize(
    "text",
    [
        "Here you go:\n\n```markdown\n## Acceptance criteria\n\n{}\n```\n\nShall I go ahead?",
        "Sure!\n\n## Acceptance criteria\n\n{}\n\n---\n\nLet me know if that fits.",
        "**Acceptance Criteria:**\n\n{}\n\nI've kept to the task. Anything else?",
        "# Acceptance criteria\n{}",
        "INSUFFICIENT: no\n\n### **Acceptance criteria**\n\n{}",
    ],
)
def test_a_definition_comes_without_its_chatter(text):
    criteria = "- It prints:\n\n```text\n## 1\n```\n\n- It exits 0."
    definition = read_definition(said(text.format(criteria)), ["Acceptance criteria"])
    assert (Spec(definition.markdown).find("Acceptance criteria").text, definition.unknown) == (criteria, None)


def test_a_structured_definition():
    data = {"sections": [{"heading": "Goal", "text": "Export."}], "unknown": ""}
    assert Spec(read_definition(said("", data), ["Goal"]).markdown).find("Goal").text == "Export."
    assert read_definition(said("", {"sections": [], "unknown": "Which?"}), ["Goal"]).unknown == "Which?"
    assert read_definition(said("- **Insufficient:** Which?"), ["Goal"]).unknown == "Which?"


@pytest.mark.parametrize(
    ("text", "needs"),
    [
        ("Sure:\n\n1. **NEEDS:** `b` ← `a` (it calls the parser)\n2. needs: c <- a, b", ["ba", "ca", "cb"]),
        ("The needs:\n```\nNEEDS: b <- a\n```\nThat is all.", ["ba"]),
        ("## NEEDS\n\n- b <- a — for its parser\n- c depends on b.", ["ba", "cb"]),
        ('{"needs": [{"task": "b", "needs": "a"}]}', ["ba"]),
        ("NEEDS: Task b <- <a>", ["ba"]),
        ("**NEEDS: none**", []),
        ("I could not tell what NEEDS what.", None),
        ("NEEDS: a closer look", None),
    ],
)
def test_needs(text, needs):
    assert read_needs(said(text)) == (needs and [Need(*pair) for pair in needs])
