"""Commands that start and steer a run."""

from __future__ import annotations

import subprocess
import sys
import time
from typing import Any

import click

from ..api.runs import running_pid, stop_run
from ..model.task import BLOCKED, READY
from ..project.load import Project, open_project
from ..rules.graph import Backlog
from ..store.source import Source
from ..system.files import append_private, private_dir
from ..system.text import one_line
from .options import complete_ids, json_option, limit_options, show_report
from .output import JSON_STREAM, say, say_json, table, warn


def detached(project: Project) -> None:
    """Start this same command in a session of its own, and wait until it is under way or over."""
    log = private_dir(project.config.state_dir / "logs") / "detached-run.txt"
    log.unlink(missing_ok=True)
    argv = [sys.executable, "-P", "-m", "bucket_core", *(word for word in sys.argv[1:] if word != "--detach")]
    with append_private(log) as file:
        child = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=file, stderr=file, start_new_session=True)
    while child.poll() is None and running_pid(project.config.state_dir) != child.pid:
        time.sleep(0.1)
    if JSON_STREAM in click.get_current_context().meta:
        say_json({"pid": child.pid, "log": str(log), "exit_code": child.returncode})
    if child.returncode is not None:
        say(log.read_text(errors="replace"))
        raise SystemExit(child.returncode)
    say(f"Running in the background; its output goes to {log}\nFollow it with: bucket status --wait 300")


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1, shell_complete=complete_ids)
@limit_options
@click.option("--max-passes", type=click.IntRange(1), help="Stop after this many times --jobs task starts.")
@click.option("--watch", is_flag=True, help="When idle, wait for new tasks and merged pull requests.")
@click.option("--allow-red", is_flag=True, help="Start on a red base, so that a task can fix it.")
@click.option("--dry-run", is_flag=True, help="Say what would happen. Call no agent and change nothing.")
@json_option
def loop(
    ids: tuple[str, ...],
    until: float | None,
    watch: bool,
    allow_red: bool,
    dry_run: bool,
    detach: bool,
    as_json: bool,
    **overrides: Any,
) -> None:
    """Build, review, verify and land every ready task, or those named.

    Example: bucket loop --until 07:00 --max-cost 40
    """
    project = open_project(**overrides)
    if detach and not dry_run:
        return detached(project)
    from ..api.running import run_loop

    report = run_loop(project, ids, until=until, watch=watch, allow_red=allow_red, dry_run=dry_run)
    if not dry_run:
        show_report(project, report, as_json)
        raise SystemExit(report.exit_code)
    for text in [*report.problems, *(f"warning: {notice}" for notice in report.notices)]:
        warn(text)
    if as_json:
        say_json(report.as_json())
    else:
        say(table((task.id, task.reason) for task in report.tasks) or "No open tasks.")


@click.command()
@click.option("--now", is_flag=True, help="End the agents too, saving their work.")
def stop(now: bool) -> None:
    """Let running tasks finish, and start no more.

    Example: bucket stop
    """
    if not stop_run(now=now):
        return say("No run is active.")
    say("The run is ending its agents." if now else "The run stops once its running tasks have finished.")


@click.command()
@click.argument("words", metavar="ID... [ANSWER]", nargs=-1, shell_complete=complete_ids)
@click.option("--all", "everything", is_flag=True, help="Every blocked task.")
@click.option("--answer", help="For an answer that could be taken for an id.")
def retry(words: tuple[str, ...], everything: bool, answer: str | None) -> None:
    """Give blocked tasks fresh attempts, with your answer for their agents.

    Example: bucket retry add-csv-export "Use semicolons"
    """
    from ..api.tasks import retry_tasks

    project, names = open_project(), list(words)
    backlog = Source(project).read()
    if answer is None and len(names) > (0 if everything else 1) and not _names_a_task(names[-1], backlog):
        answer = names.pop()
    if everything == bool(names):
        raise click.UsageError("Name the tasks to retry, or give --all.")
    for task in retry_tasks(project, names or None, answer or ""):
        was_done = task.id in backlog.tasks and backlog.tasks[task.id].closed
        say(f"{task.id} {'was done, and will be built again' if was_done else 'is ready again'}")
        names.append(task.id)
    if answer and names:
        say(f"Your answer: {one_line(answer)}")
    say("Run: bucket loop" if names else "No task is blocked.")


def _names_a_task(word: str, backlog: Backlog) -> bool:
    """An answer such as `2` or `docs` may happen to be the id of a task, but then hardly of one that is blocked."""
    task = backlog.tasks.get(backlog.resolve(word))
    return task is not None and (task.status == BLOCKED or (task.status == READY and not word.isdigit()))
