"""Which branch is the base, and where it stands. This only reads, and stays light enough for `bucket list`."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path

from ..project.load import Project
from ..project.locate import checked_out
from ..system.errors import BucketError
from ..system.git import Git


class BaseBranch:
    def __init__(self, project: Project, git: Git) -> None:
        self.git, self.config, self.in_repository = git, project.config, project.git_dir is not None

    @cached_property
    def name(self) -> str:
        if not self.in_repository:
            raise BucketError(f"{self.config.root} is not in a git repository. Run `git init` and make a commit.")
        return self.config.base or checked_out(self.config.root) or ""

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.name}"

    def find_tip(self) -> str | None:
        return self.git.resolve(self.ref) if self.in_repository and self.name else None

    def is_named(self, name: str) -> bool:
        """Whether this is its name, or was before it was renamed."""
        return name == self.name or not self.git.tip_of(name)

    def at_home(self) -> bool:
        """Whether the user's checkout is on the base."""
        return checked_out(self.config.root) == self.name

    def is_as_committed(self, file: Path, name: str) -> bool:
        committed = self.git.read(name)
        if committed is None or not file.is_file():
            return False
        return file.read_bytes().replace(b"\r\n", b"\n") == committed.replace(b"\r\n", b"\n")
