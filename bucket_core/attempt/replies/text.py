"""The tagged lines of a reply, in any Markdown dress or letter case. What it quotes or echoes does not count."""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

LONGEST_LINE = 4000
"""A longer one is read in pieces, which keeps the patterns quick."""
LONG_RUN = re.compile(r"((?:[^\w\n]|_){40})(?:[^\w\n]|_){40,}")
"""Of spaces or punctuation. It is shortened, for the same reason."""
THINKING = re.compile(r"\A\s*<(think(?:ing)?)>.*?</\1>", re.S)
TAGS = "verdict|blocked|drift|insufficient|needs|decisions?|deviations?|follow[- ]?ups?|met|unmet|blocker|nit"
FENCE = re.compile(r"\s*(`{3,}|~{3,})\s*([^\s`]*)[^`]*")
PROSE = ("", "text", "txt", "plaintext", "markdown", "md")
ITEM = re.compile(r"\s*(?:[-*+•]|\(?\w{1,2}[.)])\s+")
HEADING = re.compile(r"\s*#{1,6}\s")
DRESS = r"(?:[^\w\"'\u201c\u2018]|_){0,24}"
"""Bullets, emphasis, emoji and the like, but no quotation mark."""
LINE_START = rf"^{DRESS}(?:(?:\d+[.)]|[xX]\]){DRESS})?"
SENTENCE_START = rf"(?:[.!?][*_]*\s|\s(?:[|\u2013\u2014]|--?)\s){DRESS}"
PREFIX = r"(?:(?:final|overall|my|the|review|reviewer|judge|status|result|scope|anchor|i['\u2019]m|i am)[\s:*_]+){0,3}"
SEPARATOR = r"[*_`\]]*(?:\s*\([^()]{0,40}\))?[*_`]*(?:\s*[:\uff1a|\u2013\u2014\u2192]|\s+--?\s|[\s*_`#.]*$)"
NOTHING = re.compile(
    r"\W*(?:none|nothing|no|n/?a|nil|false|0|not applicable|on[- ](?:the )?anchor|not blocked|"
    r"no (?:\w+ )?(?:drift|blockers?|issues?|questions?|deviations?|findings?|dependencies|needs))"
    r"(?:\s+(?:was|were|is|at all|so far|here|detected|found|observed|noted|identified|needed|to report|"
    r"from (?:the )?\w+(?: anchor)?))*[*_`\s]*(?:$|[.,;:!(|\u2013\u2014]|--?\s|[^\w\s]+$)|\W*$",
    re.I,
)


class Kind(Enum):
    OWN = auto()
    QUOTED = auto()
    CODE = auto()


class Line(NamedTuple):
    text: str
    kind: Kind


class Block(NamedTuple):
    """A fenced block. `start` and `end` are the numbers of its fence lines."""

    language: str
    start: int
    end: int


class Tag(NamedTuple):
    number: int
    """Of its line."""
    value: str
    """The rest of that line."""


def blocks_in(lines: list[str]) -> Iterator[Block]:
    """A fence that is never closed is no block, so that it hides nothing."""
    opened: tuple[str, str, int] | None = None
    inner = 0
    for number, line in enumerate(lines):
        if not (fence := FENCE.fullmatch(line)):
            continue
        if opened is None:
            opened = fence[1], fence[2].lower(), number
        elif not fence[1].startswith(opened[0]):
            continue
        elif fence[2]:  # models nest fences of one length, which Markdown does not allow
            inner += 1
        elif inner:
            inner -= 1
        else:
            yield Block(opened[1], opened[2], number)
            opened = None


@cache
def _pattern(tag: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{LINE_START}|{SENTENCE_START}){PREFIX}(?:{tag}){SEPARATOR}", re.I)


def plain(text: str) -> str:
    """Without emphasis, and without what is left of the dress around its tag."""
    text = text.replace("**", "").strip()
    text = re.sub(r"^(?:[*_|:]+(?:\s+|$))+", "", text).rstrip(" |")
    return text.strip("`").strip() if text.count("`") == 1 else text


def without_mentions(line: str) -> str:
    """A tag in backticks or quotation marks inside a sentence is talked about, not said."""

    def dropped(span: re.Match[str]) -> str:
        inside_a_sentence = re.search(r"[^\W\d_]", line[: span.start()]) or span[0][0] != "`"
        return "…" if inside_a_sentence and re.search(rf"\b(?:{TAGS})\b", span[0], re.I) else span[0]

    return re.sub(r"`[^`]*`|\"[^\"]*\"|\u201c[^\u201c\u201d]*\u201d", dropped, line)


def tags_in(line: str, tag: str) -> list[str]:
    """What follows the tag, each time that the line has it."""
    if not re.search(tag, line, re.I):
        return []
    said = without_mentions(line)
    return [plain(said[found.end() :]) for found in _pattern(tag).finditer(said)]


def is_nothing(value: str) -> bool:
    """As in `DRIFT: None detected.`, but not in `BLOCKED: no key is set`."""
    return bool(NOTHING.match(value)) and not (re.search(r"\w", value) and "?" in value)


def without_echo(text: str, prompt: str) -> str:
    """The prompt itself is taken out, and a tagged line that repeats it is made a quotation."""
    if not text:
        return ""
    lines = text.replace(prompt.strip(), "").replace("\r\n", "\n").split("\n")
    asked = [line.strip() for line in prompt.split("\n") if line.strip()]
    known, pairs, before = set(asked), set(pairwise(asked)), ""
    for number, line in enumerate(lines):
        if line.strip() in known and tags_in(line[:LONGEST_LINE], TAGS):
            # A task about verdicts can hold the very words that an honest reviewer ends with.
            may_be_own = tags_in(line[:LONGEST_LINE], "verdict") and (before, line.strip()) not in pairs
            lines[number] = line if may_be_own else f"> {line}"
        before = line.strip() or before
    return "\n".join(lines).strip()


class Reply:
    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def lines(self) -> list[Line]:
        raw = [
            line[start : start + LONGEST_LINE]
            for line in LONG_RUN.sub(r"\1", THINKING.sub("", self.text)).rstrip().splitlines()
            for start in range(0, len(line) or 1, LONGEST_LINE)
        ]
        kinds = [Kind.QUOTED if re.match(r"\s*(?:[-*+]\s+)?>", line) else Kind.OWN for line in raw]
        for block in blocks_in(raw):
            if not _is_dress(block, raw):
                kinds[block.start : block.end + 1] = [Kind.CODE] * (block.end + 1 - block.start)
        return [Line("" if FENCE.fullmatch(text) else text, kind) for text, kind in zip(raw, kinds, strict=True)]

    def own_lines(self) -> list[str]:
        return [line.text for line in self.lines if line.kind is Kind.OWN]

    def tags(self, tag: str, kind: Kind = Kind.OWN) -> Iterator[Tag]:
        """`tag` is a pattern."""
        mentions = re.compile(tag, re.I).search
        for number, line in enumerate(self.lines):
            if line.kind is kind and mentions(line.text):
                yield from (Tag(number, value) for value in tags_in(line.text, tag))

    def after(self, tag: Tag, most: int = 200) -> list[str]:
        """The lines that follow a tag, up to the next tag or heading."""
        following = []
        for text, kind in self.lines[tag.number + 1 : tag.number + 1 + most]:
            if kind is Kind.OWN and (HEADING.match(text) or tags_in(text, TAGS)):
                break
            following.append(text)
        return following

    def passage(self, tag: str) -> str | None:
        """All that is said under the first such tag that reports something."""
        for found in self.tags(tag):
            text = "\n".join([found.value, *self.after(found)]).strip()
            if not is_nothing(found.value or plain(ITEM.sub("", text, 1).partition("\n")[0])):
                return text.replace("**", "")
            if not text and not _is_field(self.lines[found.number].text):
                return "no reason was given"
        return None

    def notes(self, tag: str, unless: re.Pattern[str] | None = None) -> list[str]:
        """One for each such line, or for each item of the list that it heads."""
        notes = []
        for found in self.tags(tag):
            if unless and unless.search(self.lines[found.number].text):
                continue
            paragraph = "\n".join([found.value, *self.after(found, 30)]).strip().partition("\n\n")[0]
            items = re.split(rf"(?:^|\n){ITEM.pattern}", paragraph)
            if found.value:  # only an indented line goes on with it
                items = re.split(r"\n(?![ \t])", items[0])[:1]
            notes += [plain(" ".join(item.split())) for item in items]
        return [note for note in notes if not is_nothing(note) and not (unless and unless.search(note))]


def _is_field(line: str) -> bool:
    """An empty cell of a table or a list reports nothing, unlike a tag that stands alone."""
    return "|" in line or bool(ITEM.match(line))


def _is_dress(block: Block, lines: list[str]) -> bool:
    """Whether the agent has put its own last words in a fence, rather than quoted a file or a program."""
    if block.language not in PROSE or block.end != len(lines) - 1:
        return False
    introduction = next((line for line in reversed(lines[: block.start]) if line.strip()), "")
    return not introduction.rstrip(" *_").endswith(":") or bool(tags_in(introduction, TAGS))
