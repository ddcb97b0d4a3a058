"""Arguments, as people pass them."""

from __future__ import annotations

from collections.abc import Iterable

Names = str | int | Iterable[str | int]
"""One name, or several."""


def as_list(names: Names) -> list[str]:
    return [str(names)] if isinstance(names, str | int) else [str(name) for name in names]
