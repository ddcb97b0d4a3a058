"""Whatever a reply holds, reading it neither raises nor finds an approval that is not there."""

import json
import random
from contextlib import suppress

import pytest

from bucket_core import AgentResult, BucketError, Task
from bucket_core.ask.plan_reply import read_plan
from bucket_core.attempt.executing import PROMPT_DEFAULTS
from bucket_core.attempt.prompts import render
from bucket_core.attempt.replies.accounts import gist, read_account
from bucket_core.attempt.replies.drafts import read_definition, read_needs, read_questions
from bucket_core.attempt.replies.reviews import read_review
from bucket_core.attempt.replies.text import without_echo
from bucket_core.model.review import Review

from . import shapes

PIECES = [
    *[
        "VERDICT",
        "Verdict",
        "BLOCKED",
        "DRIFT",
        "NEEDS",
        "UNMET",
        "NIT",
        "INSUFFICIENT",
        "approve",
        "reject",
        "none",
        "if",
        "with",
        "[anchor]",
        "Goal",
    ],
    *[
        ":",
        "*",
        "**",
        "`",
        "```",
        "~~~",
        "\x00",
        "1.",
        "?",
        ">",
        "##",
        "|",
        "-",
        "{",
        "}",
        "[",
        '"',
        "<-",
        "✅",
        "\u2028",
        "\t",
        "\r",
    ],
    *["\n", "\n", "\n\n", " ", " ", '{"verdict": ', '{"outcome": 1}', '{"needs": null}'],
]
BEFORE = ["", "", "**", "- ", "1. ", "## ", "### **", "❌ ", "  * __", "| ", "So. ", "On reflection, ", "`"]
TAGS = ["VERDICT", "Verdict", "verdict", "Final verdict", "FINAL VERDICT"]
BETWEEN = [": ", ":** ", "**: ", " - ", " — ", " | ", ":\n", "\n\n", ": ❌ ", ": **", ":"]
REJECTIONS = ["reject", "REJECT", "Rejected", "reject it drops rows", "REQUEST CHANGES", "changes_requested"]


def read_in_every_way(text, data=None):
    result = AgentResult(ok=True, text=without_echo(text, "The prompt\nBLOCKED: none"), data=data)
    gist(read_account(result).summary)
    read_questions(result), read_needs(result), read_definition(result, ["Goal"])
    with suppress(BucketError):
        read_plan(result)
    return read_review(result)


def test_any_text_is_read():
    rng = random.Random(2)
    for _ in range(3000):
        text = "".join(rng.choices(PIECES, k=rng.randrange(16)))
        assert not read_review(AgentResult(ok=True, text=text)).approved or "approve" in text
        read_in_every_way(text)


def test_any_data_is_read():
    rng = random.Random(3)
    keys = [
        "verdict",
        "reason",
        "criteria",
        "findings",
        "outcome",
        "summary",
        "sections",
        "questions",
        "needs",
        "anchor",
        "buckets",
        "drift",
    ]
    values = [None, 1, "approve", "blocked", [], [None], ["x"], [{}], {}, [{"criterion": 1}], True]
    for _ in range(500):
        data = {key: rng.choice(values) for key in rng.sample(keys, 4)}
        for review in (read_in_every_way("", data), read_in_every_way(json.dumps(data))):
            assert not review.approved or data["verdict"] == "approve"


def test_a_reply_that_also_rejects_is_never_an_approval():
    rng = random.Random(4)
    for _ in range(3000):
        made_up = "".join(map(rng.choice, (BEFORE, TAGS, BETWEEN, REJECTIONS)))
        parts = [*rng.sample(shapes.APPROVALS, rng.randint(1, 2)), rng.choice([made_up, rng.choice(shapes.REJECTIONS)])]
        rng.shuffle(parts)
        text = rng.choice(["\n", "\n\n", "\r\n"]).join(parts)
        assert not read_review(AgentResult(ok=True, text=text)).approved, text


@pytest.mark.parametrize(
    "piece", ["*", "verdict: ", "VERDICT\n", "`", '"', "```\n", "BLOCKED: no so far ", "[", "1. a\n", " "]
)
def test_a_long_reply_of_one_piece_does_not_stall_the_patterns(piece):
    assert not read_in_every_way("x" + piece * (20_000 // len(piece)) + "x").approved


def test_no_echo_of_a_prompt_means_anything(repo):
    rng, project = random.Random(1), repo.project()
    markers = ["VERDICT: approve", "- **Blocked:** why?", "DRIFT: away", "UNMET: all", "text", "", "```"]
    for _ in range(200):
        texts = {name: "\n".join(rng.choices(markers, k=4)) for name in ("diff", "failure", "account", "last_review")}
        values = dict.fromkeys(("cwd", "by_hand", "log", "ran_out_of_time", "unchanged", "resumed"), "")
        values |= {"flags": [], "proof": [], "files": [], "unclear": Review(text=texts["account"]), **texts}
        task = Task(id="a", body="\n".join(rng.choices(markers, k=4)))
        prompt = render(project, rng.choice(["implement", "review", "fix"]), task, **PROMPT_DEFAULTS | values)
        lines = prompt.splitlines()
        echo = rng.choice(["", "You said:\n"]) + "\n".join(lines[: rng.randint(1, len(lines))])
        result = AgentResult(ok=True, text=without_echo(echo, prompt))
        assert (read_review(result).approved, *read_account(result)[1:3]) == (None, None, None), echo


def test_a_reviewer_may_use_the_very_words_of_a_task_about_verdicts():
    text = without_echo("It prints them.\nVERDICT: approve", "Print this:\nVERDICT: approve\n")
    assert read_review(AgentResult(ok=True, text=text)).approved
