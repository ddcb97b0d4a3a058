"""A task's body as sections, and writing sections into it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.S)
NOTE = re.compile(r"^> AUTO-DEFINED:.*$", re.M)
BULLET = re.compile(r"^(?:[-*+>]|\d+[.)])?\s*(?:\[[ xX]?\]\s*)?(?:#\d+\s+|AC-?\d+\s*:\s*)?", re.I)
STUB = r"tbd|tbc|tba|todo|to-do|fixme|wip|xxx+|placeholder|to be (?:determined|defined|decided|done|written|confirmed)"
PLACEHOLDER = re.compile(
    rf"(?:{STUB}|fill (?:this |me )?in|coming soon)(?:\s*[:(—\u2013].*|\s+-+\s.*|[.!]\s.*|\s+later\W*|\W*)"
    r"|lorem ipsum.*|[?.…\s-]*|<[^<>=]+ [^<>=]+>|<(?:tbd|todo)>",
    re.I | re.S,
)
KINDS = re.compile(r"\b(modify|delete|new|create|add)\b", re.I)


@cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").disable("inline")


def section_key(heading: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", heading.casefold()))


def is_placeholder(text: str) -> bool:
    """Whether the text says nothing yet. A sentence that mentions TODO does say something."""
    blocks = re.split(r"\n\s*\n|\n(?=[ \t]*(?:[-*+]|\d+[.)])(?:\s|$))", text.strip())
    return all(PLACEHOLDER.fullmatch(BULLET.sub("", b.strip(" \t\r\n_*"), 1).strip(" \t\r\n_*[]()")) for b in blocks)


@dataclass(frozen=True)
class Section:
    heading: str
    level: int
    text: str
    """Everything beneath the heading, subsections included, without comments."""
    start: int
    end: int
    """The lines of the body that hold the text."""

    @property
    def blank(self) -> bool:
        return is_placeholder(self.text)


class Spec:
    def __init__(self, body: str) -> None:
        self.lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", body)
        tokens = _parser().parse(body.replace("\N{NO-BREAK SPACE}", " "))  # text from a web page has them after `#`
        heads = [
            (int(token.tag[1]), tokens[index + 1].content, token.map)
            for index, token in enumerate(tokens)
            if token.type == "heading_open" and token.level == 0 and token.map
        ]
        self.title_end = heads.pop(0)[2][1] if heads and heads[0][0] == 1 else 0
        self.sections: list[Section] = []
        ends = dict.fromkeys(range(1, 7), len(self.lines))
        for level, heading, (first, start) in reversed(heads):
            self.sections.append(Section(heading, level, self._text(start, ends[level]), start, ends[level]))
            ends.update(dict.fromkeys(range(level, 7), first))
        self.sections.reverse()
        self.opening = NOTE.sub("", self._text(self.title_end, ends[6])).strip()

    def _text(self, start: int, end: int) -> str:
        return COMMENT.sub("", "".join(self.lines[start:end])).replace("\r\n", "\n").strip()

    def find(self, *headings: str) -> Section | None:
        """The section with one of these headings, ignoring case and punctuation; one with content wins."""
        keys = {section_key(heading) for heading in headings}
        found = [section for section in self.sections if section_key(section.heading) in keys]
        return next((section for section in found if not section.blank), found[0] if found else None)

    @cached_property
    def files(self) -> list[tuple[str, str]]:
        """Each path under `Files to touch` with its kind, from a table or a list."""
        section = self.find("Files to touch")
        entries = []
        for line in section.text.splitlines() if section else []:
            if line.lstrip().startswith("|"):
                place, *rest = line.strip().strip("|").split("|")
                kind = next(filter(None, (KINDS.match(cell.strip(" *_`")) for cell in rest)), None)
            elif item := re.match(r"\s*(?:[-*+]|\d+[.)])\s+(.*)", line):
                place = re.sub(rf"^\W*{KINDS.pattern}[*_:]*\s+", "", item[1], flags=re.I)
                kind = KINDS.search(re.sub(r"`[^`]*`|\S*[./]\w\S*", "", item[1])[:20])
            else:
                continue
            quoted = re.search(r"`([^`]+)`", place)
            path = re.sub(r"#.*|::.*|:\d[\d,-]*$", "", quoted[1] if quoted else "".join(place.split()[:1]).rstrip(":,"))
            if quoted or re.search(r"\w[./]|[./]\w", path):
                word = kind[1].lower() if kind and "(optional" not in line.lower() else ""
                entries.append((path.strip().removeprefix("./"), word))
        return entries

    def with_sections(self, texts: Mapping[str, str], note: str = "") -> str:
        """The body with these sections replaced or added, and a note under the title. Other bytes stay."""
        lines = list(self.lines)
        newline = "\r\n" if lines and lines[0].endswith("\r\n") else "\n"
        if lines and not lines[-1].endswith(("\n", "\r")):
            lines[-1] += newline
        edits = []
        if note:
            text_follows = "".join(lines[self.title_end : self.title_end + 1]).strip()
            edits.append((self.title_end, self.title_end, f"\n> {note}\n\n" if text_follows else f"\n> {note}\n"))
        added = ""
        for heading, text in texts.items():
            if section := self.find(heading):
                comments = "".join(f"{c}\n" for c in COMMENT.findall("".join(lines[section.start : section.end])))
                gap = "\n" if section.end < len(lines) else ""
                edits.append((section.start, section.end, f"\n{comments}{text}\n{gap}"))
            else:
                added += f"\n## {heading}\n\n{text}\n"
        limit = len(lines)
        for start, end, text in sorted([*edits, (limit, limit, added)], key=lambda edit: edit[:2], reverse=True):
            if end <= limit:
                lines[start:end], limit = [re.sub(r"\r?\n", newline, text)], start
        return "".join(lines)
