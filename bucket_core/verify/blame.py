"""Whose fault is a red verify? The change is blamed only once its company and its surroundings are ruled out."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..git.host import Host
from ..model import results
from ..model.config import Check
from ..model.job import Job
from ..model.results import Result
from ..model.state import Stage
from ..system.errors import Halt, Paused
from ..system.text import one_line
from .turns import Turns

FIRST_PAUSE, LONGEST_PAUSE = 1.0, 300.0
SURROUNDINGS = re.compile(
    r"refused|in use|EADDR|ECONN|ETIMEDOUT|unreachable|unavailable|could not (connect|resolve)|is locked|too many", re.I
)


class Control(NamedTuple):
    """A commit of the base, and checks that it has passed."""

    commit: str
    checks: tuple[Check, ...]


class Blame:
    def __init__(self, host: Host) -> None:
        self.host, self.turns = host, Turns(host.control.aborting)

    def judge(self, verify: Callable[[bool], str], control: Callable[[], str] | None, paths: Sequence[str]) -> None:
        """Run `verify` until its last answer can be believed. Both return their failure, or nothing.

        `verify` is told whether it is being repeated, and must then start from the same files as a fresh clone.
        """
        self._outlast(lambda repeated: self._judge_once(verify, control, paths, repeated))

    def _outlast(self, find_outage: Callable[[bool], str]) -> bool:
        """Wait for as long as it finds one. True if it did."""
        since, pause, waited = time.time(), FIRST_PAUSE, False
        while outage := find_outage(waited):
            if not waited:
                self.host.notice(f"verify fails on the base too, so the run waits for it to pass: {one_line(outage)}")
            self._wait(pause, since, outage)
            pause, waited = min(pause * 2, LONGEST_PAUSE), True
        return waited

    def _judge_once(
        self, verify: Callable[[bool], str], control: Callable[[], str] | None, paths: Sequence[str], repeated: bool
    ) -> str:
        """Returns the base's failure, if that is red as well."""
        with self.turns.take() as turn:
            if not (first := verify(repeated)):
                return ""
        with self.turns.take(alone=True):
            if not (failure := verify(True)):
                self.excuse(first, turn.had_company)
            elif control and (outage := control()):
                return outage
            elif control and not _points_at(paths, failure) and not verify(True):  # an outage may just have ended
                self.excuse(first, had_company=False)
        return ""

    def excuse(self, failure: str, had_company: bool) -> None:
        """It failed, and then passed alone."""
        what = one_line(failure.partition("\n")[0])
        if had_company and not self.turns.one_at_a_time:
            self.turns.one_at_a_time = True
            self.host.notice(
                f"{what} beside another verify, and then passed alone. From now on they run one at a time. "
                "If they share a port or a database, give each its own with $BUCKET_SLOT."
            )
        elif not had_company:
            self.host.notice(f"flaky: {what}, and then passed on the same code")

    def _wait(self, seconds: float, since: float, outage: str) -> None:
        control = self.host.control
        left = (control.until or since + self.host.config.timeout) - time.time()
        if left <= 0:
            self.host.check_disk()
            raise Halt(
                f"verify has stopped passing on the base, so something that it needs is down. No task was blamed. "
                f"Put it right, and run the same command again.\n{outage}"
            )
        if control.stopping.wait(min(seconds, left)) and (control.until is None or time.time() < control.until):
            raise Paused("verify fails on the base too, and the run stopped before that was put right")

    def in_slot(self, job: Job, run: Callable[[Job], Result], control: Control | None, paths: Sequence[str]) -> Result:
        """The base is tried in the same worktree, on the same machine, so that only the change differs."""
        answers: list[Result] = []

        def verify(repeated: bool) -> str:
            answers.append(run(replace(_after(job, *answers[-1:]), afresh=repeated)))
            return _failure(answers[-1])

        def verify_control() -> str:
            assert control
            return _failure(run(_on_control(_after(job, answers[-1]), control)))

        self.judge(verify, verify_control if control else None, paths)
        if isinstance(last := answers[-1], results.Green) and len(answers) > 1:
            return replace(last, failed_first=_failure(answers[0]).partition("\n")[0])
        return last

    def for_hook(self, refusal: Result, job: Job, run: Callable[[Job], Result], control: Control) -> Result:
        """A hook often runs the tests, so it fails in an outage too. Then the phase is repeated once that is over."""

        def find_outage(_repeated: bool) -> str:
            with self.turns.take(alone=True):
                return _failure(run(_on_control(_after(job, refusal), control)))

        return results.Limited(work=refusal.work, agent=refusal.agent) if self._outlast(find_outage) else refusal


def _after(job: Job, result: Result | None = None) -> Job:
    return replace(job, tip=result.work.position.tip) if result and result.work else job


def _on_control(job: Job, control: Control) -> Job:
    return replace(job, stage=Stage.VERIFY, role=None, control=control.commit, checks=control.checks)


def _failure(result: Result) -> str:
    return result.reason if isinstance(result, results.Red) else ""


def _points_at(paths: Sequence[str], failure: str) -> bool:
    """Whether the output names a file of the change and nothing around it. A time-out is too dear to repeat."""
    output = failure.partition("\n")[2]
    if re.search(r"^timed out after", output, re.M):
        return True
    return not SURROUNDINGS.search(output) and any(os.path.basename(path) in output for path in paths)
