"""The commit that lands a task, and finding it again."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from contextlib import suppress

from ..git.base import SPEC_TRAILER, TASK_TRAILER, Base
from ..git.copies import SetupError
from ..git.host import Host
from ..git.transfer import Leak
from ..git.worktree import Worktree, has_commit_hooks
from ..model.job import Assignment
from ..model.results import Landed
from ..model.state import TaskState
from ..model.task import Task
from ..system.git import GitError
from ..system.text import one_line, tail

OPENINGS = ("Merge ", "chore: merge ")
"""A commit-msg hook either exempts merges or wants a conventional subject."""


def already_landed(task: Task, state: TaskState, base: Base) -> Landed | None:
    """Git is the truth: a task that has landed is not run again, unless its id now names a different spec."""
    landing = base.landings().get(task.id)
    if not landing or landing.commit == state.superseded or (landing.digest and not task.has_digest(landing.digest)):
        return None
    reason = f"it had already landed as {landing.commit[:10]}; `bucket retry {shlex.quote(task.id)}` runs it again"
    return Landed(reason, landing.commit, closing_note(base, landing.commit))


def closing_note(base: Base, commit: str) -> str:
    return f"Landed by Bucket on {base.name} as {commit[:10]}."


def merge_commit(
    host: Host, base: Base, worktree: Callable[[], Worktree], assignment: Assignment, parent: str, tree: str
) -> str:
    """Only a repository with commit hooks pays for a worktree and a real `git merge`."""
    task, attempt = assignment.task, assignment.state.attempt
    message = f"branch '{assignment.branch}'\n\n{one_line(task.title)}\n\n{TASK_TRAILER}: {task.id}\n"
    if assignment.policy.names_spec:
        message += f"{SPEC_TRAILER}: {attempt.spec}\n"
    if not has_commit_hooks(host):
        return host.git.commit_tree(tree, [parent, attempt.tip], OPENINGS[0] + message, base.timeout)
    place = worktree()
    for opening in OPENINGS:
        place.switch(parent)
        with suppress(SetupError):  # it is here for the hooks' sake, and verify finds who broke it
            place.set_up(host.config.setup)
        place.clean = False
        result = place.committing("merge", "-q", "--no-ff", "--no-log", "-m", opening + message, attempt.tip)
        if not result.code:
            return _brought_back(place, [parent, attempt.tip])
    raise GitError(f"the merge commit was rejected: {host.shown(tail(result.output))}")


def _brought_back(place: Worktree, parents: list[str]) -> str:
    try:
        place.bring_back(place.head(), parents)
    except Leak as leak:
        raise GitError(f"the merge commit cannot land, because {leak}") from None
    return place.head()
