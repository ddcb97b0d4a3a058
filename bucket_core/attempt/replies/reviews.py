"""A reviewer's reply. A verdict that is missing, conditional or contradicted is no verdict."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Annotated, Literal, NamedTuple

from ...model.agent import AgentResult
from ...model.review import Criterion, Remark, Review
from ...system.text import ends_of, one_line
from .forms import filled
from .text import ITEM, Kind, Reply, Tag, is_nothing, plain, tags_in, without_mentions

LONGEST_REVIEW = 60_000
MOST_ENTRIES = 100

APPROVES = re.compile(r"[\W_]*(?:approved?|approval|accept(?:ed)?|pass(?:ed)?|lgtm)(?![^\W_])", re.I)
REJECTION = (
    r"reject(?:ed|ion)?|(?:request(?:ed|ing)?|needs?)[ _-](?:changes?|work|revisions?|fixes)|"
    r"changes[ _-](?:requested|required|needed)|(?:do not|don't|cannot|can't|not)[ _](?:approved?|merge|ready)"
)
REJECTS = re.compile(rf"[\W_]*(?:{REJECTION}|fail(?:ed)?|block(?:ed)?|denied)(?![^\W_])", re.I)
HARMLESS = (
    r"(?:(?:a|an|one|two|\d+|few|some|only|minor|small|optional|non-?blocking)[\s_]+)*"
    r"(?:nit|nitpick|note|suggestion|comment|remark|observation|follow-?up|no |confidence|high confidence)"
)
QUALIFIED = re.compile(
    rf"[\s*_`,(]*(?:after|when|pending)\b|[\W_]*(?:with[\s_]+(?!{HARMLESS})|(?:only (?:if|after|once|when|with|on)|if|"
    r"once|after \w+(?:ing|es)|until|unless|assuming|provid(?:ed|ing)|but|except|however|condition\w*|contingent|"
    r"modulo|partial\w*|tentative\w*|in part|in principle|upon|withheld|withdrawn|denied|not yet|or|"
    rf"{REJECTION})(?![^\W_]))|[\s*_`]*(?:\?|/|\|\s*\w+\W*$)",
    re.I,
)
"""Straight after the word of approval."""
CONDITION = re.compile(
    r"\b(?:pending (?:an?|the|fix\w*|ci|review|changes|\w+(?:ing|tion))\b|provided (?:that|you|the)|providing that|"
    r"subject to|on (?:the )?condition|conditional(?:ly)? on|as long as|so long as|assuming|only (?:if|after|once) \w|"
    r"(?:once|after|if|when) [^.;]{0,80}\b(?:is|are|been|gets?) (?:fixed|addressed|resolved|corrected)|"
    r"(?:once|after|if|when) you\b|(?:but|however),? (?:\w+ ){0,3}(?:must|fix|needs?|first))",
    re.I,
)
"""Anywhere in the verdict's own paragraph."""
SECOND_WORD = re.compile(r"\breject[*_`\s]*(?:$|[.:)])|\bor (?:reject|block)\W*$", re.I)
OBJECTION = re.compile(
    r"\b(?:must|needs? to|ha(?:s|ve) to) be (?:fixed|made|addressed|resolved|corrected|added)"
    r"[^.]{0,40}\b(?:first|before)|"
    r"\b(?:fix|address|resolve|required)\b[^.]{0,60}\bbefore (?:this |it )?(?:merg|land|can)|"
    r"\b(?:I|we) (?:must |have to |am |would |will |therefore |now )*(?:reject|request changes|withdraw|retract)|"
    r"\b(?:cannot|can't|can\u2019t|do not|don't|should not|must not) (?:be )?(?:approve|merge|land)d?"
    r"(?=\W*$|[.,]| (?:this|it|yet|until|as)\b)|"
    rf"^[\W_]*(?:(?:decision|status|result|recommendation|conclusion)\W+)?(?:{REJECTION})"
    r"[*_`]*\s*(?:$|[:.!\u2013\u2014]|-\s)|"
    r"^\W*\u274c|[\[(]blocker[\])]|^\W*conditions?\W*:|"
    r"(?:^|[:|(\u2013\u2014]|\s-)[\W_]*(?:not (?:fully )?met|unmet|part(?:ial)?ly met)"
    r"[\W_]*(?:$|[.:|(),\u2013\u2014]|-\s)|"
    r"\b(?:criterion|criteria|AC)\b[^.]{0,80}(?:\b(?:is|are) (?:still )?(?:not (?:fully )?met|unmet)|:\W*fail|\u274c)",
    re.I,
)
"""Anywhere in the reply."""
DENIAL = re.compile(r"\b(?:no|not|nothing|none|never|zero|0|previous\w*|earlier|last|was|were)\b[^.;]*$", re.I)
STRAY_REJECTION = re.compile(rf"\bverdict(?:\s+is|\s+to)?[\W_]{{1,12}}(?:{REJECTION})(?![^\W_])", re.I)
EARLIER = re.compile(r"\b(?:previous|earlier|last|prior|first|original)\b[^.;\n]*\Z", re.I)
SETTLED = re.compile(
    r"(?:\b(?:now|is|been|was) |(?:[|:.(\u2013\u2014\u2192\u2705]|\s-+>?)[\s*_]*)(?:fixed|resolved|addressed|settled)"
    r"(?=[*_]*(?:\s*$|\s*[.,:;|)(\u2013\u2014]| (?:by|in|now)\b))|\bnow met\b",
    re.I,
)
"""A second round often lists what the first one found, with a word such as this."""
BLOCKERS = r"(?:merge[ -])?blockers?|blocking(?: issues?| findings?)?|must[ -]fix|required changes"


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


class _Verdict(NamedTuple):
    approved: bool | None
    reason: str = ""
    """Without a verdict, why there is none."""


def read_review(result: AgentResult, is_second_ask: bool = False) -> Review:
    """Where tagged lines and the verdict disagree, the stricter stands once the reviewer has been asked again."""
    form, said = filled(JudgementForm, result)
    reply = Reply(said)
    criteria, remarks = _criteria(reply), _remarks(reply)
    verdict = _verdict(reply)
    if form:
        criteria, remarks = [*form.criteria, *criteria], [*form.findings, *remarks]
        # The reason is read as if it followed the verdict, since a condition may be hiding in it.
        verdict = _verdict(Reply(f"VERDICT: {form.verdict} - {one_line(form.reason, 2000)}\n\n{said}"))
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
    blockers = [Remark("blocker", one_line(note, 2000)) for note in reply.notes("blocker", SETTLED)]
    return blockers + [Remark("nit", one_line(note, 2000)) for note in reply.notes("nits?")]


def _verdict(reply: Reply) -> _Verdict:
    verdicts = list(filter(None, (_stated(reply, tag) for tag in reply.tags("verdict"))))
    if not verdicts:
        return _Verdict(None, "it gave no verdict")
    kinds = {verdict.approved for verdict in verdicts}
    if {True, False} <= kinds:
        return _Verdict(None, "it both approved and rejected")
    if False in kinds:
        return next(verdict for verdict in reversed(verdicts) if verdict.approved is False)
    if None in kinds:
        return next(verdict for verdict in verdicts if verdict.approved is None)
    if objection := _objection(reply):
        return _Verdict(None, f"it approved, but also said: {one_line(objection)}")
    return verdicts[-1]


def _stated(reply: Reply, tag: Tag) -> _Verdict | None:
    """`None` for a heading under which no verdict follows."""
    paragraph = "\n".join([tag.value, *reply.after(tag, 12)]).strip().partition("\n\n")[0]
    if not tag.value and any(line.kind is not Kind.OWN for line in reply.lines[tag.number + 1 : tag.number + 3]):
        return None
    line = plain(paragraph.partition("\n")[0])
    if word := REJECTS.match(line):
        is_template = re.match(r"\W*(?:or\b|[|/])\W*approve|\s*<", line[word.end() :], re.I)
        return _Verdict(None, "it gave no verdict") if is_template else _Verdict(False, _reason(line[word.end() :]))
    if not (word := APPROVES.match(line)):
        return _Verdict(None, f"its verdict was neither approve nor reject: {one_line(line)}") if tag.value else None
    own = re.split(rf"\n{ITEM.pattern}", plain(paragraph))[0]
    rest = re.sub(r"\bnot reject\b", "", " ".join(own[word.end() :].split()), flags=re.I)
    if QUALIFIED.match(rest) or SECOND_WORD.search(rest) or _affirmed(CONDITION, rest):
        return _Verdict(None, f"its approval came with a condition: {one_line(own)}")
    return _Verdict(True, _reason(line[word.end() :]))


def _reason(rest: str) -> str:
    return rest.lstrip(" *_`:,.;!|\u2013\u2014-").rstrip(" *_")


def _affirmed(pattern: re.Pattern[str], text: str, denial: re.Pattern[str] = DENIAL) -> bool:
    """As in "must be fixed first", but not in "nothing must be fixed first"."""
    return any(not denial.search(text[max(0, m.start() - 60) : m.start()]) for m in pattern.finditer(text))


def _objection(reply: Reply) -> str:
    """Whatever in the reply speaks against its approval. This costs only a second ask, so it errs towards doubt."""
    for tag in reply.tags("verdict", Kind.CODE):
        if REJECTS.match(tag.value):
            return reply.lines[tag.number].text
    lines = [without_mentions(line) for line in reply.own_lines() if line.strip()]
    if _affirmed(STRAY_REJECTION, text := "\n".join(lines), EARLIER):
        return next(STRAY_REJECTION.finditer(text))[0]
    for line in lines:
        is_harmless = tags_in(line, "nits?") or _reports_nothing(line) or SETTLED.search(line)
        if _affirmed(OBJECTION, line) and not is_harmless:
            return line
    return next(iter(reply.notes(BLOCKERS, SETTLED)), "")


def _reports_nothing(line: str) -> bool:
    """As in `Changes requested: none`."""
    _, colon, value = line.partition(":")
    return bool(colon and plain(value)) and is_nothing(plain(value))
