"""Trying the rules of a commit before the checkout moves to it. Broken ones would stop every command, a fetch too."""

from __future__ import annotations

import tempfile
from pathlib import Path

from ..system.errors import BucketError
from ..system.git import Git
from .load import Project, open_project
from .locate import CONFIG
from .rule_files import exported, in_commit
from .settings import listed, overridden


def changes_rules(paths: list[str]) -> bool:
    return any(path == CONFIG or path.startswith("presets/") for path in paths)


def fault_in_rules(project: Project, git: Git, commit: str) -> str:
    """Why the project could not be opened with them. Empty if it could."""
    assert project.git_dir
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        try:
            if (own := in_commit(git, commit)(CONFIG)) is None:
                return ""
            git("init", "-q", "--template=", scratch)
            (root / CONFIG).write_bytes(git.read(f"{commit}:{CONFIG}") or b"")
            (root / "presets").mkdir()
            for name in set(listed(overridden(own, project.overrides), "preset")):
                folder, is_committed = f"presets/{name}", git.resolve(f"{commit}:presets/{name}")
                above = exported(git, commit, folder, project.git_dir) if is_committed else project.config.root
                if "/" not in name and (above / folder).is_dir():
                    (root / folder).symlink_to(above / folder)
            open_project(root, plugins=project.handed, **project.overrides)
        except BucketError as error:
            return str(error).replace(f"{scratch}/", "")
    return ""
