"""The transitions of a task that comes to rest, or that a person moves. `lifecycle.TABLE` says when each applies."""

from __future__ import annotations

from dataclasses import replace

from ..model import results
from ..model.report import Outcome
from ..model.state import Attempt, Ending, Policy, Stage, TaskState
from .effects import Announce, Move, leave, rest
from .evidence import for_change

# Coming to rest.


def landed(state: TaskState, result: results.Landed, _policy: Policy) -> Move:
    succeeded = bool(state.attempt.built_for) and not state.attempt.over
    attempt = replace(
        state.attempt,
        passed=result.passed or state.attempt.passed,
        spec=result.spec or state.attempt.spec,
        landed_tip=result.tip,
    )
    state, effects = rest(replace(state, attempt=attempt, landed=result.commit, superseded=""), Stage.DONE, result.note)
    return state, [Announce(Outcome.MERGED, result.reason, succeeded), *effects]


def landed_too_late(state: TaskState, _result: results.SpecChanged, _policy: Policy) -> Move:
    reason = f"it landed as {state.landed[:10]}, but its spec changed just then, so it is not done"
    state = replace(state, attempt=replace(state.attempt, over=True), landed="", superseded=state.landed)
    return leave(state, Outcome.WAITING, reason)


def proposed(state: TaskState, result: results.Proposed, _policy: Policy) -> Move:
    attempt = replace(state.attempt, tip=result.pull.tip)
    return rest(replace(state, attempt=attempt, pull=result.pull), Stage.PULL_REQUEST, state.reason)


def proposed_too_late(state: TaskState, result: results.Proposed, _policy: Policy) -> Move:
    """A command moved the task meanwhile, but the pull request may be public by now."""
    reason = f"a command changed it while its pull request was opened: {result.pull.url or result.pull.branch}"
    return replace(state, pull=result.pull), [Announce(Outcome.SKIPPED, reason)]


def recorded(state: TaskState, result: results.Recorded, _policy: Policy) -> Move:
    state = replace(state, recorded=True)
    finished = replace(state.attempt, over=True)
    match state.stage:
        case Stage.DONE:
            state = replace(with_fresh_attempts(state), last_failure="", last_review="", answers=(), incidents=())
            return replace(state, attempt=finished, setbacks=()), []
        case Stage.PULL_REQUEST:
            assert state.pull
            return replace(state, attempt=finished), [Announce(Outcome.PR, state.pull.outline, succeeded=True)]
        case Stage.BLOCKED:
            return state, [Announce(Outcome.BLOCKED, f"{state.reason}\n{result.remark}".strip())]
        case Stage.PARKED:
            return state, [Announce(Outcome.PARKED, state.reason)]
    return state, []


def not_recorded(state: TaskState, result: results.Delayed, _policy: Policy) -> Move:
    """It stays where it is, and the write is tried again when it is next picked or found landed."""
    return state, [] if state.stage is Stage.DONE else [Announce(Outcome.WAITING, result.reason)]


def overtaken(state: TaskState, result: results.Withdrawn, _policy: Policy) -> Move:
    """A person has given it another status meanwhile, and theirs stands."""
    return replace(state, recorded=True), [Announce(Outcome.SKIPPED, result.reason)]


def with_fresh_attempts(state: TaskState) -> TaskState:
    return replace(state, failures=0, failed_reviews=0, cost_usd=0)


# People and their commands.


def retried(state: TaskState, result: results.Retried, _policy: Policy) -> Move:
    needs_only_review = state.stage is Stage.BLOCKED and state.ending is Ending.UNREVIEWED and not result.answer
    state = replace(
        with_fresh_attempts(state),
        attempt=state.attempt if needs_only_review else replace(state.attempt, over=True),
        answers=(*state.answers, result.answer) if result.answer else state.answers,
        define_excuse="",
        incidents=state.reviewers_edits,  # those are still on its branch
        landed="",
        superseded=result.superseded or state.superseded,
    )
    return rest(state, Stage.READY)


def closed(state: TaskState, result: results.Closed, _policy: Policy) -> Move:
    return rest(replace(state, landed="", superseded=result.superseded or state.superseded), Stage.DONE, result.reason)


def undone(state: TaskState, result: results.Undone, _policy: Policy) -> Move:
    answers = (*state.answers, f"An earlier version landed, and {result.reason}")
    state = replace(state, attempt=replace(state.attempt, over=True), answers=answers, ending=Ending.UNDONE)
    return rest(replace(state, superseded=result.commit), Stage.BLOCKED, result.reason)


def parked(state: TaskState, result: results.Parked, _policy: Policy) -> Move:
    return rest(state, Stage.PARKED, result.reason)


def readied(state: TaskState, _result: results.Readied, _policy: Policy) -> Move:
    if state.stage is Stage.BLOCKED:
        state = with_fresh_attempts(state)
    return rest(replace(state, define_excuse=""), Stage.READY)


def defined(state: TaskState, result: results.Defined, _policy: Policy) -> Move:
    return replace(state, auto_defined=state.auto_defined or result.wrote), []


def superseded(state: TaskState, result: results.Superseded, _policy: Policy) -> Move:
    if state.stage is Stage.DONE:
        state = replace(state, stage=Stage.READY, recorded=True, attempt=replace(state.attempt, over=True))
    return replace(state, superseded=result.commit, landed=""), []


def refunded(state: TaskState, _result: results.Refunded, _policy: Policy) -> Move:
    if state.stage in (Stage.DONE, Stage.PULL_REQUEST):
        return state, []
    news = Announce(Outcome.WAITING, "the run halted; no attempt was used")
    if state.stage is not Stage.PARKED:  # a failed auto-define parks the task, and uses no attempt
        state = replace(state, failures=max(0, state.failures - 1))
    if state.stage is Stage.READY:
        return state, [news]
    state, effects = rest(replace(state, define_excuse=""), Stage.READY)
    return state, [news, *effects]


# Open pull requests.


def pull_found(state: TaskState, result: results.PullFound, _policy: Policy) -> Move:
    pull_only = state.pull_only or result.pull.why
    return replace(state, stage=Stage.PULL_REQUEST, recorded=True, pull=result.pull, pull_only=pull_only), []


def pull_updated(state: TaskState, result: results.PullUpdated, _policy: Policy) -> Move:
    if not state.pull:
        return state, []
    pull = replace(state.pull, **result.fields)
    if result.moved_from == state.attempt.tip:
        state = replace(state, attempt=replace(state.attempt, tip=pull.tip))
    return replace(state, pull=pull), []


def pull_merged(state: TaskState, result: results.PullMerged, _policy: Policy) -> Move:
    state, effects = rest(replace(state, landed=""), Stage.DONE, result.reason)
    return state, [Announce(Outcome.MERGED, "a person merged its pull request"), *effects]


def pull_finished(state: TaskState, result: results.PullFinished, _policy: Policy) -> Move:
    state = replace(state, stage=Stage.DONE, recorded=True, attempt=replace(state.attempt, over=True))
    if result.commit and state.pull:  # `undo` needs to know which part of that commit was the task's
        attempt = replace(state.attempt, onto=state.pull.onto, tip=state.pull.tip)
        state = replace(state, attempt=attempt, landed=result.commit, superseded="")
    return replace(state, pull=None, pull_only="", merged_below=()), []


def pull_rejected(state: TaskState, _result: results.PullRejected, _policy: Policy) -> Move:
    stage = Stage.READY if state.stage is Stage.PULL_REQUEST else state.stage
    return replace(state, stage=stage, pull=None), []


def stranded(state: TaskState, result: results.Stranded, _policy: Policy) -> Move:
    return rest(replace(state, ending=None), Stage.BLOCKED, result.reason)


def merged_below(state: TaskState, result: results.MergedBelow, _policy: Policy) -> Move:
    return replace(state, merged_below=(*state.merged_below, result.tip)), []


def restacked(state: TaskState, result: results.Restacked, _policy: Policy) -> Move:
    """A pull request goes through the merge queue again, with the approval that it had."""
    attempt = state.attempt
    if result.in_review and state.pull and not attempt.built_for:  # only the pull request is known
        pull = state.pull
        attempt = Attempt(spec=result.spec, built_for=result.spec, tip=pull.tip, change=pull.tip, summary=pull.summary)
        attempt = replace(attempt, verdict=pull.verdict, approved=for_change(attempt) if pull.verdict else None)
    elif not result.in_review and attempt.over:
        attempt = Attempt()
    attempt = replace(
        attempt,
        change=attempt.change if result.old_tip == attempt.tip else result.old_tip,
        tip=result.tip,
        link="",
        conflicted=result.conflicted and bool(attempt.built_for),
        onto="",
        over=False,
    )
    state = replace(state, attempt=attempt, merged_below=())
    if not result.in_review:
        return state, []
    attempt = replace(attempt, fixed=False, fixed_after_merge=False, resolved=False, returns=0)
    state, effects = rest(replace(state, attempt=attempt), Stage.READY)
    return state, [
        Announce(Outcome.WAITING, "the work beneath it has changed, so it is verified again"),
        *effects,
    ]
