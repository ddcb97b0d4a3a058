"""The whole contract between Bucket and its plugins.

Hooks marked "source", "executor", "forge", "sandbox" or "workers" go only to the one plugin in that
seat. Bucket never falls through to another. An implementation may leave out arguments that it does not use.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from contextlib import AbstractContextManager
    from pathlib import Path

    import click
    from pydantic import BaseModel

    from .agent import AgentRequest, AgentResult, Command
    from .backlog.spec import Spec
    from .engine.job import Workers
    from .engine.report import Report
    from .events import Event
    from .forge import Proposal, PullState
    from .model import Finding, Gap, Problem, Task, TaskUpdate
    from .project.config import Config

hookspec = pluggy.HookspecMarker("bucket")
hookimpl = pluggy.HookimplMarker("bucket")


@hookspec(firstresult=True)
def bucket_list_tasks(config: Config) -> Sequence[Task | Problem] | None:
    """Source. List the tasks; bodies and closed tasks may be left out. Raise if the source cannot be read."""


@hookspec(firstresult=True)
def bucket_view_task(config: Config, task_id: str) -> Task | None:
    """Source. Read one task afresh, with its body. `None` means that it does not exist."""


@hookspec(firstresult=True)
def bucket_close_task(config: Config, task: Task, note: str) -> bool | None:
    """Source. Mark the task done and return `True`. After a crash it may be called a second time."""


@hookspec(firstresult=True)
def bucket_update_task(config: Config, task: Task, update: TaskUpdate) -> bool | None:
    """Source, optional. Apply the update and return `True`. Without this hook the journal keeps such state."""


@hookspec(firstresult=True)
def bucket_create_task(config: Config, task: Task) -> Task | None:
    """Source, optional. Add a task and return it as stored. `task.id` is only a suggestion."""


@hookspec(firstresult=True)
def bucket_task_paths(config: Config) -> list[str] | None:
    """Source, optional. Globs for the files in the repository that hold tasks. Agents may not change those."""


@hookspec(firstresult=True)
def bucket_execute(config: Config, request: AgentRequest) -> AgentResult | None:
    """Executor. Run one agent call to its end. Called from several threads at once."""


@hookspec
def bucket_verify_commands(config: Config, task: Task) -> list[str] | None:
    """Add shell lines that must pass. To check the base, Bucket also asks with a task whose id is `base`."""


@hookspec
def bucket_readiness(config: Config, task: Task, spec: Spec, exists: Callable[[str], bool]) -> list[Gap] | None:
    """Add gaps to the built-in checks. Change nothing. `exists` looks in the commit that the task starts from."""


@hookspec
def bucket_prompt(config: Config, role: str, task: Task) -> str | None:
    """Add a paragraph to a prompt."""


@hookspec
def bucket_environment(config: Config, cwd: Path, scratch: Path) -> Mapping[str, str | None] | None:
    """Set variables for agents, setup and verify. Called once per worktree and run. `None` removes a variable."""


@hookspec
def bucket_event(event: Event) -> None:
    """Hear of everything that happens. Events come one at a time, and raising harms nothing else."""


@hookspec
def bucket_defaults(root: Path) -> dict[str, Any] | None:
    """Presets only. Settings worked out from the files in `root`. They override the preset's own TOML."""


@hookspec
def bucket_config_tables() -> dict[str, type[BaseModel]] | None:
    """Claim tables of `bucket.toml`, each with the model that checks it. Read one with `config.table(Model)`."""


@hookspec
def bucket_commands() -> list[click.Command] | None:
    """Add subcommands to `bucket`. Built-in names win."""


@hookspec
def bucket_check(config: Config, thorough: bool) -> list[Finding] | None:
    """Check health. `doctor` is thorough. Before its first agent a run is not, and halts on a bad finding."""


@hookspec(firstresult=True)
def bucket_render_report(report: Report, format: str) -> str | None:
    """Render a report. `None` leaves a format to other plugins."""


@hookspec(firstresult=True)
def bucket_published_commit(config: Config, branch: str) -> str | None:
    """Forge. The commit that the remote is known to have for a branch, without using the network."""


@hookspec(firstresult=True)
def bucket_publish_pull(config: Config, proposal: Proposal) -> str | None:
    """Forge. Push, open or update the pull request, and return its URL. Repeating it must not open a second."""


@hookspec(firstresult=True)
def bucket_pull_state(config: Config, url: str) -> PullState | None:
    """Forge. Whether a pull request is open, merged or closed."""


@hookspec(firstresult=True)
def bucket_pull_feedback(config: Config, url: str) -> str | None:
    """Forge. What trusted reviewers and red checks say about a pull request."""


@hookspec(firstresult=True)
def bucket_confine(config: Config, command: Command) -> AbstractContextManager[Command] | None:
    """Sandbox. A context that yields the confined command, and is left once that has ended. Raise if it cannot."""


@hookspec(firstresult=True)
def bucket_workers(config: Config, emit: Callable[[Event], None]) -> Workers | None:
    """Workers. Where the phases of an attempt run, in place of this machine's worktrees."""
