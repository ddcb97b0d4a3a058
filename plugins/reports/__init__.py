"""The report as terminal text, Markdown or one self-contained HTML page."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bucket_core import hookimpl

if TYPE_CHECKING:
    from collections.abc import Callable

    from bucket_core import ChangedFile, Report, TaskReport


@hookimpl
def bucket_render_report(report: Report, format: str, diff_of: Callable[[TaskReport], list[ChangedFile]]) -> str | None:
    if format in ("text", "tasks"):
        from . import text

        return text.render(report) if format == "text" else text.render_tasks(report)
    if format == "markdown":
        from . import markdown

        return markdown.render(report)
    if format == "html":
        from . import html

        return html.render(report, diff_of)
    return None
