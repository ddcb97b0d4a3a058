"""A small real repository for `bucket demo`."""

from __future__ import annotations

import shlex
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from ..project.detect import detect_agent
from ..project.load import installed_plugins
from ..project.scaffold import write_config
from ..system.errors import BucketError
from ..system.files import write_new
from ..system.git import Git


def make_demo(folder: Path | None, executor: str | None) -> Path:
    root = (folder or Path(tempfile.mkdtemp(prefix="bucket-demo-"))).resolve()
    if root.exists() and any(root.iterdir()):
        raise BucketError(f"{root} is not empty. Name a new folder.")
    here = Path(__file__).parent
    write_new(root, tomllib.loads((here / "project.toml").read_text("utf-8"))["files"])
    stand_in: dict[str, Any] = {"executor": "command", "command": {"run": [sys.executable, str(here / "stand_in.py")]}}
    verify = f"{shlex.quote(sys.executable)} -m unittest -q"
    agent = detect_agent(installed_plugins(root), executor) if executor else None
    write_config(root, {"base": "main", "verify": [verify], **(agent.settings if agent else stand_in)})
    git = Git(root, hooks=False)
    git("init", "-q", "-b", "main")
    for key, value in {
        "user.name": "Bucket demo",
        "user.email": "demo@example.invalid",
        "commit.gpgsign": "false",
    }.items():
        git("config", key, value)
    git("add", "-A")
    git("commit", "-qm", "Start textkit")
    return root
