"""Working out a project's settings from its files."""

from __future__ import annotations

import re
import shutil
from pathlib import Path

from ..model.setup import KnownAgent
from ..system.globs import find, from_top
from .load import preset_settings
from .plugins import Plugins
from .presets import Preset, read_preset, shipped

TEST_COMMANDS = {"go.mod": "go test ./...", "pom.xml": "mvn -q test", "mix.exs": "mix test"}


def fitting_presets(root: Path) -> list[Preset]:
    presets = [read_preset(name, folder) for name, folder in shipped().items()]
    return [preset for preset in presets if find(root, map(from_top, preset.markers), tuple)]


def detect_commands(root: Path) -> dict[str, list[str]]:
    """The `setup` and `verify` lines for every kind of project that is found here."""
    found = [preset_settings(preset, Plugins(), root) for preset in fitting_presets(root)]
    commands = {key: [line for settings in found for line in settings.get(key, [])] for key in ("setup", "verify")}
    commands["verify"] += [line for marker, line in TEST_COMMANDS.items() if (root / marker).is_file()]
    makefile = root / "Makefile"
    if not commands["verify"] and makefile.is_file() and re.search(rb"^test *:", makefile.read_bytes(), re.M):
        commands["verify"] = ["make test"]
    return commands


def known_agents(plugins: Plugins) -> list[KnownAgent]:
    """Those that are installed come first."""
    agents: list[KnownAgent] = plugins.gather("bucket_agents", KnownAgent)
    return sorted(agents, key=lambda agent: not _is_installed(agent))


def _is_installed(agent: KnownAgent) -> bool:
    return bool(agent.program and shutil.which(agent.program))


def detect_agent(plugins: Plugins, name: str | None = None) -> KnownAgent | None:
    """The agent or executor named; by default, the first known agent on the PATH."""
    agents = known_agents(plugins)
    if not name:
        return next(filter(_is_installed, agents), None)
    by_name = [agent for agent in agents if agent.name == name]
    by_executor = [agent for agent in agents if agent.settings.get("executor") == name]
    return [*by_name, *by_executor, KnownAgent(name, {"executor": name})][0]


def executor_advice(plugins: Plugins) -> str:
    names = [agent.settings["executor"] for agent in known_agents(plugins)]
    return (
        f'put executor = "{names[0] if names else "NAME"}" at the top of bucket.toml; `bucket plugins` lists them all'
    )
