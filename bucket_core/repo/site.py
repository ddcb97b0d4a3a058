"""What all the worktrees of one machine share."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from ..events import Event, Notice
from ..project.opening import Project, data_dir
from ..system import orphans
from ..system.files import private_dir
from ..system.secrets import Secrets
from .git import Git


class Site:
    def __init__(self, project: Project, emit: Callable[[Event], None]) -> None:
        self.project, self.config, self.emit = project, project.config, emit
        self.mark = orphans.mark_name(self.config.state_dir)
        self.git = Git(self.config.root, {self.mark: orphans.new_mark("git")})
        self.abort = threading.Event()
        """Set to end every child process now."""

    def notice(self, text: str) -> None:
        self.emit(Notice(self.secrets.redact(text)))

    @cached_property
    def home(self) -> Path:
        """The folder of the worktree pool."""
        return private_dir(data_dir(self.project.git_dir or self.config.root))

    @cached_property
    def copies(self) -> list[str]:
        """The files and folders that `copy` names. Tracked files are in every worktree already."""
        root = self.config.root
        paths = [str(path.relative_to(root)) for pattern in self.config.copy_files for path in root.glob(pattern)]
        tracked = [path for path in paths if self.project.git_dir and self.git.resolve(f"HEAD:{path}")]
        return [path for path in paths if path not in tracked]

    @cached_property
    def secrets(self) -> Secrets:
        return Secrets(os.environ, [self.config.root / path for path in self.copies])
