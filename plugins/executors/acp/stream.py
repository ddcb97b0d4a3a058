"""What the client process tells of its conversation."""

from __future__ import annotations

from dataclasses import dataclass, field

from bucket_core import AgentRequest, AgentResult, Completed, Failure

from ..common import Json, Resumable, failure_for_status, failure_in, tool_call, with_more
from .opencode import totals_of

AUTH_REQUIRED = -32000


@dataclass
class Stream:
    request: AgentRequest
    earlier: Resumable
    name: str
    session: Json = field(default_factory=dict)
    final: Json = field(default_factory=dict)
    has_answered: bool = False
    said_before: str = ""
    tools_at_work: set[str] = field(default_factory=set)
    tools: dict[str, tuple[str, object]] = field(default_factory=dict)
    """For each call of a tool, its name and its arguments."""
    reported: set[str] = field(default_factory=set)
    counted: int | None = None
    cost: float | None = None
    """Of the whole session."""
    contexts: int = 0
    """The protocol gives the size of the context after each request, which is about what that request used."""

    def read(self, event: Json) -> bool:
        if "session" in event:
            self.session = event
        elif "context" in event:
            self.contexts += event["context"]
            self.cost = self.cost if event["cost"] is None else event["cost"]
        elif "said" in event:
            self.said_before = with_more(self.said_before, event["said"])
            self.request.report(event["said"], "said")
        elif "tool" in event:
            (self.tools_at_work.discard if event["has_ended"] else self.tools_at_work.add)(event["tool"])
            self._report_tool(event)
        elif "answered" in event:
            self.has_answered = True
        else:
            self.final = event
        if "tool" in event or self.final:
            self._count()
        return bool(self.final)

    def _report_tool(self, event: Json) -> None:
        """While a call is pending, it may have only some of its arguments. A later update need not repeat any."""
        key = event["tool"]
        name, arguments = self.tools.get(key, (event["title"] or "", None))
        self.tools[key] = (name, arguments := event["input"] or arguments)
        if not event["is_pending"] and key not in self.reported:
            self.reported.add(key)
            self.request.report(tool_call(name, arguments), "ran")
        self.request.report(event["output"], "output")

    def poll(self) -> bool:
        """Whether a subagent has made a request."""
        before = self.counted
        if self.tools_at_work:
            self._count()
        return self.counted != before

    def _count(self) -> None:
        """Only where another request would follow, or at the end, so that a last word is never cut off."""
        _, cost, self.counted = self._totals().since(self.earlier)
        self.request.count(cost_usd=cost, tokens=self.counted)

    def _totals(self) -> Resumable:
        session = self.session.get("session", "")
        cost, tokens = totals_of(session) if self.name == "opencode" else (None, None)
        if not tokens and self.contexts:
            tokens = (self.earlier.tokens or 0) + self.contexts
        return Resumable(session, cost or self.cost, tokens)

    def result(self, done: Completed) -> AgentResult:
        totals, final = self._totals(), self.final
        if final.get("stop_reason") == "end_turn" and (final["reply"] or not done.timed_out):
            result = AgentResult(ok=True, text=final["reply"], said_before=self.said_before)
        else:
            result = self._failed(done)
        _, result.cost_usd, result.tokens = totals.since(self.earlier)
        result.session = totals.encoded() if result.tokens and self.session.get("can_resume") else None
        return result

    def _failed(self, done: Completed) -> AgentResult:
        """The protocol has a code only for a missing login. Gemini CLI gives the HTTP status as its code."""
        final = self.final
        awaits_the_model = self.session and not self.tools_at_work
        if awaits_the_model and (
            done.fell_silent or (done.timed_out and not self.has_answered)
        ):  # it retries in silence
            return AgentResult(ok=False, text="the API did not answer", failure=Failure.OUTAGE)
        if done.timed_out or not final:
            return Completed(done.code, final.get("reply", ""), done.stderr, done.timed_out).failure(self.name)
        if "error" not in final:
            return AgentResult(ok=False, text=f"it stopped with {final['stop_reason']}: {final['reply']}")
        failure = Failure.LOGIN if final["code"] == AUTH_REQUIRED else failure_in(final["error"])
        return AgentResult(
            ok=False,
            text=final["error"],
            failure=failure or failure_for_status(final["code"], final["error"]) or Failure.ERROR,
        )
