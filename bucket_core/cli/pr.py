"""Commands for pull requests. None of them merges one."""

from __future__ import annotations

import shlex

import click

from ..backlog.graph import waves
from ..engine.pull_fates import Fates
from ..engine.pulls import Pulls
from ..errors import BucketError
from ..repo.git import PLAIN_DIFF
from .options import json_option, open_ledger, task_argument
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
    pulls = Pulls(ledger := open_ledger())
    found, tasks, entries = pulls.all(), ledger.source.read().tasks, []
    for name in (name for wave in waves({name: pull.stacked_on for name, pull in found.items()}) for name in wave):
        state = Fates(pulls).of(name, tasks.get(name), found[name])[0].name.lower()
        entries.append({"id": name, "state": state, **found[name].model_dump(exclude={"checked"})})
    if as_json:
        return say_json(entries)
    say(
        table((e["id"], e["state"], e["url"] or e["branch"], e["title"]) for e in entries) or "No pull request is open."
    )


@pr.command()
@task_argument
def show(name: str) -> None:
    """Show the description, the diff, and how to merge it.

    Example: bucket pr show add-csv-export
    """
    pulls = Pulls(ledger := open_ledger())
    pull = pulls.get(ledger.source.read().resolve(name))
    still_open = pulls.all()
    below = [other for other in pull.stacked_on if other in still_open]
    fork = pull.onto if below else pulls.base.tip()
    diff = ledger.git("diff", "--stat", "-p", *PLAIN_DIFF, f"{fork}...{pulls.tip_of(pull)}", "--")
    merge = f"git switch {shlex.quote(pulls.base.name)} && git merge --no-ff {shlex.quote(pull.branch)}"
    merge = f"gh pr merge {pull.url}" if pull.url else merge
    first = f"Merge {', '.join(below)} first. " if below else ""
    say(
        "\n\n".join(
            filter(
                None, [f"# {pull.title}", pull.description.strip(), diff, pull.note, f"{first}To merge it:\n  {merge}"]
            )
        )
    )


@pr.command()
@task_argument
def publish(name: str) -> None:
    """Push a local pull request and open it on the forge.

    Example: bucket pr publish add-csv-export
    """
    with open_ledger() as ledger:
        if "forge" not in ledger.project.seats:
            raise BucketError('no forge is set, so pull requests stay local. Put forge = "github" in bucket.toml.')
        pull = Pulls(ledger).publish(ledger.source.find(name))
    say(pull.note or pull.url)
    raise SystemExit(1 if pull.note else 0)


@pr.command()
@task_argument
@click.argument("feedback", required=False, default="")
def revise(name: str, feedback: str) -> None:
    """Send it back to the agent at the next loop. Without FEEDBACK, the forge's reviews and red checks are used.

    Example: bucket pr revise add-csv-export "Quote every field"
    """
    with open_ledger() as ledger:
        Pulls(ledger).revise(task := ledger.source.find(name), feedback)
    say(f"{task.id} goes back to its agent, on the same branch. Run it with: bucket loop {shlex.quote(task.id)}")


@pr.command()
@task_argument
@click.argument("reason", required=False, default="no reason was given")
def reject(name: str, reason: str) -> None:
    """Turn it down. The task and its dependents are blocked, and the branch stays.

    Example: bucket pr reject add-csv-export "We export JSON instead"
    """
    with open_ledger() as ledger:
        pulls, backlog = Pulls(ledger), ledger.source.read()
        pulls.get(task_id := backlog.find(name).id)
        for task, _, _ in Fates(pulls).reject(backlog, task_id, reason):
            say(f"{task.id} is blocked")
