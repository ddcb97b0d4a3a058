"""Commands that make a task ready."""

from __future__ import annotations

import sys
from collections.abc import Callable

import click

from ..api import readiness
from ..api.readiness import Definition
from ..model.task import READY
from ..project.load import open_project
from ..rules.spec import Spec
from .options import task_argument
from .output import say


def _conclude(definition: Definition) -> None:
    task = definition.task
    if definition.gaps:
        say(f"{definition.reason}\nENSURE-READY-NEEDS-DEFINITION: {task.id}")
        raise SystemExit(1)
    if task.status != READY:
        say(f"The loop takes it once its status is {READY}.")
    if task.auto_defined:
        say("The spec is auto-defined: an agent wrote part of it, so its work ends as a pull request.")
    say(f"ENSURE-READY-OK: {task.id}")


@click.command("ensure-ready")
@task_argument
def ensure_ready(name: str) -> None:
    """Check a task's spec. If it has gaps, auto-define it where its autonomy allows, or else park it.

    Example: bucket ensure-ready add-csv-export
    """
    _conclude(readiness.ensure_ready(open_project(), name))


@click.command("auto-define")
@task_argument
def auto_define(name: str) -> None:
    """Have an agent fill the gaps of an autonomous/pr task. It asks no questions.

    Example: bucket auto-define add-csv-export
    """
    definition = readiness.auto_define(open_project(), name)
    if definition.gaps:
        say(f"{definition.reason}\nTASK-AUTO-DEFINE-INSUFFICIENT: {definition.task.id}")
        raise SystemExit(1)
    say(f"TASK-AUTO-DEFINE-{'DEFINED' if definition.asked_agent else 'NO-CHANGES'}: {definition.task.id}")


@click.command()
@task_argument
def define(name: str) -> None:
    """Answer a task's gaps yourself, in one batch, and make it ready.

    Example: bucket define add-csv-export
    """
    definition = readiness.define_task(open_project(), name, lambda found: answers_to_gaps(found, _read_section))
    if definition.gaps:
        say("Still not ready:")
    _conclude(definition)


def _read_section() -> list[str]:
    return list(iter(lambda: sys.stdin.readline().rstrip(), ""))


def answers_to_gaps(definition: Definition, read_section: Callable[[], list[str]]) -> dict[str, str]:
    gaps, spec = definition.gaps, Spec(definition.task.body)
    if gaps:
        say("\n".join(["The gaps:", *(f"  {gap}" for gap in gaps), "", "End each answer with an empty line."]))
    texts = {}
    for heading in dict.fromkeys(gap.section for gap in gaps if gap.section):
        say(f"\n## {heading}")
        section = spec.find(heading)
        if section and not section.blank:
            say(f"{section.text}\nYour text replaces that:")
        lines = read_section()
        if "criteri" in heading.lower():
            lines = [line if line.lstrip().startswith(("-", "*")) else f"- [ ] {line}" for line in lines]
        if lines:
            texts[heading] = "\n".join(lines)
    return texts
