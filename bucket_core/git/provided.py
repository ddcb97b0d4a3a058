"""Untracked files that worktrees get from the user's checkout. None of them is ever committed."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..model.config import Config
from ..project.blame import Returns
from ..project.load import Project
from ..system import globs
from ..system.git import Git, literal


class Provided(NamedTuple):
    copies: list[str]
    """What `copy` names."""
    hooks: list[str]
    """A folder of git hooks that is not committed, as husky's is."""
    agent_files: list[str]
    """The project's own settings for its agents."""


def find_files(git: Git, patterns: Iterable[str]) -> list[str]:
    """What these paths and globs name in a checkout."""

    @cache
    def ignored() -> set[str]:
        listing = git.run("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory").text
        return {path.removesuffix("/") for path in listing.split("\0")}

    return globs.find(git.cwd, patterns, ignored)


def untracked_files(git: Git, patterns: Iterable[str]) -> list[str]:
    """Tracked ones are in every worktree already. Of a folder that has both kinds, the untracked ones are given."""
    paths = find_files(git, patterns)
    if not paths or not (git.cwd / ".git").exists():
        return paths
    whole = [path for path in paths if not git.resolve(f"HEAD:{path}")]
    mixed = [path for path in paths if path not in whole and (git.cwd / path).is_dir()]
    inside = git("ls-files", "-z", "--others", "--directory", "--", *literal(mixed)).split("\0")[:-1] if mixed else []
    return [*whole, *(path.removesuffix("/") for path in inside)]


def copied_paths(config: Config) -> list[str]:
    """The files and folders that `copy` names."""
    with Git(config.root, hooks=False) as git:
        return untracked_files(git, config.copy_files)


def provided_by(project: Project, git: Git) -> Provided:
    answers = project.plugins.collect("bucket_agent_files", Returns(list, str), config=project.config)
    folder = os.path.normpath(git.setting("core.hookspath")) if project.git_dir else "."
    hooks = [] if Path(folder).parts[:1] in ((), ("/",), ("..",), ("~",), (".git",)) else [folder]
    agent_files = [path for paths in answers for path in paths if os.path.lexists(f"{git.cwd}/{path}")]
    return Provided(*(untracked_files(git, paths) for paths in (project.config.copy_files, hooks, agent_files)))
