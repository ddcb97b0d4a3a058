"""What the executors share beyond `request.run`."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from bucket_core import AgentRequest, BucketError, Config, Failure, Finding, run_helper

Json = dict[str, Any]
LONGEST_KEPT = 2**16
TELLING_ARGUMENTS = ("command", "file_path", "filePath", "notebook_path", "pattern", "url", "query", "prompt")
WORDS = {
    Failure.LIMIT: (
        r"(?:rate|usage|spending)[ _-]?limit|too many requests|quota|spend cap|out of credits|credit balance|"
        r"insufficient (?:credits|balance|funds)|resource.exhausted|payment required"
    ),
    Failure.LOGIN: r"authenticat|unauthori[sz]ed|api.key|log out and sign in|token (?:has )?expired|upgrade to plus",
    Failure.OUTAGE: (
        r"overloaded|at capacity|high demand|server.error|api_error|service unavailable|bad gateway|gateway time|"
        r"stream disconnected|waiting for network|(?:cannot|unable to) connect|fetch failed|error sending request|"
        r"connection (?:failed|refused|reset|error|closed)|\bE(?:CONN|NOTFOUND|TIMEDOUT|AI_AGAIN)|request timed out"
    ),
}


def failure_for_status(status: int | None, message: str = "") -> Failure | None:
    if status == 403 and re.search(r"\bmodel\b", message):  # the login is good for other models
        return Failure.ERROR
    if status in (401, 403):
        return Failure.LOGIN
    if status in (402, 429):
        return Failure.LIMIT
    return Failure.OUTAGE if status and (status == 408 or 500 <= status < 600) else None


def failure_in(message: str) -> Failure | None:
    """For an agent that gives only the words of an API's error. Never for what a model or a tool has printed."""
    status = re.search(r"\bstatus(?: code)?:? (\d{3})\b", message, re.I)
    by_words = (failure for failure, words in WORDS.items() if re.search(words, message, re.I))
    return failure_for_status(int(status[1]) if status else None, message) or next(by_words, None)


def with_more(said: str, more: str) -> str:
    """What an agent has said so far, as far as that is kept."""
    return f"{said}\n\n{more}"[-LONGEST_KEPT:] if more else said


def tool_call(name: str, arguments: object) -> str:
    """For a log: the tool, and the argument that says most about this use of it."""
    given = arguments if isinstance(arguments, dict) else {}
    telling = next((given[key] for key in TELLING_ARGUMENTS if given.get(key)), None)
    return f"{name} {telling or (json.dumps(given, ensure_ascii=False) if given else '')}".strip()


def text_in(content: object) -> str:
    """A tool's result is text, or a list of blocks of which some are text."""
    if isinstance(content, list):
        return "\n".join(block["text"] for block in content if isinstance(block, dict) and block.get("text"))
    return content if isinstance(content, str) else ""


class Resumable(NamedTuple):
    """A session with what it has used so far. Agents count that over all the calls of a session."""

    id: str = ""
    cost: float | None = None
    tokens: int | None = None

    @classmethod
    def of(cls, request: AgentRequest) -> Resumable:
        return cls(*json.loads(request.session or "[]"))

    def encoded(self) -> str | None:
        return json.dumps(self) if self.id else None

    def since(self, earlier: Resumable) -> Resumable:
        """A total that has fallen was started afresh."""
        cost, tokens = self.cost, self.tokens
        if (tokens or 0) < (earlier.tokens or 0):
            return self
        return Resumable(
            self.id, cost and max(0, cost - (earlier.cost or 0)), tokens and tokens - (earlier.tokens or 0)
        )


def read_json(file: Path) -> Json:
    """An agent's own settings. If they are broken, the agent says so."""
    try:
        settings = json.loads(file.read_bytes())
    except (OSError, ValueError):
        return {}
    return settings if isinstance(settings, dict) else {}


def scratch_file(request: AgentRequest, name: str, text: str) -> Path:
    (file := request.scratch / name).unlink(missing_ok=True)  # an agent may have left a link there
    file.write_text(text, encoding="utf-8", errors="replace")
    return file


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
    has_other_login: bool = False
    """One that the CLI does not see until it is run."""

    @property
    def metered(self) -> bool:
        return bool(os.environ.get(self.key)) and (self.use_key or not self.is_logged_in)

    @property
    def is_logged_in(self) -> bool:
        return self.has_other_login or _logged_in(self)

    @property
    def env(self) -> dict[str, str | None]:
        return {} if self.metered else {self.key: None}

    def findings(self, config: Config, thorough: bool, install: str, log_in: str, other_meter: str) -> list[Finding]:
        """`other_meter` names anything but the key that makes it bill by the token."""
        if config.wrap or config.workers:  # it runs elsewhere
            return []
        name, findings = self.command[0], [installed(self.command, install)]
        if meter := other_meter or (self.key if self.metered else ""):
            findings.append(Finding(True, f"{name} uses {meter}, so this run is billed by the token", announce=True))
        elif thorough and findings[0].ok:
            findings.append(
                Finding(self.is_logged_in, f"{name} is {'' if self.is_logged_in else 'not '}logged in", log_in)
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
