"""What each key of `bucket review` does. Each calls the function behind its command, and returns what came of it."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ..api.history import land_task, undo_task
from ..api.pulls import reject_pull, revise_pull
from ..api.readiness import define_task
from ..api.review import Action, keep_tasks
from ..api.tasks import close_task, retry_task
from ..model.report import Outcome, TaskReport
from ..project.load import Project
from ..system.errors import Declined
from ..system.text import listing
from .output import say
from .readiness import answers_to_gaps
from .typing_in import read_answer


def _keep(project: Project, task: TaskReport, _words: str) -> str:
    keep_tasks(project, task.id)
    return "kept" if task.outcome == Outcome.MERGED else "left as it is"


def _undo(project: Project, task: TaskReport, why: str) -> str:
    say("Verifying the base without it...")
    done = undo_task(project, task.id, why)
    return f"reverted on {done.base} by {done.commit[:10]}"


def _land(project: Project, task: TaskReport, _words: str) -> str:
    say("Verifying it on the newest base...")
    done = land_task(project, task.id)
    return f"landed on {done.base} as {done.commit[:10]}"


def _revise(project: Project, task: TaskReport, feedback: str) -> str:
    if task.outcome == Outcome.PR:
        revise_pull(project, task.id, feedback)
        return "goes back to its agent at the next `bucket loop`"
    if not feedback:
        raise Declined("Its agent would only build the same again. Say what to change.")
    reverted = _undo(project, task, feedback)
    retry_task(project, task.id)
    return f"{reverted}, and is built again at the next `bucket loop`"


def _reject(project: Project, task: TaskReport, why: str) -> str:
    others = [name for name in reject_pull(project, task.id, why or "no reason was given") if name != task.id]
    return f"rejected, which also blocks {listing(others)}" if others else "rejected"


def _answer(project: Project, task: TaskReport, answer: str) -> str:
    retry_task(project, task.id, answer)
    return "is tried again at the next `bucket loop`"


def _define(project: Project, task: TaskReport, _words: str) -> str:
    def read_section() -> list[str]:
        return [line for typed in iter(lambda: read_answer(">"), "") for line in typed.split("\n")]

    definition = define_task(project, task.id, lambda found: answers_to_gaps(found, read_section))
    if definition.gaps:
        raise Declined(f"Still not ready:\n{definition.reason}")
    return "is ready for the next `bucket loop`"


def _close(project: Project, task: TaskReport, note: str) -> str:
    close_task(project, task.id, note or "Closed by hand.")
    return "closed as done"


class Decision(NamedTuple):
    key: str
    act: Callable[[Project, TaskReport, str], str]
    question: str = ""
    """Asked first. The answer is given to `act`."""


DECISIONS: dict[Action, Decision] = {
    "keep": Decision("k", _keep),
    "undo": Decision("u", _undo, "Why undo it? (optional)"),
    "land": Decision("l", _land),
    "revise": Decision("r", _revise, "What should its agent change?"),
    "reject": Decision("x", _reject, "Why reject it? (optional)"),
    "answer": Decision("a", _answer, "Your answer or advice (optional):"),
    "define": Decision("e", _define),
    "close": Decision("c", _close, "It counts as done, so its dependents can run. A note (optional):"),
}
