"""Commands that make a task ready."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from ..backlog.spec import Spec
from ..engine.crew import Crew
from ..engine.define import Definer
from ..engine.preflight import preflight
from ..engine.pulls import Pulls
from ..engine.run import Run
from ..errors import BucketError
from ..model import AUTONOMOUS, PARKED, READY, Gap
from ..project.opening import open_project
from .options import task_argument
from .output import say


@contextmanager
def _definer(name: str) -> Iterator[tuple[Definer, Run]]:
    with Run(open_project(), exclusive=False) as run:
        backlog = run.source.read()
        task = run.source.find(name, backlog)
        if task.closed or task.status.startswith("in-progress"):
            raise BucketError(f"{task.id} is {task.status}, so it is past being defined")
        # Until its dependencies are built, the commit that it would start from does not exist.
        unbuilt = [need for need in task.depends_on if need not in backlog.tasks or not backlog.tasks[need].closed]
        stacks = all(run.journal.record(need).pull for need in unbuilt)
        commit = Pulls(run.ledger).stack(task)[0] if stacks else None
        yield Definer(run.ledger, task, commit), run


def _crew(run: Run) -> Crew:
    preflight(run)
    return Crew(run)


def _conclude(definer: Definer, run: Run, promote: bool) -> bool:
    task = definer.task
    if gap := definer.ensure_ready(lambda: _crew(run)):
        say(f"{gap}\nENSURE-READY-NEEDS-DEFINITION: {task.id}")
        return False
    if task.status == PARKED or (promote and task.status != READY):
        run.ledger.set_status(task, READY)
    elif task.status != READY:
        say(f"The loop takes it once its status is {READY}.")
    run.ledger.flush()
    say(f"ENSURE-READY-OK: {task.id}")
    return True


@click.command("ensure-ready")
@task_argument
def ensure_ready(name: str) -> None:
    """Check a task's spec: stamp it, auto-define it if its autonomy allows, or park it.

    Example: bucket ensure-ready add-csv-export
    """
    with _definer(name) as (definer, run):
        ready = _conclude(definer, run, promote=False)
    raise SystemExit(0 if ready else 1)


@click.command("auto-define")
@task_argument
def auto_define(name: str) -> None:
    """Have an agent fill the gaps of an autonomous/pr task. It asks no questions.

    Example: bucket auto-define add-csv-export
    """
    with _definer(name) as (definer, run):
        task = definer.task
        if task.autonomy != AUTONOMOUS:
            raise BucketError(
                f"{task.id} is {task.autonomy}; only {AUTONOMOUS} is auto-defined. Try: bucket define {task.id}"
            )
        if not (gaps := definer.gaps()):
            return say(f"TASK-AUTO-DEFINE-NO-CHANGES: {task.id}")
        gaps = definer.auto_define(_crew(run), gaps)
        if gaps and task.status == PARKED:
            definer.park(gaps)
    if gaps:
        say("\n".join([*map(str, gaps), definer.excuse, f"TASK-AUTO-DEFINE-INSUFFICIENT: {task.id}"]))
        raise SystemExit(1)
    say(f"TASK-AUTO-DEFINE-DEFINED: {task.id}")


@click.command()
@task_argument
def define(name: str) -> None:
    """Answer a task's gaps yourself, in one batch, and make it ready.

    Example: bucket define add-csv-export
    """
    with _definer(name) as (definer, run):
        if texts := _answers(definer.gaps(), Spec(definer.task.body)):
            definer.task = run.source.find(definer.task.id)
            definer.write(texts)
        if gaps := definer.gaps():
            if definer.task.status == PARKED:
                definer.park(gaps)
            say("\n".join(["Still not ready:", *map(str, gaps), f"ENSURE-READY-NEEDS-DEFINITION: {definer.task.id}"]))
            raise SystemExit(1)
        _conclude(definer, run, promote=True)


def _answers(gaps: list[Gap], spec: Spec) -> dict[str, str]:
    if gaps:
        say("\n".join(["The gaps:", *(f"  {gap}" for gap in gaps), "", "End each answer with an empty line."]))
    texts = {}
    for heading in dict.fromkeys(gap.section for gap in gaps if gap.section):
        section = spec.find(heading)
        say(
            f"\n## {heading}" + (f"\n{section.text}\nYour text replaces that:" if section and not section.blank else "")
        )
        lines = list(iter(lambda: sys.stdin.readline().rstrip(), ""))
        if "criteri" in heading.lower():
            lines = [line if line.lstrip().startswith(("-", "*")) else f"- [ ] {line}" for line in lines]
        if lines:
            texts[heading] = "\n".join(lines)
    return texts
