"""The environment in which agents, setup, verify and hooks run, and their confinement."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import BinaryIO

from ..model.agent import Command, Completed
from ..model.config import Config
from ..project.blame import Returns, blaming
from ..system import orphans
from ..system.files import private_dir
from ..system.git import LOCATION_VARIABLES
from ..system.logs import Kind, Record, open_phase, write_record
from ..system.process import Watch, run_process
from ..system.text import safe_name
from .host import Host

PROLOGUE = "read -r _\nexec 2>&1\n"
"""The line starts once its input is closed, by when its process has been branded."""


def log_path(config: Config, task_id: str) -> Path:
    return config.state_dir / "logs" / f"{safe_name(task_id)}.log"


class Shell:
    def __init__(
        self, host: Host, cwd: Path, home: Path, slot: int = 1, after_each: Callable[[], None] = lambda: None
    ) -> None:
        self.host, self.cwd, self.home, self.slot, self.after_each = host, cwd, home, slot, after_each
        self.scratch = private_dir(home / "scratch")
        self.log: BinaryIO | None = None

    @cached_property
    def env(self) -> dict[str, str | None]:
        project = self.host.project
        env: dict[str, str | None] = {**os.environ, **dict.fromkeys(LOCATION_VARIABLES), **self.host.push_block}
        places = {"config": project.config, "cwd": self.cwd, "scratch": self.scratch}
        for added in reversed(project.plugins.collect("bucket_environment", Returns(Mapping), **places)):
            env |= added
        fixed = {"PWD": str(self.cwd), "OLDPWD": None, "GIT_EDITOR": "true", "GIT_TERMINAL_PROMPT": "0"}
        return env | fixed | {"BUCKET_SLOT": str(self.slot)}

    @contextmanager
    def logging(self, name: str, title: str, attempt: int = 0) -> Iterator[None]:
        """Send the output of commands to the log of this name."""
        with open_phase(log_path(self.host.config, name), title, attempt) as self.log:
            try:
                yield
            finally:
                self.log = None

    def record(self, kind: Kind, text: str = "") -> int:
        """Add a record of Bucket's own to the log. Returns its size."""
        return write_record(self.log, Record(kind, self.host.shown(text))) if self.log else 0

    def watch(self, timeout: float) -> Watch:
        return Watch(
            timeout,
            self.host.control.aborting,
            log=self.log,
            mask=self.host.secrets.redact,
            on_start=partial(orphans.remember, self.host.config.state_dir, self.home.name),
            own_folder=None if self.cwd == self.host.config.root else self.cwd,
        )

    def run(
        self,
        argv: Sequence[str],
        watch: Watch,
        stdin: str = "",
        env: Mapping[str, str | None] | None = None,
        state: Sequence[Path] = (),
    ) -> Completed:
        """Secrets are masked in what it returns, before anyone can cut one in two."""
        project = self.host.project
        command = Command([*self._wrapper, *argv], self.cwd, self.variables(env or {}), self.scratch, state)
        with ExitStack() as afterwards:
            afterwards.callback(self.after_each)
            if project.confined:
                confined = project.ask("sandbox", "bucket_confine", Returns(AbstractContextManager), command=command)
                with blaming("bucket_confine", project.seats["sandbox"]):
                    command = afterwards.enter_context(confined)
            done = run_process(command.argv, command.cwd, command.env, stdin, watch, self.host.mark)
        redact = self.host.secrets.redact
        return Completed(done.code, redact(done.stdout), redact(done.stderr), done.timed_out)

    def variables(self, changes: Mapping[str, str | None]) -> dict[str, str]:
        return {name: value for name, value in {**self.env, **changes}.items() if value is not None}

    def line(self, line: str, task_id: str = "", script: str = "", timeout: float | None = None) -> Completed:
        """Run a line of `setup` or `verify`, or a script in its place. All of its output is in `stdout`."""
        config = self.host.config
        self.record("command", line)
        watch = self.watch(min(filter(None, [timeout, config.verify_timeout or config.timeout])))
        done = self.run(["/bin/sh", "-c", PROLOGUE + (script or line)], watch, env={"BUCKET_TASK_ID": task_id or None})
        output = f"{done.stdout}{done.stderr}\n{done.timed_out}".strip()
        if done.code or done.timed_out:
            self.record("failure", done.timed_out or f"exit code {done.code}")
        return replace(done, code=done.code or int(bool(done.timed_out)), stdout=output, stderr="")

    @cached_property
    def _wrapper(self) -> list[str]:
        words = self.host.config.wrap
        for name, path in {"worktree": self.cwd, "git_dir": self.host.git_dir, "scratch": self.scratch}.items():
            words = [word.replace(f"{{{name}}}", str(path)) for word in words]
        return words
