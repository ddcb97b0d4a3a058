"""What the executors share beyond `request.run`."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from bucket_core import BucketError, Config, Finding, run_helper

Json = dict[str, Any]


def json_lines(on_event: Callable[[Json], bool | None]) -> Callable[[str], bool | None]:
    """An `on_line` for agents that print one JSON object a line. Any other line is only logged."""

    def on_line(line: str) -> bool | None:
        try:
            event = json.loads(line) if line.startswith("{") else None
        except (ValueError, RecursionError):
            return None
        return on_event(event) if event else None

    return on_line


def installed(argv: Sequence[str], fix: str) -> Finding:
    """A relative path is looked up in each worktree, so it cannot be checked here."""
    found = ("/" in argv[0] and not argv[0].startswith("/")) or bool(shutil.which(argv[0]))
    return Finding(found, f"`{argv[0]}` is {'installed' if found else 'not installed, or not on the PATH'}", fix)


@dataclass(frozen=True)
class Account:
    """How an agent's CLI is paid for. A metered key in the environment would silently win over a subscription."""

    command: tuple[str, ...]
    key: str
    use_key: bool
    status: tuple[str, ...]
    """The arguments with which the CLI exits 0 if it is logged in."""

    @property
    def metered(self) -> bool:
        return bool(os.environ.get(self.key)) and (self.use_key or not _logged_in(self))

    @property
    def env(self) -> dict[str, str | None]:
        return {} if self.metered else {self.key: None}

    def findings(self, config: Config, thorough: bool, install: str, log_in: str) -> list[Finding]:
        if config.wrap or config.workers:  # it runs elsewhere
            return []
        name, findings = self.command[0], [installed(self.command, install)]
        if self.metered:
            findings.append(Finding(True, f"{name} uses {self.key}, so this run is billed by the token", announce=True))
        elif thorough and findings[0].ok:
            findings.append(
                Finding(_logged_in(self), f"{name} is {'' if _logged_in(self) else 'not '}logged in", log_in)
            )
        return findings


@cache
def _logged_in(account: Account) -> bool:
    env = {name: value for name, value in os.environ.items() if name != account.key}
    try:
        done = run_helper([*account.command, *account.status], timeout=30, env=env)
    except BucketError:
        return False
    return done.returncode == 0
