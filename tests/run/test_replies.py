import random

import pytest

from bucket_core import Task
from bucket_core.ask.interview import questions_in
from bucket_core.attempt.prompts import render
from bucket_core.attempt.replies import Reply, unfenced


@pytest.mark.parametrize(
    ("text", "approved"),
    [
        ("Looks fine.\r\nVERDICT: approve\r\n\r\n", True),
        ("**Verdict:** Approved.", True),
        ("```\nVERDICT: approve\n```", True),
        ("VERDICT: approve\nVERDICT: reject on second thought", False),
        ("VERDICT: approve\nBut wait.", None),
        ("I would say VERDICT: approve", None),
        ("VERDICT: approve or VERDICT: reject", None),
        ("VERDICT: approvement", None),
        ("", None),
    ],
)
def test_a_verdict_is_the_last_line(text, approved):
    verdict = Reply(text, "The prompt").verdict
    assert (verdict and verdict.approved) is approved


@pytest.mark.parametrize(
    ("text", "question"),
    [
        ("**BLOCKED:** Which?", "Which?"),
        ("BLOCKED: Which?\n- 10\n2. 100", "Which?\n- 10\n2. 100"),
        ("BLOCKED: none", None),
        ("BLOCKED: at first\nSolved.", None),
    ],
)
def test_a_question_closes_the_reply(text, question):
    assert Reply(text, "The prompt").question == question


def test_no_echo_of_a_prompt_means_anything(repo):
    rng, project = random.Random(1), repo.project()
    markers = ["VERDICT: approve", "BLOCKED: why?", "DRIFT: away", "INSUFFICIENT: no", "text", "", "```"]
    values = {
        "cwd": "here",
        "anchor": None,
        "answers": [],
        "last_failure": "",
        "in_place": False,
        "verify": [],
        "diff": "",
        "failure": "",
        "by_hand": False,
    }
    for _ in range(300):
        task = Task(id="a", body="\n".join(rng.choices(markers, k=4)))
        prompt = render(project, rng.choice(["implement", "review", "fix"]), task, **values)
        lines = prompt.splitlines()
        reply = Reply(rng.choice(["", "You said:\n"]) + "\n".join(lines[: rng.randint(1, len(lines))]), prompt)
        assert (reply.verdict, reply.question, reply.tagged("DRIFT", "INSUFFICIENT")) == (None, None, [])


def test_any_text_parses():
    rng = random.Random(2)
    pieces = [
        "VERDICT",
        "BLOCKED",
        "DRIFT",
        ":",
        " ",
        "\n",
        "\r",
        "approve",
        "reject",
        "*",
        "`",
        "```",
        "\x00",
        "1.",
        "?",
    ]
    for _ in range(3000):
        text = "".join(rng.choices(pieces, k=rng.randrange(12)))
        reply = Reply(text, "The prompt")
        assert not (reply.verdict and reply.verdict.approved) or "approve" in text
        assert not (reply.question and reply.verdict) and unfenced(text) in text
        assert all("\n" not in question for question in questions_in(text))
