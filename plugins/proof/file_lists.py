"""An edit of a Makefile that only lists new files, or drops deleted ones, does not change what the tests demand."""

from __future__ import annotations

import os
import re
from collections.abc import Collection

FILE_NAME = re.compile(r"(?<!\S)[\w./-]+(?!\S)")


def without(text: str, paths: Collection[str]) -> str:
    """The text, less each word that names one of these files or what is built from it."""
    stems = set(map(_stem, paths))
    return FILE_NAME.sub(lambda word: "" if _stem(word[0]) in stems else word[0], text)


def only_lists(old: str, new: str, added: Collection[str], deleted: Collection[str]) -> bool:
    return _lines(without(old, deleted)) == _lines(without(new, added))


def _stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def _lines(text: str) -> list[list[str]]:
    return [line.split() for line in text.replace("\\\n", " ").split("\n") if line.strip()]
