"""A folder of Markdown task files, of which only the changed ones are read again."""

from __future__ import annotations

import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from bucket_core import BucketError, Config, Problem, Task, complaints, private_dir

if TYPE_CHECKING:
    from .frontmatter import Document

LARGEST_FILE = 4 * 2**20
Reading = Callable[["Document", str], dict[str, Any]]
"""From a parsed file and its stem to the fields of a `Task`."""
Changes = Callable[["Document"], Mapping[str, Any]]
Signature = int | None


class TaskFolder:
    def __init__(
        self, config: Config, folders: list[str], reading: Reading, salt: str = "", handles: bool = False
    ) -> None:
        self.root, self.folders, self.reading, self.handles = config.root, folders, reading, handles
        self.cache = config.state_dir / "tasks.json"
        # Stored entries are good only for the code and the settings that made them.
        code = [*Path(__file__).parent.glob("*.py"), Path(sys.modules[Task.__module__].__file__ or "")]
        self.version = repr([str(self.root), folders, salt, sorted(file.stat().st_mtime_ns for file in code)])
        self._entries: dict[str, tuple[Signature, Task | Problem]] = {}
        self._paths: dict[str, str] = {}
        self._listed = 0.0

    def _files(self, folder: str) -> Iterator[tuple[str, os.stat_result | None]]:
        handle = os.open(self.root / folder, os.O_RDONLY)  # each stat then skips the walk down the path
        try:
            for entry in sorted(os.scandir(handle), key=attrgetter("name")):
                if (name := entry.name)[0] == ".":
                    continue
                if entry.is_dir(follow_symlinks=False):
                    yield from self._files(f"{folder}/{name}")
                elif name.lower().endswith((".md", ".markdown")):
                    yield f"{folder}/{name}", entry.stat() if entry.is_file() else None
        finally:
            os.close(handle)

    def scan(self) -> list[Task | Problem]:
        if not (self.root / self.folders[0]).is_dir():
            raise BucketError(f"there is no folder {self.root / self.folders[0]}. Run `bucket init`, or create it.")
        first, now = not self._listed, time.time_ns()
        known, entries, misses = self._load() if first else self._entries, {}, 0
        for folder in (folder for folder in self.folders if (self.root / folder).is_dir()):
            for path, status in self._files(folder):
                signature = _signature(status, now)
                if signature and (entry := known.get(path)) and entry[0] == signature:
                    entries[path] = entry
                else:
                    entries[path], misses = (signature, self._read(path, with_body=False)), misses + 1
        self._entries, self._listed = entries, time.monotonic()
        self._paths = {entry.id: path for path, (_, entry) in entries.items() if isinstance(entry, Task)}
        if first and misses > len(entries) // 50:
            self._store()
        return [entry for _, entry in entries.values()]

    def view(self, task_id: str) -> Task | None:
        if path := self._paths.get(task_id):
            entry = self._read(path) if (self.root / path).exists() else None
            if isinstance(entry, Problem) and entry.error:
                raise BucketError(str(entry))
            if isinstance(entry, Task) and entry.id == task_id:
                return entry
        elif self._listed and time.monotonic() - self._listed < 1:
            return None
        self.scan()
        entry = self._read(path) if (path := self._paths.get(task_id)) else None
        return entry if isinstance(entry, Task) else None

    def _content(self, path: str) -> bytes:
        from .frontmatter import Unreadable

        if not (self.root / path).is_file():
            raise Unreadable("not a regular file")
        with (self.root / path).open("rb") as file:
            return file.read(LARGEST_FILE + 1)

    def _document(self, content: bytes) -> Document | None:
        from .frontmatter import Unreadable, parse

        if len(content) > LARGEST_FILE:
            raise Unreadable("larger than the limit of 4 MiB")
        try:
            return parse(content.decode(), self.handles)
        except UnicodeDecodeError as error:
            raise Unreadable("not UTF-8 text. Save it as UTF-8.", content.count(b"\n", 0, error.start) + 1) from None

    def as_task(self, path: str, content: bytes) -> Task | Problem | None:
        """What the listing would give for a file with this content."""
        inside = next((path[len(folder) :] for folder in self.folders if path.startswith(f"{folder}/")), "/.")
        return self._read(path, content=content) if "/." not in inside and path[-3:].lower() == ".md" else None

    def _read(self, path: str, with_body: bool = True, content: bytes | None = None) -> Task | Problem:
        from .frontmatter import Unreadable

        stem, document = path.rpartition("/")[2][:-3], None
        try:
            content = self._content(path) if content is None else content
            if not (document := self._document(content)):
                return Problem(path, "has no frontmatter, so it is not a task", error=False)
            if path[-3:].lower() != ".md":
                return Problem(path, "is not read as a task unless its name ends in .md", error=False)
            fields: dict[str, Any] = {"aliases": [stem], "title": _title(document.body) or stem}
            fields |= self.reading(document, stem)
            if not with_body:
                return Task(path=path, **fields | {"extra": {}})
            return Task(path=path, body=document.body, **fields)
        except ValidationError as error:
            key = str(error.errors()[0]["loc"][0])
            line = document.fields[key].line if document and key in document.fields else 1
            message = " ".join(complaints(error, Task))
        except (Unreadable, OSError) as error:
            line, message = getattr(error, "line", 1), str(error)
        likely_id = re.search(rb"""^id: *["']?([^\s"']+)""", (content or b"")[:4096], re.M | re.I)
        names = (stem, likely_id[1].decode(errors="replace")) if likely_id else (stem,)
        return Problem(f"{path}:{line}", message, names)

    def change(self, task: Task, changes: Changes, body: str | None = None) -> bool:
        """Rewrite some keys of the file as it is now, so that a person's edits stay."""
        from bucket_core import write_atomic

        if not (current := self.view(task.id)) or not current.path:
            raise BucketError(f"the file of task `{task.id}` is gone")
        content = self._content(current.path)
        if (changed := self.edited(current.path, content, changes, body)) not in (None, content):
            write_atomic(self.root / current.path, changed)
        return changed is not None

    def edited(self, path: str, content: bytes, changes: Changes, body: str | None = None) -> bytes | None:
        """`None` if the content is no task, as that of a link or an encrypted file is not."""
        from .frontmatter import Unreadable, edited

        if not isinstance(self._read(path, content=content), Task) or not (document := self._document(content)):
            return None
        try:
            changed = edited(document, changes(document))
        except Unreadable as error:
            raise BucketError(f"{path}:{error.line}: {error}") from None
        if body is not None:
            fence = changed.fence if changed.fence.endswith(("\r", "\n")) else changed.fence + "\n"
            changed = replace(changed, fence=fence, body=body)
        return changed.text().encode(errors="replace")

    def _load(self) -> dict[str, tuple[Signature, Task | Problem]]:
        with suppress(OSError, ValueError):
            version, stored = json.loads(self.cache.read_bytes())
            if version == self.version:
                return {fields["path"]: (signature, Task(**fields)) for signature, fields in stored}
        return {}

    def _store(self) -> None:
        tasks = [(signature, task) for signature, task in self._entries.values() if isinstance(task, Task)]
        stored = [(signature, task.model_dump(exclude_defaults=True)) for signature, task in tasks if signature]
        with suppress(OSError):  # it is only a cache, and one that is cut short does not parse
            private_dir(self.cache.parent)
            self.cache.write_text(json.dumps([self.version, stored]))


def _signature(status: os.stat_result | None, now: int) -> Signature:
    """`None` for a file so fresh that another edit could still leave the same times on it."""
    if status is None:
        return None
    tick = 50_000_000 if status.st_ctime_ns % 1_000_000_000 else 2_000_000_000
    signature = hash((status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino))
    return signature if status.st_ctime_ns < now - tick else None


def _title(body: str) -> str:
    found = re.search(r"^(?:#[^\S\r\n]+([^\r\n]*)|```|~~~)", body, re.M)
    return (found[1] or "").strip() if found else ""


def names(value: Any) -> list[str]:
    """A list of names, however it was typed: one name, names with commas, or `[[unquoted]]` links."""
    if isinstance(value, list):
        return [name for item in value for name in names(item)]
    if isinstance(value, dict):
        return [json.dumps(value)]
    parts = re.findall(r"\[\[.*?\]\]|[^,\s][^,]*", value or "")
    return [part.strip() for part in parts if part.strip().lower() != "none"]
