"""The whole contract between Bucket and its plugins.

Every hook is pluggy's: it takes `wrapper`, `tryfirst` and `trylast`, and an implementation may leave arguments out.
Plugins are called newest first: those handed to `open_project`, then presets, then installed ones.

A hook marked "Source", "Executor", "Forge", "Sandbox" or "Workers" goes only to the one plugin in that seat, inside
any wrappers that others have for it. A hook marked "Collected" goes to every plugin; `None` adds nothing, and a
wrapper gets the list of their answers.

`docs/architecture.md` names the threads. Outside a run, a hook is called in the thread of the command.

An exception, `SystemExit` included, is reported with the name of the plugin that raised it. Where "the task waits", it
uses no attempt and is tried again later, while other tasks go on; the run ends as halted if it still cannot go on.
Raising `Halt`, or returning the wrong type, halts the run. `Unavailable` from a source or an executor is waited out.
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

    from .model.agent import AgentRequest, AgentResult, Command, Meters, Trial
    from .model.change import Change, ChangedFile, Objection
    from .model.config import Config
    from .model.events import Event
    from .model.forge import Proposal, PullState
    from .model.job import Workers
    from .model.report import Report, TaskReport
    from .model.reruns import Reruns
    from .model.setup import KnownAgent, Setup
    from .model.task import Finding, Gap, Problem, Task, TaskUpdate
    from .model.testing import TestRunner
    from .rules.spec import Spec

hookspec = pluggy.HookspecMarker("bucket")
hookimpl = pluggy.HookimplMarker("bucket")


@hookspec(firstresult=True)
def bucket_list_tasks(config: Config) -> Sequence[Task | Problem] | None:
    """Source. List the tasks; bodies and closed tasks may be left out. No two source hooks run at once.

    When: as a command starts, and again and again during a run. Thread: main.
    An error: ends the command. A run that is under way uses the last listing, and halts if the final one fails too.
    """


@hookspec(firstresult=True)
def bucket_view_task(config: Config, task_id: str) -> Task | None:
    """Source. Read one task afresh, with its body. `None` means that it does not exist.

    When: as the task starts, and before it is reviewed, merged, landed and given a new status. Thread: any.
    An error: the task waits.
    """


@hookspec(firstresult=True)
def bucket_close_task(config: Config, task: Task, note: str) -> bool | None:
    """Source. Mark the task done and return `True`. After a crash it may be called a second time.

    When: once the task has landed, or a person has merged its pull request. Thread: records, or main.
    An error: is noted in the report, and the next run closes the task with no agent call.
    """


@hookspec(firstresult=True)
def bucket_update_task(config: Config, task: Task, update: TaskUpdate) -> bool | None:
    """Source, optional. Apply the update and return `True`. Without this hook the journal keeps such state.

    When: a task is defined, found ready, parked, blocked, proposed or reopened. Thread: any.
    An error: the task waits, and the write is tried again.
    """


@hookspec(firstresult=True)
def bucket_create_task(config: Config, task: Task) -> Task | None:
    """Source, optional. Add a task and return it as stored. `task.id` is only a suggestion.

    When: `bucket new`, or `ask` saves tasks. Thread: main. An error: ends the command.
    """


@hookspec(firstresult=True)
def bucket_task_paths(config: Config) -> list[str] | None:
    """Source, optional. Globs, from the top of the repository, for the files that hold tasks.

    When: once, as a command first needs them. Thread: main. An error: ends the command.
    """


@hookspec(firstresult=True)
def bucket_read_task_file(config: Config, path: str, content: bytes) -> Task | Problem | None:
    """Source, optional. The task that this file would be with this content. `None` if it would be none.

    When: another branch is checked out, and the base's file differs. Without this hook, such a task is held back.
    Thread: any. An error: as for `bucket_list_tasks`.
    """


@hookspec(firstresult=True)
def bucket_edit_task_file(config: Config, path: str, content: bytes, update: TaskUpdate) -> bytes | None:
    """Source, optional. This content with the update applied, or `None` if that cannot be done. Write nothing.

    The status `closed/done` closes the task, with `reason` as its note.
    When: for the commit that lands or undoes the task, and in place of any write while another branch is checked
    out. Without this hook, closing takes a commit of its own, and writes wait until the base is checked out.
    Thread: any. An error: the task waits.
    """


@hookspec(firstresult=True)
def bucket_execute(config: Config, request: AgentRequest) -> AgentResult | None:
    """Executor. Run one agent call to its end.

    When: for every agent call. Thread: a slot, so several at once; under `workers`, on the worker.
    An error: counts as a failed call, and uses an attempt. `Unavailable` counts as an outage, and uses none.
    """


@hookspec(firstresult=True)
def bucket_meters(config: Config) -> Meters | None:
    """Executor, optional. Say what it reports as its agent works, so that a run can warn of a cap that cannot hold.

    When: before the first agent, and after a call. Thread: any. An error: halts the run. Without this hook, the warning
    comes after the first call that reports nothing.
    """


@hookspec
def bucket_verify_commands(config: Config, task: Task) -> list[str] | None:
    """Collected. Add shell lines that must pass. To check the base, Bucket also asks with a task whose id is `base`.

    When: as the task starts, and when the base is verified. Thread: any. An error: the task waits.
    """


@hookspec
def bucket_check_change(config: Config, change: Change, reruns: Reruns | None) -> list[Objection] | None:
    """Collected. Object to a task's change. The strictest action wins: `note`, `fix`, `pr`, then `block`.

    When: each time that the change or the spec is new, and when a task is resumed, before any review. Again in the
    merge queue if the merge touches other files than the branch did. Thread: a slot or the queue, on this machine,
    for one task at a time. An error: the task waits, and does not land.

    An implementation that takes `reruns` is instead called once the change has passed verify, for several tasks at
    once, and neither by `bucket land` nor where `ask` builds in place. A wrapper is called both times, and the first
    time its `reruns` is `None`.
    """


@hookspec
def bucket_test_runners() -> list[TestRunner] | None:
    """Collected. The test runners from which verify is to learn the result of each test.

    When: for every verify command. Thread: any, several at once; under `workers`, on the worker too.
    An error: the task waits.
    """


@hookspec
def bucket_readiness(config: Config, task: Task, spec: Spec, exists: Callable[[str], bool]) -> list[Gap] | None:
    """Collected. Add gaps to the built-in checks. `exists` looks in the commit that the task starts from.

    When: each time that the task starts, and for `--dry-run`, so change nothing. Thread: a slot.
    An error: the task waits.
    """


@hookspec
def bucket_prompt(config: Config, role: str, task: Task) -> str | None:
    """Collected. Add a paragraph to a prompt.

    When: before every agent call. Thread: that of `bucket_execute`. An error: the task waits.
    """


@hookspec
def bucket_environment(config: Config, cwd: Path, scratch: Path) -> Mapping[str, str | None] | None:
    """Collected. Set variables for agents, setup and verify. `None` removes a variable, and the first plugin wins.

    When: once per worktree and run. Thread: whichever first runs a command there. An error: the task waits.
    """


@hookspec
def bucket_agent_files(config: Config) -> list[str] | None:
    """Collected. Paths from the top of the repository where agents look for a project's settings.

    Those that the user has not committed are copied into each agent's worktree, and treated as `copy` files are.
    When: for each task, and after each agent call. Thread: any. An error: the task waits.
    """


@hookspec
def bucket_event(event: Event) -> None:
    """Hear of everything that happens, one event at a time and in order. Nothing waits for a listener.

    When: soon after the event. Thread: one for each listener. They run side by side, unless one is a wrapper,
    `tryfirst` or `trylast`: then they take turns, but for any that is more than half a second behind. A listener that
    is still behind 2 seconds after the end misses the remaining progress events, and after 10 all but `RunFinished`.
    An error: is noted once in the report, and harms nothing else.
    """


@hookspec
def bucket_addhooks(pluginmanager: pluggy.PluginManager) -> None:
    """Add hooks of your own with `pluginmanager.add_hookspecs`, and keep `pluginmanager.hook` to call them.

    When: once every plugin is loaded. Thread: main. An error: ends the command.
    """


@hookspec
def bucket_defaults(root: Path) -> dict[str, Any] | None:
    """Presets, and plugins handed to `open_project`. Settings worked out from the files in `root`.

    When: as the plugin loads. They override the preset's own TOML. Thread: main. An error: ends the command.
    """


@hookspec
def bucket_config_tables() -> dict[str, type[BaseModel]] | None:
    """Collected. Claim tables of `bucket.toml`, each with its model; a `RootModel` claims a plain key.

    When: once every plugin is loaded. Read one with `config.table(Model)`. Thread: main. An error: ends the command.
    """


@hookspec
def bucket_commands() -> list[click.Command] | None:
    """Collected. Add subcommands to `bucket`. Built-in names win.

    When: for `--help`, and for a name that is not built in. Thread: main. An error: ends the command, except `--help`.
    """


@hookspec
def bucket_agents() -> list[KnownAgent] | None:
    """Collected. The agents that Bucket can set up by name, the most preferred first.

    When: `init`, `demo` or `ask` chooses an agent. Thread: main. An error: ends the command.
    """


@hookspec
def bucket_init_options() -> list[click.Option] | None:
    """Collected. Add options to `bucket init`. Their values are in `setup.options`.

    When: as `init` reads its arguments. Thread: main. An error: ends the command.
    """


@hookspec
def bucket_init(setup: Setup) -> None:
    """Add to a new project's settings, or write its first files.

    When: in `bucket init`, before `bucket.toml` is written. Thread: main. An error: ends the command.
    """


@hookspec
def bucket_check(config: Config, thorough: bool) -> list[Finding] | None:
    """Collected. Check health.

    When: in `doctor`, which is thorough, and before the first agent of a run, which halts on a bad finding.
    Thread: main. An error: counts as a bad finding.
    """


@hookspec
def bucket_agent_trials(config: Config) -> list[Trial] | None:
    """Collected. For an executor: a command that shows, without calling a model, that its agent can start.

    When: in `doctor` and `init`, which run it in a new worktree as they would the agent. Thread: main.
    An error: counts as a bad finding.
    """


@hookspec(firstresult=True)
def bucket_render_report(report: Report, format: str, diff_of: Callable[[TaskReport], list[ChangedFile]]) -> str | None:
    """Render a report. The first answer wins, and `None` leaves a format to other plugins.

    `diff_of` reads a task's change from git. The format `tasks` is for a terminal, and shows only the tasks, in full.
    When: after a run, and for `bucket report` and `bucket review`. Thread: main.
    An error: ends the command; the journal keeps the report.
    """


@hookspec(firstresult=True)
def bucket_published_commit(config: Config, branch: str) -> str | None:
    """Forge. The commit that the remote is known to have for a branch, without using the network.

    When: a pull request's branch starts, catches up or is published. Thread: any. An error: the task waits.
    """


@hookspec(firstresult=True)
def bucket_publish_pull(config: Config, proposal: Proposal) -> str | None:
    """Forge. Push, open or update the pull request, and return its URL. Repeating it must not open a second.

    When: once it is verified, and for `pr publish`. Thread: forge. An error: it stays local, and the report says why.
    """


@hookspec(firstresult=True)
def bucket_pull_state(config: Config, url: str) -> PullState | None:
    """Forge. Whether a pull request is open, merged or closed.

    When: as a run starts, every minute after that, and for `pr list`. Thread: main.
    An error: is noted in the report, and git alone decides.
    """


@hookspec(firstresult=True)
def bucket_pull_feedback(config: Config, url: str) -> str | None:
    """Forge, optional. What trusted reviewers and red checks say about a pull request.

    When: `pr revise` is given no feedback. Thread: main. An error: ends the command.
    """


@hookspec(firstresult=True)
def bucket_merge_command(config: Config, url: str) -> str | None:
    """Forge, optional. The shell line with which a person merges a pull request. Bucket only shows it.

    When: `pr show`. Thread: main. An error: ends the command.
    """


@hookspec(firstresult=True)
def bucket_confine(config: Config, command: Command) -> AbstractContextManager[Command] | None:
    """Sandbox. A context that yields the confined command, and is left once that has ended.

    When: for every agent, setup and verify command. Thread: any, several at once.
    An error: the command does not run, and the task waits.
    """


@hookspec(firstresult=True)
def bucket_workers(config: Config, emit: Callable[[Event], None]) -> Workers | None:
    """Workers. Where agents and the phases of an attempt run, in place of this machine's worktrees.

    When: once, before the first agent of a run. Thread: main. An error: halts the run.
    """
