"""The default source: `tasks/**/*.md`, each with YAML frontmatter."""

from __future__ import annotations

import os
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from bucket_core import BLOCKED, DONE, PARKED, BucketError, Config, Problem, Table, Task, TaskUpdate, hookimpl

from .folder import TaskFolder, names

if TYPE_CHECKING:
    from bucket_core import Setup

    from .frontmatter import Document

SPELLINGS = {
    "status": ("status", "state"),
    "depends_on": ("depends_on", "dependson", "dependencies", "depends", "blocked_by"),
    "priority": ("priority", "impact"),
    "parent": ("parent_key",),
}
REASONS = {PARKED: "definition_gap", BLOCKED: "blocked_reason"}
WRITTEN = ("readiness_verified_at", "completion_note", "prs", *REASONS.values())
OWN = ("autonomy", "executor", "verify", "changes_tests")
KNOWN = {"id", "title", *OWN, *WRITTEN, *(key for keys in SPELLINGS.values() for key in keys)}


class Settings(Table):
    dir: str = "tasks"


@cache
def _misspelt(key: str) -> str | None:
    """A slip in one of these keys would silently lift a restriction."""
    from difflib import get_close_matches

    return next(iter(get_close_matches(key, ("autonomy", "depends_on"), cutoff=0.85)), None)


def read_task(document: Document, stem: str) -> dict[str, Any]:
    from .frontmatter import Unreadable

    given = {name: [key for key in keys if document.get(key) is not None] for name, keys in SPELLINGS.items()}
    value = {name: document.get(keys[0]) if keys else None for name, keys in given.items()}
    if len({str(document.get(key)).lower() for key in given["status"]}) > 1:
        raise Unreadable("`status` and `state` disagree. Keep one.", document.fields["state"].line)
    for key in document.fields.keys() - SPELLINGS["depends_on"]:
        if (meant := _misspelt(key)) and meant not in document.fields:
            raise Unreadable(f"unknown key `{key}`. Did you mean `{meant}`?", document.fields[key].line)
    reason = document.get(REASONS.get(str(value["status"]).lower(), ""))
    fields = {
        "id": document.get("id") or stem,
        "status": value["status"],
        **{key: document.get(key) for key in OWN},
        "depends_on": names([document.get(key) for key in given["depends_on"]]),
        "priority": value["priority"],
        "parent": next(iter(names(value["parent"])), None),
        "reason": "\n".join(map(str, reason)) if isinstance(reason, list) else str(reason or ""),
        "extra": document.without(KNOWN),
    }
    return fields | ({"title": str(document.get("title"))} if document.get("title") else {})


def _new_status(document: Document, status: str, reason: str) -> dict[str, Any]:
    keys = [key for key in SPELLINGS["status"] if key in document.fields] or ["status"]
    return dict.fromkeys(keys, status) | {key: reason if kind == status else None for kind, key in REASONS.items()}


def _changes(update: TaskUpdate, document: Document) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    if update.verified_at or update.status == PARKED:
        keys["readiness_verified_at"] = update.verified_at
    if update.status:
        keys |= _new_status(document, update.status, update.reason)
    if update.status == DONE:
        keys["completion_note"] = update.reason
    known = document.get("prs") or []
    known = known if isinstance(known, list) else [known]
    return keys | ({"prs": [*known, update.pr_url]} if update.pr_url and update.pr_url not in known else {})


def _dir(config: Config) -> str:
    return os.path.relpath((config.root / config.table(Settings).dir).resolve(), config.root)


class MarkdownSource:
    def __init__(self) -> None:
        self._folder: TaskFolder | None = None

    def folder(self, config: Config) -> TaskFolder:
        if _dir(config) == ".":
            raise BucketError("bucket.toml: `markdown.dir` must be a folder of its own, not the whole repository")
        self._folder = self._folder or TaskFolder(config, [_dir(config)], read_task)
        return self._folder

    @hookimpl
    def bucket_config_tables(self) -> dict[str, type[Table]]:
        return {"markdown": Settings}

    @hookimpl
    def bucket_init(self, setup: Setup) -> None:
        if setup.config and not (setup.root / _dir(setup.config)).exists():
            setup.write(f"{_dir(setup.config)}/.gitkeep", "")

    @hookimpl
    def bucket_task_paths(self, config: Config) -> list[str]:
        return [f"{_dir(config)}/**/*.md"]

    @hookimpl
    def bucket_list_tasks(self, config: Config) -> list[Task | Problem]:
        return self.folder(config).scan()

    @hookimpl
    def bucket_view_task(self, config: Config, task_id: str) -> Task | None:
        return (self._folder or self.folder(config)).view(task_id)

    @hookimpl
    def bucket_close_task(self, config: Config, task: Task, note: str) -> bool:
        current = self.folder(config).view(task.id)
        if current and current.closed:
            return True
        return self.folder(config).change(task, partial(_changes, TaskUpdate(DONE, note)))

    @hookimpl
    def bucket_update_task(self, config: Config, task: Task, update: TaskUpdate) -> bool:
        return self.folder(config).change(task, partial(_changes, update), update.body)

    @hookimpl
    def bucket_read_task_file(self, config: Config, path: str, content: bytes) -> Task | Problem | None:
        return (self._folder or self.folder(config)).as_task(path, content)

    @hookimpl
    def bucket_edit_task_file(self, config: Config, path: str, content: bytes, update: TaskUpdate) -> bytes | None:
        return (self._folder or self.folder(config)).edited(path, content, partial(_changes, update), update.body)

    @hookimpl
    def bucket_create_task(self, config: Config, task: Task) -> Task | None:
        from .frontmatter import scalar

        (config.root / _dir(config)).mkdir(parents=True, exist_ok=True)
        folder = self.folder(config)
        listed = [(e.id, *e.aliases) if isinstance(e, Task) else (*e.names, e.where) for e in folder.scan()]
        taken = {name.casefold() for group in listed for name in group}
        candidates = [task.id, *(f"{task.id}-{number}" for number in range(2, len(taken) + 2))]
        name = next(n for n in candidates if not taken & {n.casefold(), f"{_dir(config)}/{n}.md".casefold()})
        keys = {"status": task.status, "autonomy": task.autonomy, "depends_on": task.depends_on}
        keys |= {"verify": task.verify} if task.verify else {}
        head = "".join(f"{key}: {scalar(value)}\n" for key, value in keys.items())
        with (config.root / _dir(config) / f"{name}.md").open("x", encoding="utf-8", errors="replace") as file:
            file.write(f"---\n{head}---\n# {task.title}\n\n{task.body}")
        folder.scan()
        return folder.view(name)
