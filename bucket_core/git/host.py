"""What all the worktrees of one machine share."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from pathlib import Path

from ..model.config import Config
from ..model.events import Event, Notice
from ..project.load import Project
from ..project.locate import data_dir
from ..system import globs, orphans
from ..system.control import Control
from ..system.errors import Halt
from ..system.files import private_dir
from ..system.git import Git
from ..system.secrets import Secrets
from ..system.text import printable

LEAST_FREE_SPACE = 2**20


def find_files(git: Git, patterns: Iterable[str]) -> list[str]:
    """What these paths and globs name in a checkout."""

    @cache
    def ignored() -> set[str]:
        listing = git.run("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory").text
        return {path.removesuffix("/") for path in listing.split("\0")}

    return globs.find(git.cwd, patterns, ignored)


def copied_paths(config: Config) -> list[str]:
    """The files and folders that `copy` names. Tracked ones are in every worktree already."""
    with Git(config.root) as git:
        paths = find_files(git, config.copy_files)
        if not (config.root / ".git").exists():
            return paths
        return [path for path in paths if not git.resolve(f"HEAD:{path}")]


class Host:
    def __init__(self, project: Project, emit: Callable[[Event], None], control: Control) -> None:
        self.project, self.config, self.emit, self.control = project, project.config, emit, control
        self.mark = orphans.mark_name(self.config.state_dir)
        self.git = Git(self.config.root, {self.mark: orphans.new_mark("git")})

    def notice(self, text: str) -> None:
        self.emit(Notice(self.shown(text)))

    def shown(self, text: str) -> str:
        """Fit for a report, a task file or a pull request."""
        return printable(self.secrets.redact(text))

    def check_disk(self) -> None:
        """Call before blaming a task: on a full disk everything fails."""
        for folder in (private_dir(self.config.state_dir), self.home):
            if shutil.disk_usage(folder).free < LEAST_FREE_SPACE:
                raise Halt(f"the disk that holds {folder} is full. Free some space and run the same command again.")

    @cached_property
    def home(self) -> Path:
        """The folder of the worktree pool."""
        return private_dir(data_dir(self.project.git_dir or self.config.root))

    @cached_property
    def copies(self) -> list[str]:
        return copied_paths(self.config)

    @cached_property
    def secrets(self) -> Secrets:
        return Secrets(os.environ, [self.config.root / path for path in self.copies])
