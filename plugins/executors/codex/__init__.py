"""OpenAI's Codex CLI, through `codex exec`."""

from __future__ import annotations

import json
import os
import tomllib
from pathlib import Path

from bucket_core import AgentRequest, AgentResult, Argv, Config, Finding, Meters, Table, Trial, hookimpl

from ...caches import CACHES, own_cache
from ..common import Account, Json, Resumable, json_lines, read_json, scratch_file
from .stream import Stream
from .usage import Usage

HEADLESS = ["exec", "--json", "--skip-git-repo-check", "-c", "approval_policy=never"]
NO_LOGIN_SHELL = ["-c", "allow_login_shell=false"]
"""The user's profile would replace the `PATH` that leads to the worktree's own environment."""
SANDBOX_FLAGS = ("-s", "--sandbox", "--dangerously-bypass", "sandbox_mode")
APPROVAL = "default_tools_approval_mode"
KEY = "CODEX_API_KEY"
LONGEST_PROMPT = 1_000_000
"""Codex refuses more than 1,048,576 characters."""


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
    settings = config.table(Settings)
    chooses_provider = any(word.startswith(("--oss", "model_provider", "-p", "--profile")) for word in settings.args)
    needs_login = not chooses_provider and _own_settings().get("model_provider", "openai") == "openai"
    metered = "a stored API key" if needs_login and read_json(_home() / "auth.json").get("OPENAI_API_KEY") else ""
    install = "npm install -g @openai/codex"
    return settings.account.findings(config, thorough and needs_login, install, "codex login", metered)


@hookimpl
def bucket_meters(config: Config) -> Meters:
    """Its session files are the only place where it counts as it works."""
    return Meters(tokens=not config.wrap and "--ephemeral" not in config.table(Settings).args)


@hookimpl
def bucket_agent_trials(config: Config) -> list[Trial]:
    return [Trial([*config.table(Settings).command, "--version"], [_home()])]


def _home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


def _own_settings() -> Json:
    try:
        return tomllib.loads((_home() / "config.toml").read_text("utf-8"))
    except (OSError, ValueError):  # Codex says what is wrong with it
        return {}


def _trust(config: Config, request: AgentRequest, own: Json) -> list[str]:
    """Codex reads a project's `.codex` folder only where the user trusts it, and a worktree is the same project."""
    level = own.get("projects", {}).get(str(config.root), {}).get("trust_level")
    return ["-c", f"projects={{{json.dumps(str(request.cwd))}={{trust_level={json.dumps(level)}}}}}"] if level else []


def _mcp_approvals(own: Json) -> list[str]:
    """Otherwise most tools of the user's servers would need a person. A mode that the user has set stands."""
    argv = []
    for name, server in own.get("mcp_servers", {}).items():
        if APPROVAL not in server and "." not in name:
            argv += ["-c", f"mcp_servers.{name}.{APPROVAL}=approve"]
    return argv


def _sandbox_mode(config: Config, own: Json) -> str:
    """Empty if the user's arguments choose one. Codex's default is read-only."""
    if any(word.startswith(SANDBOX_FLAGS) for word in config.table(Settings).args):
        return ""
    # Its own cannot start inside Bucket's as root, and would add nothing there.
    if config.sandbox == "bubblewrap" or own.get("sandbox_mode") == "danger-full-access":
        return "danger-full-access"
    return "workspace-write"


def _confinement(config: Config, request: AgentRequest, own: Json) -> tuple[list[str], dict[str, str]]:
    """The arguments and variables with which tests and commits work in Codex's own sandbox."""
    mode = _sandbox_mode(config, own)
    argv = ["-s", mode] if mode else []
    if mode == "danger-full-access":
        return argv, {}
    if "network_access" not in own.get("sandbox_workspace_write", {}):  # without it there is no loopback either
        argv += ["-c", "sandbox_workspace_write.network_access=true"]
    # A git folder is read-only unless it is named. The user's own is not.
    has_own_git = request.cwd != config.root and (request.cwd / ".git").is_dir()
    writable = [request.scratch, request.cwd / ".git"] if has_own_git else [request.scratch]
    argv += [f"--add-dir={folder}" for folder in writable]
    return argv, {name: own_cache(request.scratch, name) for name in CACHES}


@hookimpl
def bucket_execute(config: Config, request: AgentRequest) -> AgentResult:
    settings, prompt, own, earlier = config.table(Settings), request.prompt, _own_settings(), Resumable.of(request)
    if len(prompt) > LONGEST_PROMPT:
        file = scratch_file(request, "prompt.md", prompt)
        prompt = f"Your instructions are in {file}. Read all of that file, then follow it."
    confinement, caches = _confinement(config, request, own)
    argv = [*settings.command, *HEADLESS, *NO_LOGIN_SHELL, *confinement, *_mcp_approvals(own)]
    argv += [*settings.args, *_trust(config, request, own)]
    if request.model:
        argv.append(f"--model={request.model}")
    if request.schema and not config.wrap:  # a container may not have the file
        argv.append(f"--output-schema={scratch_file(request, 'reply.json', json.dumps(request.schema))}")
    argv += ["resume", earlier.id, "-"] if earlier.id else ["-"]
    stream, env = Stream(request, earlier, Usage(_home(), earlier.id)), {**caches, **settings.account.env}
    done = request.run(argv, stdin=prompt, env=env, on_line=json_lines(stream.read), poll=stream.poll, state=[_home()])
    return stream.result(done)
