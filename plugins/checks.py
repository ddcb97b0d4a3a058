"""The built-in objections to a change. Each class is a plugin of its own."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from bucket_core import hookimpl

if TYPE_CHECKING:
    from bucket_core import Change, Config, Objection

MOST_NAMED = 5


class Protected:
    """Whatever sets an agent's rules is a person's to change."""

    @hookimpl
    def bucket_check_change(self, config: Config, change: Change) -> list[Objection]:
        from bucket_core import Objection, matches

        # A folder in the repository would shadow an installed or shipped preset, so it counts even if absent.
        rules = ["/bucket.toml", *(f"/presets/{name}" for name in config.preset), *config.protected]
        task_files = set(change.task_files)
        touched = [path for path in change.paths if path in task_files or matches(path, rules)]
        if not touched:
            return []
        named = ", ".join(touched[:MOST_NAMED])
        if len(touched) > MOST_NAMED:
            named += f" and {len(touched) - MOST_NAMED} more"
        return [Objection("pr", f"it touches {named}, which only a person may merge", kind="protected")]


class ConflictMarkers:
    @hookimpl
    def bucket_check_change(self, change: Change) -> list[Objection]:
        from bucket_core import Objection

        if not re.search(r"^\+(?:<{7}|>{7})(?: |\r?$)", change.patch, re.M):
            return []
        return [Objection("fix", "conflict markers are left in the changes", kind="conflict-markers")]


class WorktreeLinks:
    """Such a link works for as long as the worktree stands, so verify would pass."""

    @hookimpl
    def bucket_check_change(self, change: Change) -> list[Objection]:
        from bucket_core import Objection

        link = r"120000\n(?:index .*\n)?--- .*\n\+\+\+ (?:b/)?(.*)\n@@.*\n(?:[-\\].*\n)*\+/.*/bucket-\d+(?:/|$)"
        if not (paths := re.findall(link, change.patch, re.M)):
            return []
        return [Objection("fix", f"{paths[0]} links into a worktree. Make it a relative link.", kind="worktree-links")]


class EmptyChange:
    @hookimpl
    def bucket_check_change(self, change: Change) -> list[Objection]:
        from bucket_core import Objection

        if change.paths:
            return []
        said = f" It said:\n{change.summary}" if change.summary else ""
        return [Objection("block", f"the agent changed nothing.{said}", kind="empty-change")]
