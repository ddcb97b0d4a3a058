"""Replies that are something written for a person: a spec's sections, questions, or a list of dependencies."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, NamedTuple

from ...model.agent import AgentResult
from ...system.text import one_line
from .forms import documents_in, filled
from .text import HEADING, ITEM, Reply, blocks_in, is_nothing, plain

CHATTER = re.compile(
    r"[-*_\s]+$|\W*(?:let me know|please let me|shall i|should i|would you|do you want|want me|i hope|hope th|"
    r"feel free|happy to|if you(?:'d| would| want| need| like)|i(?:'ve| have| kept| based| did| can| changed)|"
    r"these (?:criteria|sections)|does th(?:is|at)|anything else|ready when|thanks)\b",
    re.I,
)
NUMBERED = re.compile(r"( *)[#*_\s]*(?:(?:q|question) ?\d*[*_]*\s*[.):\u2013\u2014-]|\(?\d+[.):])[*_]*\s+(.*)", re.I)
BULLETED = re.compile(r"( *)[-*+•]\s+(.*)")
LONGEST_QUESTION = 1000
MOST_LINES = 1000


@dataclass(frozen=True)
class Section:
    heading: str
    text: Annotated[str, "Markdown, without the heading."]


@dataclass(frozen=True)
class DefinitionForm:
    sections: Annotated[tuple[Section, ...], "One for each gap. None if the task's intent cannot be worked out."]
    unknown: Annotated[str, "If there are no sections, what is unknown."] = ""


@dataclass(frozen=True)
class InterviewForm:
    questions: tuple[str, ...]


@dataclass(frozen=True)
class Need:
    task: Annotated[str, "The id of the task that must wait."]
    needs: Annotated[str, "The id of the task that it waits for."]


@dataclass(frozen=True)
class NeedsForm:
    needs: tuple[Need, ...]


class Definition(NamedTuple):
    markdown: str
    unknown: str | None


def read_definition(result: AgentResult, headings: Collection[str]) -> Definition:
    """`headings` are those that were asked for, which an agent may have written in bold instead."""
    form, said = filled(DefinitionForm, result)
    reply = Reply(said)
    if unknown := reply.passage("insufficient") or reply.passage("blocked"):
        return Definition("", unknown)
    if form and not form.sections:
        return Definition("", form.unknown or "no reason was given")
    if form:
        text = "\n\n".join(f"## {s.heading.strip('# ')}\n\n{s.text}" for s in form.sections)
    else:
        names = "|".join(map(re.escape, headings))
        text = re.sub(rf"^[*_]*({names})[*_]*:?[*_]*[ \t]*$", r"## \1", said, flags=re.I | re.M) if names else said
        text = _without_chatter(_unwrapped(text, names))
    return Definition(f"# Reply\n\n{text}", None)  # or a first `#` heading would be taken for the title


def _unwrapped(text: str, names: str) -> str:
    """The sections that are in fences, if none that was asked for stands outside."""
    lines, wanted = text.splitlines(), re.compile(rf"^#+\W*(?:{names})", re.I | re.M)
    blocks = list(blocks_in(lines))
    inside = {number for block in blocks for number in range(block.start, block.end + 1)}
    if any(wanted.match(line) for number, line in enumerate(lines) if number not in inside):
        return text
    return "\n\n".join(filter(wanted.search, reversed(documents_in(text)[1:]))) or text


def _without_chatter(text: str) -> str:
    """What follows the last section. A section's first paragraph is never taken for that."""
    paragraphs = re.split(r"\n\s*\n", text.strip())
    headed = [number for number, paragraph in enumerate(paragraphs) if re.search(r"^ *#+ ", paragraph, re.M)]
    if not headed:
        return text
    has_only_the_heading = HEADING.match(paragraphs[headed[-1]].rpartition("\n")[2])
    for number in range(headed[-1] + (2 if has_only_the_heading else 1), len(paragraphs)):
        if CHATTER.match(paragraphs[number]) and not ITEM.match(paragraphs[number]):
            return "\n\n".join(paragraphs[:number])
    return text


def read_questions(result: AgentResult) -> list[str]:
    """The items of the outermost list, each with its options. Failing that, the lines that ask something."""
    form, said = filled(InterviewForm, result)
    if form:
        return [one_line(question, LONGEST_QUESTION) for question in form.questions if question.strip()]
    lines = [line.expandtabs(4) for line in Reply(said).own_lines()[:MOST_LINES]]
    lists = [*_lists(lines, NUMBERED), *_lists(lines, BULLETED)]
    if any(re.fullmatch(r"[\s*_#`]*(?:READY|[Rr]eady)[\s*_.!`]*", line) for line in lines):
        return []
    for found in (_lists(lines, NUMBERED), _lists(lines, BULLETED)):
        if asking := [item for items in found if any("?" in item for item in items) for item in items]:
            return asking
    asked = [plain(line.lstrip("# ")) for line in lines if line.rstrip("*_ ").endswith("?") and not CHATTER.match(line)]
    return [one_line(question, LONGEST_QUESTION) for question in asked] or (lists[0] if lists else [])


def _lists(lines: list[str], marker: re.Pattern[str]) -> list[list[str]]:
    """Prose after an item belongs to it until the item has asked something, and then ends the list."""
    depth = min((len(item[1]) for line in lines if (item := marker.fullmatch(line))), default=0)
    nesting = 3 if marker is NUMBERED else 2
    lists: list[list[list[str]]] = []
    is_open = after_gap = False
    for line in lines:
        item, indent = marker.fullmatch(line), len(line) - len(line.lstrip())
        if item and len(item[1]) < depth + nesting:
            if not is_open:
                lists.append([])
            lists[-1].append([item[2]])
            is_open = True
        elif is_open and line.strip():
            has_asked = any("?" in part for part in lists[-1][-1])
            is_beneath = indent >= depth + nesting or BULLETED.fullmatch(line)
            introduces = line.rstrip("*_ ").endswith(":")
            if not after_gap or is_beneath or not (has_asked or introduces):
                lists[-1][-1].append(line.strip())
            else:
                is_open = False
        after_gap = not line.strip()
    return [[one_line(plain(" ".join(parts)), LONGEST_QUESTION) for parts in items] for items in lists]


def read_needs(result: AgentResult) -> list[Need] | None:
    """`None` if the reply does not say."""
    form, said = filled(NeedsForm, result)
    if form:
        return list(form.needs)
    # Nothing here is worth quoting, so a list in a fence counts too.
    reply = Reply(re.sub(r"^[ \t]*```.*$", "", said, flags=re.M))
    needs = []
    for note in reply.notes("needs"):
        waiting, *needed = re.split(r"\s*(?:<-+|\u2190|<=|\bdepends on\b|\bneeds\b)\s*", note, maxsplit=1)
        names = re.split(r"\s\(|\s[-\u2013\u2014#]+\s|:\s|\sbecause\b", "".join(needed))[0]
        needs += [Need(_id(waiting), _id(name)) for name in re.split(r",|\sand\s", names) if name.strip()]
    says_none = any(is_nothing(tag.value) for tag in reply.tags("needs"))
    return needs if needs or says_none else None


def _id(text: str) -> str:
    return re.sub(r"^[Tt]ask\s+", "", text.strip(" *")).strip(" `*\"'.<>")
