"""Reading YAML frontmatter, and changing single keys in it while every other byte stays."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import yaml

LARGEST_FRONTMATTER = 256 * 1024
DEEPEST = 32
MOST_ALIASES = 100
OPENING = re.compile(r"\ufeff?\s*?^[ \t]*---[ \t]*(\r\n|\n|\r)|\ufeff---[ \t]*(\r\n|\n|\r)", re.M)
CLOSING = re.compile(r"(?<=[\r\n])(?:---|\.\.\.)[ \t]*(?:\r\n|\n|\r|\Z)")
YAML_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")
PEOPLE = re.compile(r"^(?:assignee|reporter):.*", re.M)
NULLS = ("", "~", "null", "Null", "NULL")


class Unreadable(Exception):
    def __init__(self, message: str, line: int = 1) -> None:
        super().__init__(message)
        self.line = line


class Field(NamedTuple):
    value: Any
    """Scalars are strings as typed, so that `007` keeps its zeros."""
    line: int
    key: Any
    last: Any
    """The parser's events for the key and for the end of the value."""


@dataclass(frozen=True)
class Document:
    head: str
    yaml: str
    fence: str
    body: str
    fields: dict[str, Field]
    """By key, in lower case and with `_` for `-`."""
    handles: bool = False

    def get(self, key: str) -> Any:
        return self.fields[key].value if key in self.fields else None

    def without(self, keys: Collection[str]) -> dict[str, Any]:
        return {key: deepcopy(field.value) for key, field in self.fields.items() if key not in keys}

    def text(self) -> str:
        return self.head + self.yaml + self.fence + self.body


@lru_cache(maxsize=16)  # a task is read many times on its way to the base
def parse(text: str, handles: bool = False) -> Document | None:
    """`None` if the text has no frontmatter. With `handles`, an unquoted `@name` passes where people are named."""
    if not (opening := OPENING.match(text)):
        return None
    if not (closing := CLOSING.search(text, opening.end())):
        raise Unreadable("the frontmatter has no closing `---` line")
    head, block = opening[0], text[opening.end() : closing.start()]
    if len(block) > LARGEST_FRONTMATTER:
        raise Unreadable("the frontmatter is larger than the limit of 256 KiB")
    first_line = len(YAML_BREAK.findall(head)) + 1
    try:
        fields = _Reader(
            PEOPLE.sub(lambda line: line[0].replace("@", "_"), block) if handles else block, first_line
        ).top()
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark if error.context_mark and "while parsing a block" not in str(error) else None
        mark = mark or error.problem_mark
        hint = " Put a value that holds `: ` in quotes." if "mapping values" in str(error.problem) else ""
        raise Unreadable(f"not valid YAML: {error.problem}.{hint}", first_line + (mark.line if mark else 0)) from None
    except yaml.YAMLError:
        raise Unreadable("the frontmatter holds a control character", first_line) from None
    return Document(head, block, closing[0], text[closing.end() :], fields, handles)


class _Reader:
    """Builds values from parser events, which is what lets it stop at a limit and know where each value lies."""

    def __init__(self, block: str, first_line: int) -> None:
        self.events: Iterator[Any] = yaml.parse(block, yaml.CBaseLoader)
        self.first_line, self.aliases = first_line, 0
        self.anchors: dict[str, Any] = {}
        self.last: Any = None

    def fault(self, message: str, event: Any) -> Unreadable:
        return Unreadable(message, self.first_line + event.start_mark.line)

    def top(self) -> dict[str, Field]:
        fields: dict[str, Field] = {}
        start = next((e for e in self.events if isinstance(e, yaml.NodeEvent)), None)
        if start is not None and not isinstance(start, yaml.MappingStartEvent):
            raise self.fault("the frontmatter must be `key: value` lines, with a space after each colon", start)
        if start is None:
            return fields
        for key in self.items(yaml.MappingEndEvent):
            name = str(self.value(key, 1) if isinstance(key, yaml.ScalarEvent) else "<<").lower()
            if name == "<<":
                raise self.fault("merged and complex keys are not supported", key)
            name = name.replace("-", "_").replace(" ", "_")
            if name in fields:
                raise self.fault(f"`{name}` is given twice", key)
            value = self.value(next(self.events), 1)
            fields[name] = Field(value, self.first_line + key.start_mark.line, key, self.last)
        if extra := next((e for e in self.events if isinstance(e, yaml.NodeEvent)), None):
            raise self.fault("the frontmatter holds a second document", extra)
        return fields

    def items(self, end: Any) -> Iterator[Any]:
        while not isinstance(event := next(self.events), end):
            yield event
        if event.end_mark.index > event.start_mark.index:  # a bracket; the end of a block takes up no room
            self.last = event

    def value(self, event: Any, depth: int) -> Any:
        value: Any
        self.last = event
        if depth > DEEPEST:
            raise self.fault(f"the frontmatter is nested deeper than the limit of {DEEPEST}", event)
        if isinstance(event, yaml.AliasEvent):
            self.aliases += 1
            if self.aliases > MOST_ALIASES or event.anchor not in self.anchors:
                raise self.fault(f"an unknown alias, or more than the limit of {MOST_ALIASES}", event)
            if _weight(self.anchors[event.anchor], LARGEST_FRONTMATTER // MOST_ALIASES) < 0:
                raise self.fault("an alias stands for more values than the limit allows", event)
            return self.anchors[event.anchor]
        if isinstance(event, yaml.ScalarEvent):
            value = None if not event.style and event.value in NULLS else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.value(item, depth + 1) for item in self.items(yaml.SequenceEndEvent)]
        else:
            pairs = self.items(yaml.MappingEndEvent)
            value = {str(self.value(key, depth + 1)): self.value(next(self.events), depth + 1) for key in pairs}
        if event.anchor:
            self.anchors[event.anchor] = value
        return value


def _weight(value: Any, allowance: int) -> int:
    """What is left of the allowance after counting every value inside; negative once it is used up."""
    pending = [value]
    while pending and (allowance := allowance - 1) >= 0:
        item = pending.pop()
        pending += item.values() if isinstance(item, dict) else item if isinstance(item, list) else ()
    return allowance


def scalar(value: Any) -> str:
    """A value on one line, which reads back as the same strings in any YAML reader."""
    if (
        isinstance(value, str)
        and re.fullmatch(r"[A-Za-z][\w/-]*( [\w/-]+)*", value, re.A)
        and yaml.safe_load(value) == value
    ):
        return value
    unsafe = "[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]"
    return re.sub(unsafe, lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=False))


def edited(document: Document, changes: Mapping[str, Any]) -> Document:
    """Set keys, or with `None` remove them. Raises rather than change the meaning of any other."""
    block, newline = document.yaml, document.head[len(document.head.rstrip("\r\n")) :]
    starts = [0, *(match.end() for match in YAML_BREAK.finditer(block)), len(block)]

    def offset(mark: Any) -> int:
        return int(starts[mark.line] + mark.column)

    spans, added = [], ""
    indent = " " * next((field.key.start_mark.column for field in document.fields.values()), 0)
    for key, value in changes.items():
        if not (field := document.fields.get(key)):
            added += "" if value is None else f"{indent}{key}: {scalar(value)}{newline}"
            continue
        start = offset(field.key.end_mark)
        end = start + len(block[start : offset(field.last.end_mark)].rstrip())
        if value is None:
            line_end = YAML_BREAK.search(block, end)
            spans.append((starts[field.key.start_mark.line], line_end.end() if line_end else len(block), ""))
        elif value != field.value:
            spans.append((start, end, f": {scalar(value)}"))
    for start, end, text in sorted(spans, reverse=True):
        block = block[:start] + text + block[end:]
    wanted = {key: field.value for key, field in document.fields.items()} | dict(changes)
    result = parse(document.head + block + added + document.fence + document.body, document.handles)
    if not result or any(result.get(key) != wanted.get(key) for key in wanted.keys() | result.fields.keys()):
        raise Unreadable("its frontmatter cannot be changed safely. Write it as plain `key: value` lines.")
    return result
