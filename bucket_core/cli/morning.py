"""Commands that show a run, and clear up after it."""

from __future__ import annotations

import codecs
import time
from pathlib import Path

import click

from ..api.runs import clean_up, read_report, render_report, run_status, running_pid
from ..project.load import open_project
from ..store.source import Source
from ..system.errors import BucketError
from ..system.text import duration, money, printable
from .options import json_option, show_report, task_argument
from .output import say, say_json, table, warn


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
def logs(name: str, follow: bool) -> None:
    """Print a task's agent and verify output. The ID `queue` is the merge queue's.

    Example: bucket logs add-csv-export -f
    """
    from ..git.shell import log_path

    project = open_project()
    path = log_path(project.config, name)
    if not path.exists():  # a bucket of `ask`, by its short name
        path = max(path.parent.glob(f"ask-??????-{path.name}"), key=lambda log: log.stat().st_mtime, default=path)
    path = path if path.exists() or name == "queue" else log_path(project.config, Source(project).read().find(name).id)
    while follow and not path.exists() and running_pid(project.config.state_dir):
        time.sleep(0.2)
    if not path.exists():
        raise BucketError(f"there is no log for {name}, as nothing has run for it")
    decoder, going = codecs.getincrementaldecoder("utf-8")("replace"), True
    with path.open("rb") as file:
        while going:
            going = follow and bool(running_pid(project.config.state_dir))
            while chunk := file.read(2**16):
                click.echo(printable(decoder.decode(chunk)), nl=False)
            if going:
                time.sleep(0.2)


@click.command()
@click.option("--format", "style", default="text", show_default=True, help="text, markdown, json or html.")
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write to a file.")
@click.option("--run", type=click.IntRange(1), help="An earlier run, by its number.")
@json_option
def report(style: str, output: Path | None, run: int | None, as_json: bool) -> None:
    """Show what needs you, and what the last run landed.

    Example: bucket report --format html -o night.html
    """
    project = open_project()
    found, style = read_report(project, run), "json" if as_json else {"md": "markdown"}.get(style, style)
    if not output and style in ("text", "json"):
        return show_report(project, found, style == "json")
    text = click.unstyle(render_report(project, found, style))
    if output:
        output.write_text(text, encoding="utf-8")
    else:
        click.echo(text)


@click.command()
def clean() -> None:
    """Remove idle worktrees and merged branches. Anything that holds unsaved work stays.

    Example: bucket clean
    """
    lines = [f"kept {what}: {why}" if why else f"removed {what}" for what, why in clean_up(open_project()).items()]
    say("\n".join(lines) or "Nothing to clean.")
