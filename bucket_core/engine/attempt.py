"""The phases of an attempt: implement, verify, fix, review, resolve. The same code runs on every kind of worker."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from ..agent import AgentRequest, AgentResult, Completed
from ..errors import Interrupted
from ..events import AgentAction
from ..project.config import Check
from ..project.detect import detect_commands
from ..project.plugins import PluginError
from ..repo.branch import Changes, CommitRejected
from ..repo.shell import Shell
from ..repo.worktree import SetupFailed
from ..system.text import one_line, printable, tail
from .job import End, Job, Step
from .prompts import render
from .records import Phase, Progress
from .replies import Reply
from .verify import Tests, verify


class Place(Protocol):
    """Where an attempt works: a branch in a worktree, or a plain folder."""

    shell: Shell
    tip: str

    def catch_up(self, onto: str) -> None: ...
    def merge(self, onto: str) -> list[str]: ...
    def set_up(self, lines: list[str]) -> None: ...
    def begin(self, onto: str, subject: str) -> None: ...
    def save(self, finished: bool = True) -> None: ...
    def changes(self, onto: str, own_file: str | None) -> Changes: ...
    def soil(self) -> None: ...
    def tidy(self) -> None: ...


def commands_for(shell: Shell, checks: list[Check], detect: bool) -> tuple[list[str], list[Check]]:
    """The setup and verify commands for the files that are there now."""
    setup = shell.site.config.setup
    if not detect:
        return setup, checks
    found = detect_commands(shell.cwd)
    return setup or found["setup"], list(dict.fromkeys([*checks, *map(Check.model_validate, found["verify"])]))


def call_agent(job: Job, shell: Shell, **values: object) -> tuple[AgentResult, Reply]:
    site, config, role, task = shell.site, shell.site.config, job.role or "", job.task
    defaults: dict[str, object] = {"anchor": None, "answers": [], "last_failure": "", "in_place": False}
    prompt = render(site.project, role, task, **defaults | job.context | values, verify=[c.run for c in job.checks])
    glimpsed = 0.0

    def report(text: str) -> None:
        if line := one_line(site.secrets.redact(text[:4000])):
            site.emit(AgentAction(task.id, line))

    def glimpse(chunk: bytes) -> None:
        """For an agent that has no events: its latest line, now and then."""
        nonlocal glimpsed
        if time.monotonic() - glimpsed > 0.2:
            glimpsed = time.monotonic()
            report(chunk.strip().rpartition(b"\n")[2].decode(errors="replace"))

    def run(
        argv: Sequence[str],
        *,
        stdin: str = "",
        env: Mapping[str, str | None] | None = None,
        on_line: Callable[[str], bool | None] | None = None,
        state: Sequence[Path] = (),
    ) -> Completed:
        watch = replace(shell.watch(config.timeout), idle_timeout=config.idle_timeout, on_line=on_line)
        watch.on_output = None if on_line else glimpse
        return shell.run(argv, watch, stdin, {"BUCKET_TASK_ID": task.id, "BUCKET_ROLE": role, **(env or {})}, state)

    request = AgentRequest(role, task, prompt, shell.cwd, run, report, shell.scratch, job.agent.model, job.max_cost)
    plugin = site.project.executors[job.agent.executor]
    try:
        result: AgentResult = site.project.plugins.ask(
            plugin, "bucket_execute", AgentResult, config=config, request=request
        )
    except PluginError as error:
        if not error.__cause__:  # it broke the contract, which it would for every task
            raise
        result = AgentResult(ok=False, text=str(error))
    if site.abort.is_set() and not result.ok:
        raise Interrupted
    reply = Reply(printable(site.secrets.redact(result.text)), printable(site.secrets.redact(prompt)))
    if shell.log:
        shell.log.write(f"\n--- reply ---\n{tail(reply.text, 20_000)}\n".encode())
    return result.model_copy(update={"text": reply.text}), reply


class Attempt:
    def __init__(self, job: Job, place: Place) -> None:
        self.job, self.place = job, place
        self.result: AgentResult | None = None
        self._prepared: tuple[str, list[str]] | None = None

    @property
    def progress(self) -> Progress:
        return self.job.progress

    def step(self) -> Step:
        """Run the current phase and choose the next."""
        phases = {
            Phase.IMPLEMENT: self.implement,
            Phase.VERIFY: self.verify,
            Phase.FIX: self.fix,
            Phase.REVIEW: self.review,
            Phase.RESOLVE: self.resolve,
        }
        self.result = None
        try:
            phases[self.progress.phase]()
            end, reason = None, ""
        except _Stop as stop:
            end, reason = stop.args
        except CommitRejected as error:
            end, reason = End.FAILED, str(error)
        self.progress.tip = self.place.tip
        return Step(self.progress, self.result, end, reason)

    def implement(self) -> None:
        self.place.catch_up(self.progress.onto)
        self.progress.summary = tail(self._work().text, 2000)
        self.progress.phase = Phase.VERIFY

    def verify(self) -> None:
        job, progress = self.job, self.progress
        changes = self._changes()
        if not changes.paths:
            said = f" It said:\n{progress.summary}" if progress.summary else ""
            raise _Stop(End.FAILED, f"the agent changed nothing.{said}")
        progress.paths = changes.paths[:1000]
        self.place.soil()
        failure = "conflict markers are left in the changes" if changes.has_markers else self._check()
        if failure and progress.fixed:
            raise _Stop(End.FAILED, failure)
        if failure:
            progress.phase, progress.failure = Phase.FIX, failure
        else:
            progress.phase = Phase.REVIEW if job.reviewer and not progress.reviewed else Phase.LAND
            progress.verified = self.place.tip
        if progress.phase is not Phase.LAND:
            self.place.tidy()

    def fix(self) -> None:
        self.place.catch_up(self.progress.onto)
        self._work(failure=self.progress.failure)
        self.progress.phase, self.progress.fixed = Phase.VERIFY, True

    def review(self) -> None:
        progress = self.progress
        reply = self._work(diff=self._changes().patch)
        if not (verdict := reply.verdict):
            raise _Stop(
                End.FAILED, f"the {self.job.role} gave no verdict. It said: {tail(reply.text, 1000) or 'nothing'}"
            )
        if not verdict.approved:
            raise _Stop(End.REJECTED, f"the {self.job.role} rejected it: {tail(verdict.text or reply.text, 2000)}")
        progress.reviewed, progress.verdict = True, f"approve {verdict.text}".strip()
        progress.phase = Phase.LAND if self.place.tip == progress.verified else Phase.VERIFY

    def resolve(self) -> None:
        self._set_up(strict=False)
        if conflicts := self.place.merge(self.progress.onto):
            self._work(conflicts=conflicts)
            self.progress.resolved = True
        self.progress.phase = Phase.VERIFY

    def _changes(self) -> Changes:
        return self.place.changes(self.progress.onto, self.job.task.path)

    def _set_up(self, strict: bool) -> None:
        """An agent can work where setup fails, and may be what mends it. Verify cannot."""
        wanted = (self.place.tip, commands_for(self.place.shell, [], self.job.detect)[0])
        if wanted != self._prepared:
            try:
                self.place.set_up(wanted[1])
                self._prepared = wanted
            except SetupFailed:
                if strict:
                    raise

    def _check(self) -> str:
        try:
            self._set_up(strict=True)
        except SetupFailed as error:
            return str(error)
        job, shell = self.job, self.place.shell
        checks = commands_for(shell, job.checks, job.detect)[1]
        # Which tests vanished is for the merge queue to say: this branch may predate some of the base's.
        return verify(shell, checks, lambda c, _: Tests(set(), job.tolerated.get(c.run, set())), job.task.id).failure

    def _work(self, **values: object) -> Reply:
        """Call the agent and save whatever it did, however the call ends."""
        if "conflicts" not in values:
            self._set_up(strict=False)
        title = self.job.task.title or self.job.task.id
        self.place.begin(self.progress.onto, one_line(f"chore: {self.job.role}: {title}", 72))
        try:
            self.result, reply = call_agent(self.job, self.place.shell, **values)
        finally:
            try:
                self.place.save(finished=bool(self.result and self.result.ok))
            except CommitRejected:
                if self.result and self.result.ok:
                    raise
        if not self.result.ok:
            raise _Stop(End.FAILED, f"the {self.job.role} agent failed: {tail(reply.text)}")
        self.progress.notes += reply.tagged("DECISION", "DEVIATION", "FOLLOW-UP")[:50]
        if "anchor" in self.job.context and (drift := reply.first("DRIFT")):
            raise _Stop(End.DRIFTED, tail(drift))
        if reply.question:
            raise _Stop(End.ASKED, tail(reply.question))
        return reply


class _Stop(Exception):
    """Ends the attempt, with an `End` and the reason."""
