"""Any agent that speaks the Agent Client Protocol, such as opencode or Gemini CLI.

The conversation is held by a small client process, so that time limits, the sandbox and the clearing up
of children work exactly as they do for every other executor.
"""

from __future__ import annotations

import sys
from importlib.util import find_spec
from pathlib import Path

from pydantic import Field

from bucket_core import AgentRequest, AgentResult, Argv, Config, Finding, Lines, Table, Trial, hookimpl

from .common import Json, installed, json_lines

STATE = {
    "opencode": ["~/.local/share/opencode", "~/.local/state/opencode", "~/.cache/opencode", "~/.config/opencode"],
    "gemini": ["~/.gemini"],
}


class Settings(Table):
    run: Argv = Field(min_length=1)
    state: Lines = []


@hookimpl
def bucket_config_tables() -> dict[str, type[Table]]:
    return {"acp": Settings}


@hookimpl
def bucket_check(config: Config) -> list[Finding]:
    if config.wrap or config.workers:  # it runs elsewhere
        return []
    present = bool(find_spec("acp"))
    sdk = Finding(
        present, f"the ACP SDK is {'installed' if present else 'missing'}", "install Bucket with its [acp] extra"
    )
    return [sdk, installed(config.table(Settings).run, "correct `run` under [acp]")]


@hookimpl
def bucket_agent_trials(config: Config) -> list[Trial]:
    """The protocol does not promise a `--version`, so the program is only looked for."""
    settings = config.table(Settings)
    return [Trial(["/bin/sh", "-c", 'command -v "$0"', settings.run[0]], _state(settings))]


def _state(settings: Settings) -> list[Path]:
    return [Path(folder).expanduser() for folder in settings.state or STATE.get(Path(settings.run[0]).name, [])]


@hookimpl
def bucket_execute(config: Config, request: AgentRequest) -> AgentResult:
    settings, final = config.table(Settings), Json()

    def read(event: Json) -> bool:
        request.report(event.get("action", ""))
        final.update(event.get("result", {}))
        return bool(final)

    client = [sys.executable, "-P", str(Path(__file__).with_name("acp_client.py")), request.model or ""]
    state = _state(settings)
    done = request.run([*client, *settings.run], stdin=request.prompt, on_line=json_lines(read), state=state)
    return AgentResult(**final) if final else done.failure(settings.run[0])
