"""`bucket ask`: the dialogue and the gate."""

from __future__ import annotations

import shlex
import sys
from pathlib import Path
from typing import Any

import click

from ..ask import session
from ..ask.landing import choose_rung
from ..ask.plan import Plan
from ..ask.state import Build, Rung
from ..engine.journal import Journal
from ..engine.run import Run
from ..errors import BucketError
from ..model import Task
from ..project.detect import detect_agent
from ..project.opening import Project, open_project
from ..project.presets import read_text
from ..system.files import write_atomic
from ..system.text import money
from .ask_screens import RUNGS, gate_screen, report_screen
from .options import json_option, limit_options, open_ledger
from .output import say, say_json, warn
from .running import detached


@click.command()
@click.argument("text", metavar="[IDEA]", required=False, default="")
@click.option("--plan", "file", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="Start from a plan.")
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
      [anchor]      goal, decision, success
      [[buckets]]   id, title, done (a list), depends_on (ids), prover (true or false)
    """
    if approve and not file:
        raise click.UsageError("--approve needs --plan FILE: only a plan that you have seen can be approved")
    if resume and (save_tasks or rung):
        raise click.UsageError("--resume goes on building as before, so it takes neither --save-tasks nor --rung")
    if detach and not (approve or resume):
        raise click.UsageError("--detach needs --approve or --resume")
    if sum(map(bool, (file, resume or text, report or save_follow_ups))) > 1:
        raise click.UsageError("give one of an idea, --plan, --resume, --report and --save-follow-ups")
    project = open_project(**overrides)
    if "executor" not in project.seats:
        project = open_project(**overrides | detect_agent())
    if project.config.deliver == "pr" and not (save_tasks or report or save_follow_ups):
        raise BucketError('`ask` merges what it builds, but deliver = "pr". Add --save-tasks, then run `bucket loop`.')
    if detach:
        return detached(project)
    journal, spent = Journal(project.config.state_dir), 0.0
    if report or save_follow_ups:
        return _look_back(Build.latest(journal), save_follow_ups, as_json)
    if resume:
        build = Build.latest(journal)
        build.answers += [f"{build.halt.question}\nThe answer: {text}" if build.halt else text] if text else []
    else:
        with Run(project, exclusive=False) as run:
            chosen = choose_rung(run, rung)
            if not file:
                warn(f"Rung: {RUNGS[chosen]}")
            plan = (
                Plan.parse(read_text(file), str(file))
                if file
                else session.draft_plan(run, chosen, _idea(text), _interview)
            )
            spent = run.meter.cost
        file = (file or session.save_plan(project, plan)).resolve()
        approved = plan if approve or Build.approved(journal, plan) else _gate(plan, file, chosen, as_json)
        if not approved:
            return
        if save_tasks:
            return _saved(session.save_as_tasks(open_ledger(), approved), as_json)
        build = Build.approved(journal, approved) or Build(plan=approved, file=file, rung=chosen)
        build.file = file
    _build(project, build, until, spent, as_json)


def _read_line(prompt: str) -> str:
    if sys.stdin.isatty():
        return str(click.prompt(prompt, default="", show_default=False, prompt_suffix=" ", err=True)).strip()
    return sys.stdin.readline().strip()


def _idea(text: str) -> str:
    if not (text := text.strip() or _read_line("Describe what you want built:")):
        raise click.UsageError('describe the idea: bucket ask "what you want built"')
    return text


def _interview(questions: list[str]) -> list[str]:
    warn("\n" + "".join(f"{number}. {question}\n" for number, question in enumerate(questions, 1)))
    return [_read_line(f"Answer {number}:") for number in range(1, len(questions) + 1)]


def _gate(plan: Plan, file: Path, rung: Rung, as_json: bool) -> Plan | None:
    """The plan that a person approved, which may be an edited one."""
    later = f"Nothing was built. To build it: bucket ask --plan {shlex.quote(str(file))} --approve"
    if as_json:
        say_json({"approved": False, "file": str(file), "plan": plan.model_dump()})
        return None
    say("\n" + gate_screen(plan, rung) + "\n")
    draft = read_text(file)
    while sys.stdin.isatty() and sys.stdout.isatty():
        choice = _read_line("[a]pprove, [e]dit or [c]ancel?").lower()
        if choice in ("a", "approve", "y", "yes"):
            return plan
        if choice in ("c", "cancel", "n", "no"):
            break
        if choice in ("e", "edit"):
            draft = click.edit(draft, extension=".toml", require_save=False) or draft
            try:
                plan = Plan.parse(draft.removeprefix("\ufeff"), "the edited plan")
            except BucketError as error:
                warn(f"{error}\nEdit again to mend it. Until then, the plan is the one shown above.")
                continue
            write_atomic(file, draft.encode())
            say("\n" + gate_screen(plan, rung) + "\n")
    say(later)
    return None


def _build(project: Project, build: Build, until: float | None, spent: float, as_json: bool) -> None:
    warn(f"Building. Rung: {RUNGS[build.rung]}")
    report = session.build_plan(project, build, until, spent)
    if as_json:
        say_json(report.as_json() | {"ask": build.model_dump(mode="json")})
    else:
        stopped = [f"The run stopped: {report.reason}"] if report.reason and not build.halt else []
        cost = [f"Cost: {money(report.cost_usd, report.unpriced_calls)}"] if report.agent_calls else []
        say("\n".join(["", report_screen(build), *stopped, *(f"Note: {text}" for text in report.notices), *cost]))
    raise SystemExit(report.exit_code or int(build.rejected))


def _look_back(build: Build, save_follow_ups: bool, as_json: bool) -> None:
    if save_follow_ups:
        _saved(session.save_follow_ups(open_ledger(), build), as_json)
    elif as_json:
        say_json(build.model_dump(mode="json"))
    else:
        say(report_screen(build))


def _saved(tasks: list[Task], as_json: bool) -> None:
    if as_json:
        say_json([task.model_dump() for task in tasks])
    else:
        say("\n".join(f"Saved {task.path or task.id}" for task in tasks) or "There is nothing to save.")
