"""The environment in which agents, setup and verify run, and their confinement."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import BinaryIO

from ..model.agent import Command, Completed
from ..model.config import Config
from ..project.blame import Returns, blaming
from ..system import orphans
from ..system.files import append_private, private_dir
from ..system.git import LOCATION_VARIABLES
from ..system.process import Watch, run_process
from ..system.text import safe_name
from .host import Host

NOWHERE = "/bucket-does-not-let-agents-push/"


def log_path(config: Config, task_id: str) -> Path:
    return config.state_dir / "logs" / f"{safe_name(task_id)}.log"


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
    def __init__(self, host: Host, cwd: Path, home: Path, git_env: Mapping[str, str]) -> None:
        self.host, self.cwd, self.home, self.git_env = host, cwd, home, git_env
        self.scratch = private_dir(home / "scratch")
        self.log: BinaryIO | None = None

    @cached_property
    def env(self) -> dict[str, str | None]:
        project = self.host.project
        env: dict[str, str | None] = {**os.environ, **dict.fromkeys(LOCATION_VARIABLES), **self.git_env}
        places = {"config": project.config, "cwd": self.cwd, "scratch": self.scratch}
        for added in reversed(project.plugins.collect("bucket_environment", Returns(Mapping), **places)):
            env |= added
        return env | {"PWD": str(self.cwd), "GIT_EDITOR": "true", "GIT_TERMINAL_PROMPT": "0"}

    @contextmanager
    def logging(self, name: str, title: str) -> Iterator[None]:
        """Send the output of commands to the log of this name."""
        path = log_path(self.host.config, name)
        private_dir(path.parent)
        with append_private(path) as self.log:
            self.log.write(f"\n=== {time.strftime('%Y-%m-%d %H:%M:%S')} {title} ===\n".encode())
            try:
                yield
            finally:
                self.log = None

    def watch(self, timeout: float) -> Watch:
        return Watch(
            timeout,
            self.host.control.aborting,
            log=self.log,
            on_start=partial(orphans.remember, self.host.config.state_dir, self.home.name),
        )

    def run(
        self,
        argv: Sequence[str],
        watch: Watch,
        stdin: str = "",
        env: Mapping[str, str | None] | None = None,
        state: Sequence[Path] = (),
    ) -> Completed:
        project = self.host.project
        variables = {name: value for name, value in {**self.env, **(env or {})}.items() if value is not None}
        command = Command([*self._wrapper, *argv], self.cwd, variables, self.scratch, state)
        with ExitStack() as sandbox:
            if "sandbox" in project.seats:
                confined = project.ask("sandbox", "bucket_confine", Returns(AbstractContextManager), command=command)
                with blaming("bucket_confine", project.seats["sandbox"]):
                    command = sandbox.enter_context(confined)
            return Completed(*run_process(command.argv, command.cwd, command.env, stdin, watch, self.host.mark))

    def line(self, line: str, task_id: str = "") -> Completed:
        """Run a line of `setup` or `verify`. Its output, from both streams, is in `stdout`."""
        config = self.host.config
        if self.log:
            self.log.write(f"$ {line}\n".encode())
        watch = self.watch(config.verify_timeout or config.timeout)
        done = self.run(["/bin/sh", "-c", f"exec 2>&1\n{line}"], watch, env={"BUCKET_TASK_ID": task_id or None})
        output = self.host.secrets.redact(f"{done.stdout}{done.stderr}\n{done.timed_out}".strip())
        return replace(done, code=done.code or int(bool(done.timed_out)), stdout=output, stderr="")

    @cached_property
    def _wrapper(self) -> list[str]:
        config = self.host.config
        words = config.wrap
        for name, path in {"worktree": self.cwd, "git_dir": config.state_dir.parent, "scratch": self.scratch}.items():
            words = [word.replace(f"{{{name}}}", str(path)) for word in words]
        return words
