"""Globs, as `.gitignore` writes them. Every glob in Bucket goes through here."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from itertools import product, takewhile
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

WILDCARD = re.compile(r"[*?\[]")


def matches(path: str, patterns: Iterable[str]) -> bool:
    """Whether a glob names this path, or a folder above it. One without a slash matches at any depth."""
    # Case is ignored because macOS would let `Bucket.toml` replace `bucket.toml`.
    return _spec(tuple(patterns)).match_file(path.lower().replace("\n", "\0"))


def from_top(pattern: str) -> str:
    """The same glob, matching only from the top of the repository."""
    return "/" + pattern.removeprefix("./").lstrip("/")


def folder_of(pattern: str) -> str:
    """The deepest folder that holds all that a glob from the top matches. A plain path is returned as it is."""
    return "/".join(takewhile(lambda part: not WILDCARD.search(part), pattern.strip("/").split("/")))


@cache
def _spec(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    from pathspec import GitIgnoreSpec

    lines = [line for pattern in patterns for line in _gitignore_lines(pattern.lower())]
    return GitIgnoreSpec.from_lines(lines)


def _gitignore_lines(pattern: str) -> Iterator[str]:
    """Where a glob has two readings it matches both, since a path that it misses goes unprotected."""
    text = pattern.removeprefix("./").strip("/")
    if not text:
        return
    # With this in front, a leading `!` or `#` is an ordinary character.
    start = "/" if "/" in pattern.rstrip("/") else "**/"
    escaped = re.sub(r"[\\ ]", r"\\\g<0>", text)
    readings = [re.sub(r"[\[\]]", r"\\\g<0>", escaped)]  # a folder may be called `[id]`
    if "[" in text and _has_valid_ranges(escaped):
        readings.append(escaped)
    for reading in readings:
        for spelling in _spelled_out(reading):
            yield start + spelling
            yield start + spelling + "/**"


def _has_valid_ranges(pattern: str) -> bool:
    ranges = (pair for group in re.findall(r"\[(.+?)\]", pattern) for pair in re.findall(r"(?=(.)-(.))", group))
    return all(low <= high for low, high in ranges)


def _spelled_out(pattern: str) -> Iterator[str]:
    """Git reads `src/**.py` as `src/*.py`. People mean it to cross folders."""
    choices: list[tuple[str, ...]] = []
    for part in re.split(r"((?:(?<=/)|^)\*\*(?:/|$)|\*\*/?)", pattern):
        choices.append({"**": ("*", "*/**/*"), "**/": ("", "*/**/")}.get(part, (part,)))
    return map("".join, product(*choices))


def find(root: Path, patterns: Iterable[str], ignored: Callable[[], Collection[str]]) -> list[str]:
    """The files and folders that these paths and globs name. An entry with no wildcard is a path from the top.

    A glob that matches at any depth stays out of the `ignored` folders, such as `node_modules`.
    """
    found: dict[str, None] = {}
    for pattern in patterns:
        if os.path.lexists(root / pattern.lstrip("/")):
            found[os.path.normpath(pattern.lstrip("/"))] = None
        elif WILDCARD.search(pattern):
            found |= dict.fromkeys(_search(root, pattern, ignored))
    return list(found)


def _search(root: Path, pattern: str, ignored: Callable[[], Collection[str]]) -> Iterator[str]:
    parts = pattern.removeprefix("./").strip("/").split("/")
    any_depth = "/" not in pattern.rstrip("/")
    deepest = None if any_depth or "**" in pattern else len(parts)
    skipped = ignored() if any_depth else ()
    start = root.joinpath(*takewhile(lambda part: not WILDCARD.search(part), parts))
    for folder, subfolders, files in os.walk(start):
        above = Path(folder).relative_to(root).parts
        paths = {name: "/".join([*above, name]) for name in sorted([*subfolders, *files]) if name != ".git"}
        hits = {name for name, path in paths.items() if matches(path, [pattern])}
        yield from (path for name, path in paths.items() if name in hits)
        if len(above) + 1 == deepest:
            subfolders.clear()
        unmatched = paths.keys() - hits
        subfolders[:] = [name for name in sorted(subfolders) if name in unmatched and paths[name] not in skipped]
