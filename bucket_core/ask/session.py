"""The stages of `ask` around the gate: drafting a plan, and building or saving an approved one."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from ..engine.crew import Crew
from ..engine.ledger import Ledger
from ..engine.preflight import preflight
from ..engine.report import Report, build_report
from ..engine.run import Run
from ..errors import BucketError
from ..events import RunFinished, RunStarted
from ..model import DRAFT, Task
from ..project.opening import Project
from ..system.files import private_dir, write_atomic
from ..system.text import one_line, slugify
from .build import Builder
from .folder import InPlace
from .interview import Interviewer
from .landing import has_commits
from .plan import Plan
from .state import Build, Rung


def draft_plan(run: Run, rung: Rung, idea: str, ask: Callable[[list[str]], list[str]]) -> Plan:
    in_worktree = rung is Rung.FULL and has_commits(run)
    preflight(run, git=in_worktree)
    if not in_worktree:
        run.workers = InPlace(run.site, run.journal)
    interviewer = Interviewer(Crew(run), idea, run.ledger.base.tip() if in_worktree else "")
    interviewer.interview(ask)
    return interviewer.plan()


def save_plan(project: Project, plan: Plan) -> Path:
    file = private_dir(project.config.state_dir / "plans") / f"{plan.digest[:6]}.toml"
    write_atomic(file, plan.toml().encode())
    return file


def build_plan(project: Project, build: Build, until: float | None, spent: float = 0) -> Report:
    """Saving the build is what records the approval."""
    with Run(project, until=until) as run:
        build.halt, run.meter.cost = None, spent
        build.save(run.journal)
        builder, base = Builder(run, build), "" if build.rung is Rung.INLINE else run.ledger.base.name
        run.begin("ask", base)
        run.emit(RunStarted(run.config, base))
        with run.halting():
            builder.go()
        with run.halting():
            builder.wind_up()
        run.finish()
        report = build_report(run.source, None, run.id, (run.stopped, run.reason))
        run.emit(RunFinished(report))
    if run.misconfigured:
        raise BucketError(run.reason)
    return report


def save_as_tasks(ledger: Ledger, plan: Plan) -> list[Task]:
    anchor, stored = plan.anchor, dict[str, Task]()
    text = f"\n## Intent anchor\n\n- Goal: {anchor.goal}\n- Decision: {anchor.decision}\n- Success: {anchor.success}\n"
    existing = _existing(ledger)
    for bucket in (bucket for wave in plan.waves for bucket in wave):
        task = plan.task(bucket)
        changes = {"body": task.body + text, "depends_on": [stored[name].id for name in plan.needs(bucket)]}
        stored[bucket.id] = existing.get(task.id) or ledger.create(task.model_copy(update=changes))
    return list(stored.values())


def save_follow_ups(ledger: Ledger, build: Build) -> list[Task]:
    existing = _existing(ledger)
    bodies = {text: f"## Goal\n\n{text}\n\n## Acceptance criteria\n\n- [ ] TBD\n" for text in build.all_follow_ups()}
    drafts = [
        Task(id=slugify(text), title=one_line(text, 100), body=body, status=DRAFT) for text, body in bodies.items()
    ]
    return [existing.get(draft.id) or ledger.create(draft) for draft in drafts]


def _existing(ledger: Ledger) -> dict[str, Task]:
    """So that saving twice adds nothing. A new project has no task folder to list yet."""
    try:
        return ledger.source.read().tasks
    except BucketError:
        return {}
