"""From an idea to a plan, and from an approved plan to its build."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from ..ask import saving
from ..ask.folder import FolderWorkers
from ..ask.in_place import choose_rung, has_commits
from ..ask.interview import Interviewer
from ..ask.plan import Plan
from ..ask.source import with_plan_as_source
from ..ask.state import Build, Rung
from ..ask.waves import Waves
from ..model.report import Report
from ..model.task import Task
from ..project.load import Project
from ..project.settings import read_text
from ..rules.describing import EXAMPLE, trial_message
from ..run.preflight import preflight
from ..run.runner import Runner, exclusive
from ..run.session import Session
from ..store.journal import Journal
from ..store.source import Source
from ..system.errors import BucketError
from ..system.times import Until, deadline


class Draft(NamedTuple):
    plan: Plan
    file: Path
    cost_usd: float = 0
    """What drafting it cost, which counts towards `max_cost`."""


class Built(NamedTuple):
    report: Report
    build: Build


def rung_for(project: Project, wanted: str | None = None) -> Rung:
    with Session(project) as session:
        return choose_rung(session.base, wanted)


def draft_plan(
    project: Project, idea: str, *, interview: Callable[[list[str]], list[str]] | None = None, rung: str | None = None
) -> Draft:
    """Have an agent plan an idea, and save the plan to a file. `interview` gets questions, and returns answers."""
    with _planning(project, idea, rung, spent=0) as interviewer:
        plan = interviewer.draft(interview)
    return Draft(plan, saving.save_file(project.config, plan), interviewer.agents.budget.cost)


def revise_plan(
    project: Project, plan: Draft | str | os.PathLike[str], change: str, *, rung: str | None = None
) -> Draft:
    """Have an agent change a plan as it is told in plain words. The result is a new file, and is not approved."""
    draft = read_plan(plan)
    with _planning(project, draft.plan.anchor.goal, rung, draft.cost_usd) as interviewer:
        revised = interviewer.revise(draft.plan, change)
    return Draft(revised, saving.save_file(project.config, revised), interviewer.agents.budget.cost)


@contextmanager
def _planning(project: Project, idea: str, rung: str | None, spent: float) -> Iterator[Interviewer]:
    with Runner(project) as runner:
        runner.budget.cost = spent
        in_worktree = choose_rung(runner.base, rung) is Rung.FULL and has_commits(runner.base)
        preflight(runner.host, runner.base if in_worktree else None)
        if in_worktree:
            runner.committer.style_for(EXAMPLE, trial_message(EXAMPLE))
        else:
            runner.agents.workers = FolderWorkers(runner.host, runner.journal)
        yield Interviewer(runner.agents, runner.journal, idea, runner.base.tip() if in_worktree else "")


def read_plan(plan: Draft | str | os.PathLike[str]) -> Draft:
    if isinstance(plan, Draft):
        return plan
    file = Path(plan).expanduser().resolve()
    if not file.is_file():
        raise BucketError(f"there is no plan file {file}")
    return Draft(Plan.parse(read_text(file), str(plan)), file)


def approved_build(project: Project, plan: Plan) -> Build | None:
    with closing(Journal(project.config.state_dir)) as journal:
        return Build.approved(journal, plan)


def last_build(project: Project) -> Build:
    """The plan that was approved last, with its progress, halt and verdict."""
    with closing(Journal(project.config.state_dir)) as journal:
        build, source = Build.latest(journal), Source(project, journal)
        with source.using_git():
            for name, entry in build.entries.items():
                if (
                    (landing := source.landings.last(build.with_repairs.task_id(name)))
                    and landing.lost
                    and entry.done == "yes"
                ):
                    entry.done, build.verdict = "no", ""
        return build


def build_plan(
    project: Project, plan: Draft | str | os.PathLike[str], *, rung: str | None = None, until: Until | None = None
) -> Built:
    """Build a plan, given as a draft or a file. Calling this is the approval."""
    draft = read_plan(plan)
    build = approved_build(project, draft.plan) or _new_build(project, draft, rung)
    build.file = draft.file
    return _build(project, build, until, draft.cost_usd)


def _new_build(project: Project, draft: Draft, rung: str | None) -> Build:
    build = Build(plan=draft.plan, file=draft.file, rung=rung_for(project, rung))
    with closing(Journal(project.config.state_dir)) as journal:
        if earlier := Build.approved_last(journal):
            build.carry_over(earlier)
    return build


def resume_plan(project: Project, answer: str = "", *, until: Until | None = None) -> Built:
    """Go on with the last approved plan, with an answer to its halt or to the rejection of the whole."""
    build = last_build(project)
    if build.rejected and build.verdict:
        build.add_repair(answer)
    elif answer:
        build.answers.append(f"{build.halt.question}\nThe answer: {answer}" if build.halt else answer)
    return _build(project, build, until, spent=0)


def require_merging(project: Project) -> None:
    if project.config.deliver == "pr":
        raise BucketError('`ask` merges what it builds, but deliver = "pr". Add --save-tasks, then run `bucket loop`.')


def _build(project: Project, build: Build, until: Until | None, spent: float) -> Built:
    require_merging(project)
    with with_plan_as_source(project, build.with_repairs) as planned, exclusive(planned, deadline(until)) as runner:
        build.halt, runner.budget.cost = None, spent
        build.save(runner.journal)  # this records the approval
        base = "" if build.rung is Rung.INLINE else runner.base.name
        return Built(runner.conduct(Waves(runner, build), "ask", base), build)


def save_plan_as_tasks(project: Project, plan: Draft | str | os.PathLike[str]) -> list[Task]:
    """For a later loop. Saving twice adds nothing."""
    with Session(project) as session:
        return saving.save_buckets(session.writer, read_plan(plan).plan)


def save_follow_ups(project: Project) -> list[Task]:
    """Write the last build's follow-ups as draft tasks."""
    with Session(project) as session:
        return saving.save_drafts(session.writer, Build.latest(session.journal))
