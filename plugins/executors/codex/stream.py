"""Codex's events, and the tokens that its session file records while it works."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

from bucket_core import AgentRequest, AgentResult, Completed, Failure

from ..common import Json, Resumable, failure_in

USAGE = re.compile(rb'"(?:thread_token_usage|total_token_usage)":(\{[^{}]*\})')
"""Inside a string the quotation marks would be escaped, so nothing that a command printed can match."""


@dataclass
class Stream:
    request: AgentRequest
    earlier: Resumable
    home: Path
    thread: str = ""
    reply: str = ""
    final: Json = field(default_factory=dict)
    has_answered: bool = False
    retries: list[str] = field(default_factory=list)
    """What has gone wrong since the model last answered."""
    total: int | None = None
    """The tokens of the whole thread."""
    _file: Path | None = None
    _read_to: int = 0

    def read(self, event: Json) -> bool:
        kind, item = event.get("type"), event.get("item", {})
        self.thread = event.get("thread_id", self.thread)
        self.request.report(item.get("command") or item.get("text") or "")
        if item and item.get("type") != "error":
            self.has_answered, self.retries = True, []
        if item.get("type") == "agent_message":
            self.reply = item["text"]
        elif item:  # only where another request would follow, so that a last word is never cut off
            self.request.count(tokens=self._used())
        elif kind == "error":
            self.retries.append(event.get("message", ""))
        elif kind in ("turn.completed", "turn.failed"):
            self.final = event
        # It would wait for a network for ever, whatever the run's bounds.
        return bool(self.final) or sum("waiting for network" in message for message in self.retries) >= 2

    def _used(self) -> int | None:
        """Only `turn.completed` has tokens, so the rest of the time they come from the session's file."""
        if usage := self.final.get("usage"):
            self.total = usage["input_tokens"] + usage["output_tokens"]
        elif self.thread:
            self._read_file()
        return Resumable(self.thread, None, self.total).since(self.earlier).tokens

    def _read_file(self) -> None:
        self._file = self._file or next(self.home.glob(f"sessions/*/*/*/rollout-*{self.thread}.jsonl"), None)
        if not self._file:
            return
        with suppress(OSError, ValueError, KeyError), self._file.open("rb") as file:
            file.seek(self._read_to)
            for line in file:
                self._read_to += len(line) if line.endswith(b"\n") else 0
                if found := USAGE.search(line):
                    self.total = max(self.total or 0, json.loads(found[1])["total_tokens"])

    def result(self, done: Completed) -> AgentResult:
        result = AgentResult(ok=True, text=self.reply) if "usage" in self.final else self._failed(done)
        result.tokens = self._used()
        result.session = Resumable(self.thread, None, self.total).encoded() if result.tokens else None
        return result

    def _failed(self, done: Completed) -> AgentResult:
        """`turn.failed` has no status field, so its message is all that there is to go by."""
        message = self.final["error"]["message"] if self.final else "".join(self.retries[-1:])
        if failure := failure_in(message):
            return AgentResult(ok=False, text=message, failure=failure, resets_at=reset_time(message, datetime.now()))
        if self.final:
            return AgentResult(ok=False, text=message)
        if done.timed_out and self.thread and not self.has_answered and not self._used():
            return AgentResult(ok=False, text="the API never answered", failure=Failure.OUTAGE)
        return done.failure("codex")


def reset_time(message: str, now: datetime) -> float | None:
    """Codex gives the local time to the minute, and the date too when it is not today."""
    if not (found := re.search(r"again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)", message)):
        return None
    day = f"{found[1]} {found[2]}" if found[1] else f"{now:%b %d %Y}"
    return (datetime.strptime(f"{day} {found[3]}", "%b %d %Y %I:%M %p") + timedelta(minutes=1)).timestamp()
