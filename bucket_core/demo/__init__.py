"""A small real repository for `bucket demo`."""

from __future__ import annotations

import shlex
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from ..errors import BucketError
from ..project.detect import detect_agent
from ..project.scaffold import write_config, write_new
from ..repo.git import NO_HOOKS, Git


def make_demo(folder: Path | None, executor: str | None) -> Path:
    root = (folder or Path(tempfile.mkdtemp(prefix="bucket-demo-"))).resolve()
    if root.exists() and any(root.iterdir()):
        raise BucketError(f"{root} is not empty. Name a new folder.")
    here = Path(__file__).parent
    write_new(root, tomllib.loads((here / "project.toml").read_text("utf-8"))["files"])
    stand_in: dict[str, Any] = {"executor": "command", "command": {"run": [sys.executable, str(here / "stand_in.py")]}}
    verify = f"{shlex.quote(sys.executable)} -m unittest -q"
    write_config(root, {"base": "main", "verify": [verify], **(detect_agent(executor) if executor else stand_in)})
    git = Git(root)
    git("init", "-q", "-b", "main")
    for key, value in {
        "user.name": "Bucket demo",
        "user.email": "demo@example.invalid",
        "commit.gpgsign": "false",
    }.items():
        git("config", key, value)
    git("add", "-A")
    git(*NO_HOOKS, "commit", "-qm", "Start textkit")
    return root
