"""`bucket loop --dry-run`: what a run would do. No agent is called and nothing is changed."""

from __future__ import annotations

from collections.abc import Sequence

from ..backlog import gate
from ..backlog.plan import Outcome
from ..model import AUTONOMOUS, DONE, READY, Task
from .define import Definer
from .ledger import Ledger
from .planning import planner_for
from .pull_fates import Fate, Fates
from .pulls import Pulls
from .report import Report, TaskReport


def preview(ledger: Ledger, ids: Sequence[str] = ()) -> Report:
    backlog, base, pulls = ledger.source.read(), ledger.base, Pulls(ledger)
    only = {backlog.find(name).id for name in ids}
    entries: dict[str, tuple[Outcome, str]] = {}
    for name, pull in pulls.all().items():
        if (
            (task := backlog.tasks.get(name))
            and not task.closed
            and Fates(pulls).of(name, task, pull)[0] is Fate.MERGED
        ):
            entries[name] = (Outcome.MERGED, "would be closed: a person has merged its pull request")
    for name in base.landings().keys() & backlog.tasks.keys():
        if backlog.tasks[name].status == READY and ledger.landing_of(name):
            entries[name] = (Outcome.MERGED, "would be closed: it has landed already")
    for name in entries:
        backlog.tasks[name] = backlog.tasks[name].model_copy(update={"status": DONE})
    planner = planner_for(ledger.source, backlog)
    runnable = [task for layer in planner.forecast()[0] for task in layer]
    tip = base.tip()
    # A task that waits for others starts from a commit that does not exist yet, so its paths cannot be looked up.
    fates = {
        task.id: _fate(ledger, task, tip if all(backlog.tasks[n].closed for n in backlog.needs(task)) else None)
        for task in runnable
        if not only or task.id in only
    }
    planner.pull_only = {*planner.pull_only, *(name for name, fate in fates.items() if fate[0] is Outcome.PR)}
    stuck = {task.id for task in runnable if task.id not in fates or fates[task.id][0] is Outcome.PARKED}
    entries |= fates | planner.forecast(stuck)[1]
    tasks = [TaskReport(name, backlog.tasks[name].title, *entry) for name, entry in entries.items()]
    problems = [str(problem) for problem in ledger.source.problems(backlog) if problem.error]
    return Report(base=base.name, tasks=[t for t in tasks if not only or t.id in only], problems=problems)


def _fate(ledger: Ledger, listed: Task, commit: str | None) -> tuple[Outcome, str]:
    task, record = ledger.source.view(listed.id) or listed, ledger.journal.record(listed.id)
    begun = ledger.git.resolve(f"refs/heads/{ledger.branch_of(task.id)}")
    gaps = "" if begun else "; ".join(map(str, Definer(ledger, task, commit).gaps()))
    if gaps and task.autonomy == AUTONOMOUS:
        return Outcome.PR, f"would be auto-defined, then become a pull request. Gaps: {gaps}"
    if gaps:
        return Outcome.PARKED, f"would be parked: {gaps}"
    why = gate.needs_pull_request(task, ledger.config.deliver) or (begun and record.pull_only)
    if why or record.auto_defined:
        return Outcome.PR, f"would become a pull request, because {why or 'its spec was auto-defined'}"
    return Outcome.MERGED, f"would be {'resumed' if begun else 'built'} and merged into {ledger.base.name}"
