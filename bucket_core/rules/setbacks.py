"""What a task needed before it passed, in words for the report. Pure."""

from __future__ import annotations

from ..model import results
from ..model.results import Result
from ..model.state import Stage
from ..system.text import one_line

MOST_KEPT = 12


def with_setback(earlier: tuple[str, ...], stage: Stage, result: Result) -> tuple[str, ...]:
    text = one_line(_setback(stage, result), 300)
    return (*earlier, text)[-MOST_KEPT:] if text else earlier


def _setback(stage: Stage, result: Result) -> str:
    match result:
        case results.Green(failed_first=failure) if failure:
            return f"{failure}, and then passed on the same code"
        case results.Green(work=work) if work and work.rewritten:
            return "verify changed files, and those changes were committed"
        case results.Red(reason):
            return ("once it was merged, " if stage is Stage.LAND else "") + _first_line(reason)
        case results.Checked(objections=objections) | results.Weighed(objections=objections):
            return "; ".join(objection.reason for objection in objections if objection.action == "fix")
        case results.Rejected(review):
            return f"its review rejected it: {review.reason or 'no reason was given'}"
        case results.Conflict(reason) | results.Withheld(reason) | results.Failed(reason):
            return _first_line(reason)
    return ""


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0]
