"""What all the worktrees of one machine share."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ..model.events import Event, Notice
from ..project.load import Project
from ..project.locate import pool_dir
from ..system import orphans
from ..system.control import Control
from ..system.errors import BucketError, Halt
from ..system.files import private_dir, unused_path
from ..system.git import Git
from ..system.secrets import Secrets
from ..system.text import printable, safe_name
from .provided import Provided, provided_by
from .settings import as_config_file, lent_settings, push_block

LEAST_FREE_SPACE = 2**20
LEAST_GIT_TIMEOUT = 5
HOOK_TIMEOUT = 600
LENT_REFS = ("refs/heads", "refs/tags", "refs/remotes")


class Host:
    def __init__(self, project: Project, emit: Callable[[Event], None], control: Control) -> None:
        self.project, self.config, self.emit, self.control = project, project.config, emit, control
        self.git_dir = self.config.state_dir.parent
        self.mark = orphans.mark_name(self.config.state_dir)
        self.hook_timeout = min(self.config.timeout, HOOK_TIMEOUT)
        self.git = Git(
            self.config.root,
            {self.mark: orphans.new_mark("git")},
            hooks=False,
            timeout=max(self.config.timeout, LEAST_GIT_TIMEOUT),
            abort=control.aborting,
        )
        """In the user's checkout, where no hook may run."""
        self._secrets = Secrets(os.environ)
        self._has_read_secrets = False

    def notice(self, text: str) -> None:
        self.emit(Notice(self.shown(text)))

    def shown(self, text: str) -> str:
        """Fit for a report, a task file or a pull request."""
        return self.secrets.redact(printable(text))

    def check_disk(self) -> None:
        """Call before blaming a task: on a full disk everything fails."""
        for folder in (private_dir(self.config.state_dir), self.home):
            if shutil.disk_usage(folder).free < LEAST_FREE_SPACE:
                raise Halt(f"the disk that holds {folder} is full. Free some space and run the same command again.")

    @cached_property
    def home(self) -> Path:
        """The folder of the worktree pool."""
        return pool_dir(self.config.root, self.project.git_dir)

    def rescue_path(self, name: str) -> Path:
        """Where to keep work that no ref can hold. Nothing ever deletes it."""
        return unused_path(private_dir(self.home / "rescued") / safe_name(name))

    def provided(self) -> Provided:
        """As they are now, since a file may be added or a secret rotated during a run."""
        provided = provided_by(self.project, self.git)
        self._secrets.learn(self.config.root, [*provided.copies, *provided.agent_files])
        self._has_read_secrets = True
        return provided

    @property
    def secrets(self) -> Secrets:
        if not self._has_read_secrets:
            with suppress(BucketError):  # a message must still get out, and no worktree gets the files either
                self.provided()
        return self._secrets

    @cached_property
    def lent_config(self) -> bytes:
        return as_config_file(lent_settings(self.git, self.git_dir))

    @cached_property
    def push_block(self) -> dict[str, str]:
        return push_block(self.git, self.git_dir) if self.project.git_dir else {}

    def refs(self) -> tuple[bytes, dict[str, str]]:
        """The user's branches and tags as a `packed-refs` file, and those that are names for others."""
        listing = self.git("for-each-ref", "--format=%(objectname) %(refname) %(symref)", *LENT_REFS)
        rows = [line.split(" ") for line in listing.split("\n") if line]
        packed = "".join(f"{commit} {name}\n" for commit, name, target in rows if not target)
        return os.fsencode(packed), {name: target for _, name, target in rows if target}
