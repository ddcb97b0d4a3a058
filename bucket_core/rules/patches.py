"""Reading git's patches, file by file. Pure."""

from __future__ import annotations

import os
import re

from ..model.change import ChangedFile, Status

GENERATED_NAME = re.compile(
    r"(?:\.lockb?|[-.]lock\.(?:json|ya?ml|hcl|toml)|\.lockfile|/(?:go\.sum|npm-shrinkwrap\.json|Package\.resolved|pylock\.toml)|"
    r"\.min\.(?:js|css)|\.(?:js|css)\.map|\.pb\.(?:go|cc|h)|_pb2(?:_grpc)?\.pyi?)$"
)
TOO_LARGE = "This file is too large to show."
STATUS_BY_LINE: dict[str, Status] = {"new file": "added", "deleted file": "deleted", "rename from": "renamed"}


def files_in(patch: str) -> list[ChangedFile]:
    """Joined again, their patches give the whole. A file that becomes a link is deleted and then added."""
    return [_read(part) for part in re.split(r"^(?=diff --git )", patch, flags=re.M) if part]


def _read(part: str) -> ChangedFile:
    header, _, hunks = part.partition("\n@@")
    statuses = [status for line, status in STATUS_BY_LINE.items() if f"\n{line} " in header]
    old_path, path = _names(header)
    return ChangedFile(
        path=path,
        status=statuses[0] if statuses else "edited",
        added=hunks.count("\n+"),
        removed=hunks.count("\n-"),
        old_path=old_path,
        is_binary="\nBinary files " in header or f"\n{TOO_LARGE}" in header,
        is_generated=bool(GENERATED_NAME.search(f"/{path}")),
        patch=part,
    )


def _names(header: str) -> tuple[str, str]:
    if renamed := re.search(r"^rename from (.*)\nrename to (.*)", header, re.M):
        return _unquoted(renamed[1]), _unquoted(renamed[2])
    twice = header.partition("\n")[0].removeprefix("diff --git ")
    path = _unquoted(twice[: len(twice) // 2]).removeprefix("a/")
    return path, path


def _unquoted(name: str) -> str:
    """Git writes an unusual name as a C string of bytes."""
    if not name.startswith('"'):
        return name
    return os.fsdecode(os.fsencode(name[1:-1]).decode("unicode_escape").encode("latin-1"))
