"""Keeping a plan: as a file, or as tasks for a later `bucket loop`."""

from __future__ import annotations

from pathlib import Path

from ..model.config import Config
from ..model.task import DRAFT, Task
from ..store.tasks import TaskWriter
from ..system.errors import BucketError
from ..system.files import private_dir, write_atomic
from ..system.text import one_line, slugify
from .plan import Plan
from .state import Build


def save_file(config: Config, plan: Plan) -> Path:
    file = private_dir(config.state_dir / "plans") / f"{plan.digest[:6]}.toml"
    write_atomic(file, plan.toml().encode())
    return file


def save_buckets(writer: TaskWriter, plan: Plan) -> list[Task]:
    anchor, stored = plan.anchor, dict[str, Task]()
    text = f"\n## Intent anchor\n\n- Goal: {anchor.goal}\n- Decision: {anchor.decision}\n- Success: {anchor.success}\n"
    existing = _existing(writer)
    for bucket in (bucket for wave in plan.waves for bucket in wave):
        task = plan.task(bucket)
        changes = {"body": task.body + text, "depends_on": [stored[name].id for name in plan.needs(bucket)]}
        stored[bucket.id] = existing.get(task.id) or writer.create(task.model_copy(update=changes))
    return list(stored.values())


def save_drafts(writer: TaskWriter, build: Build) -> list[Task]:
    existing, saved = _existing(writer), []
    for text in build.all_follow_ups():
        body = f"## Goal\n\n{text}\n\n## Acceptance criteria\n\n- [ ] TBD\n"
        draft = Task(id=slugify(text), title=one_line(text, 100), body=body, status=DRAFT)
        saved.append(existing.get(draft.id) or writer.create(draft))
    return saved


def _existing(writer: TaskWriter) -> dict[str, Task]:
    """So that saving twice adds nothing. A new project has no task folder to list yet."""
    try:
        return writer.source.read().tasks
    except BucketError:
        return {}
