"""The transitions of a task at work. `lifecycle.TABLE` says when each applies."""

from __future__ import annotations

from dataclasses import replace

from ..model import results
from ..model.change import ChangedFile
from ..model.report import Outcome
from ..model.state import UNKNOWN_SPEC, Attempt, Ending, Policy, Size, Stage, TaskState
from ..model.task import AUTONOMOUS, BLOCKED, DONE, REVIEW
from ..system.text import ends_of, money
from . import delivery
from .effects import Move, Record, leave, perform, rest
from .evidence import for_change, for_commands, next_stage
from .resting import with_fresh_attempts

MOST_RETURNS = 5
"""How often the merge queue may send one attempt back."""
MOST_EXTENSIONS = 20
"""How often one attempt may run out of time and go on. A run under `--watch` has no other bound."""
MOST_PATHS = 1000
CALLS_AGENT = (Stage.DEFINE, Stage.IMPLEMENT, Stage.FIX, Stage.REVIEW, Stage.RESOLVE)


def go_on(state: TaskState, _result: results.Result, policy: Policy) -> Move:
    return _proceed(state, state.attempt, policy)


def _proceed(state: TaskState, attempt: Attempt, policy: Policy) -> Move:
    return _enter(replace(state, attempt=attempt), next_stage(attempt, policy), policy)


def _enter(state: TaskState, stage: Stage, policy: Policy) -> Move:
    cap = policy.max_task_cost
    if stage in CALLS_AGENT and cap is not None and state.cost_usd >= cap:
        reason = f"it has cost {money(state.cost_usd)}, and the cap for one task is {money(cap)}"
        return _end_attempt(state, Ending.HOPELESS, reason, policy)
    return perform(state, stage)


def _end_attempt(state: TaskState, ending: Ending, reason: str, policy: Policy) -> Move:
    last_failure = f"it asked: {reason}" if ending is Ending.ASKED else reason
    state = replace(state, attempt=replace(state.attempt, over=True), last_failure=last_failure)
    return _use_attempt(state, ending, reason, policy, ending in (Ending.FAILED, Ending.REJECTED))


def _use_attempt(state: TaskState, ending: Ending, reason: str, policy: Policy, may_go_on: bool) -> Move:
    state = replace(state, failures=state.failures + 1, ending=ending)
    if may_go_on and state.failures < policy.max_attempts:
        return leave(state, Outcome.WAITING, f"attempt {state.failures} failed: {reason}")
    return rest(state, Stage.BLOCKED, reason)


def _found_wanting(state: TaskState, ending: Ending, reason: str, policy: Policy) -> Move:
    """After a whole attempt that changed nothing, another is worth making only with another agent."""
    attempt = state.attempt
    state = replace(state, attempt=replace(attempt, found_wanting=True))
    if attempt.unchanged and state.failed_builds >= max(1, len(policy.escalate)):
        said = ends_of(attempt.fix_summary or attempt.summary, 2000) or "nothing"
        return _end_attempt(state, Ending.HOPELESS, f"{reason}\nThe agent changed nothing. It said:\n{said}", policy)
    return _end_attempt(state, ending, reason, policy)


# Starting.


def picked(state: TaskState, _result: results.Picked, _policy: Policy) -> Move:
    if state.stage is Stage.BLOCKED and not state.recorded:
        return state, [Record()]
    if state.stage is Stage.BLOCKED:  # its source says ready, so a person has reopened it by hand
        state = with_fresh_attempts(state)
    if state.stage is Stage.PARKED and state.recorded:  # a person has set it ready again
        state = replace(state, define_excuse="")
    return perform(state, Stage.START)


def started(state: TaskState, result: results.Started, policy: Policy) -> Move:
    task = result.task
    state = replace(
        state,
        pull_only=delivery.pull_only(task, state, policy.deliver, result.fresh),
        auto_defined=state.auto_defined or task.auto_defined,
        landed="",
    )
    if result.gaps and task.autonomy == AUTONOMOUS and not state.define_excuse:
        return _enter(state, Stage.DEFINE, policy)
    if result.gaps:
        return rest(state, Stage.PARKED, "\n".join([*map(str, result.gaps), state.define_excuse]).strip())
    attempt = _resumed(state.attempt, result)
    if not state.failures:  # a person has had their say since
        attempt = replace(attempt, unchanged=False)
    last_failure = "" if attempt.by_hand and state.attempt.over else state.last_failure
    return _proceed(replace(state, define_excuse="", last_failure=last_failure), attempt, policy)


def _resumed(attempt: Attempt, result: results.Started) -> Attempt:
    spec, position = result.task.digest, result.position
    if attempt.over or result.fresh:
        by_hand = not result.fresh and attempt.tip not in ("", position.tip)
        unchanged = attempt.found_wanting and attempt.spec == spec and not by_hand
        extensions = 0 if attempt.over else attempt.extensions  # its work so far may all be on the shelf
        attempt = Attempt(by_hand=by_hand, unchanged=unchanged, extensions=extensions)
    if attempt.spec != spec and (attempt.spec == UNKNOWN_SPEC or result.task.has_digest(attempt.spec)):
        attempt = replace(
            attempt,
            spec=spec,
            built_for=spec if attempt.built_for else "",
            approved=replace(attempt.approved, spec=spec) if attempt.approved else None,
        )
    if attempt.spec != spec:  # a new spec gets its own fix and its own resolve
        attempt = replace(attempt, to_fix="", conflicted=False, fixed=False, fixed_after_merge=False, resolved=False)
        attempt = replace(attempt, unclear=None, reviewer_session="")
    return replace(
        attempt,
        spec=spec,
        commands=tuple(check.run for check in result.checks),
        tip=position.tip,
        change=attempt.change if position.tip == attempt.tip else position.tip,
        onto=position.onto,
        stacked_on=position.stacked_on,
        checked=None,  # the plugins and their settings may have changed, and no digest would show it
        weighed=None,
    )


def defined(state: TaskState, result: results.Defined, _policy: Policy) -> Move:
    state = replace(state, auto_defined=state.auto_defined or result.wrote, define_excuse=result.excuse)
    return perform(state, Stage.START)


# The phases.


def built(state: TaskState, result: results.Built, policy: Policy) -> Move:
    attempt = replace(state.attempt, built_for=state.attempt.spec, summary=result.summary)
    if state.pull and attempt.change == state.pull.tip:
        reason = f"the agent left its pull request as it was. It said:\n{result.summary or 'nothing'}"
        return _end_attempt(replace(state, attempt=attempt), Ending.HOPELESS, reason, policy)
    return _proceed(state, attempt, policy)


def checked(state: TaskState, result: results.Checked, policy: Policy) -> Move:
    attempt, paths = state.attempt, result.paths[:MOST_PATHS]
    if attempt.paths_of == attempt.change and not set(paths) <= set(attempt.paths):
        attempt = replace(attempt, approved=None)  # the base has moved so that it brings in files that nobody saw
    attempt = replace(attempt, paths=paths, paths_of=attempt.change, objections=result.objections, checked=None)
    attempt = replace(attempt, size=_size(result.change.files if result.change else []))
    if attempt.weighed != for_commands(attempt):
        attempt = replace(attempt, after_verify=(), tests=None)
    if move := _heed(replace(state, attempt=attempt), policy):
        return move
    return _proceed(state, replace(attempt, checked=for_change(attempt)), policy)


def _size(files: list[ChangedFile]) -> Size | None:
    if not files:
        return None
    paths = {file.path for file in files}
    deleted = sorted(paths - {file.path for file in files if file.status != "deleted"})[:MOST_PATHS]
    return Size(len(paths), sum(f.added for f in files), sum(f.removed for f in files), tuple(deleted))


def weighed(state: TaskState, result: results.Weighed, policy: Policy) -> Move:
    new = (found for found in result.objections if found not in state.attempt.objections)  # a wrapper is asked twice
    attempt = replace(state.attempt, after_verify=tuple(new), tests=result.tests)
    if move := _heed(replace(state, attempt=attempt), policy):
        return move
    return _proceed(state, replace(attempt, weighed=for_commands(attempt)), policy)


def _heed(state: TaskState, policy: Policy) -> Move | None:
    """The move that the objections call for, if they hold the attempt up."""
    attempt = state.attempt
    if reason := attempt.objected("block"):
        return _end_attempt(state, Ending.HOPELESS, reason, policy)
    reason = attempt.objected("fix")
    # Work that goes to a person anyway gets its one fix, and then goes to them with the objection.
    if reason and not (attempt.fixed and attempt.objected("pr")):
        return _fix_once(state, Ending.FAILED, reason, policy)
    return None


def green(state: TaskState, _result: results.Green, policy: Policy) -> Move:
    return _proceed(state, replace(state.attempt, verified=for_commands(state.attempt)), policy)


def red(state: TaskState, result: results.Red, policy: Policy) -> Move:
    return _fix_once(state, Ending.FAILED, result.reason, policy)


def withheld(state: TaskState, result: results.Withheld, policy: Policy) -> Move:
    """The edits wait for the agent's next call, whether that is its fix or another attempt."""
    attempt = state.attempt
    if state.stage is Stage.IMPLEMENT:
        attempt = replace(attempt, built_for=attempt.spec, summary=result.summary)
    if state.stage is Stage.FIX:
        attempt = replace(attempt, fixed=True)
    return _fix_once(replace(state, attempt=attempt), Ending.FAILED, result.reason, policy)


def _fix_once(state: TaskState, ending: Ending, reason: str, policy: Policy) -> Move:
    if state.attempt.fixed:
        return _found_wanting(state, ending, reason, policy)
    return _proceed(state, replace(state.attempt, to_fix=reason), policy)


def fixed(state: TaskState, result: results.Fixed, policy: Policy) -> Move:
    return _proceed(state, replace(state.attempt, to_fix="", fixed=True, fix_summary=result.summary), policy)


def _after_review(state: TaskState) -> TaskState:
    return replace(state, attempt=replace(state.attempt, unclear=None, reviewer_session=""))


def approved(state: TaskState, result: results.Approved, policy: Policy) -> Move:
    state, review = replace(_after_review(state), last_review=""), replace(result.review, text="")
    attempt = replace(state.attempt, approved=for_change(state.attempt), review=review)
    return _proceed(state, replace(attempt, verdict=f"approve {review.reason}".strip()), policy)


def rejected(state: TaskState, result: results.Rejected, policy: Policy) -> Move:
    review, first = result.review, state.attempt.unclear
    text = f"{first.text}\n\n{review.text}".strip() if first else review.text
    reason = f"the {policy.reviewer} rejected it: {review.reason}".strip()
    if "\n" in text or not review.reason:
        reason += f"\n{text}"
    state = replace(_after_review(state), last_review=text)
    if policy.fixes_rejection:
        return _fix_once(state, Ending.REJECTED, reason, policy)
    return _found_wanting(state, Ending.REJECTED, reason, policy)


def unclear(state: TaskState, result: results.Unclear, policy: Policy) -> Move:
    review = result.review
    if not state.attempt.unclear:
        return _proceed(state, replace(state.attempt, unclear=review), policy)
    reason = f"the reviewer was asked twice, and {review.reason}. It said:\n{review.text or 'nothing'}"
    return _use_attempt(_after_review(state), Ending.UNREVIEWED, reason, policy, may_go_on=False)


def reviewer_failed(state: TaskState, result: results.AgentFailed, policy: Policy) -> Move:
    """Nothing is known to be wrong with the work, so only the review is repeated."""
    state = replace(_after_review(state), failed_reviews=state.failed_reviews + 1)
    return _use_attempt(state, Ending.UNREVIEWED, result.reason, policy, may_go_on=True)


def resolved(state: TaskState, result: results.Resolved, policy: Policy) -> Move:
    by_agent = state.attempt.resolved or result.agent is not None
    return _proceed(state, replace(state.attempt, conflicted=False, resolved=by_agent), policy)


def asked(state: TaskState, result: results.Asked, policy: Policy) -> Move:
    return _end_attempt(state, Ending.ASKED, result.reason, policy)


def drifted(state: TaskState, result: results.Drifted, policy: Policy) -> Move:
    return _end_attempt(state, Ending.DRIFTED, result.reason, policy)


def failed(state: TaskState, result: results.Failed, policy: Policy) -> Move:
    return _end_attempt(state, Ending.FAILED, result.reason, policy)


def timed_out(state: TaskState, result: results.TimedOut, policy: Policy) -> Move:
    """It goes back to the schedule, which holds the run's bounds. A new session starts from its commits."""
    attempt = state.attempt
    if not result.made_progress or attempt.extensions >= MOST_EXTENSIONS:
        return failed(state, result, policy)
    state = replace(state, attempt=replace(attempt, extensions=attempt.extensions + 1, builder_session=""))
    return leave(state, Outcome.WAITING, "its agent ran out of time, and goes on from its work; no attempt was used")


def broken(state: TaskState, result: results.Broken, policy: Policy) -> Move:
    return _end_attempt(state, Ending.HOPELESS, result.reason, policy)


def delayed(state: TaskState, result: results.Delayed, _policy: Policy) -> Move:
    return leave(state, Outcome.WAITING, result.reason)


def withdrawn(state: TaskState, result: results.Withdrawn, _policy: Policy) -> Move:
    """A task may have been picked from an old listing, just after a command put it to rest."""
    state, effects = leave(state, Outcome.SKIPPED, result.reason)
    stages = {DONE: Stage.DONE, BLOCKED: Stage.BLOCKED, REVIEW: Stage.PULL_REQUEST if state.pull else Stage.READY}
    return replace(state, stage=stages.get(result.status, Stage.READY)), effects


# Back from the merge queue.


def _returned(state: TaskState, link: str = "") -> TaskState:
    attempt = state.attempt
    return replace(state, attempt=replace(attempt, returns=attempt.returns + 1, link=link or attempt.link))


def conflict(state: TaskState, result: results.Conflict, policy: Policy) -> Move:
    if state.attempt.resolved or state.attempt.returns >= MOST_RETURNS:
        return _end_attempt(state, Ending.FAILED, result.reason, policy)
    state = _returned(state, result.link)
    return _proceed(state, replace(state.attempt, conflicted=True), policy)


def red_after_merge(state: TaskState, result: results.Red, policy: Policy) -> Move:
    if state.attempt.fixed_after_merge:
        return _end_attempt(state, Ending.FAILED, result.reason, policy)
    state = _returned(state, result.link)
    return _proceed(state, replace(state.attempt, to_fix=result.reason, fixed_after_merge=True), policy)


def rewritten_after_merge(state: TaskState, result: results.Rewritten, policy: Policy) -> Move:
    """Verify makes the same changes in a slot, once the newer work is merged in, and there they are committed."""
    if state.attempt.returns >= MOST_RETURNS:
        return red_after_merge(state, result, policy)
    state = _returned(state, result.link)
    return _proceed(state, replace(state.attempt, verified=None), policy)


def checked_after_merge(state: TaskState, result: results.Checked, policy: Policy) -> Move:
    if state.attempt.returns >= MOST_RETURNS:
        return _end_attempt(state, Ending.FAILED, "the files that it touches kept moving", policy)
    return checked(_returned(state), result, policy)


def spec_changed(state: TaskState, _result: results.SpecChanged, policy: Policy) -> Move:
    if state.attempt.returns >= MOST_RETURNS:
        return _end_attempt(state, Ending.FAILED, "its spec kept changing while it was built", policy)
    return perform(_returned(state), Stage.START)


def needs_person(state: TaskState, result: results.NeedsPerson, policy: Policy) -> Move:
    state = replace(state, attempt=replace(state.attempt, passed=result.passed, passed_on=result.base))
    if not policy.opens_pull_requests:
        return _end_attempt(state, Ending.NEEDS_MERGE, result.reason, policy)
    return perform(replace(state, reason=result.reason, pull_only=state.pull_only or result.reason), Stage.PROPOSE)
