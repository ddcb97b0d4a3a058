"""Beads, through its `bd` command."""

from __future__ import annotations

from typing import Any

from bucket_core import DONE, READY, Argv, BucketError, Config, Problem, Table, Task, hookimpl

from .labels import autonomy_from
from .shell import ShellSource

STATUSES = {"open": READY, "closed": DONE, "tombstone": "closed/deleted", "deferred": "planning/backlog"}
SECTIONS = {
    "description": "Description",
    "design": "Design",
    "acceptance_criteria": "Acceptance criteria",
    "notes": "Notes",
}
KNOWN = ("id", "title", "status", "dependencies", "priority", *SECTIONS)
WORK = ("task", "bug", "feature", "chore")


class Settings(Table):
    command: Argv = ["bd"]


class BeadsSource(ShellSource):
    def command(self, config: Config, verb: str, *arguments: str) -> list[str]:
        words = {
            "list": ["list", "--json", "--all", "--limit", "0"],
            "view": ["show", "--json", "--", *arguments],
            "close": ["close", *(f"--reason={note}" for note in arguments[1:]), "--", *arguments[:1]],
        }
        return [*config.table(Settings).command, *words[verb]]

    def fields(self, item: dict[str, Any]) -> dict[str, Any]:
        # `list` gives dependency records, and `show` gives the issues that they point to.
        links = [
            (link.get("dependency_type") or link.get("type"), link.get("depends_on_id") or link.get("id"))
            for link in item.get("dependencies") or []
        ]
        if item.get("dependency_count") and not links:
            raise BucketError("this `bd` leaves dependencies out of `bd list --json`. Upgrade Beads.")
        status = STATUSES.get(item.get("status", ""), "in-progress")
        # A conditional issue is meant to run only if another fails, which is for a person to say.
        runs = item.get("issue_type", "task") in WORK and all(kind != "conditional-blocks" for kind, _ in links)
        return {
            "id": item.get("id"),
            "title": item.get("title"),
            "body": "\n".join(f"## {heading}\n\n{item[key]}\n" for key, heading in SECTIONS.items() if item.get(key)),
            "status": "planning/backlog" if status == READY and not runs else status,
            "autonomy": autonomy_from(item.get("labels") or []),
            "depends_on": [other for kind, other in links if kind in ("blocks", "waits-for")],
            "parent": next((other for kind, other in links if kind == "parent-child"), None),
            "priority": item.get("priority"),
            "extra": {key: value for key, value in item.items() if key not in KNOWN},
        }

    @hookimpl
    def bucket_config_tables(self) -> dict[str, type[Table]]:
        return {"beads": Settings}

    @hookimpl
    def bucket_task_paths(self) -> list[str]:
        return [".beads"]

    @hookimpl
    def bucket_list_tasks(self, config: Config) -> list[Task | Problem]:
        """As in `bd ready`, what blocks a parent blocks its children."""
        entries = super().bucket_list_tasks(config)
        tasks = {task.id: task for task in entries if isinstance(task, Task)}

        def inheriting(task: Task) -> Task:
            line = [task]
            while (parent := tasks.get(line[-1].parent or "")) and parent not in line:
                line.append(parent)
            return task.model_copy(update={"depends_on": list(dict.fromkeys(n for t in line for n in t.depends_on))})

        return [inheriting(entry) if isinstance(entry, Task) else entry for entry in entries]

    @hookimpl
    def bucket_view_task(self, config: Config, task_id: str) -> Task | None:
        task = super().bucket_view_task(config, task_id)
        return task if task and task.id == task_id else None  # `bd show` also matches part of an id
