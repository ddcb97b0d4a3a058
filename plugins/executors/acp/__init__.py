"""Any agent that speaks the Agent Client Protocol, such as opencode or Gemini CLI.

The conversation is held by a small client process, so that time limits, the sandbox and the clearing up
of children work exactly as they do for every other executor.
"""

from __future__ import annotations

import sys
from importlib.util import find_spec
from pathlib import Path

from pydantic import Field

from bucket_core import AgentRequest, AgentResult, Argv, Config, Finding, Lines, Meters, Table, Trial, hookimpl

from ..common import Resumable, installed, json_lines
from .gemini import trust_of
from .stream import Stream

STATE = {
    "opencode": ["~/.local/share/opencode", "~/.local/state/opencode", "~/.cache/opencode", "~/.config/opencode"],
    "gemini": ["~/.gemini"],
}


class Settings(Table):
    run: Argv = Field(min_length=1)
    state: Lines = []

    @property
    def name(self) -> str:
        """Of the agent, even where `npx` or the like starts it."""
        known = (name for word in self.run for name in STATE if Path(word).name.startswith(name))
        return next(known, Path(self.run[0]).name)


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
def bucket_meters(config: Config) -> Meters:
    """The protocol promises neither."""
    name = config.table(Settings).name
    can_read_its_database = name == "opencode" and not config.wrap
    return Meters(cost=can_read_its_database, tokens=can_read_its_database or name == "gemini")


@hookimpl
def bucket_agent_trials(config: Config) -> list[Trial]:
    """The protocol does not promise a `--version`, so the program is only looked for."""
    settings = config.table(Settings)
    return [Trial(["/bin/sh", "-c", 'command -v "$0"', settings.run[0]], _state(settings))]


def _state(settings: Settings) -> list[Path]:
    return [Path(folder).expanduser() for folder in settings.state or STATE.get(settings.name, [])]


@hookimpl
def bucket_execute(config: Config, request: AgentRequest) -> AgentResult:
    settings, earlier = config.table(Settings), Resumable.of(request)
    client = [sys.executable, "-P", str(Path(__file__).with_name("client.py")), request.model or "", earlier.id]
    stream = Stream(request, earlier, settings.name)
    done = request.run(
        [*client, *settings.run],
        stdin=request.prompt,
        env=trust_of(config.root) if settings.name == "gemini" else {},
        on_line=json_lines(stream.read),
        poll=stream.poll,
        state=_state(settings),
        interrupt=True,  # the client then cancels the turn
    )
    return stream.result(done)
