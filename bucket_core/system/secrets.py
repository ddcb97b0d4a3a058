"""The user's secrets, and finding them again in text and in commits."""

from __future__ import annotations

import base64
import os
import re
import threading
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path

from .secret_values import in_file, in_variable

MASK = "[redacted]"
LARGEST_FILE = 2**20
MOST_FILES = 2000
MOST_UNNAMED = 200
"""Where more values than this merely look random, they are data."""
DEPENDENCIES = {".git", "node_modules", "site-packages", "vendor", "__pycache__"}
"""Other people's code, whose `token` and `key` are nobody's secret."""
BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{60,}+\n)*+[A-Za-z0-9+/]++={0,2}")
SHORTEST_ENCODED = 12


class Secrets:
    """It forgets nothing, since a value that has been rotated may still be valid."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self.needles: dict[bytes, str] = {}
        """What to look for, each with the variable or the file that it comes from."""
        self._values: list[str] = []
        self._encoded: list[str] = []
        self._read: dict[Path, tuple[int, int]] = {}
        self._lock = threading.Lock()
        self._add({found.value: f"${name}" for name in environ for found in in_variable(name, environ[name])})

    def learn(self, root: Path, names: Iterable[str]) -> None:
        """Read these files and folders, as far as they have changed since the last time."""
        with self._lock:
            for name in names:
                self._learn_files(root, filter(self._is_new, islice(_files_under(root / name), MOST_FILES)))

    def _is_new(self, file: Path) -> bool:
        status, before = file.stat(), self._read.get(file)
        self._read[file] = (status.st_ctime_ns, status.st_size)
        return self._read[file] != before and status.st_size <= LARGEST_FILE

    def _learn_files(self, root: Path, files: Iterable[Path]) -> None:
        named: dict[str, str] = {}
        unnamed: dict[str, str] = {}
        for file in files:
            path, data = str(file.relative_to(root)), file.read_bytes()
            for found in in_file(file.name, data.decode("utf-8-sig", errors="ignore")):
                origin = f"{found.name} in {path}" if found.name and found.name not in file.name else path
                (named if found.is_named else unnamed).setdefault(found.value, origin)
            sample = data[len(data) // 2 :][:64] if len(data) > 128 else data
            if re.search(rb"[\x00-\x08]", data) and len(set(sample)) >= 16:  # a key store, say: only a copy has this
                self.needles = self.needles | {sample: path}
        self._add(named if len(unnamed) > MOST_UNNAMED else unnamed | named)

    def _add(self, origins: dict[str, str]) -> None:
        if not origins:
            return
        lines = {max(value.encode(errors="replace").split(b"\n"), key=len): at for value, at in origins.items()}
        encoded = {form: at for line, at in lines.items() for form in _in_base64(line)}
        self.needles = encoded | lines | self.needles
        # Longest first, so that a value that holds another is masked whole.
        self._values = sorted({*self._values, *origins, *map(bytes.decode, lines)}, key=len, reverse=True)
        self._encoded = [*self._encoded, *map(bytes.decode, encoded)]

    def redact(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, MASK)
        unwrapped = text.replace("\n", "") if self._encoded else ""
        if present := [form for form in self._encoded if form in unwrapped]:
            return BASE64.sub(lambda run: MASK if any(f in run[0].replace("\n", "") for f in present) else run[0], text)
        return text


def _in_base64(value: bytes) -> Iterator[bytes]:
    """Base64 takes three bytes at a time, so a value has three forms, by where in the text it starts."""
    for rest in (value[skipped:] for skipped in range(3)):
        if len(form := base64.b64encode(rest[: len(rest) // 3 * 3])) >= SHORTEST_ENCODED:
            yield form


def _files_under(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for folder, subfolders, names in os.walk(path) if path.name not in DEPENDENCIES else ():
        subfolders[:] = sorted(set(subfolders) - DEPENDENCIES)
        yield from (file for name in sorted(names) if (file := Path(folder, name)).is_file())


class Search:
    """Looks for needles in data that arrives piece by piece."""

    def __init__(self, needles: Iterable[bytes], across_lines: bool = False) -> None:
        """`across_lines` also finds one that has been wrapped, as Base64 is."""
        self.needles, self.across_lines, self.found = list(needles), across_lines, set[bytes]()
        self._overlap = 2 * max(map(len, self.needles), default=1)
        self._end = b""

    def feed(self, piece: bytes) -> None:
        data = self._end + piece
        self._end = data[-self._overlap :]
        if self.across_lines:
            data = data.replace(b"\n", b"")
        self.found.update(needle for needle in self.needles if self._as_sought(needle) in data)

    def _as_sought(self, needle: bytes) -> bytes:
        return needle.replace(b"\n", b"") if self.across_lines else needle
