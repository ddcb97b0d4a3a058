"""Whose fault is a red verify? The change is blamed only once its company and its surroundings are ruled out."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ..git.host import Host
from ..model import results
from ..model.config import Check
from ..model.job import Assignment, Job
from ..model.results import Result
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
        self.host, self.turns = host, Turns()

    def judge(self, verify: Callable[[bool], str], control: Callable[[], str] | None, paths: Sequence[str]) -> None:
        """Run `verify` until its last answer can be believed. Both return their failure, or nothing.

        `verify` is told whether it is being repeated, and must then start from the same files as a fresh clone.
        """
        since, pause = time.time(), FIRST_PAUSE
        while outage := self._judge_once(verify, control, paths, repeated=pause > FIRST_PAUSE):
            if pause == FIRST_PAUSE:
                self.host.notice(f"verify fails on the base too, so the run waits for it to pass: {one_line(outage)}")
            self._wait(pause, since, outage)
            pause = min(pause * 2, LONGEST_PAUSE)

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

    def in_slot(
        self, job: Job, assignment: Assignment, run: Callable[[Job, float], Result], control: Control | None = None
    ) -> Result:
        """The base is tried in the same worktree, on the same machine, so that only the change differs."""
        answers: list[Result] = []

        def in_place(**changes: Any) -> Result:
            tip = answers[-1].work.position.tip if answers and answers[-1].work else job.tip
            return run(replace(job, tip=tip, **changes), assignment.state.cost_usd)

        def verify(repeated: bool) -> str:
            answers.append(in_place(afresh=repeated))
            return _failure(answers[-1])

        def verify_control() -> str:
            assert control
            return _failure(in_place(control=control.commit, checks=control.checks))

        self.judge(verify, verify_control if control else None, assignment.paths)
        return answers[-1]


def _failure(result: Result) -> str:
    return result.reason if isinstance(result, results.Red) else ""


def _points_at(paths: Sequence[str], failure: str) -> bool:
    """Whether the output names a file of the change and nothing around it. A time-out is too dear to repeat."""
    output = failure.partition("\n")[2]
    if re.search(r"^timed out after", output, re.M):
        return True
    return not SURROUNDINGS.search(output) and any(os.path.basename(path) in output for path in paths)
