"""Commands for the backlog."""

from __future__ import annotations

import click

from ..api.backlog import view_task
from ..model.task import AUTONOMY, READY, SUPERVISED, Task
from ..project.load import open_project
from ..store.source import Source
from ..system.text import one_line
from .options import complete_ids, json_option, task_argument
from .output import say, say_json, table, warn


@click.command()
@click.argument("title")
@click.option("--goal", help="What the task should achieve.")
@click.option("-c", "--criterion", "criteria", multiple=True, help="An acceptance criterion; may be repeated.")
@click.option("--depends-on", multiple=True, metavar="ID", shell_complete=complete_ids, help="May be repeated.")
@click.option("--autonomy", type=click.Choice(AUTONOMY, case_sensitive=False), default=SUPERVISED, show_default=True)
@click.option("--verify", multiple=True, metavar="COMMAND", help="A shell line that must pass; may be repeated.")
@json_option
def new(
    title: str,
    goal: str | None,
    criteria: tuple[str, ...],
    depends_on: tuple[str, ...],
    autonomy: str,
    verify: tuple[str, ...],
    as_json: bool,
) -> None:
    """Add a task. It is ready if it has a criterion or a verify line, and otherwise a draft to fill in.

    Example: bucket new "Add CSV export" -c "export.csv has one row per order"
    """
    from ..api.tasks import create_task

    task = create_task(
        open_project(), title, goal=goal, criteria=criteria, depends_on=depends_on, autonomy=autonomy, verify=verify
    )
    if as_json:
        return say_json(task.model_dump())
    say(task.path or task.id)
    if not criteria and not task.verify:
        warn(f"It is a draft. Fill it in and set `status: {READY}`, or run: bucket define {task.id}")


@click.command("list")
@click.option("--all", "everything", is_flag=True, help="Include closed tasks.")
@json_option
def list_(everything: bool, as_json: bool) -> None:
    """List the tasks that are not closed.

    Example: bucket list --all --json
    """
    backlog = Source(open_project(reading=True)).read()
    tasks = backlog.listing(everything)
    for problem in backlog.problems:
        if problem.error:
            warn(str(problem))
    for task_id in backlog.duplicates:
        warn(backlog.twins(task_id))
    if as_json:
        keys = ("id", "title", "status", "autonomy", "depends_on", "priority", "path")
        say_json([{key: getattr(task, key) for key in keys} for task in tasks])
    elif tasks:
        rows = ((task.id, task.status or "-", task.autonomy, task.title) for task in tasks)
        say(table([("ID", "STATUS", "AUTONOMY", "TITLE"), *rows]))
    else:
        warn('No open tasks. Add one with: bucket new "A title"')


@click.command()
@task_argument
@json_option
def view(name: str, as_json: bool) -> None:
    """Show one task.

    Example: bucket view add-csv-export
    """
    task = view_task(open_project(reading=True), name)
    if as_json:
        return say_json(task.model_dump())
    facts = {
        "id": task.id,
        "title": task.title,
        "status": task.status,
        "reason": task.reason,
        "autonomy": task.autonomy,
    }
    facts |= {"depends on": ", ".join(task.depends_on), "file": task.path or ""}
    leave = task.changes_tests
    facts |= {"verify": "; ".join(task.verify), "changes tests": "any" if leave is True else ", ".join(leave or ())}
    say("".join(f"{key}: {value}\n" for key, value in facts.items() if value) + f"\n{task.body.strip()}")


@click.command()
@task_argument
@click.option("--note", default="Closed by hand.", help="The completion note.")
def close(name: str, note: str) -> None:
    """Mark a task as done.

    Example: bucket close rotate-keys --note "Done in the console"
    """
    from ..api.tasks import close_task

    say(f"{close_task(open_project(), name, note).id} is closed")


@click.command()
@json_option
def check(as_json: bool) -> None:
    """Find unreadable files, duplicate ids, unknown dependencies and cycles.

    Example: bucket check
    """
    source = Source(open_project())
    problems = source.problems(backlog := source.read())
    errors = sum(problem.error for problem in problems)
    if as_json:
        say_json({"tasks": len(backlog.tasks), "problems": [problem._asdict() for problem in problems]})
    else:
        lines = [f"{problem}" if problem.error else f"note: {problem}" for problem in problems]
        say("\n".join([*lines, f"{len(backlog.tasks)} task(s), {errors} problem(s)"]))
    raise SystemExit(1 if errors else 0)


@click.command()
@click.option("--mermaid", is_flag=True, help="Print the graph for Mermaid.")
@json_option
def plan(mermaid: bool, as_json: bool) -> None:
    """Show the order of work in waves, and why every other task waits.

    Example: bucket plan --mermaid
    """
    from ..api.planning import plan_tasks

    waves, holds, backlog = plan_tasks(open_project())
    for problem in (problem for problem in backlog.problems if problem.error):
        warn(str(problem))
    if as_json:
        held = [{"id": name, **hold._asdict()} for name, hold in holds.items()]
        say_json(
            {"waves": [[task.id for task in wave] for wave in waves], "waiting": held, "inferred": backlog.inferred}
        )
    elif mermaid:
        shown = [*(task for wave in waves for task in wave), *(backlog.tasks[name] for name in holds)]
        say(_mermaid(shown, backlog.inferred))
    else:
        after = {name: f" (inferred: after {', '.join(needs)})" for name, needs in backlog.inferred.items()}
        groups = {f"Wave {n}": [(t.id, t.title + after.get(t.id, "")) for t in wave] for n, wave in enumerate(waves, 1)}
        groups["Not in this run"] = [(name, hold.reason + after.get(name, "")) for name, hold in holds.items()]
        blocks = [f"{title}\n{table(('', *row) for row in rows)}" for title, rows in groups.items() if rows]
        say("\n\n".join(blocks) or "No open tasks.")


def _mermaid(tasks: list[Task], inferred: dict[str, list[str]]) -> str:
    nodes = {task.id: f"t{number}" for number, task in enumerate(tasks)}
    lines = ["flowchart LR"]
    for task in tasks:
        label = "".join(
            c if c.isalnum() or c in " .,:_-/" else f"#{ord(c)};" for c in one_line(f"{task.id}: {task.title}", 60)
        )
        lines.append(f'  {nodes[task.id]}["{label}"]')
        for arrow, needs in (("-->", task.depends_on), ("-.->", inferred.get(task.id, []))):
            lines += [f"  {nodes[need]} {arrow} {nodes[task.id]}" for need in needs if need in nodes]
    return "\n".join(lines)
