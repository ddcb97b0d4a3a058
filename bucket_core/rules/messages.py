"""Writing commit messages in a repository's style. Pure."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from ..model.message import Message, Style
from ..model.task import Task
from ..system.errors import Misconfigured
from ..system.text import one_line, printable

if TYPE_CHECKING:
    import jinja2

WIDTH, TERSE_WIDTH = 72, 50
KINDS = "feat|fix|docs|style|refactor|perf|test|build|ci|chore|revert"
CONVENTIONAL = re.compile(rf"(?P<kind>(?:{KINDS})(?:\([^()]*\))?!?): +(?P<summary>\S.*)")
TRAILER = re.compile(r"(?:[A-Za-z]+(?:-[A-Za-z]+)+|BREAKING CHANGE|Refs|Fixes|Closes): \S.*")
BREAK = re.compile(r"[,;:] | [(-]| (?:and|or|so|but|that|which|when|if|for|with|without|to|in|on|by|from|because) ")
NO_EXAMPLE = re.compile(r'chore\(tasks\): |chore: (?:implement|fix|review|resolve): |(?:Revert|Reapply) "|Merge ')
"""Subjects that git or Bucket chose, and so show no habit of the repository's."""


def style_of(subjects: Sequence[str], template: str | None) -> Style:
    """The one that most of these subjects have."""
    examples = [subject for subject in subjects if subject and not NO_EXAMPLE.match(subject)]
    summaries = [found["summary"] for found in map(CONVENTIONAL.fullmatch, examples) if found]
    conventional = 2 * len(summaries) > len(examples)
    initials = [summary[0] for summary in (summaries if conventional else examples)]
    upper, lower = sum(map(str.isupper, initials)), sum(map(str.islower, initials))
    return Style(template, conventional, capitalised=upper > lower if conventional else upper >= lower)


def alternatives(usual: Style) -> list[Style]:
    """What to offer a hook, best first. A template is obeyed, so it has none."""
    if usual.template:
        return [usual]
    return [*_variants(usual), *_variants(opposite(usual))]


def opposite(style: Style) -> Style:
    return Style(conventional=not style.conventional, capitalised=style.conventional)


def _variants(style: Style) -> list[Style]:
    lowered = replace(style, lowered=not style.capitalised)
    kinds = [replace(lowered, only_kind=kind) for kind in ("chore", "feat") if style.conventional]
    last_resorts = [replace(lowered, terse=True), replace(style, neutral=True, only_kind="chore")]
    return list(dict.fromkeys([style, lowered, *kinds, *last_resorts]))


def written(message: Message, style: Style, task: Task) -> str:
    kind = style.only_kind or message.kind
    prefix = f"{kind}: " if style.conventional and not style.template else ""
    line = re.sub(r"(?i)^(Bucket-\w+):", r"\1", one_line(message.summary, 500))
    whole = _cased(line.rstrip(". "), style.capitalised) or task.id
    if style.lowered:
        whole = re.sub(r"^\S+", lambda word: word[0].lower(), whole)
    said = _cased(f"Work on task {task.id}", style.capitalised) if style.neutral else whole
    summary = _shortened(said, (TERSE_WIDTH if style.terse else WIDTH) - len(prefix))
    body = "" if style.terse else message.body
    if summary != whole and not style.terse:
        body = f"{wrapped(_cased(whole, capitalised=True))}.\n\n{body}".strip()
    text = f"{prefix}{summary}\n\n{body}"
    if style.template:
        text = _from_template(style.template, task, summary, body, kind)
    return _with_trailers(_harmless(text), message.trailers)


def wrapped(text: str) -> str:
    return textwrap.fill(" ".join(text.split()), WIDTH, break_long_words=False, break_on_hyphens=False)


def _shortened(text: str, width: int) -> str:
    """At the last break in the sentence that fits, or else at a space."""
    if len(text) <= width:
        return text
    breaks = [found.start() for found in BREAK.finditer(text) if width // 2 <= found.start() <= width]
    return (text[: breaks[-1]] if breaks else text[: width + 1].rpartition(" ")[0] or text[:width]).rstrip(",;:. ")


def _cased(text: str, capitalised: bool) -> str:
    """A first word such as `CSV`, `iOS` or `parse_date` is a name, and stays as it is."""
    if not re.match(r"[^\W\d_][a-z]*(?:-[a-z]+)*(?: |$)", text):
        return text
    return (text[0].upper() if capitalised else text[0].lower()) + text[1:]


@cache
def _compiled(template: str) -> jinja2.Template:
    import jinja2

    return jinja2.Environment(trim_blocks=True, undefined=jinja2.StrictUndefined).from_string(template)


def _from_template(template: str, task: Task, summary: str, body: str, kind: str) -> str:
    def render(summary: str) -> str:
        try:
            return _compiled(template).render(task=task, summary=summary, body=body, type=kind).strip()
        except Exception as error:
            raise Misconfigured(
                f"bucket.toml: `commit_message` fails for {task.path or task.id}: {_fault(error)}"
            ) from None

    # An agent that has had to pass the same hook has put the template's own words around its summary already.
    before, has_summary, after = render("\0").partition("\n")[0].partition("\0")
    if has_summary:
        summary = summary.removeprefix(before).removesuffix(after)
    if not (text := render(summary)):
        raise Misconfigured(f"bucket.toml: `commit_message` gives an empty message for the task {task.id}")
    return text


def _fault(error: Exception) -> str:
    missing = re.fullmatch(r"'dict object' has no attribute '(.*)'", str(error))
    return (
        f"it has no `{missing[1]}`. Add that key to it, or give the template a `| default(...)`."
        if missing
        else str(error)
    )


def _harmless(text: str) -> str:
    """Only Bucket says what has landed, so no line of a task's or an agent's may pass for its trailer."""
    return re.sub(r"(?im)^[ \t]*Bucket-(?:Task|Spec|Undo|Step):.*\n?", "", printable(text)).strip()


def _with_trailers(text: str, trailers: Sequence[str]) -> str:
    """Git reads trailers from the last paragraph alone, so these join any that are there."""
    _, has_body, last = text.rpartition("\n\n")
    ends_in_trailers = has_body and all(map(TRAILER.fullmatch, last.split("\n")))
    missing = [trailer for trailer in trailers if trailer not in text.split("\n")]
    return ("\n" if ends_in_trailers else "\n\n").join(filter(None, [text, "\n".join(missing)])) + "\n"
