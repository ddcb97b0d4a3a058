"""Arguments and options that several commands share."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ..system.errors import BucketError
from .output import reserve_stdout, say_json, say_styled

if TYPE_CHECKING:
    from ..model.report import Report
    from ..project.load import Project

Function = TypeVar("Function", bound=Callable[..., Any])


def complete_ids(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    from ..project.load import open_project
    from ..store.source import Source

    try:
        return [name for name in Source(open_project(reading=True)).read().tasks if name.startswith(typed)]
    except BucketError:
        return []


task_argument = click.argument("name", metavar="ID", shell_complete=complete_ids)
json_option = click.option(
    "--json", "as_json", is_flag=True, callback=reserve_stdout, help="Print one JSON document and nothing else."
)


def parse_until(_context: click.Context, _parameter: click.Parameter, text: str | None) -> float | None:
    from ..system.times import deadline

    try:
        return deadline(text)
    except BucketError as error:
        raise click.BadParameter(str(error)) from None


def limit_options(command: Function) -> Function:
    """Each but `--until` and `--detach` overrides the setting of the same name."""
    for option in (
        click.option("--detach", is_flag=True, help="Run in the background; follow it with `bucket status`."),
        click.option("--executor", help="The executor to use."),
        click.option("--until", callback=parse_until, metavar="TIME", help="Start nothing after this: 07:00, or 8h."),
        click.option("--max-tokens", type=click.IntRange(1), help="Call no agent once this many tokens are used."),
        click.option("--max-task-cost", type=click.FloatRange(0), help="Block a task that has cost this many dollars."),
        click.option("--max-cost", type=click.FloatRange(0), help="Call no agent once this many dollars are spent."),
        click.option("-j", "--jobs", type=click.IntRange(1), help="Tasks at once."),
    ):
        command = option(command)
    return command


def show_report(project: Project, report: Report, as_json: bool) -> None:
    from ..api.reports import render_report

    if as_json:
        say_json(report.as_json())
    else:
        say_styled(render_report(project, report))
