"""The verdict on a plan's whole result."""

from __future__ import annotations

from dataclasses import replace

from ..attempt.calls import Agents
from ..attempt.replies.accounts import read_account
from ..attempt.replies.forms import schema_of
from ..attempt.replies.reviews import JudgementForm, read_review
from ..model.job import Question
from ..system.errors import Halt
from ..system.text import tail
from .state import Build


def judge_whole(agents: Agents, build: Build, commit: str) -> None:
    """A judge that gives no clear verdict is asked once more."""
    plan, follow_ups = build.with_repairs, list[str]()
    context = {"template": "judge-whole", "anchor": plan.anchor, "buckets": plan.buckets, "answers": build.answers}
    question, earlier = Question("judge", "ask", commit, context, schema=schema_of(JudgementForm)), ""
    for is_second_ask in (False, True):
        result = agents.ask(question)
        if not result.ok:
            raise Halt(f"every bucket is built, but the judge of the whole failed: {tail(result.text, 1000)}")
        review = read_review(result, is_second_ask)
        follow_ups += [text for tag, text in read_account(result).notes if tag == "FOLLOW-UP"]
        if review.approved is not None:
            served = "serves the anchor" if review.approved else "does not serve the anchor"
            build.verdict, build.rejected = f"{served}: {review.reason}".removesuffix(": "), not review.approved
            build.follow_ups, build.review = follow_ups, f"{earlier}\n\n{review.text}".strip()
            return
        question = replace(question, context=context | {"unclear": review}, session=result.session or "")
        earlier = review.text
    raise Halt(f"every bucket is built, but the judge of the whole was asked twice, and {review.reason}")
