"""Setting a project up."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from ..model.setup import Setup
from ..project import scaffold
from ..project.blame import Returns
from ..project.detect import detect_agent, executor_advice
from ..project.load import installed_plugins, open_project
from ..project.locate import CONFIG, locate
from ..project.presets import shipped
from ..system.errors import BucketError
from ..system.files import write_new
from ..system.text import safe_name
from .arguments import Names, as_list


def init_project(
    start: str | os.PathLike[str] | None = None,
    *,
    presets: Names = (),
    executor: str | None = None,
    say: Callable[[str], None] = lambda _: None,
    **options: Any,
) -> list[Path]:
    """Write `bucket.toml` from what the repository holds, and return the files written. Nothing is overwritten.

    `options` are those that plugins add to `bucket init`. `say` is told what the user must still do.
    """
    root, git_dir = locate(start)
    plugins = installed_plugins(root)
    added: list[click.Option] = plugins.gather("bucket_init_options", click.Option)
    defaults = click.Command("init", params=list(added)).make_context("init", []).params
    if unknown := options.keys() - defaults.keys():
        raise BucketError(f"no plugin adds the option `{min(unknown)}` to `init`")

    def fault_with(more: dict[str, Any]) -> str:
        from ..run.doctor import first_fault

        return first_fault(open_project(root, **setup.settings | more))

    setup = Setup(root, defaults | options, say, fault_with)
    if (root / CONFIG).exists() or not git_dir:
        plugins.collect("bucket_init", Returns(), setup=setup)
        if not setup.written and not (root / CONFIG).exists():
            raise BucketError(f"{root} is not in a git repository. Run `git init` first.")
        return setup.written
    agent = detect_agent(plugins, executor)
    setup.settings = scaffold.first_settings(root, as_list(presets), agent, chosen=bool(executor))
    project = open_project(root, **setup.settings)
    setup.config = project.config
    project.plugins.collect("bucket_init", Returns(), setup=setup)
    scaffold.write_config(root, setup.settings)
    if agent and agent.advice:
        say(agent.advice)
    if "executor" not in project.seats:
        say(f"No agent was found: {executor_advice(plugins)}.")
    if project.config.verify is None:
        say(f'No tests were found. Add to the top of {CONFIG}: verify = ["your test command"]')
    return [*setup.written, root / CONFIG]


def create_preset(name: str, start: str | os.PathLike[str] | None = None) -> Path:
    """Scaffold a working preset, and return its folder."""
    folder = locate(start)[0] / "presets" / name
    if safe_name(name) != name:
        raise BucketError(f"`{name}` cannot name a preset. Use letters, digits and dashes.")
    if name in shipped():
        raise BucketError(f"`{name}` is a shipped preset. Pick another name, and list both in {CONFIG}.")
    if folder.exists():
        raise BucketError(f"{folder} exists already")
    write_new(folder, scaffold.PRESET)
    return folder
