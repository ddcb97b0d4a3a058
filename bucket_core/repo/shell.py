"""The environment in which agents, setup and verify run, and their confinement."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import BinaryIO

from ..agent import Command, Completed
from ..system import orphans
from ..system.files import private_dir
from ..system.process import Watch, run_process
from .git import LOCATION_VARIABLES
from .site import Site

NOWHERE = "/bucket-does-not-let-agents-push/"


def push_block(settings: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Git config that sends pushes nowhere. Git ignores `pushInsteadOf` for a remote that has a `pushurl`."""
    rules = {"url": "pushInsteadOf", "pushurl": "insteadOf"}
    remotes = [(key.rpartition(".")[2], url) for key, url in settings if key.startswith("remote.") and url]
    return [(f"url.{NOWHERE}.{rules[kind]}", url) for kind, url in remotes if kind in rules]


def git_environment(settings: list[tuple[str, str]]) -> dict[str, str]:
    """Variables that add these settings to any that the environment already passes to git."""
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    env = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for index, (key, value) in enumerate(settings, first):
        env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return env


class Shell:
    def __init__(self, site: Site, cwd: Path, home: Path, git_env: Mapping[str, str]) -> None:
        self.site, self.cwd, self.home, self.git_env = site, cwd, home, git_env
        self.scratch = private_dir(home / "scratch")
        self.log: BinaryIO | None = None

    @cached_property
    def env(self) -> dict[str, str | None]:
        project = self.site.project
        env: dict[str, str | None] = {**os.environ, **dict.fromkeys(LOCATION_VARIABLES), **self.git_env}
        places = {"config": project.config, "cwd": self.cwd, "scratch": self.scratch}
        for added in reversed(list(project.plugins.collect("bucket_environment", Mapping, **places))):
            env |= added
        return env | {"PWD": str(self.cwd), "GIT_EDITOR": "true", "GIT_TERMINAL_PROMPT": "0"}

    def watch(self, timeout: float) -> Watch:
        return Watch(
            timeout,
            self.site.abort,
            log=self.log,
            on_start=partial(orphans.remember, self.site.config.state_dir, self.home.name),
        )

    def run(
        self,
        argv: Sequence[str],
        watch: Watch,
        stdin: str = "",
        env: Mapping[str, str | None] | None = None,
        state: Sequence[Path] = (),
    ) -> Completed:
        project = self.site.project
        variables = {name: value for name, value in {**self.env, **(env or {})}.items() if value is not None}
        command = Command([*self._wrapper, *argv], self.cwd, variables, self.scratch, state)
        confined: AbstractContextManager[Command] = nullcontext(command)
        if "sandbox" in project.seats:
            confined = project.ask("sandbox", "bucket_confine", AbstractContextManager, command=command)
        with confined as command:
            return run_process(command, stdin, watch, self.site.mark)

    def line(self, line: str, task_id: str = "") -> Completed:
        """Run a line of `setup` or `verify`. Its output, from both streams, is in `stdout`."""
        config = self.site.config
        if self.log:
            self.log.write(f"$ {line}\n".encode())
        watch = self.watch(config.verify_timeout or config.timeout)
        done = self.run(["/bin/sh", "-c", f"exec 2>&1\n{line}"], watch, env={"BUCKET_TASK_ID": task_id or None})
        output = self.site.secrets.redact(f"{done.stdout}{done.stderr}\n{done.timed_out}".strip())
        return replace(done, code=done.code or int(bool(done.timed_out)), stdout=output, stderr="")

    @cached_property
    def _wrapper(self) -> list[str]:
        config = self.site.config
        words = config.wrap
        for name, path in {"worktree": self.cwd, "git_dir": config.state_dir.parent, "scratch": self.scratch}.items():
            words = [word.replace(f"{{{name}}}", str(path)) for word in words]
        return words
