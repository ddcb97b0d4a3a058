"""The verdict in a reviewer's text. One that is missing, conditional or contradicted is no verdict."""

from __future__ import annotations

import re
from typing import NamedTuple

from ...system.text import one_line
from .text import ITEM, Kind, Reply, Tag, is_nothing, plain, tags_in, without_mentions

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
    r"^(?!.*\b(?:until|unless|once|must|should|before|when|if|but|not yet)\b).*?"
    r"(?:(?:\b(?:now|is|been|was) |(?:[|:.(\u2013\u2014\u2192\u2705]|\s-+>?)[\s*_]*)"
    r"(?:fixed|resolved|addressed|settled)"
    r"(?=[*_]*(?:\s*$|\s*[.,:;|)(\u2013\u2014]| (?:by|in|now)\b))|\bnow met\b)",
    re.I,
)
"""A second round often lists what the first one found, with a word such as this."""
BLOCKERS = r"(?:merge[ -])?blockers?|blocking(?: issues?| findings?)?|must[ -]fix|required changes"


class Verdict(NamedTuple):
    approved: bool | None
    reason: str = ""
    """Without a verdict, why there is none."""


def read_verdict(reply: Reply) -> Verdict:
    verdicts = list(filter(None, (_stated(reply, tag) for tag in reply.tags("verdict"))))
    if not verdicts:
        return Verdict(None, "it gave no verdict")
    kinds = {verdict.approved for verdict in verdicts}
    if {True, False} <= kinds:
        return Verdict(None, "it both approved and rejected")
    if False in kinds:
        return next(verdict for verdict in reversed(verdicts) if verdict.approved is False)
    if None in kinds:
        return next(verdict for verdict in verdicts if verdict.approved is None)
    if objection := _objection(reply):
        return Verdict(None, f"it approved, but also said: {one_line(objection)}")
    return verdicts[-1]


def _stated(reply: Reply, tag: Tag) -> Verdict | None:
    """`None` for a heading under which no verdict follows."""
    paragraph = "\n".join([tag.value, *reply.after(tag, 12)]).strip().partition("\n\n")[0]
    if not tag.value and any(line.kind is not Kind.OWN for line in reply.lines[tag.number + 1 : tag.number + 3]):
        return None
    line = plain(paragraph.partition("\n")[0])
    if word := REJECTS.match(line):
        is_template = re.match(r"\W*(?:or\b|[|/])\W*approve|\s*<", line[word.end() :], re.I)
        return Verdict(None, "it gave no verdict") if is_template else Verdict(False, _reason(line[word.end() :]))
    if not (word := APPROVES.match(line)):
        return Verdict(None, f"its verdict was neither approve nor reject: {one_line(line)}") if tag.value else None
    own = re.split(rf"\n{ITEM.pattern}", plain(paragraph))[0]
    rest = re.sub(r"\bnot reject\b", "", " ".join(own[word.end() :].split()), flags=re.I)
    if QUALIFIED.match(rest) or SECOND_WORD.search(rest) or _affirmed(CONDITION, rest):
        return Verdict(None, f"its approval came with a condition: {one_line(own)}")
    return Verdict(True, _reason(line[word.end() :]))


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
