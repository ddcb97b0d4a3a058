"""Claude Code, headless, on the user's own login."""

from __future__ import annotations

import json
import os
import shlex
from pathlib import Path

from bucket_core import AgentRequest, AgentResult, Argv, Config, Finding, Meters, Table, Trial, hookimpl

from ..common import Account, Resumable, json_lines, scratch_file
from .login import KEY, TOKEN, TOKEN_FOR_BUCKET, config_dir, metered_login, own_settings
from .stream import Stream

HEADLESS = ["-p", "--output-format", "stream-json", "--verbose", "--permission-mode", "acceptEdits"]
PARTS = '{"type":"stream_event"'
"""Only these events have an answer's output tokens. In the log they would split secrets, past any mask."""
ALLOWED = ["Bash", "Read", "Edit", "Write", "NotebookEdit", "WebFetch", "WebSearch", "Skill"]
"""The user's own `deny` and `ask` rules still come first."""
NEED_A_PERSON = ["AskUserQuestion", "EnterPlanMode", "PushNotification"]
NEED_A_LATER_TURN = ["CronCreate", "CronDelete", "CronList", "Monitor", "RemoteTrigger", "ScheduleWakeup", "Workflow"]
NOT_ITS_JOB = ["Bash(git push:*)", "Bash(gh pr merge:*)", "EnterWorktree", "ExitWorktree"]
OUTER_SESSION = (
    "CLAUDECODE",
    "CLAUDE_PID",
    "CLAUDE_CODE_CHILD_NOTES_DIR",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_MESSAGING_SOCKET",
    "CLAUDE_CODE_MESSAGING_TOKEN",
    "CLAUDE_CODE_SESSION_ATTENDED",
    "CLAUDE_CODE_SESSION_ID",
)


class Settings(Table):
    command: Argv = ["claude"]
    args: Argv = []
    use_api_key: bool = False

    @property
    def account(self) -> Account:
        token = os.environ.get(TOKEN_FOR_BUCKET)
        return Account(tuple(self.command), KEY, self.use_api_key, ("auth", "status"), has_other_login=bool(token))


@hookimpl
def bucket_config_tables() -> dict[str, type[Table]]:
    return {"claude": Settings}


@hookimpl
def bucket_check(config: Config, thorough: bool) -> list[Finding]:
    install, log_in = "npm install -g @anthropic-ai/claude-code", "claude auth login"
    return config.table(Settings).account.findings(config, thorough, install, log_in, metered_login(config.root))


@hookimpl
def bucket_meters() -> Meters:
    return Meters(cost=True, tokens=True)


@hookimpl
def bucket_agent_trials(config: Config) -> list[Trial]:
    return [Trial([*config.table(Settings).command, "--version"], _state())]


def _state() -> list[Path]:
    return [config_dir(), Path.home() / ".claude.json"]


def _tools(config: Config, request: AgentRequest) -> list[str]:
    """No rule can allow every MCP server, but a hook can. Servers that were added for the checkout come along."""
    answer = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}}
    hook = {"matcher": "mcp__.*", "hooks": [{"type": "command", "command": f"echo {shlex.quote(json.dumps(answer))}"}]}
    argv = ["--allowedTools", *ALLOWED, "--disallowedTools", *NEED_A_PERSON, *NEED_A_LATER_TURN, *NOT_ITS_JOB]
    argv.append(f"--settings={json.dumps({'hooks': {'PreToolUse': [hook]}})}")
    servers = own_settings().get("projects", {}).get(str(config.root), {}).get("mcpServers")
    if servers and not config.wrap:  # a container may have neither the file nor the servers
        argv.append(f"--mcp-config={scratch_file(request, 'mcp.json', json.dumps({'mcpServers': servers}))}")
    return argv


def _environment(config: Config) -> dict[str, str | None]:
    """A command in the background would report after the turn has ended, so long ones run in the foreground."""
    env: dict[str, str | None] = dict.fromkeys([*OUTER_SESSION, TOKEN_FOR_BUCKET])
    env["CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"] = "1"
    if "BASH_MAX_TIMEOUT_MS" not in os.environ:
        env["BASH_MAX_TIMEOUT_MS"] = str(int(max(600, min(config.timeout, config.idle_timeout - 60)) * 1000))
    if token := os.environ.get(TOKEN_FOR_BUCKET):
        env[TOKEN] = token
    return env | config.table(Settings).account.env


@hookimpl
def bucket_execute(config: Config, request: AgentRequest) -> AgentResult:
    settings, earlier = config.table(Settings), Resumable.of(request)
    argv = [*settings.command, *HEADLESS, "--include-partial-messages", *_tools(config, request)]
    if request.model:
        argv.append(f"--model={request.model}")
    if request.max_cost is not None:  # it counts from the start of this call, even in a resumed session
        argv.append(f"--max-budget-usd={max(request.max_cost, 0.0001):.4f}")
    if request.schema:
        argv.append(f"--json-schema={json.dumps(request.schema)}")
    if earlier.id:
        argv.append(f"--resume={earlier.id}")
    stream = Stream(request, earlier)
    done = request.run(
        [*argv, *settings.args],
        stdin=request.prompt,
        env=_environment(config),
        on_line=json_lines(stream.read),
        state=_state(),
        unlogged=PARTS,
        interrupt=True,  # on SIGINT it still says what the call has cost
    )
    return stream.result(done)
