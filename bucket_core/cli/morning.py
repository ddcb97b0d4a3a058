"""Commands that show a run and its work, and clear up after it."""

from __future__ import annotations

import sys
import time
from dataclasses import replace
from itertools import chain
from pathlib import Path

import click

from ..api.reports import diff_task, mark_read, read_report, render_report
from ..api.runs import clean_up, run_status
from ..project.load import Project, open_project
from ..system.text import duration, money, one_line
from .options import complete_ids, json_option, show_report, task_argument
from .output import page, say, say_json, say_styled, table, warn


@click.command()
@click.option("--wait", type=click.FloatRange(0), default=0, metavar="SECONDS", help="First wait for the run to end.")
@json_option
def status(wait: float, as_json: bool) -> None:
    """Show what the current run is doing, or how the last one ended.

    Example: bucket status
    """
    report, active, counts = run_status(open_project(), wait)
    if as_json:
        facts = {key: getattr(report, key) for key in ("run", "running", "reason", "cost_usd", "unpriced_calls")}
        facts["stopped"] = None if report.running else report.stopped
        keys = ("slot", "task", "phase", "started", "action")
        return say_json(facts | {"active": [{key: getattr(s, key) for key in keys} for s in active], "counts": counts})
    for problem in report.problems[:5]:
        warn(problem)
    state = "is running" if report.running else f"ended: {report.stopped}. {report.reason}".strip()
    say(f"Run {report.run} {state}" if report.run else "No run yet.")
    if active:
        now = time.time()
        say(table((str(s.slot or "queue"), s.task, s.phase, duration(now - s.started), s.action or "") for s in active))
    spend = [f"spend {money(report.cost_usd, report.unpriced_calls)}"] if report.agent_calls else []
    say(", ".join([*(f"{count} {outcome}" for outcome, count in counts.items()), *spend]) or "No open tasks.")


@click.command()
@task_argument
@click.option("-f", "--follow", is_flag=True, help="Keep printing for as long as the run goes on.")
@click.option("--raw", is_flag=True, help="What the programs printed, as they printed it.")
@click.option("--attempt", type=click.IntRange(1), help="Only the attempt with this number.")
@click.option("--phase", help="Only this phase, such as implement, verify or review.")
def logs(name: str, follow: bool, raw: bool, attempt: int | None, phase: str | None) -> None:
    """Show a task's prompts, what its agents said and ran, and verify's output. The ID `queue` is the merge queue's.

    Example: bucket logs add-csv-export --phase verify
    """
    from ..api.logs import read_log

    lines = read_log(open_project(), name, raw=raw, attempt=attempt, phase=phase, follow=follow)
    if (first := next(lines, None)) is None:
        return warn(f"The log of {name} has no such attempt or phase.")
    if not follow:
        return page(chain([first], lines))
    for line in chain([first], lines):
        click.echo(line)


@click.command()
@task_argument
@click.option("--stat", is_flag=True, help="Only the files, and how many lines changed in each.")
@json_option
def diff(name: str, stat: bool, as_json: bool) -> None:
    """Show a task's own change: what it landed, or what its branch adds.

    Example: bucket diff add-csv-export
    """
    if not as_json:
        return show_diff(open_project(), name, stat)
    found = diff_task(open_project(), name)
    files = [{key: value for key, value in file._asdict().items() if key != "patch"} for file in found.files]
    say_json({"id": found.id, "where": found.where, "files": files} | ({} if stat else {"patch": found.patch}))


def show_diff(project: Project, name: str, stat: bool = False) -> None:
    from .diffs import patch_lines, stat_lines

    found = diff_task(project, name)
    heading = click.style(one_line(f"{found.id}: {found.where}", 600), bold=True)
    patch = () if stat else chain([""], patch_lines(found.files, sys.stdout.isatty()))
    page(chain([heading], stat_lines(found.files), patch))


@click.command()
@click.argument("names", metavar="[ID]...", nargs=-1, shell_complete=complete_ids)
@click.option("--format", "style", default="text", show_default=True, help="text, markdown, json or html.")
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write to a file.")
@click.option("--run", type=click.IntRange(1), help="One run, by its number.")
@click.option("--all", "everything", is_flag=True, help="Every run that is on record.")
@click.option("--peek", is_flag=True, help="Do not count it as read.")
@json_option
def report(
    names: tuple[str, ...],
    style: str,
    output: Path | None,
    run: int | None,
    everything: bool,
    peek: bool,
    as_json: bool,
) -> None:
    """Show what needs you, and what has landed since the last report that you read. With IDs, all about those tasks.

    Example: bucket report --format html -o night.html
    """
    if run and everything:
        raise click.UsageError("Give --run or --all, not both.")
    project, style = open_project(), "json" if as_json else {"md": "markdown"}.get(style, style)
    found = read_report(project, run, everything=everything or bool(names), as_program=style == "json")
    if names:
        from ..api.review import find_entry

        found = replace(found, tasks=[find_entry(project, found, name) for name in dict.fromkeys(names)])
        style = "tasks" if style == "text" else style
    if output:
        output.write_text(click.unstyle(render_report(project, found, style)), encoding="utf-8")
    elif style in ("text", "json"):
        show_report(project, found, style == "json")
    elif style == "tasks":
        say_styled(render_report(project, found, style))
    else:
        click.echo(click.unstyle(render_report(project, found, style)))
    if not (peek or names or everything):
        mark_read(project, found, as_program=style == "json")


@click.command()
def clean() -> None:
    """Remove idle worktrees, merged branches and old logs. Anything that holds unsaved work stays.

    Example: bucket clean
    """
    lines = [f"kept {what}: {why}" if why else f"removed {what}" for what, why in clean_up(open_project()).items()]
    say("\n".join(lines) or "Nothing to clean.")
