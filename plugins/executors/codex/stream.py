"""Codex's events."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from bucket_core import AgentRequest, AgentResult, Completed, Failure

from ..common import Json, Resumable, failure_in, text_in, tool_call, with_more
from .usage import Usage


@dataclass
class Stream:
    request: AgentRequest
    earlier: Resumable
    usage: Usage
    thread: str = ""
    reply: str = ""
    said_before: str = ""
    final: Json = field(default_factory=dict)
    at_work: set[str] = field(default_factory=set)
    """The commands, tools and waits for subagents that are under way."""
    retries: list[str] = field(default_factory=list)
    """What has gone wrong since the model last answered."""
    counted: int = 0

    def read(self, event: Json) -> bool:
        kind, item = event.get("type"), event.get("item", {})
        self.thread = event.get("thread_id", self.thread)
        self._report(item, has_ended=kind == "item.completed")
        if item and item.get("type") != "error":
            self.retries = []
        if kind == "item.started" and item.get("type") != "todo_list":
            self.at_work.add(item.get("id", ""))
        elif kind == "item.completed":
            self.at_work.discard(item.get("id", ""))
        if item.get("type") == "agent_message":
            self.said_before, self.reply = with_more(self.said_before, self.reply), item["text"]
        elif item:
            self._count()
        elif kind == "error":
            self.retries.append(event.get("message", ""))
            self.request.report(self.retries[-1])
        elif kind in ("turn.completed", "turn.failed"):
            self.final = event
        # It would wait for a network for ever, whatever the run's bounds.
        return bool(self.final) or sum("waiting for network" in message for message in self.retries) >= 2

    def _report(self, item: Json, has_ended: bool) -> None:
        """Some items are told of only once they have ended."""
        kind, report = item.get("type"), self.request.report
        if kind in ("agent_message", "reasoning", "error"):
            report(item.get("text") or item.get("message", ""), "said" if kind == "agent_message" else "did")
        elif kind and kind != "todo_list" and item.get("id") not in self.at_work:
            report(_call_in(item), "ran")
        if has_ended:
            failure = (
                f"exit code {item['exit_code']}" if item.get("exit_code") else (item.get("error") or {}).get("message")
            )
            output = item.get("aggregated_output") or text_in((item.get("result") or {}).get("content"))
            report(f"{output.rstrip()}\n{failure or ''}", "output")

    def poll(self) -> bool:
        """Whether a subagent has made a request."""
        before = self.counted
        if self.at_work:
            self._count()
        return self.counted > before

    def _count(self) -> None:
        """Only where another request would follow, so that a last word is never cut off."""
        self.counted = self.usage.tokens_of(self.thread)
        self.request.count(tokens=self.counted or None)

    def result(self, done: Completed) -> AgentResult:
        recorded, printed = self.usage.tokens_of(self.thread), self.final.get("usage")
        total = printed["input_tokens"] + printed["output_tokens"] if printed else self.usage.thread_total
        session = Resumable(self.thread, None, total)
        if printed is None:
            result = self._failed(done, has_answered=bool(recorded or self.reply or self.at_work))
        else:
            result = AgentResult(ok=True, text=self.reply, said_before=self.said_before)
        result.tokens = max(recorded, session.since(self.earlier).tokens or 0) or None
        result.session = session.encoded() if result.tokens else None
        return result

    def _failed(self, done: Completed, has_answered: bool) -> AgentResult:
        """`turn.failed` has no status field, so its message is all that there is to go by."""
        message = self.final["error"]["message"] if self.final else "".join(self.retries[-1:])
        if failure := failure_in(message):
            return AgentResult(ok=False, text=message, failure=failure, resets_at=reset_time(message, datetime.now()))
        if self.final:
            return AgentResult(ok=False, text=message)
        if self.thread and not self.at_work and (done.fell_silent or (done.timed_out and not has_answered)):
            return AgentResult(ok=False, text="the API did not answer", failure=Failure.OUTAGE)
        return Completed(done.code, self.reply, done.stderr, done.timed_out).failure("codex")


def _call_in(item: Json) -> str:
    if item["type"] == "file_change":
        return ", ".join(f"{change.get('kind')} {change.get('path')}" for change in item.get("changes", []))
    name = " ".join(item[key] for key in ("server", "tool") if item.get(key)) or item["type"]
    return item.get("command") or tool_call(
        name, item.get("arguments") or {"query": item.get("query") or item.get("prompt")}
    )


def reset_time(message: str, now: datetime) -> float | None:
    """Codex gives the local time to the minute, and the date too when it is not today."""
    if not (found := re.search(r"again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)", message)):
        return None
    day = f"{found[1]} {found[2]}" if found[1] else f"{now:%b %d %Y}"
    return (datetime.strptime(f"{day} {found[3]}", "%b %d %Y %I:%M %p") + timedelta(minutes=1)).timestamp()
