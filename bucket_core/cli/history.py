"""Commands with which a person lands a task, or takes one back."""

from __future__ import annotations

import shlex

import click

from ..model.task import bucket_in
from ..project.load import open_project
from ..system.text import listing
from .options import json_option, task_argument
from .output import say, say_json


@click.command()
@task_argument
@json_option
def land(name: str, as_json: bool) -> None:
    """Verify a branch that you fixed, or a local pull request, on the newest base, and land it.

    Example: bucket land add-csv-export
    """
    from ..api.history import land_task

    done = land_task(open_project(), name)
    if as_json:
        return say_json(done._asdict())
    say(f"{done.id} is on {done.base} as {done.commit[:10]}")


@click.command()
@task_argument
@click.argument("why", required=False, default="")
@json_option
def undo(name: str, why: str, as_json: bool) -> None:
    """Revert a landed task, if verify passes without it, and block it.

    Example: bucket undo add-csv-export "We export JSON instead"
    """
    from ..api.history import undo_task

    done = undo_task(open_project(), name, why)
    if as_json:
        return say_json(done._asdict())
    say(f"{done.id} is reverted on {done.base} by {done.commit[:10]}, and is blocked.")
    say(f"That changed {listing(done.files)}.")
    again = "ask --resume" if bucket_in(done.id) else f"retry {shlex.quote(done.id)}"
    say(f"To build it again: bucket {again}")
