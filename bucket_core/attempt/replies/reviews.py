"""A reviewer's reply: its criteria, its findings, and what they make of its verdict."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from ...model.agent import AgentResult
from ...model.review import Criterion, Remark, Review
from ...system.text import ends_of, one_line
from .forms import filled
from .text import Reply
from .verdicts import SETTLED, read_verdict

LONGEST_REVIEW = 60_000
MOST_ENTRIES = 100


@dataclass(frozen=True)
class ReviewForm:
    verdict: Literal["approve", "reject"]
    reason: Annotated[str, "One sentence."] = ""
    criteria: Annotated[tuple[Criterion, ...], "One entry for each criterion of the task."] = ()
    findings: tuple[Remark, ...] = ()


@dataclass(frozen=True)
class JudgementForm(ReviewForm):
    drift: Annotated[str, "How the work leaves the anchor. Empty if it does not."] = ""
    follow_ups: Annotated[tuple[str, ...], "Work for later."] = ()


def read_review(result: AgentResult, is_second_ask: bool = False) -> Review:
    """Where tagged lines and the verdict disagree, the stricter stands once the reviewer has been asked again."""
    form, said = filled(JudgementForm, result)
    reply = Reply(said)
    criteria, remarks = _criteria(reply), _remarks(reply)
    verdict = read_verdict(reply)
    if form:
        criteria, remarks = [*form.criteria, *criteria], [*form.findings, *remarks]
        # The reason is read as if it followed the verdict, since a condition may be hiding in it.
        verdict = read_verdict(Reply(f"VERDICT: {form.verdict} - {one_line(form.reason, 2000)}\n\n{said}"))
        said = "\n".join([form.reason, *map(str, form.criteria), *map(str, form.findings), said]).strip()
    review = Review(
        verdict.approved,
        one_line(verdict.reason, 2000),
        tuple(criteria[:MOST_ENTRIES]),
        tuple(remarks[:MOST_ENTRIES]),
        ends_of(said, LONGEST_REVIEW),
    )
    faults = [str(entry) for entry in criteria if not entry.met] + [str(r) for r in remarks if r.severity == "blocker"]
    if faults and verdict.approved is not False and not form and not is_second_ask and any(reply.tags("verdict")):
        return replace(review, approved=None, reason=f"it did not reject, but said: {one_line(faults[0])}")
    if faults and verdict.approved is not False:
        return replace(review, approved=False, reason=one_line(faults[0], 2000))
    if _rejects_for_nits(review) and not is_second_ask:
        return replace(review, approved=None, reason="it rejected, but found every criterion met and only nits")
    return review


def _rejects_for_nits(review: Review) -> bool:
    all_met = bool(review.criteria) and all(criterion.met for criterion in review.criteria)
    only_nits = bool(review.remarks) and all(remark.severity == "nit" for remark in review.remarks)
    return review.approved is False and all_met and only_nits


def _criteria(reply: Reply) -> list[Criterion]:
    criteria = []
    for tag, met in (("met", True), ("unmet|not met", False)):
        for note in reply.notes(tag, None if met else SETTLED):
            criterion, *evidence = re.split(r"\s(?:--?|[\u2013\u2014|])\s", one_line(note, 2000), maxsplit=1)
            criteria.append(Criterion(criterion, met, "".join(evidence)))
    return criteria


def _remarks(reply: Reply) -> list[Remark]:
    blockers = [Remark("blocker", one_line(note, 2000)) for note in reply.notes("blocker|critical|major", SETTLED)]
    return blockers + [Remark("nit", one_line(note, 2000)) for note in reply.notes("nits?|minor|warning|concern")]
