"""Working out a project's settings from its files."""

from __future__ import annotations

import re
import shutil
from pathlib import Path
from typing import Any

from .opening import preset_settings
from .plugins import Plugins
from .presets import Preset, read_preset, shipped

TEST_COMMANDS = {"Cargo.toml": "cargo test", "go.mod": "go test ./...", "pom.xml": "mvn -q test", "mix.exs": "mix test"}
AGENTS: dict[str, dict[str, Any]] = {
    "claude": {"executor": "claude"},
    "codex": {"executor": "codex"},
    "opencode": {"executor": "acp", "acp": {"run": ["opencode", "acp"]}},
    "gemini": {"executor": "acp", "acp": {"run": ["gemini", "--acp"]}},
}


def fitting_presets(root: Path) -> list[Preset]:
    presets = [read_preset(name, folder) for name, folder in shipped().items()]
    return [preset for preset in presets if any(any(root.glob(marker)) for marker in preset.markers)]


def detect_commands(root: Path) -> dict[str, list[str]]:
    """The `setup` and `verify` lines for every kind of project that is found here."""
    found = [preset_settings(preset, Plugins(), root) for preset in fitting_presets(root)]
    commands = {key: [line for settings in found for line in settings.get(key, [])] for key in ("setup", "verify")}
    commands["verify"] += [line for marker, line in TEST_COMMANDS.items() if (root / marker).is_file()]
    makefile = root / "Makefile"
    if not commands["verify"] and makefile.is_file() and re.search(rb"^test *:", makefile.read_bytes(), re.M):
        commands["verify"] = ["make test"]
    return commands


def detect_agent(name: str | None = None) -> dict[str, Any]:
    """Settings for the agent or executor named; by default, for the first known agent on the PATH."""
    installed = [settings for program, settings in AGENTS.items() if shutil.which(program)]
    if not name:
        return dict(next(iter(installed), {}))
    fitting = (settings for settings in [*installed, *AGENTS.values()] if settings["executor"] == name)
    return dict(AGENTS.get(name) or next(fitting, {"executor": name}))
