"""Writing a project's first files. Nothing that exists is overwritten."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomli_w

from ..model.setup import KnownAgent
from ..system.errors import BucketError
from ..system.files import write_new
from ..system.git import Git
from .detect import detect_commands, fitting_presets
from .load import open_project
from .locate import CONFIG

PRESET = {
    "preset.toml": '# Any key of bucket.toml, which wins over this file.\n# verify = ["make test"]\n',
    "rules.md": "Keep each change small, and follow the style of the code around it.\n",
    "plugin.py": '''"""This preset's hooks. Delete the file if it needs none."""

from bucket_core import hookimpl


@hookimpl
def bucket_verify_commands(config, task):
    """Return a list of shell lines to run on top of `verify`."""
    return None
''',
}


def first_settings(root: Path, presets: Sequence[str], agent: KnownAgent | None, chosen: bool) -> dict[str, Any]:
    """Settings for this repository. Unless the user has `chosen` the agent, a preset's own executor stands."""
    settings: dict[str, Any] = {}
    if names := list(presets) or [preset.name for preset in fitting_presets(root)]:
        settings["preset"] = names[0] if len(names) == 1 else names
    if base := Git(root).branch():
        settings["base"] = base
    project = open_project(root, **settings)
    if project.config.verify is None or not presets:
        settings |= {key: lines for key, lines in detect_commands(root).items() if lines}
    if agent and (chosen or "executor" not in project.seats):
        settings |= agent.settings
    return settings


def write_config(root: Path, settings: dict[str, Any]) -> None:
    if not write_new(root, {CONFIG: tomli_w.dumps(settings)}):
        raise BucketError(f"{root / CONFIG} exists already, and is left as it is")
