"""Commands that start and steer a run."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import time
from typing import Any

import click

from ..engine.journal import Journal
from ..errors import BucketError
from ..model import BLOCKED, DONE, HUMAN_ONLY, READY, REVIEW
from ..project.opening import Project, open_project
from ..system.files import append_private, private_dir
from ..system.orphans import alive
from .options import complete_ids, json_option, limit_options, open_ledger, show_report, task_argument
from .output import JSON_STREAM, say, say_json, table, warn


def running_pid(journal: Journal) -> int | None:
    rows = journal.rows("SELECT owner FROM runs WHERE ended IS NULL ORDER BY id DESC LIMIT 1")
    return alive(rows[0][0]) if rows else None


def detached(project: Project) -> None:
    """Start this same command in a session of its own, and wait until it is under way or over."""
    log = private_dir(project.config.state_dir / "logs") / "detached-run.txt"
    log.unlink(missing_ok=True)
    argv = [sys.executable, "-P", "-m", "bucket_core", *(word for word in sys.argv[1:] if word != "--detach")]
    with append_private(log) as file:
        child = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=file, stderr=file, start_new_session=True)
    while child.poll() is None and running_pid(Journal(project.config.state_dir)) != child.pid:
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
@click.option("--allow-red", is_flag=True, help="Start on a red base, so that a task can mend it.")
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
    if dry_run:
        return _dry_run(project, ids, as_json)
    if detach:
        return detached(project)
    from ..engine.loop import run_loop

    report = run_loop(project, ids, until=until, watch=watch, allow_red=allow_red)
    show_report(project, report, as_json)
    raise SystemExit(report.exit_code)


def _dry_run(project: Project, ids: tuple[str, ...], as_json: bool) -> None:
    from ..engine.ledger import Ledger
    from ..engine.preview import preview

    report = preview(Ledger(project, lambda _: None), ids)
    for problem in report.problems:
        warn(problem)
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
    if not (pid := running_pid(Journal(open_project().config.state_dir))):
        return say("No run is active.")
    os.kill(pid, signal.SIGTERM if now else signal.SIGUSR1)
    say("The run is ending its agents." if now else "The run stops once its running tasks have finished.")


@click.command()
@task_argument
@click.argument("answer", required=False, default="")
def retry(name: str, answer: str) -> None:
    """Give a blocked task fresh attempts, with your answer for its agent.

    Example: bucket retry add-csv-export "Use semicolons"
    """
    with open_ledger() as ledger:
        task = ledger.source.find(name, backlog := ledger.source.read())
        if answer in backlog.tasks and not answer.isdigit():
            raise BucketError(f"`{answer}` is a task, not an answer. Retry one task at a time.")
        if task.autonomy == HUMAN_ONLY:
            raise BucketError(f"{task.id} is human-only, so the loop never runs it")
        if task.status == REVIEW:
            raise BucketError(f'{task.id} has an open pull request. Use: bucket pr revise {task.id} "feedback"')
        if task.status not in (BLOCKED, READY, DONE):
            raise BucketError(
                f"{task.id} is {task.status or 'without a status'}, not blocked. Try: bucket define {task.id}"
            )
        if task.closed and not ledger.source.can_update:
            raise BucketError(f"{task.id} is closed. Reopen it in its source, then run this again.")
        ledger.reopen(task, answer)
    say(f"{task.id} {'was done, and will be built again' if task.closed else 'is ready again'}. Run: bucket loop")
