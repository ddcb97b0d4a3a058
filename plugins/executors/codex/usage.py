"""Codex prints tokens only when a turn succeeds, and without its subagents'. Its session files have every request."""

from __future__ import annotations

import json
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

RECORD = b'"type":"token_usage_record"'
"""Inside a string the quotation marks would be escaped, so nothing that a command printed can match."""


class Usage:
    """Of one call. Make it before the call starts."""

    def __init__(self, home: Path, resumed: str) -> None:
        self.sessions, self.since = home / "sessions", time.time()
        self.thread_total = 0
        """The main thread's, over all its calls."""
        self._requests: dict[str, int] = {}
        self._days = {time.strftime("%Y/%m/%d")}
        earlier = self.sessions.glob(f"*/*/*/rollout-*{resumed}.jsonl") if resumed else ()
        self._read_to = {file: file.stat().st_size for file in [*earlier, *self._recent_files()]}

    def _recent_files(self) -> list[Path]:
        self._days.add(time.strftime("%Y/%m/%d"))
        return [file for day in self._days for file in (self.sessions / day).glob("rollout-*.jsonl")]

    def tokens_of(self, thread: str) -> int:
        for file in {*self._read_to, *self._recent_files()}:
            with suppress(OSError):
                if file.stat().st_size > self._read_to.setdefault(file, 0):
                    self._read(file, thread)
        return sum(self._requests.values())

    def _read(self, file: Path, thread: str) -> None:
        with file.open("rb") as lines:
            lines.seek(self._read_to[file])
            for line in lines:
                if not line.endswith(b"\n"):
                    return
                self._read_to[file] += len(line)
                if RECORD in line:
                    with suppress(ValueError, KeyError, TypeError):
                        self._count(line, thread)

    def _count(self, line: bytes, thread: str) -> None:
        entry = json.loads(line)
        record = entry["payload"]
        # A subagent's file may begin with a copy of its parent's.
        if record["session_id"] == thread and datetime.fromisoformat(entry["timestamp"]).timestamp() >= self.since:
            self._requests[record["response_id"]] = record["usage"]["total_tokens"]
            if record["thread_id"] == thread:
                self.thread_total = record["thread_token_usage"]["total_tokens"]
