"""A Backlog.md folder, used in place. Bucket writes only `status` and `updated_date`; its journal keeps the rest."""

from __future__ import annotations

import re
from datetime import UTC, datetime
from functools import partial
from typing import Any

import yaml

from bucket_core import DONE, READY, BucketError, Config, Problem, Table, Task, TaskUpdate, hookimpl

from .folder import TaskFolder, names
from .frontmatter import Document
from .labels import autonomy_from

ROOT_CONFIG = "backlog.config.yml"
KNOWN = ("id", "title", "status", "autonomy", "dependencies", "priority", "parent_task_id", "verify", "changes_tests")


class Settings(Table):
    dir: str | None = None
    ready: str | None = None
    done: str | None = None


def read_task(statuses: dict[str, str], document: Document, stem: str) -> dict[str, Any]:
    task_id = str(document.get("id") or stem.partition(" - ")[0])
    # Backlog.md ignores the prefix and leading zeros, so `task-355.01` finds `BACK-355.1`.
    number = _number(task_id)
    return {
        "id": task_id,
        "title": str(document.get("title") or stem),
        "status": statuses.get(str(document.get("status")).strip().lower(), "in-progress"),
        "autonomy": document.get("autonomy") or autonomy_from(names(document.get("labels"))),
        "depends_on": [_number(name) for name in names(document.get("dependencies"))],
        "priority": document.get("priority"),
        "parent": next((_number(name) for name in names(document.get("parent_task_id"))), None),
        "verify": document.get("verify"),
        "changes_tests": document.get("changes_tests"),
        "aliases": [number, number.removeprefix("task-")],
        "extra": document.without(KNOWN),
    }


def _number(name: str) -> str:
    found = re.fullmatch(r"(?:[A-Za-z]+-)?([0-9]{1,9}(?:\.[0-9]{1,9})*)", name.strip())
    return "task-" + ".".join(str(int(part)) for part in found[1].split(".")) if found else name


def _own_config(config: Config) -> tuple[str, dict[str, Any]]:
    """Backlog.md's folder and settings. A config at the top of the repository wins over one in the folder."""
    root = config.root
    folder = config.table(Settings).dir or next((n for n in ("backlog", ".backlog") if (root / n).is_dir()), "backlog")
    file = root / ROOT_CONFIG if (root / ROOT_CONFIG).exists() else root / folder / "config.yml"
    try:
        own = dict(yaml.load(file.read_bytes(), yaml.CBaseLoader) or {}) if file.exists() else {}
    except (yaml.YAMLError, ValueError, TypeError) as error:
        raise BucketError(f"{file}: {error}") from None
    return config.table(Settings).dir or str(own.get("backlog_directory") or folder), own


class BacklogSource:
    def __init__(self) -> None:
        self._folder: TaskFolder | None = None
        self.done = ""

    def folder(self, config: Config) -> TaskFolder:
        if not self._folder:
            settings = config.table(Settings)
            folder, own = _own_config(config)
            columns = names(own.get("statuses")) or ["To Do", "In Progress", "Done"]
            self.done = settings.done or columns[-1]
            ready = settings.ready or own.get("default_status") or columns[0]
            statuses = {"draft": "planning/draft", ready.lower(): READY, "done": DONE, self.done.lower(): DONE}
            folders = [f"{folder}/tasks", f"{folder}/completed"]
            self._folder = TaskFolder(config, folders, partial(read_task, statuses), repr(statuses), handles=True)
        return self._folder

    @hookimpl
    def bucket_config_tables(self) -> dict[str, type[Table]]:
        return {"backlog-md": Settings}

    @hookimpl
    def bucket_task_paths(self, config: Config) -> list[str]:
        return [_own_config(config)[0], ROOT_CONFIG]

    @hookimpl
    def bucket_list_tasks(self, config: Config) -> list[Task | Problem]:
        return self.folder(config).scan()

    @hookimpl
    def bucket_view_task(self, config: Config, task_id: str) -> Task | None:
        return self.folder(config).view(task_id)

    @hookimpl
    def bucket_close_task(self, config: Config, task: Task) -> bool:
        current = self.folder(config).view(task.id)
        return bool(current and current.closed) or self.folder(config).change(task, self._closing)

    @hookimpl
    def bucket_read_task_file(self, config: Config, path: str, content: bytes) -> Task | Problem | None:
        return self.folder(config).as_task(path, content)

    @hookimpl
    def bucket_edit_task_file(self, config: Config, path: str, content: bytes, update: TaskUpdate) -> bytes | None:
        return self.folder(config).edited(path, content, self._closing) if update.status == DONE else None

    def _closing(self, _document: Document) -> dict[str, Any]:
        return {"status": self.done, "updated_date": datetime.now(UTC).strftime("%Y-%m-%d %H:%M")}
