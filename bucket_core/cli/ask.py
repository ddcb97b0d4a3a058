"""`bucket ask`: the dialogue and the gate."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from ..api import asking
from ..api.asking import Built
from ..ask.state import Rung
from ..model.task import Task
from ..project.detect import detect_agent
from ..project.load import Project, open_project
from ..system.text import money
from .ask_gate import gate
from .ask_screens import RUNGS, report_screen
from .options import json_option, limit_options
from .output import say, say_json, warn
from .running import detached
from .typing_in import discard_typed_ahead, read_answer


@click.command()
@click.argument("text", metavar="[IDEA]", required=False, default="")
@click.option(
    "--plan",
    "file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Start from a plan. IDEA is then a change to make to it.",
)
@click.option("--approve", is_flag=True, help="You have read the plan in --plan, and approve it.")
@click.option("--resume", is_flag=True, help="Go on with the approved plan. Give your answer in place of IDEA.")
@click.option("--save-tasks", is_flag=True, help="Write the approved plan as tasks, and build nothing now.")
@click.option(
    "--rung", type=click.Choice([rung.value for rung in Rung]), help="By default, the highest that is possible."
)
@click.option("--report", is_flag=True, help="Show the last build's report.")
@click.option("--save-follow-ups", is_flag=True, help="Write the last build's follow-ups as draft tasks.")
@limit_options
@json_option
def ask(
    text: str,
    file: Path | None,
    approve: bool,
    resume: bool,
    save_tasks: bool,
    rung: str | None,
    report: bool,
    save_follow_ups: bool,
    until: float | None,
    detach: bool,
    as_json: bool,
    **overrides: Any,
) -> None:
    """Turn an idea into a plan, and build it on one approval.

    Example: bucket ask "A tool that finds the slowest tests"

    \b
    A plan is TOML, with 3 to 7 buckets of which one is the prover:
      interview     optional, and first: a list of ["question", "answer"] pairs
      [anchor]      goal, decision, success
      [[buckets]]   id, title, done (a list), depends_on (ids), prover (true or false)
    """
    if approve and not file:
        raise click.UsageError("--approve needs --plan FILE: only a plan that you have seen can be approved")
    if resume and (save_tasks or rung):
        raise click.UsageError("--resume goes on building as before, so it takes neither --save-tasks nor --rung")
    if detach and not (approve or resume):
        raise click.UsageError("--detach needs --approve or --resume")
    if approve and text:
        raise click.UsageError("--approve takes no change: only a plan that you have seen can be approved")
    if sum(map(bool, (file or (text and not resume), resume, report or save_follow_ups))) > 1:
        raise click.UsageError("give one of an idea, --plan, --resume, --report and --save-follow-ups")
    project = _with_an_agent(overrides)
    if save_follow_ups:
        return _saved(asking.save_follow_ups(project), as_json)
    if report:
        build = asking.last_build(project)
        return say_json(build.model_dump(mode="json")) if as_json else say(report_screen(build))
    if not save_tasks:
        asking.require_merging(project)
    if detach:
        return detached(project)
    if resume:
        warn(f"Building. Rung: {RUNGS[asking.last_build(project).rung]}")
        return _show(asking.resume_plan(project, text, until=until), as_json)

    chosen = asking.rung_for(project, rung)
    if not file:
        warn(f"Rung: {RUNGS[chosen]}")
        draft = asking.draft_plan(project, _idea(text), interview=_interview, rung=rung)
    else:
        draft = asking.revise_plan(project, file, text, rung=rung) if text else asking.read_plan(file)
    if text or not file:
        discard_typed_ahead()
    earlier = asking.approved_build(project, draft.plan)
    approved = draft if approve or earlier else gate(project, draft, chosen, as_json)
    if approved and save_tasks:
        _saved(asking.save_plan_as_tasks(project, approved), as_json)
    elif approved:
        warn(f"Building. Rung: {RUNGS[earlier.rung if earlier else chosen]}")
        _show(asking.build_plan(project, approved, rung=rung, until=until), as_json)


def _with_an_agent(overrides: dict[str, Any]) -> Project:
    """`ask` needs no config, so without an executor it takes the first agent that is installed."""
    project = open_project(**overrides)
    if "executor" not in project.seats and (agent := detect_agent(project.plugins)):
        return open_project(**overrides | agent.settings)
    return project


def _idea(text: str) -> str:
    if not (text := text.strip() or read_answer("Describe what you want built:")):
        raise click.UsageError('describe the idea: bucket ask "what you want built"')
    return text


def _interview(questions: list[str]) -> list[str]:
    discard_typed_ahead()
    warn("\n" + "".join(f"{number}. {question}\n" for number, question in enumerate(questions, 1)))
    return [read_answer(f"Answer {number}:") for number in range(1, len(questions) + 1)]


def _show(built: Built, as_json: bool) -> None:
    report, build = built
    if as_json:
        say_json(report.as_json() | {"ask": build.model_dump(mode="json")})
    else:
        stopped = [f"The run stopped: {report.reason}"] if report.reason and not build.halt else []
        cost = [f"Cost: {money(report.cost_usd, report.unpriced_calls)}"] if report.agent_calls else []
        flags = [f"Flag on {t.title}: {flag['text'].splitlines()[0]}" for t in report.flagged for flag in t.flags]
        notes = [f"Note: {text}" for text in report.notices]
        say("\n".join(["", report_screen(build), *flags, *stopped, *notes, *cost]))
    raise SystemExit(report.exit_code or int(build.rejected))


def _saved(tasks: list[Task], as_json: bool) -> None:
    if as_json:
        say_json([task.model_dump() for task in tasks])
    else:
        say("\n".join(f"Saved {task.path or task.id}" for task in tasks) or "There is nothing to save.")
