"""One agent call in one folder: from the prompt, through the executor, to the reply."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..git.shell import Shell
from ..model.agent import AgentRequest, AgentResult, Completed
from ..model.events import AgentAction
from ..model.job import Job, Question
from ..model.task import Task
from ..project.blame import PluginFailed, Returns, may_pass
from ..system.errors import BucketError, Interrupted
from ..system.text import one_line, tail
from .prompts import render
from .replies import Reply

GLIMPSE_EVERY = 0.2
PROMPT_DEFAULTS: dict[str, object] = {
    "anchor": None,
    "answers": [],
    "last_failure": "",
    "in_place": False,
    "verify": [],
}


class _Runner:
    """What an executor gets as `request.run` and `request.report`."""

    def __init__(self, shell: Shell, task: Task, role: str, subject: str) -> None:
        self.shell, self.subject = shell, subject
        self.env = {"BUCKET_TASK_ID": task.id, "BUCKET_ROLE": role}
        self._glimpsed = 0.0

    def __call__(
        self,
        argv: Sequence[str],
        *,
        stdin: str = "",
        env: Mapping[str, str | None] | None = None,
        on_line: Callable[[str], bool | None] | None = None,
        state: Sequence[Path] = (),
    ) -> Completed:
        config = self.shell.host.config
        watch = replace(self.shell.watch(config.timeout), idle_timeout=config.idle_timeout, on_line=on_line)
        watch.on_output = None if on_line else self._glimpse
        return self.shell.run(argv, watch, stdin, {**self.env, **(env or {})}, state)

    def report(self, text: str) -> None:
        host = self.shell.host
        if line := one_line(host.secrets.redact(text[:4000])):
            host.emit(AgentAction(self.subject, line))

    def _glimpse(self, chunk: bytes) -> None:
        """For an agent that has no events: its latest line, now and then."""
        if time.monotonic() - self._glimpsed > GLIMPSE_EVERY:
            self._glimpsed = time.monotonic()
            self.report(chunk.strip().rpartition(b"\n")[2].decode(errors="replace"))


def call_agent(shell: Shell, call: Job | Question, **values: object) -> tuple[AgentResult, Reply]:
    host, role, task = shell.host, call.role, call.task
    assert role
    prompt = render(host.project, role, task, **{**PROMPT_DEFAULTS, "cwd": shell.cwd, **call.context, **values})
    run = _Runner(shell, task, role, call.subject)
    request = AgentRequest(
        role, task, prompt, shell.cwd, run, run.report, shell.scratch, call.agent.model, call.max_cost
    )
    plugin = host.project.executors[call.agent.executor]
    try:
        result: AgentResult = host.project.plugins.ask(
            plugin, "bucket_execute", Returns(AgentResult), config=host.config, request=request
        )
    except BucketError as error:
        never_ran = isinstance(error, PluginFailed) and error.hook != "bucket_execute"  # as when the sandbox fails
        if never_ran or not may_pass(error):
            raise
        result = AgentResult(ok=False, text=str(error))
    if host.control.aborting.is_set() and not result.ok:
        raise Interrupted
    reply = Reply(host.shown(result.text), host.shown(prompt))
    if shell.log:
        shell.log.write(f"\n--- reply ---\n{tail(reply.text, 20_000)}\n".encode())
    return result.model_copy(update={"text": reply.text}), reply


def answer(shell: Shell, question: Question, **values: object) -> AgentResult:
    with shell.logging(question.task.id, question.role):
        return call_agent(shell, question, **values)[0]
