"""Writing a project's first files. Nothing that exists is overwritten."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w

from ..errors import BucketError
from ..repo.git import Git
from .detect import detect_agent, detect_commands, fitting_presets
from .opening import CONFIG, open_project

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


def write_new(folder: Path, files: Mapping[str, str]) -> list[Path]:
    """Create those of the files that do not exist, and return them."""
    created = [folder / name for name in files if not (folder / name).exists()]
    for file in created:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(files[str(file.relative_to(folder))], encoding="utf-8")
    return created


def slash_commands() -> dict[str, str]:
    files = Path(__file__).with_name("claude_code").glob("*.md")
    return {f".claude/commands/{file.name}": file.read_text("utf-8") for file in files}


def first_settings(root: Path, presets: Sequence[str], executor: str | None) -> dict[str, Any]:
    """Settings for this repository, checked by opening the project with them."""
    settings: dict[str, Any] = {}
    if names := list(presets) or [preset.name for preset in fitting_presets(root)]:
        settings["preset"] = names[0] if len(names) == 1 else names
    if base := Git(root).branch():
        settings["base"] = base
    agent = detect_agent(executor)
    if executor == "command":  # nothing can guess the program, so it is left for the user to name
        agent["command"] = {"run": ["your-agent"]}
    project = open_project(root, **settings, **agent)
    config, found = project.config, detect_commands(root)
    if "executor" in open_project(root, **settings).seats and not executor:  # the preset's own choice stands
        agent = {}
    if config.verify is None or not presets:
        settings |= {key: lines for key, lines in found.items() if lines}
    return settings | agent


def write_config(root: Path, settings: dict[str, Any]) -> None:
    if not write_new(root, {CONFIG: tomli_w.dumps(settings)}):
        raise BucketError(f"{root / CONFIG} exists already, and is left as it is")
