"""Commands for pull requests. None of them merges one."""

from __future__ import annotations

import shlex
from dataclasses import asdict

import click

from ..api import pulls
from ..project.load import open_project
from .options import json_option, task_argument
from .output import say, say_json, table


@click.group()
def pr() -> None:
    """Look at, publish, revise or reject pull requests.

    Example: bucket pr show add-csv-export
    """


@pr.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List pull requests in the order in which to merge them.

    Example: bucket pr list
    """
    listed = pulls.list_pulls(open_project())
    if as_json:
        return say_json([{"id": name, "state": state, **asdict(pull)} for name, state, pull in listed])
    rows = [
        (name, "stale" if pull.stale and state == "open" else state, pull.url or pull.branch, pull.title)
        for name, state, pull in listed
    ]
    say(table(rows) or "No pull request is open.")


@pr.command()
@task_argument
def show(name: str) -> None:
    """Show the description, the diff, and how to merge it.

    Example: bucket pr show add-csv-export
    """
    pull, diff, below, merge, land = pulls.show_pull(open_project(), name)
    ways = [f"Merge {', '.join(below)} first."] if below else []
    if land:
        ways.append(f"To verify it on the newest base, and land it:\n  {land}")
    if merge != land:
        ways.append(f"To merge it{' yourself' if land else ''}:\n  {merge}")
    parts = [
        f"# {pull.title}",
        pull.description.strip(),
        diff,
        pull.stale.partition("\n")[2],
        pull.note,
        "\n".join(ways),
    ]
    say("\n\n".join(filter(None, parts)))


@pr.command()
@task_argument
def publish(name: str) -> None:
    """Push a local pull request and open it on the forge.

    Example: bucket pr publish add-csv-export
    """
    pull = pulls.publish_pull(open_project(), name)
    say(pull.note or pull.url)
    raise SystemExit(1 if pull.note else 0)


@pr.command()
@task_argument
@click.argument("feedback", required=False, default="")
def revise(name: str, feedback: str) -> None:
    """Send it back to the agent at the next loop. Without FEEDBACK, it gets the forge's reviews and red
    checks, or what makes it stale.

    Example: bucket pr revise add-csv-export "Quote every field"
    """
    task = pulls.revise_pull(open_project(), name, feedback)
    say(f"{task.id} goes back to its agent, on the same branch. Run it with: bucket loop {shlex.quote(task.id)}")


@pr.command()
@task_argument
@click.argument("reason", required=False, default="no reason was given")
def reject(name: str, reason: str) -> None:
    """Turn it down. The task and its dependents are blocked, and the branch stays.

    Example: bucket pr reject add-csv-export "We export JSON instead"
    """
    for task_id in pulls.reject_pull(open_project(), name, reason):
        say(f"{task_id} is blocked")
