"""OpenAI's Codex CLI, through `codex exec`."""

from __future__ import annotations

import json
import os
import re
import tomllib
from datetime import datetime, timedelta
from pathlib import Path

from bucket_core import AgentRequest, AgentResult, Argv, Config, Failure, Finding, Table, Trial, hookimpl

from .common import Account, Json, json_lines

HEADLESS = ["exec", "--json", "--skip-git-repo-check", "-c", "approval_policy=never"]
SANDBOX_FLAGS = ("-s", "--sandbox", "--dangerously-bypass")
KEY = "CODEX_API_KEY"
LONGEST_PROMPT = 1_000_000
"""Codex refuses more than 1,048,576 characters."""
# `turn.failed` has no status field, so its message is all that there is to go by.
FAILURES = {
    r"status:? 40[13]\b|log out and sign in|token (has )?expired|quota exceeded": Failure.LOGIN,
    r"status:? (429|529)\b|usage limit": Failure.LIMIT,
}


class Settings(Table):
    command: Argv = ["codex"]
    args: Argv = []
    use_api_key: bool = False

    @property
    def account(self) -> Account:
        return Account(tuple(self.command), KEY, self.use_api_key, ("login", "status"))


@hookimpl
def bucket_config_tables() -> dict[str, type[Table]]:
    return {"codex": Settings}


@hookimpl
def bucket_check(config: Config, thorough: bool) -> list[Finding]:
    return config.table(Settings).account.findings(
        config, thorough, "npm install -g @openai/codex", "codex login (a model provider of your own needs none)"
    )


@hookimpl
def bucket_agent_trials(config: Config) -> list[Trial]:
    return [Trial([*config.table(Settings).command, "--version"], _state())]


def _state() -> list[Path]:
    return [Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")]


def _writable(config: Config, request: AgentRequest) -> list[Path]:
    """Codex's own sandbox keeps a git folder read-only unless it is named. The user's own is not."""
    has_own_git = request.cwd != config.root and (request.cwd / ".git").is_dir()
    return [request.scratch, request.cwd / ".git"] if has_own_git else [request.scratch]


def _trust(config: Config, request: AgentRequest) -> list[str]:
    """Codex reads a project's `.codex` folder only where the user trusts it, and a worktree is the same project."""
    try:
        projects = tomllib.loads((_state()[0] / "config.toml").read_text("utf-8")).get("projects", {})
    except (OSError, ValueError):  # Codex says what is wrong with it
        return []
    level = projects.get(str(config.root), {}).get("trust_level")
    return ["-c", f"projects={{{json.dumps(str(request.cwd))}={{trust_level={json.dumps(level)}}}}}"] if level else []


@hookimpl
def bucket_execute(config: Config, request: AgentRequest) -> AgentResult:
    settings, prompt = config.table(Settings), request.prompt
    if len(prompt) > LONGEST_PROMPT:
        (file := request.scratch / "prompt.md").unlink(missing_ok=True)
        file.write_text(prompt, encoding="utf-8", errors="replace")
        prompt = f"Your instructions are in {file}. Read all of that file, then follow it."
    argv = [*settings.command, *HEADLESS, *settings.args, *([f"--model={request.model}"] if request.model else [])]
    if not any(word.startswith(SANDBOX_FLAGS) for word in settings.args):  # its default is read-only
        argv += ["-s", "workspace-write"]
    argv += _trust(config, request)
    argv += [f"--add-dir={folder}" for folder in _writable(config, request)]
    final, replies = Json(), [""]

    def read(event: Json) -> bool:
        item = event.get("item", {})
        if item.get("type") == "agent_message":
            replies[0] = item["text"]
        request.report(item.get("command") or item.get("text") or "")
        if event.get("type") in ("turn.completed", "turn.failed"):
            final.update(event)
        return bool(final)

    done = request.run([*argv, "-"], stdin=prompt, env=settings.account.env, on_line=json_lines(read), state=_state())
    if usage := final.get("usage"):
        return AgentResult(ok=True, text=replies[0], tokens=usage["input_tokens"] + usage["output_tokens"])
    if not final:
        return done.failure("codex")
    message = final["error"]["message"]
    failure = next((kind for pattern, kind in FAILURES.items() if re.search(pattern, message, re.I)), Failure.ERROR)
    return AgentResult(ok=False, text=message, failure=failure, resets_at=reset_time(message, datetime.now()))


def reset_time(message: str, now: datetime) -> float | None:
    """Codex gives the local time to the minute, and the date too when it is not today."""
    if not (found := re.search(r"again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)", message)):
        return None
    day = f"{found[1]} {found[2]}" if found[1] else f"{now:%b %d %Y}"
    return (datetime.strptime(f"{day} {found[3]}", "%b %d %Y %I:%M %p") + timedelta(minutes=1)).timestamp()
