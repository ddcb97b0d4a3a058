"""The phases of an attempt: implement, verify, fix, review, resolve. The same code runs on every kind of worker."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Protocol

from ..git.copies import SetupError
from ..git.saving import NotSaved, SubmoduleWork, Withheld
from ..git.shell import Shell
from ..model import results
from ..model.agent import AgentResult, Failure
from ..model.job import Job
from ..model.results import Position, Result, Work
from ..model.state import Stage
from ..rules.describing import of_step
from ..rules.messages import written
from ..system.text import listing, tail
from ..verify.commands import commands_for, verify
from .executing import call_agent
from .replies import Reply

MOST_NOTES = 50
MOST_REWRITES = 3
"""How often verify may change the files, as one formatter after another does, before it must leave them be."""


class Place(Protocol):
    """Where an attempt works: a branch in a worktree, or a plain folder."""

    shell: Shell
    tip: str

    def catch_up(self, onto: str, message: str) -> None: ...
    def merge(self, onto: str, message: str) -> list[str]: ...
    def set_up(self, lines: list[str], for_verify: bool = False) -> None: ...
    def begin(self, onto: str, message: str, own_file: str | None) -> None: ...
    def save(self, finished: bool = True) -> None: ...
    def start_afresh(self, commit: str = "") -> None: ...
    def after_verify(self) -> list[str]: ...
    def settle_verifys_changes(self, keep: bool, onto: str, message: str, own_file: str | None) -> None: ...


class _Ended(Exception):
    """The agent's call has already settled the phase's result."""

    def __init__(self, result: Result) -> None:
        self.result = result


def _message(job: Job, step: str) -> str:
    return written(of_step(job.task, step), job.style, job.task)


class Phases:
    """Runs one task's phases in one place, and reports what happened. It never chooses what comes next."""

    def __init__(self, place: Place) -> None:
        self.place = place
        self._agent: AgentResult | None = None
        self._edited = self._rewritten = False
        self._notes: list[tuple[str, str]] = []

    def run(self, job: Job) -> Result:
        phases = {
            Stage.IMPLEMENT: self.implement,
            Stage.VERIFY: self.verify,
            Stage.FIX: self.fix,
            Stage.REVIEW: self.review,
            Stage.RESOLVE: self.resolve,
        }
        self._agent, self._edited, self._rewritten, self._notes = None, False, False, []
        with self.place.shell.logging(job.task.id, job.role or job.stage):
            try:
                result = phases[job.stage](job)
            except _Ended as ended:
                result = ended.result
            except Withheld as error:
                result = results.Withheld(str(error), tail(self._agent.text, 2000) if self._agent else "")
            except SubmoduleWork as error:
                result = results.Broken(str(error))
            except NotSaved as error:
                result = results.HookRefused(str(error))
        work = Work(Position(self.place.tip, job.onto), self._edited, tuple(self._notes), self._rewritten)
        return replace(result, work=work, agent=self._agent)

    def implement(self, job: Job) -> Result:
        self.place.catch_up(job.onto, _message(job, "resolve"))
        self._try_to_set_up(job)
        return results.Built(tail(self._call_agent(job).text, 2000))

    def verify(self, job: Job) -> Result:
        if job.control:
            return self._verify_control(job)
        if job.catch_up:
            self.place.catch_up(job.onto, _message(job, "resolve"))
        if job.afresh:
            self.place.start_afresh()
        for _ in range(MOST_REWRITES + 1):
            result = self._run_checks(job)
            if not (changed := self.place.after_verify()):
                break
        if changed:
            result = results.Red(f"verify changes {listing(changed)} each time that it runs. Git should ignore that.")
        before, passed = self.place.tip, isinstance(result, results.Green)
        self.place.settle_verifys_changes(passed, job.onto, _message(job, "verify"), job.task.path)
        self._rewritten = self.place.tip != before
        return result

    def _verify_control(self, job: Job) -> Result:
        self.place.start_afresh(job.control)
        result = self._run_checks(job)
        self.place.start_afresh()
        return result

    def _run_checks(self, job: Job) -> Result:
        try:
            self._set_up(job, for_verify=True)
        except SetupError as error:
            return results.SetupFailed(str(error))
        shell, task_id = self.place.shell, "" if job.control else job.task.id
        checks = job.checks if job.control else commands_for(shell, job.checks, job.detect).checks
        verification = verify(shell, [(check, task_id) for check in checks], lambda c, _: job.tolerated.get(c.run))
        return results.Red(verification.failure) if verification.failure else results.Green()

    def fix(self, job: Job) -> Result:
        self.place.catch_up(job.onto, _message(job, "resolve"))
        self._try_to_set_up(job)
        self._call_agent(job)
        return results.Fixed()

    def review(self, job: Job) -> Result:
        self._try_to_set_up(job)
        reply = self._call_agent(job)
        verdict = reply.verdict
        if not verdict:
            return results.Failed(f"the {job.role} gave no verdict. It said: {tail(reply.text, 1000) or 'nothing'}")
        if not verdict.approved:
            return results.Rejected(f"the {job.role} rejected it: {tail(verdict.text or reply.text, 2000)}")
        return results.Approved(f"approve {verdict.text}".strip())

    def resolve(self, job: Job) -> Result:
        self._try_to_set_up(job)
        if conflicts := self.place.merge(job.onto, _message(job, "resolve")):
            self._call_agent(job, conflicts=conflicts)
        return results.Resolved()

    def _set_up(self, job: Job, for_verify: bool = False) -> None:
        self.place.set_up(commands_for(self.place.shell, (), job.detect).setup, for_verify)

    def _try_to_set_up(self, job: Job) -> None:
        """An agent can work where setup fails, and may be what fixes it."""
        with suppress(SetupError):
            self._set_up(job)

    def _call_agent(self, job: Job, **values: object) -> Reply:
        """Whatever the agent did is saved, however the call ends."""
        before = self.place.tip
        self.place.begin(job.onto, _message(job, job.stage), job.task.path)
        try:
            self._agent, reply = call_agent(self.place.shell, job, verify=[c.run for c in job.checks], **values)
        finally:
            not_saved = self._save(before)
        if not self._agent.ok:
            kind = results.TimedOut if self._agent.failure is Failure.TIMEOUT else results.AgentFailed
            raise _Ended(kind(f"the {job.role} agent failed: {tail(reply.text)}"))
        self._notes = reply.tagged("DECISION", "DEVIATION", "FOLLOW-UP")[:MOST_NOTES]
        if "anchor" in job.context and (drift := reply.first("DRIFT")):
            raise _Ended(results.Drifted(tail(drift)))
        if reply.question:
            raise _Ended(results.Asked(tail(reply.question)))
        if not_saved:
            raise not_saved
        return reply

    def _save(self, before: str) -> NotSaved | None:
        """The agent's own failure or question is the greater news, so this is only returned."""
        try:
            self.place.save(finished=bool(self._agent and self._agent.ok))
        except NotSaved as error:
            return error
        finally:
            self._edited = self.place.tip != before
        return None
