"""What an agent says of its own work: an account, notes, and any reason why it stopped."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

from ...model.agent import AgentResult
from ...system.text import one_line
from .forms import filled, objects_in
from .reviews import JudgementForm
from .text import HEADING, ITEM, TAGS, Reply, is_nothing, plain, tags_in

MOST_NOTES = 50
NOTES = {"DECISION": "decisions?", "DEVIATION": "deviations?", "FOLLOW-UP": "follow[- ]?ups?"}
NO_DRIFT = re.compile(
    r"(?:(?:the \w+|it|everything|this) )?(?:(?:stays|stayed|remains|is) (?:fully )?(?:within|on)\b|"
    r"i (?:did not|didn['\u2019]t) (?:add|drift|leave))(?:(?!\b(?:but|except|however|though|apart)\b).)*",
    re.I,
)
PLEASANTRY = re.compile(
    r"(?:\W*(?:sure|ok|okay|great|perfect|excellent|certainly|absolutely|of course|got it|hi|hello|thanks|happy to|"
    r"(?:all )?(?:done|set|finished)|here(?:'s|\u2019s| is| are)|let me|i(?:'d|'ll| will)|"
    r"(?:all |the )?(?:tests|checks) (?:now )?pass|(?:everything|the \w+) is (?:now )?(?:done|complete|in place))"
    r"\b[^.!:\u2014]{0,60}(?:[.!:\u2014]|$)\s*)+",
    re.I,
)


@dataclass(frozen=True)
class AccountForm:
    outcome: Annotated[Literal["done", "blocked"], "`blocked` if you cannot go on without a person."]
    summary: Annotated[str, "What you did, and anything that you did not get to."] = ""
    why_stopped: Annotated[str, "Your whole question. Empty if you are done."] = ""


@dataclass(frozen=True)
class BucketForm:
    outcome: Annotated[
        Literal["done", "blocked", "drift"],
        "`blocked` if you cannot go on without a person, `drift` if the work would leave the anchor.",
    ]
    summary: Annotated[str, "What you built, and anything that you did not get to."] = ""
    why_stopped: Annotated[str, "Your whole question, or the drift. Empty if you are done."] = ""
    decisions: Annotated[tuple[str, ...], "Choices that the anchor settled."] = ()
    deviations: Annotated[tuple[str, ...], "Departures from the plan."] = ()
    follow_ups: Annotated[tuple[str, ...], "Work for later."] = ()


class Account(NamedTuple):
    summary: str
    question: str | None
    drift: str | None
    notes: tuple[tuple[str, str], ...]


def read_account(result: AgentResult) -> Account:
    """A question counts wherever it is asked, in the form or beside it."""
    form, said = filled(BucketForm, result)
    # An agent may ask, then commit what it has, and end with "see above". A form is its last word on that.
    before = Reply("" if form else result.said_before)
    form = form or _of_another_kind(result)
    summary = "\n\n".join(dict.fromkeys(filter(None, [form.summary.strip(), said])))
    reply, why = Reply(summary), form.why_stopped.strip() or summary or "no reason was given"
    listed = {"DECISION": form.decisions, "DEVIATION": form.deviations, "FOLLOW-UP": form.follow_ups}
    notes = [
        (tag, one_line(note, 2000))
        for tag, pattern in NOTES.items()
        for note in [*listed[tag], *reply.notes(pattern)]
        if not is_nothing(note)
    ]
    return Account(
        summary,
        why if form.outcome == "blocked" else reply.passage("blocked") or before.passage("blocked"),
        why if form.outcome == "drift" else _unless_denied(reply.passage("drift") or before.passage("drift")),
        tuple(dict.fromkeys(notes))[:MOST_NOTES],
    )


def _unless_denied(drift: str | None) -> str | None:
    return None if not drift or is_nothing(drift) or NO_DRIFT.fullmatch(drift.partition("\n")[0]) else drift


def _of_another_kind(result: AgentResult) -> BucketForm:
    """A form that was filled in wrongly, a reviewer's, or none."""
    if any(str(data.get("outcome", "done")).lower() != "done" for data in objects_in(result)):
        return BucketForm("blocked")
    if not (form := filled(JudgementForm, result)[0]):
        return BucketForm("done")
    return BucketForm(
        "drift" if _unless_denied(form.drift) else "done", why_stopped=form.drift, follow_ups=form.follow_ups
    )


def gist(summary: str) -> str:
    """An account in one line, from where it begins to say something."""
    lines = [line for line in Reply(summary).own_lines() if not HEADING.match(line) and not tags_in(line, TAGS)]
    said = [plain(ITEM.sub("", line, 1) if ITEM.match(line) else line) for line in lines if re.search(r"\w", line)]
    for number, line in enumerate(said):
        greeting = PLEASANTRY.match(line)
        rest = line[greeting.end() :] if greeting else line
        if re.search(r"\w+\W+\w", rest):
            return one_line(" ".join([rest, *said[number + 1 : number + 4]]) if rest.endswith(":") else rest)
    return one_line(" ".join(said))
