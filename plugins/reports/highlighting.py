"""A task's diff as HTML, within a given number of bytes."""

from __future__ import annotations

import html
import posixpath
import re
from collections.abc import Iterator
from functools import cache
from itertools import groupby
from typing import NamedTuple

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from pygments.token import Comment, Keyword, Name, Number, String
from pygments.util import ClassNotFound

from bucket_core import ChangedFile, visible

LONGEST_LINE, LONGEST_GENERATED = 400, 3000
BYTES_PER_FILE, BYTES_PER_LINE, BYTES_PER_CHARACTER = 250, 25, 2
"""About what a file's heading takes, and what markup makes of code."""
CLASSES = ((Comment, "c"), (String, "s"), (Number, "n"), (Keyword, "k"), (Name.Function, "f"), (Name.Class, "f"))
TAGS = {"+": "ins", "-": "del"}


class ShownFile(NamedTuple):
    file: ChangedFile
    name: str
    markup: str
    note: str
    """What is left out, and why."""


def size_wanted(files: list[ChangedFile]) -> int:
    patches = (file.patch[: LONGEST_GENERATED if file.is_generated else None] for file in files)
    return sum(
        BYTES_PER_FILE + patch.count("\n") * BYTES_PER_LINE + len(patch) * BYTES_PER_CHARACTER for patch in patches
    )


def fair_shares(wanted: list[int], room: int) -> list[int]:
    """Each gets what it wants, or else as much as any other."""
    shares = [0] * len(wanted)
    for number, place in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        shares[place] = min(wanted[place], room // (len(wanted) - number))
        room -= shares[place]
    return shares


def shown_files(files: list[ChangedFile], room: int) -> list[ShownFile]:
    """As many files as there is room for. No one of them may crowd out the others."""
    files = files[: max(room // (2 * BYTES_PER_FILE), 1)]
    is_roomy = size_wanted(files) <= room
    shares = fair_shares([size_wanted([file]) for file in files], room)
    return [_shown(file, share * 3 if is_roomy else share) for file, share in zip(files, shares, strict=True)]


def _shown(file: ChangedFile, room: int) -> ShownFile:
    name = visible(f"{file.old_path} → {file.path}" if file.status == "renamed" else file.path)
    if file.is_binary or (file.is_generated and len(file.patch) > LONGEST_GENERATED):
        return ShownFile(
            file, name, "", "This file is binary or very large." if file.is_binary else "This file is generated."
        )
    header, at, hunks = file.patch.removesuffix("\n").partition("\n@@")
    lines = [
        *re.findall(r"^(?:(?:old|new) mode .*|new file mode (?!100644).*)", header, re.M),
        *(f"@@{hunks}".split("\n") if at else []),
    ]
    lines = [line.replace("mode 120000", "mode 120000 (a link)") if line.startswith("new") else line for line in lines]
    if all(line.endswith("\r") for line in lines if line.startswith(("+", "-"))):  # then no line end has changed
        lines = [line.removesuffix("\r") for line in lines]
    kept, room = [], room - BYTES_PER_FILE
    for markup in _marked_up(lines, _lexer_for(file.path), room):
        if (room := room - len(markup.encode())) < 0:
            break
        kept.append(markup)
    left_out = file.added + file.removed - sum(line.startswith(("+", "-")) for line in lines[: len(kept)])
    return ShownFile(file, name, "".join(kept), f"{left_out:,} more changed lines are left out." if left_out else "")


def _marked_up(lines: list[str], lexer: Lexer, room: int) -> Iterator[str]:
    """Each hunk is read by itself, since the text between two may open or close a string."""
    hunk: list[str] = []
    for line in lines:
        line = visible(line[:LONGEST_LINE]) + ("…" if len(line) > LONGEST_LINE else "")
        if (room := room - len(line)) < 0:
            break
        if line[:1] in ("+", "-", " ", ""):
            hunk.append(line)
        else:
            yield from _highlighted(hunk, lexer)
            yield f"<i>{html.escape(line, quote=False)}</i>"
            hunk = []
    yield from _highlighted(hunk, lexer)


def _highlighted(lines: list[str], lexer: Lexer) -> Iterator[str]:
    """The lexer only says where the colours go. The text is always the diff's own."""
    code = "".join(f"{line[1:]}\n" for line in lines)
    styles: list[str] = []
    for _, token, text in lexer.get_tokens_unprocessed(code) if lines else ():
        styles += [_class_of(token)] * len(text)
    if len(styles) != len(code):
        styles = [""] * len(code)
    start = 0
    for line in lines:
        end, pieces = start + len(line[1:]), [line[:1] or " "]
        for style, run in groupby(range(start, end), styles.__getitem__):
            places = list(run)
            text = html.escape(code[places[0] : places[-1] + 1], quote=False)
            pieces.append(f"<b class={style}>{text}</b>" if style else text)
        tag, start = TAGS.get(line[:1], "span"), end + 1
        yield f"<{tag}>{''.join(pieces)}</{tag}>"


@cache
def _class_of(token: tuple[str, ...]) -> str:
    return next((name for kind, name in CLASSES if token[: len(kind)] == kind), "")


def _lexer_for(path: str) -> Lexer:
    name = posixpath.basename(path)
    return _lexer_named(f"file{suffix}" if (suffix := posixpath.splitext(name)[1]) else name)


@cache
def _lexer_named(name: str) -> Lexer:
    try:
        return get_lexer_for_filename(name)
    except ClassNotFound:
        return get_lexer_by_name("text")
