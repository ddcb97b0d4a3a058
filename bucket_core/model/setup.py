"""What plugins are given, and offer, when a project is first set up."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ..system.files import write_new
from .config import Config


class KnownAgent(NamedTuple):
    name: str
    """What `--executor` calls it."""
    settings: dict[str, Any]
    program: str | None = None
    """The agent counts as installed if this is on the PATH."""
    advice: str = ""
    """What the user must still do, once the settings are written."""


@dataclass
class Setup:
    root: Path
    options: Mapping[str, Any]
    say: Callable[[str], None] = field(repr=False)
    fault_with: Callable[[dict[str, Any]], str] = field(repr=False)
    """Why, with these further settings, the agent would not start or verify not pass. Empty if both would."""
    settings: dict[str, Any] = field(default_factory=dict)
    """What `bucket.toml` will hold. Change it in place."""
    config: Config | None = None
    """The config that `settings` first gave. `None` if no `bucket.toml` is being written."""
    written: list[Path] = field(default_factory=list)

    def write(self, name: str, text: str) -> None:
        """Create a file, unless it exists."""
        self.written += write_new(self.root, {name: text})
