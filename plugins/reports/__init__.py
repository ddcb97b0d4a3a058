"""The report as terminal text, Markdown or one self-contained HTML page."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from bucket_core import hookimpl

if TYPE_CHECKING:
    from bucket_core import Report


@hookimpl
def bucket_render_report(report: Report, format: str) -> str | None:
    if format not in ("text", "markdown", "html"):
        return None
    return str(import_module(f".{format}", __name__).render(report))
