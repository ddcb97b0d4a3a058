"""Claude Code's events. Limits and logins are read from typed ones, never from what a tool or the model printed."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from bucket_core import AgentRequest, AgentResult, Completed, Failure

from ..common import Json, Resumable, failure_for_status, text_in, tool_call, with_more
from .login import advice_when_refused

TOKEN_COUNTS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
ERRORS = {
    "authentication_failed": Failure.LOGIN,
    "billing_error": Failure.LIMIT,
    "rate_limit": Failure.LIMIT,
    "overloaded": Failure.OUTAGE,
    "server_error": Failure.OUTAGE,
}
SPENDING_LIMIT = re.compile(r"usage limits?|spend(?:ing)? limit", re.I)
"""The API gives a workspace's own limit as a plain 400."""
REPLY_TOOL = "StructuredOutput"
ENDS_AFTER_AN_ANSWER = ("error_max_budget_usd", "error_max_structured_output_retries")
"""If its last answer called no tool, that was its reply, and has been paid for."""


def _sum_of(usage: Json) -> int:
    return sum(count for name, count in usage.items() if name.endswith("_tokens") and isinstance(count, int))


@dataclass
class Stream:
    request: AgentRequest
    earlier: Resumable
    final: Json = field(default_factory=dict)
    failure: Failure | None = None
    resets_at: float | None = None
    awaits_the_model: bool = False
    in_background: bool = False
    said: list[str] = field(default_factory=list)
    """Since its last tool call. A reminder to fill in the form must not hide what it said before that."""
    said_before: str = ""
    form: Json | None = None
    answer_id: str = ""
    inputs: int = 0
    """The tokens that went into that answer."""
    tokens: dict[str, int] = field(default_factory=dict)
    """For each answer of the model. An event is sent for each of its blocks."""

    def read(self, event: Json) -> bool:
        kind, subtype = event.get("type"), event.get("subtype")
        if kind == "assistant":
            self._read_answer(event)
        elif kind == "user":
            self._read_tool_results(event["message"]["content"])
        elif kind == "stream_event":
            self._read_part(event["event"])
        elif subtype == "status" and event.get("status") == "requesting":
            self.awaits_the_model = True
        elif kind == "rate_limit_event" and event["rate_limit_info"].get("status") == "rejected":
            self.resets_at = event["rate_limit_info"].get("resetsAt")
        elif subtype == "init":  # again for each further turn
            self._start_another_reply()
        elif subtype == "background_tasks_changed":  # the user's settings can turn these on again
            self.in_background = bool(event.get("tasks"))
        elif subtype == "api_retry":
            self.failure = failure_for_status(event.get("error_status")) or Failure.OUTAGE
            # One 401 can be a token about to be renewed. After two, it would retry for three minutes.
            return self.failure is Failure.LOGIN and event.get("attempt", 0) >= 2
        elif kind == "result":
            self.final = event
            self.request.count(cost_usd=self._used().cost, tokens=self._used().tokens)
            return not self.in_background
        return False

    def _start_another_reply(self) -> None:
        self.said_before = with_more(self.said_before, "\n\n".join(self.said))
        self.said, self.form = [], None

    def _read_part(self, part: Json) -> None:
        if part.get("type") == "message_start":
            self.answer_id = part["message"].get("id", "")
            self.inputs = _sum_of({**(part["message"].get("usage") or {}), "output_tokens": 0})
        elif part.get("type") == "message_delta":
            self.awaits_the_model = False
            self.tokens[self.answer_id] = self.inputs + (part.get("usage") or {}).get("output_tokens", 0)
            if part["delta"].get("stop_reason") == "tool_use" and self.form is None:
                self._count()

    def _count(self) -> None:
        """Only where another request would follow, so that a last word is never cut off."""
        self.request.count(tokens=sum(self.tokens.values()))

    def _read_answer(self, event: Json) -> None:
        message, is_its_own = event["message"], not event.get("parent_tool_use_id")
        self.failure = ERRORS.get(event.get("error", ""))
        self.tokens.setdefault(message.get("id", ""), _sum_of(message.get("usage") or {}))
        for block in message["content"]:
            self._report(block)
            if block.get("text") and is_its_own:
                self.said.append(block["text"])
            elif block.get("name") == REPLY_TOOL:
                self.form = block["input"] if is_its_own else self.form
            elif block.get("type") == "tool_use":
                if is_its_own:
                    self._start_another_reply()
                self._count()

    def _report(self, block: Json) -> None:
        if block.get("text"):
            self.request.report(block["text"], "said")
        elif block.get("type") != "tool_use":
            self.request.report(block.get("thinking") or "thinking")
        elif block.get("name") != REPLY_TOOL:
            self.request.report(tool_call(block.get("name", ""), block.get("input")), "ran")

    def _read_tool_results(self, content: str | list[Json]) -> None:
        for block in content if isinstance(content, list) and self.form is None else []:
            if block.get("type") == "tool_result":
                self.request.report(text_in(block.get("content")), "output")

    def _totals(self) -> Resumable:
        """Of the whole session. `usage` leaves out helper models, and is all zeros when the budget ends the call."""
        final = self.final
        counts = [usage.get(name, 0) for usage in final.get("modelUsage", {}).values() for name in TOKEN_COUNTS]
        tokens = sum(counts) or _sum_of(final.get("usage", {}))
        return Resumable(final.get("session_id", ""), final.get("total_cost_usd"), tokens or None)

    def _used(self) -> Resumable:
        return self._totals().since(self.earlier)

    def result(self, done: Completed) -> AgentResult:
        final, used = self.final, self._used()
        data = final.get("structured_output") or self.form
        succeeded = final.get("subtype") == "success" and not final.get("is_error")
        had_its_say = final.get("subtype") in ENDS_AFTER_AN_ANSWER and bool(data or self.said)
        was_cut_off = done.timed_out or (not succeeded and final.get("stop_reason") == "max_tokens")
        if (succeeded or had_its_say) and not was_cut_off:
            # `result` is only the last thing that it said, or else a copy of the form.
            said = self.said if data else [*self.said, final.get("result") or ""]
            result = AgentResult(
                ok=True, text="\n\n".join(dict.fromkeys(said)), data=data, said_before=self.said_before
            )
        else:
            result = self._failed(done)
        result.cost_usd, result.tokens = used.cost, used.tokens or sum(self.tokens.values()) or None
        result.session = self._totals().encoded() if used.tokens else None
        for tool in sorted({denial.get("tool_name", "") for denial in final.get("permission_denials") or []}):
            result.notices.append(
                f"Claude Code denied its agent a use of {tool}, which a rule forbids or a person must allow. "
                f"See: bucket logs {self.request.task.id}"
            )
        return result

    def _failed(self, done: Completed) -> AgentResult:
        final, status = self.final, self.final.get("api_error_status")
        if done.timed_out or not final:
            never_answered = self.awaits_the_model and (done.fell_silent or (done.timed_out and not self.tokens))
            if failure := self.failure or (Failure.OUTAGE if never_answered else None):
                return AgentResult(ok=False, failure=failure, text="the API kept refusing or ignoring its requests")
            return Completed(done.code, "\n".join(self.said), done.stderr, done.timed_out).failure("claude")
        text = final.get("result") or "\n".join(final.get("errors") or [])
        failure = failure_for_status(status, text) or self.failure
        if final.get("subtype") == "error_max_budget_usd":
            failure = Failure.BUDGET
        elif status == 400 and SPENDING_LIMIT.search(text):
            failure = Failure.LIMIT
        elif (
            not failure and not status and text.startswith("API Error") and final.get("terminal_reason") == "api_error"
        ):
            failure = Failure.OUTAGE  # a broken stream, or a proxy's page
        if failure is Failure.LOGIN:
            text += advice_when_refused()
        return AgentResult(ok=False, text=text, failure=failure or Failure.ERROR, resets_at=self.resets_at)
