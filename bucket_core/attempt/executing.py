"""One agent call in one folder: from the prompt, through the executor, to the reply."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..git.shell import Shell
from ..model.agent import AgentRequest, AgentResult, Completed, Deed, Failure
from ..model.events import AgentAction
from ..model.job import Job, Question
from ..project.blame import PluginFailed, Returns, may_pass
from ..system.errors import BucketError, Interrupted, Unavailable
from ..system.process import LOGGED
from ..system.text import one_line, tail
from .prompts import render
from .replies.text import without_echo

GLIMPSE_EVERY = 0.2
OVER_SHARE = "reached its share of the budget"
PROMPT_DEFAULTS: dict[str, object] = {
    "anchor": None,
    "answers": [],
    "last_failure": "",
    "in_place": False,
    "verify": [],
    "unclear": None,
    "reviewer_edited": "",
}


class _Call:
    """Its methods are what an executor gets as `request.run`, `request.report` and `request.count`."""

    def __init__(self, shell: Shell, call: Job | Question) -> None:
        self.shell, self.host, self.call = shell, shell.host, call
        self.cost_usd: float | None = None
        self.tokens: int | None = None
        self._glimpsed = 0.0
        self._logged = 0

    def run(
        self,
        argv: Sequence[str],
        *,
        stdin: str = "",
        env: Mapping[str, str | None] | None = None,
        on_line: Callable[[str], bool | None] | None = None,
        state: Sequence[Path] = (),
        interrupt: bool = False,
        poll: Callable[[], bool] | None = None,
        unlogged: str = "",
    ) -> Completed:
        config = self.host.config
        watch = replace(self.shell.watch(config.timeout), idle_timeout=config.idle_timeout, on_line=on_line)
        watch.on_output = None if on_line else self._glimpse
        watch.must_end, watch.interrupt = self.over_share, list(argv) if interrupt else ()
        watch.poll = poll
        if unlogged:
            pattern, redact = re.compile(rf"^{re.escape(unlogged)}.*\n?", re.M), watch.mask
            watch.mask = lambda text: redact(pattern.sub("", text))
        variables = {"BUCKET_TASK_ID": self.call.task.id, "BUCKET_ROLE": self.call.role, **(env or {})}
        if on_line:
            self.shell.record("events")
        return self.shell.run(argv, watch, stdin, variables, state)

    def report(self, text: str, kind: Deed = "did") -> None:
        if text.strip() and self._logged < LOGGED:
            self._logged += self.shell.record(kind, text)
        if kind != "output":
            self._show(text)

    def _show(self, text: str) -> None:
        if line := one_line(self.host.secrets.redact(text[:4000])):
            self.host.emit(AgentAction(self.call.subject, line))

    def count(self, *, cost_usd: float | None = None, tokens: int | None = None) -> None:
        self.cost_usd = self.cost_usd if cost_usd is None else cost_usd
        self.tokens = self.tokens if tokens is None else tokens

    def over_share(self) -> str:
        pairs = ((self.cost_usd, self.call.max_cost), (self.tokens, self.call.max_tokens))
        return OVER_SHARE if any(used and most is not None and used >= most for used, most in pairs) else ""

    def _glimpse(self, chunk: bytes) -> None:
        """For an agent that has no events: its latest line, now and then."""
        if time.monotonic() - self._glimpsed > GLIMPSE_EVERY:
            self._glimpsed = time.monotonic()
            self._show(chunk.strip().rpartition(b"\n")[2].decode(errors="replace"))

    def make(self, schema: dict[str, Any] | None, session: str | None, values: Mapping[str, object]) -> AgentResult:
        shell, call, role = self.shell, self.call, self.call.role
        assert role
        values = {**PROMPT_DEFAULTS, "cwd": shell.cwd, "resumed": bool(session), **call.context, **values}
        prompt = render(self.host.project, role, call.task, **values)
        shell.record("prompt", prompt)
        request = AgentRequest(role, call.task, prompt, shell.cwd, self.run, self.report, shell.scratch)
        request = replace(request, model=call.agent.model, schema=schema, session=session, count=self.count)
        result = self._execute(replace(request, max_cost=call.max_cost, max_tokens=call.max_tokens))
        was_over_share = self.over_share()  # as it worked, and not merely by its final figures
        self.count(cost_usd=result.cost_usd, tokens=result.tokens)
        failure = result.failure
        if self.host.control.aborting.is_set():
            failure = Failure.STOPPED
        elif was_over_share and failure in (Failure.ERROR, Failure.TIMEOUT):
            failure = Failure.BUDGET
        asked = self.host.shown(prompt)
        text, before = (without_echo(self.host.shown(said), asked) for said in (result.text, result.said_before))
        update = {"text": text, "said_before": before, "data": self._shown(result.data), "failure": failure}
        return result.model_copy(update=update | {"cost_usd": self.cost_usd, "tokens": self.tokens})

    def _execute(self, request: AgentRequest) -> AgentResult:
        project = self.host.project
        plugin = project.executors[self.call.agent.executor]
        try:
            result: AgentResult = project.plugins.ask(
                plugin, "bucket_execute", Returns(AgentResult), config=self.host.config, request=request
            )
        except Interrupted:
            return AgentResult(ok=False, failure=Failure.STOPPED)
        except Unavailable as error:
            resets_at = error.retry_after and time.time() + error.retry_after
            return AgentResult(ok=False, failure=Failure.OUTAGE, text=str(error), resets_at=resets_at)
        except BucketError as error:
            never_ran = isinstance(error, PluginFailed) and error.hook != "bucket_execute"  # as when the sandbox fails
            if never_ran or not may_pass(error):
                raise
            return AgentResult(ok=False, text=str(error))
        return result

    def _shown(self, data: Any) -> Any:
        if isinstance(data, dict):
            return {key: self._shown(value) for key, value in data.items()}
        if isinstance(data, list):
            return [self._shown(value) for value in data]
        return self.host.shown(data) if isinstance(data, str) else data


def call_agent(shell: Shell, call: Job | Question, schema: dict[str, Any] | None, **values: object) -> AgentResult:
    """A conversation goes on only with the same agent, and in the same folder, since it is full of paths to that."""
    owner = json.dumps([call.agent.executor, call.agent.model, str(shell.cwd)])
    session = call.session.removeprefix(owner) if call.session.startswith(owner) else None
    result = _Call(shell, call).make(schema, session, values)
    got_nowhere = not result.ok and result.failure is Failure.ERROR and not result.tokens and not result.cost_usd
    if session and got_nowhere:  # the agent has lost it
        result = _Call(shell, call).make(schema, None, values)
    data = f"\n{json.dumps(result.data, indent=2, ensure_ascii=False)}" if result.data else ""
    shell.record("reply" if result.ok else "failure", tail(result.text + data, 20_000))
    return result.model_copy(update={"session": result.session and owner + result.session})


def answer(shell: Shell, question: Question, **values: object) -> AgentResult:
    with shell.logging(question.task.id, question.role):
        return call_agent(shell, question, question.schema, **values)
