"""The phases of an attempt: implement, verify, fix, review, resolve. The same code runs on every kind of worker."""

from __future__ import annotations

from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from typing import Protocol

from ..git.base import Refused
from ..git.copies import SetupError
from ..git.saving import NotSaved, SubmoduleWork, Withheld
from ..git.shell import Shell
from ..model import results
from ..model.agent import AgentResult, Failure
from ..model.change import Objection
from ..model.job import Job
from ..model.results import Position, Result, Work
from ..model.state import REVIEWER_EDITED, Stage
from ..model.testing import CommandRun
from ..rules.describing import of_step
from ..rules.messages import written
from ..system.text import ends_of, listing, tail
from ..verify.commands import commands_for, verify
from ..verify.failure_log import log_of
from ..verify.results import observe
from .executing import call_agent
from .replies.accounts import AccountForm, BucketForm, read_account
from .replies.forms import schema_of
from .replies.reviews import JudgementForm, ReviewForm, read_review

LONGEST_ACCOUNT = 8000
MOST_REWRITES = 3
"""How often verify may change the files, as one formatter after another does, before it must leave them be."""


class Place(Protocol):
    """Where an attempt works: a branch in a worktree, or a plain folder."""

    shell: Shell
    tip: str

    def catch_up(self, onto: str, message: str) -> None: ...
    def merge(self, onto: str, message: str) -> list[str]: ...
    def set_up(self, lines: list[str], for_verify: bool = False) -> None: ...
    def fingerprint(self) -> str: ...
    def changed_since(self, tip: str) -> list[str]: ...
    def for_looking(self) -> AbstractContextManager[Shell]: ...
    def begin(self, onto: str, message: str, own_file: str | None, reviewing: bool = False) -> None: ...
    def save(self, finished: bool = True) -> None: ...
    def take_back(self, tip: str) -> None: ...
    def start_afresh(self, commit: str = "") -> None: ...
    def after_verify(self) -> list[str]: ...
    def settle_verifys_changes(self, keep: bool, onto: str, message: str, own_file: str | None) -> None: ...


class _Ended(Exception):
    """The agent's call has already settled the phase's result."""

    def __init__(self, result: Result) -> None:
        self.result = result


def _message(job: Job, step: str) -> str:
    return written(of_step(job.task, step), job.style, job.task)


def _title(job: Job) -> str:
    """Its first word is the phase."""
    if job.control:
        return f"{job.stage} on {'the base,' if job.stage is Stage.VERIFY else 'the trial commit'} {job.control[:10]}"
    return f"{job.stage} once more" if job.afresh else job.role or job.stage


def _summary(call: AgentResult) -> str:
    return ends_of(read_account(call).summary, LONGEST_ACCOUNT)


def _form_for(job: Job) -> type:
    if job.stage is Stage.REVIEW:
        return JudgementForm if job.has_anchor else ReviewForm
    return BucketForm if job.has_anchor else AccountForm


class Phases:
    """Runs one task's phases in one place, and reports what happened. It never chooses what comes next."""

    def __init__(self, place: Place) -> None:
        self.place = place
        self._agent: AgentResult | None = None
        self._edited = self._rewritten = False
        self._notes: tuple[tuple[str, str], ...] = ()
        self._flags: tuple[Objection, ...] = ()

    def run(self, job: Job) -> Result:
        phases = {
            Stage.IMPLEMENT: self.implement,
            Stage.VERIFY: self.verify,
            Stage.PROVE: self.rerun,
            Stage.FIX: self.fix,
            Stage.REVIEW: self.review,
            Stage.RESOLVE: self.resolve,
        }
        self._agent, self._edited, self._rewritten, self._notes, self._flags = None, False, False, (), ()
        with self.place.shell.logging(job.task.id, _title(job), job.attempt):
            try:
                result = phases[job.stage](job)
            except _Ended as ended:
                result = ended.result
            except Withheld as error:
                result = results.Withheld(str(error), _summary(self._agent) if self._agent else "")
            except SubmoduleWork as error:
                result = results.Broken(str(error))
            except NotSaved as error:
                result = results.HookRefused(str(error))
            except Refused as error:
                if not self._agent:
                    raise
                result = results.Delayed(str(error))  # as a result, so that its call is counted
        work = Work(Position(self.place.tip, job.onto), self._edited, self._notes, self._rewritten, self._flags)
        return replace(result, work=work, agent=self._agent)

    def implement(self, job: Job) -> Result:
        self.place.catch_up(job.onto, _message(job, "resolve"))
        self._try_to_set_up(job)
        log = log_of(self.place.shell, job.task.id, str(job.context.get("last_failure", "")))
        return results.Built(_summary(self._call_agent(job, log=log)))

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
        return results.Red(verification.failure) if verification.failure else results.Green(verification.runs)

    def rerun(self, job: Job) -> Result:
        self.place.start_afresh(job.control)
        try:
            self._set_up(job, for_verify=True)
            run = observe(self.place.shell, job.checks[0], job.task.id, job.rerun).run
        except SetupError as error:
            run = CommandRun(ok=False, output=str(error), is_set_up=False)
        finally:
            self.place.start_afresh()
        return results.Reran(run)

    def fix(self, job: Job) -> Result:
        self.place.catch_up(job.onto, _message(job, "resolve"))
        self._try_to_set_up(job)
        log = log_of(self.place.shell, job.task.id, str(job.context["failure"]))
        return results.Fixed(_summary(self._call_agent(job, log=log)))

    def review(self, job: Job) -> Result:
        self._try_to_set_up(job)
        call = self._call_judge(job) if job.role == "judge" else self._call_agent(job)
        review = read_review(call, is_second_ask=bool(job.context.get("unclear")))
        if review.approved is None:
            return results.Unclear(review)
        return results.Approved(review) if review.approved else results.Rejected(review)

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

    def _call_agent(self, job: Job, **values: object) -> AgentResult:
        """Whatever the agent did is saved, however the call ends."""
        place, reviewing = self.place, job.stage is Stage.REVIEW
        before, fingerprint = place.tip, place.fingerprint()
        place.begin(job.onto, _message(job, job.stage), job.task.path, reviewing)
        try:
            call = self._call(place.shell, job, values)
        finally:
            not_saved = self._save(before)
        if reviewing and not call.ok and call.failure in (Failure.ERROR, Failure.TIMEOUT):  # it may have done half
            place.take_back(before)
            self._edited = place.tip != before
        if reviewing and (paths := place.changed_since(before)):
            text = place.shell.host.shown(f"the reviewer edited {listing(paths, 20)}, and no other agent reviewed that")
            self._flags = (Objection("note", text, kind=REVIEWER_EDITED),)
        self._end_if_it_stopped(job, call, made_progress=not call.ok and place.fingerprint() != fingerprint)
        if not_saved:
            raise not_saved
        return call

    def _call_judge(self, job: Job) -> AgentResult:
        with self.place.for_looking() as shell:
            call = self._call(shell, job, {})
        self._end_if_it_stopped(job, call, made_progress=False)
        return call

    def _call(self, shell: Shell, job: Job, values: dict[str, object]) -> AgentResult:
        self._agent = call_agent(shell, job, schema_of(_form_for(job)), verify=[c.run for c in job.checks], **values)
        return self._agent

    def _end_if_it_stopped(self, job: Job, call: AgentResult, made_progress: bool) -> None:
        if not call.ok:
            reason = f"the {job.role} agent failed: {tail(call.text)}"
            timed_out = call.failure is Failure.TIMEOUT
            raise _Ended(results.TimedOut(reason, made_progress) if timed_out else results.AgentFailed(reason))
        account = read_account(call)
        self._notes = account.notes
        if job.has_anchor and account.drift:
            raise _Ended(results.Drifted(ends_of(account.drift, 4000)))
        if account.question:
            raise _Ended(results.Asked(ends_of(account.question, 4000)))

    def _save(self, before: str) -> NotSaved | None:
        """The agent's own failure or question is the greater news, so this is only returned."""
        try:
            self.place.save(finished=bool(self._agent and self._agent.ok))
        except NotSaved as error:
            return error
        finally:
            self._edited = self.place.tip != before
        return None
