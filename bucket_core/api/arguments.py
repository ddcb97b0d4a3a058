"""Arguments, as people pass them."""

from __future__ import annotations

from collections.abc import Iterable

from ..model.task import Task

Name = str | int | Task
Names = Name | Iterable[Name] | None
"""One, or several."""


def as_text(name: Name) -> str:
    return name.id if isinstance(name, Task) else str(name)


def as_list(names: Names) -> list[str]:
    return [as_text(names)] if isinstance(names, Name) else [as_text(name) for name in names or ()]
