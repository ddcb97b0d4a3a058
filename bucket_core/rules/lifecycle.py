"""The table of transitions. Every change of a task's state, by any command, goes through `advance`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..model import results
from ..model.report import Outcome
from ..model.results import Result
from ..model.state import Policy, Stage, TaskState
from . import attempts, resting
from .effects import Announce, Move
from .setbacks import with_setback

Transition = Callable[[TaskState, Any, Policy], Move]

EDITING = {Stage.IMPLEMENT, Stage.FIX, Stage.REVIEW, Stage.RESOLVE}
"""The stages in which an agent works on the branch."""
IN_SLOT = {Stage.START, Stage.DEFINE, Stage.CHECK, Stage.VERIFY, Stage.PROVE, *EDITING}
AT_WORK = {Stage.LAND, Stage.PROPOSE, *IN_SLOT}
ANY = set(Stage)
AT_REST = ANY - AT_WORK

TABLE: list[tuple[set[Stage], type[Result], Transition]] = [
    # An attempt. After a crash, a task is picked at whatever stage it had reached.
    (ANY, results.Picked, attempts.picked),
    ({Stage.START}, results.Started, attempts.started),
    ({Stage.DEFINE}, results.Defined, attempts.defined),
    ({Stage.IMPLEMENT}, results.Built, attempts.built),
    ({Stage.CHECK}, results.Checked, attempts.checked),
    ({Stage.VERIFY}, results.Green, attempts.green),
    ({Stage.VERIFY}, results.Red, attempts.red),
    ({Stage.PROVE}, results.Weighed, attempts.weighed),
    ({Stage.FIX}, results.Fixed, attempts.fixed),
    ({Stage.REVIEW}, results.Approved, attempts.approved),
    ({Stage.REVIEW}, results.Rejected, attempts.rejected),
    ({Stage.REVIEW}, results.Unclear, attempts.unclear),
    ({Stage.REVIEW}, results.AgentFailed, attempts.reviewer_failed),
    ({Stage.IMPLEMENT, Stage.FIX}, results.TimedOut, attempts.timed_out),
    ({Stage.RESOLVE}, results.Resolved, attempts.resolved),
    ({Stage.VERIFY, *EDITING}, results.Withheld, attempts.withheld),
    ({Stage.VERIFY, *EDITING}, results.Limited, attempts.go_on),
    (EDITING, results.Asked, attempts.asked),
    (EDITING, results.Drifted, attempts.drifted),
    (AT_WORK, results.Failed, attempts.failed),
    (AT_WORK, results.Broken, attempts.broken),
    (AT_WORK, results.Delayed, attempts.delayed),
    (AT_WORK, results.Withdrawn, attempts.withdrawn),
    # The merge queue.
    ({Stage.LAND}, results.Conflict, attempts.conflict),
    ({Stage.LAND}, results.Rewritten, attempts.rewritten_after_merge),
    ({Stage.LAND}, results.Red, attempts.red_after_merge),
    ({Stage.LAND}, results.Checked, attempts.checked_after_merge),
    ({Stage.REVIEW, Stage.LAND}, results.SpecChanged, attempts.spec_changed),
    ({Stage.LAND}, results.Deferred, attempts.go_on),
    ({Stage.LAND}, results.NeedsPerson, attempts.needs_person),
    ({Stage.PROPOSE}, results.Proposed, resting.proposed),
    (ANY, results.Proposed, resting.proposed_too_late),
    (ANY, results.Landed, resting.landed),
    # Telling the source.
    (AT_REST, results.Recorded, resting.recorded),
    (AT_REST, results.Delayed, resting.not_recorded),
    (AT_REST, results.Withdrawn, resting.overtaken),
    ({Stage.DONE}, results.SpecChanged, resting.landed_too_late),
    # People and their commands.
    (ANY, results.Retried, resting.retried),
    (ANY, results.Closed, resting.closed),
    (ANY, results.Undone, resting.undone),
    (ANY, results.Parked, resting.parked),
    (ANY, results.Readied, resting.readied),
    (ANY, results.Defined, resting.defined),
    (ANY, results.Superseded, resting.superseded),
    (AT_REST, results.Refunded, resting.refunded),
    # Open pull requests.
    (ANY, results.PullFound, resting.pull_found),
    (ANY, results.PullUpdated, resting.pull_updated),
    (ANY, results.PullMerged, resting.pull_merged),
    (ANY, results.PullFinished, resting.pull_finished),
    (ANY, results.PullRejected, resting.pull_rejected),
    (ANY, results.Stranded, resting.stranded),
    (ANY, results.MergedBelow, resting.merged_below),
    (ANY, results.Restacked, resting.restacked),
]


def advance(state: TaskState, result: Result, policy: Policy) -> Move:
    """The task's next state, and what is to be done about it. The first row that fits decides."""
    for stages, kind, transition in TABLE:
        if state.stage in stages and isinstance(result, kind):
            return transition(_with_work(state, result), result, policy)
    # Another command has moved the task on, so this result answers a question that nobody asks any more.
    return state, [Announce(Outcome.SKIPPED, f"a command changed it while it ran, and it is now {state.stage}")]


def _with_work(state: TaskState, result: Result) -> TaskState:
    """Whatever came of a phase, its cost is spent and its commits are on the branch."""
    if result.agent and result.agent.cost_usd:
        state = replace(state, cost_usd=state.cost_usd + result.agent.cost_usd)
    state = replace(state, setbacks=with_setback(state.setbacks, state.stage, result))
    if not result.work:
        return state
    position = result.work.position
    attempt = replace(
        state.attempt,
        tip=position.tip,
        onto=position.onto,
        stacked_on=position.stacked_on,
        change=position.tip if result.work.edited else state.attempt.change,
        notes=state.attempt.notes + result.work.notes,
        checked=None if result.work.rewritten else state.attempt.checked,
        weighed=None if result.work.rewritten else state.attempt.weighed,
        unchanged=state.attempt.unchanged and not result.work.edited,
    )
    if result.agent and (session := result.agent.session):
        is_reviewer = state.stage is Stage.REVIEW
        attempt = (
            replace(attempt, reviewer_session=session) if is_reviewer else replace(attempt, builder_session=session)
        )
    return replace(state, attempt=attempt, incidents=tuple(dict.fromkeys(state.incidents + result.work.flags)))
