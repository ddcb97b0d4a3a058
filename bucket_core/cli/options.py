"""Arguments and options that several commands share."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ..errors import BucketError
from .output import reserve_stdout, say_json, say_styled, warn

if TYPE_CHECKING:
    from ..engine.ledger import Ledger
    from ..engine.report import Report
    from ..events import Event
    from ..project.opening import Project

Function = TypeVar("Function", bound=Callable[..., Any])


def complete_ids(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    from ..backlog.source import Source
    from ..project.opening import open_project

    try:
        return [name for name in Source(open_project(reading=True)).read().tasks if name.startswith(typed)]
    except BucketError:
        return []


task_argument = click.argument("name", metavar="ID", shell_complete=complete_ids)
json_option = click.option(
    "--json", "as_json", is_flag=True, callback=reserve_stdout, help="Print one JSON document and nothing else."
)


def parse_until(_context: click.Context, _parameter: click.Parameter, text: str | None) -> float | None:
    """A time of day (the next such), a date and time, or a duration from now."""
    from datetime import datetime, timedelta

    from ..project.config import seconds

    if text is None:
        return None
    now = datetime.now()
    try:
        if clock := re.fullmatch(r"(\d\d?)(?::(\d\d)(?::(\d\d))?|(?= ?[ap]m)) ?([ap]m)?", text.strip().lower()):
            hour = int(clock[1]) % 12 + 12 * (clock[4] == "pm") if clock[4] and int(clock[1]) <= 12 else int(clock[1])
            then = now.replace(hour=hour, minute=int(clock[2] or 0), second=int(clock[3] or 0), microsecond=0)
            return (then + timedelta(days=then <= now)).timestamp()
        if "-" in text[1:]:
            return datetime.fromisoformat(text).timestamp()
        if isinstance(span := seconds(text), float):
            return now.timestamp() + span
    except ValueError:
        pass
    raise click.BadParameter(f"`{text}` is not a time. Write for example 07:00, 7am, 2030-01-31T07:00 or 8h.")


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


def open_ledger() -> Ledger:
    """For a command that changes tasks outside a run."""
    from ..engine.ledger import Ledger
    from ..events import Notice
    from ..project.opening import open_project

    def show(event: Event) -> None:
        if isinstance(event, Notice):
            warn(f"note: {event.text}")

    return Ledger(open_project(), show)


def rendered(project: Project, report: Report, format: str) -> str:
    if (text := next(project.plugins.collect("bucket_render_report", str, report=report, format=format), None)) is None:
        raise BucketError(f"no plugin renders reports as `{format}`. Built in: text, markdown, json, html.")
    return str(text)


def show_report(project: Project, report: Report, as_json: bool) -> None:
    if as_json:
        say_json(report.as_json())
    else:
        say_styled(rendered(project, report, "text"))
