"""`bucket loop --dry-run`: what a run would do. It asks the same rules, calls no agent and changes nothing."""

from __future__ import annotations

from collections.abc import Sequence

from ..attempt.define import Definer
from ..git.citations import absent_from_worktrees
from ..git.upstream import lag
from ..landing.history import already_landed
from ..model import results
from ..model.report import Outcome, Report, TaskReport
from ..model.state import Policy, Stage
from ..model.task import DONE, HUMAN_ONLY, READY, Task
from ..pulls.sync import Fate, PullSync
from ..rules import delivery
from ..rules.graph import Backlog
from ..rules.lifecycle import advance
from ..store.planning import planner_for
from .session import Session
from .workspace import branch_tip

MOST_LOOKED_AT = 200
Forecast = tuple[Outcome, str]


def preview(session: Session, ids: Sequence[str]) -> Report:
    backlog, tip = session.source.read(), session.base.tip()
    only = {backlog.find(name).id for name in ids}
    forecasts = _already_in_base(session, backlog)
    for name in forecasts:
        backlog.set_status(name, DONE)
    planner = planner_for(session.config, session.states, backlog)
    runnable = [task for layer in planner.forecast()[0] for task in layer]
    started = {}
    for task in runnable:
        if not only or task.id in only:
            # A task that waits for others starts from a commit that does not exist yet, so no path can be looked up.
            starts_now = all(backlog.tasks[name].closed for name in backlog.needs(task))
            started[task.id] = _forecast(session, task, tip if starts_now else None)
    pulls = {name for name, (outcome, _) in started.items() if outcome is Outcome.PR}
    merges = {name for name, (outcome, _) in started.items() if outcome is Outcome.MERGED}
    planner.pull_only = {*planner.pull_only, *pulls}
    forecasts |= started | planner.forecast({task.id for task in runnable} - pulls - merges)[1]
    tasks = [TaskReport(name, backlog.tasks[name].title, *forecast) for name, forecast in forecasts.items()]
    problems = [str(problem) for problem in session.source.problems(backlog) if problem.error]
    notices = warnings_for(session, [task for task in runnable if task.id in started])
    if session.config.fetch:
        notices.append("a real run first fetches, which may change all of this. A dry run does not.")
    tasks = [task for task in tasks if not only or task.id in only]
    return Report(base=session.base.name, tasks=tasks, problems=problems, notices=notices)


def warnings_for(session: Session, tasks: Sequence[Task]) -> list[str]:
    """Those that a run of these tasks would give, of what its worktrees would lack."""
    source, tip = session.source, session.base.tip()
    found = [lag(session.base)]
    for listed in tasks[:MOST_LOOKED_AT]:
        if listed.autonomy != HUMAN_ONLY and (task := source.view(listed.id)):
            found.append(absent_from_worktrees(session.host, task, tip, source.paths))
    return [session.host.shown(text) for text in found if text]


def _already_in_base(session: Session, backlog: Backlog) -> dict[str, Forecast]:
    found: dict[str, Forecast] = {}
    sync = PullSync(session.stacks, session.host)
    for name, pull in session.stacks.all().items():
        task = backlog.tasks.get(name)
        if task and not task.closed and sync.fate(name, task, pull)[0] is Fate.MERGED:
            found[name] = (Outcome.MERGED, "would be closed: a person has merged its pull request")
    for name in session.source.landings.all().keys() & backlog.tasks.keys():
        task = session.source.view(name) if backlog.tasks[name].status == READY else None
        if task and already_landed(task, session.source):
            found[name] = (Outcome.MERGED, "would be closed: it has landed already")
    return found


def _forecast(session: Session, listed: Task, commit: str | None) -> Forecast:
    """Walk a copy of the task's state through its start."""
    task, policy = session.source.view(listed.id) or listed, Policy.of(session.config)
    tip, fresh = branch_tip(session.stacks, task.id)
    gaps = tuple(Definer(session.writer).gaps(task, commit))
    state, _ = advance(session.states.get(task.id), results.Picked(), policy)
    if state.stage is Stage.START:
        state, _ = advance(state, results.Started(task, results.Position(tip or "", ""), fresh, gaps=gaps), policy)
    if state.stage is Stage.DEFINE:
        return Outcome.PR, f"would be auto-defined, then become a pull request. Gaps: {'; '.join(map(str, gaps))}"
    if state.stage is Stage.PARKED:
        return Outcome.PARKED, f"would be parked: {'; '.join(map(str, gaps))}"
    if state.stage is Stage.BLOCKED:
        return Outcome.BLOCKED, f"would be blocked: {state.reason}"
    route, reason = delivery.decide(task, state, policy.deliver)
    if route is delivery.Route.WITHDRAWN:
        return Outcome.SKIPPED, reason
    if route is delivery.Route.PULL_REQUEST:
        return Outcome.PR, f"would become a pull request, because {reason}"
    return Outcome.MERGED, f"would be {'built' if fresh else 'resumed'} and merged into {session.base.name}"
