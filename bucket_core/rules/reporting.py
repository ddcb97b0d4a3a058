"""What the report says of a task, going by its state. Pure."""

from __future__ import annotations

import shlex
from typing import Any

from ..model.report import Outcome, TaskReport
from ..model.state import Ending, Stage, TaskState
from ..model.task import bucket_in
from ..system.text import printable


def evidence_in(state: TaskState, succeeded: bool) -> dict[str, Any]:
    """Fields of a `TaskReport`. What speaks for the work is given only if the attempt `succeeded`."""
    attempt = state.attempt
    fields: dict[str, Any] = {"files": attempt.files, "flags": state.flags, "setbacks": list(state.setbacks)}
    if size := attempt.size:
        fields |= {"files_changed": size.files, "lines_added": size.added, "lines_removed": size.removed}
        fields["deleted"] = list(map(printable, size.deleted))
    if tests := attempt.tests:
        fields |= {"tests_before": tests.before, "tests_after": tests.after}
    if proof := attempt.proof:
        fields |= {"proof": proof.kind, "proof_text": proof.reason}
    if succeeded:
        fields |= {"verified": list(attempt.passed), "verdict": attempt.verdict, "claimed": attempt.summary}
    if succeeded and (review := attempt.review):
        fields |= {"criteria": list(map(vars, review.criteria)), "findings": list(map(vars, review.remarks))}
    return fields


def commands_for(entry: TaskReport, state: TaskState | None) -> list[str]:
    """The one with which a person moves it on, and then the others."""
    name = ("-- " if entry.id.startswith("-") else "") + shlex.quote(entry.id)
    if bucket_in(entry.id) and entry.outcome == Outcome.BLOCKED:
        return ['bucket ask --resume "your answer"']
    if entry.outcome == Outcome.MERGED and (entry.commit or not bucket_in(entry.id)):  # `ask` may build in place
        return [f"bucket diff {name}", f'bucket undo {name} "why"']
    if entry.outcome == Outcome.PARKED:
        return [f"bucket define {name}"]
    if entry.outcome == Outcome.PR and state and state.pull:
        land = [] if state.pull.url else [f"bucket land {name}"]
        return [
            f"bucket pr show {name}",
            *land,
            f'bucket pr revise {name} "feedback"',
            f'bucket pr reject {name} "why"',
        ]
    if entry.outcome != Outcome.BLOCKED:
        return []
    retry = f'bucket retry {name} "your answer or advice"'
    if state and state.stage is Stage.BLOCKED and state.ending is Ending.UNREVIEWED:
        return [retry, f"bucket retry {name}", f"bucket land {name}"]
    return [retry, f"bucket close {name}"] if state and state.changed_nothing else [retry]
