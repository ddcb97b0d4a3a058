"""Claude Code, headless, on the user's own login."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path

from bucket_core import AgentRequest, AgentResult, Argv, Completed, Config, Failure, Finding, Table, Trial, hookimpl

from .common import Account, Json, json_lines

HEADLESS = ["-p", "--output-format", "stream-json", "--verbose", "--permission-mode", "acceptEdits"]
TOOLS = ["--allowedTools", "Bash", "--disallowedTools", "Bash(git push:*)", "Bash(gh pr merge:*)", "AskUserQuestion"]
KEY = "ANTHROPIC_API_KEY"
OUTER_SESSION = ("CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT")
TOKEN_COUNTS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
ERRORS = {"authentication_failed": Failure.LOGIN, "billing_error": Failure.LOGIN, "rate_limit": Failure.LIMIT}
STATUSES = {401: Failure.LOGIN, 403: Failure.LOGIN, 429: Failure.LIMIT, 529: Failure.LIMIT}


class Settings(Table):
    command: Argv = ["claude"]
    args: Argv = []
    use_api_key: bool = False

    @property
    def account(self) -> Account:
        return Account(tuple(self.command), KEY, self.use_api_key, ("auth", "status"))


@hookimpl
def bucket_config_tables() -> dict[str, type[Table]]:
    return {"claude": Settings}


@hookimpl
def bucket_check(config: Config, thorough: bool) -> list[Finding]:
    return config.table(Settings).account.findings(
        config, thorough, "npm install -g @anthropic-ai/claude-code", "claude auth login"
    )


@hookimpl
def bucket_agent_trials(config: Config) -> list[Trial]:
    return [Trial([*config.table(Settings).command, "--version"], _state())]


def _state() -> list[Path]:
    return [Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude"), Path.home() / ".claude.json"]


@hookimpl
def bucket_execute(config: Config, request: AgentRequest) -> AgentResult:
    settings, stream = config.table(Settings), Stream(request)
    argv = [*settings.command, *HEADLESS, *TOOLS]
    argv += [f"--model={request.model}"] if request.model else []
    argv += [f"--max-budget-usd={max(request.max_cost, 0.0001):.4f}"] if request.max_cost is not None else []
    env = dict.fromkeys(OUTER_SESSION) | settings.account.env
    done = request.run(
        [*argv, *settings.args], stdin=request.prompt, env=env, on_line=json_lines(stream.read), state=_state()
    )
    return stream.result(done)


@dataclass
class Stream:
    """Limits and logins are read from typed events, never from words that a tool or the model printed."""

    request: AgentRequest
    final: Json = field(default_factory=dict)
    failure: Failure | None = None
    resets_at: float | None = None

    def read(self, event: Json) -> bool:
        kind = event.get("type")
        if kind == "assistant":
            self.failure = ERRORS.get(event.get("error", ""))
            for block in event["message"]["content"]:
                detail = next(iter(block.get("input", {}).values()), "")
                self.request.report(block.get("text") or f"{block.get('name', 'thinking')} {detail}")
        elif kind == "rate_limit_event" and event["rate_limit_info"].get("status") == "rejected":
            self.resets_at = event["rate_limit_info"].get("resetsAt")
        elif event.get("subtype") == "api_retry":
            self.failure = STATUSES.get(event.get("error_status") or 0)
            # One 401 can be a token about to be renewed. After two, it would retry for three minutes.
            return self.failure is Failure.LOGIN and event.get("attempt", 0) >= 2
        elif kind == "result":
            self.final = event
        return kind == "result"

    def result(self, done: Completed) -> AgentResult:
        final = self.final
        if not final and self.failure:
            return AgentResult(ok=False, failure=self.failure, text="the API kept refusing its requests")
        if not final:
            return done.failure("claude")
        # `usage` leaves out helper models, and is all zeros when the budget ends the call.
        counts = [usage.get(name, 0) for usage in final.get("modelUsage", {}).values() for name in TOKEN_COUNTS]
        counts = counts or [count for name, count in final.get("usage", {}).items() if name.endswith("_tokens")]
        failure = STATUSES.get(final.get("api_error_status") or 0) or self.failure or Failure.ERROR
        return AgentResult(
            ok=not final.get("is_error") and final.get("subtype") == "success",
            text=final.get("result") or "\n".join(final.get("errors") or []),
            failure=Failure.BUDGET if final.get("subtype") == "error_max_budget_usd" else failure,
            resets_at=self.resets_at,
            cost_usd=final.get("total_cost_usd"),
            tokens=sum(counts) if counts else None,
        )
