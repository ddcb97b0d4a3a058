"""An agent must write its state folder, but not the settings in it: the user's next session would obey those."""

from __future__ import annotations

import itertools
import json
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

FILES = (
    "settings.json",
    "settings.local.json",
    "keybindings.json",
    "config.toml",
    "config.json",
    "hooks.json",
    "opencode.json",
    "opencode.jsonc",
    "trustedFolders.json",
    "CLAUDE.md",
    "AGENTS.md",
    "AGENTS.override.md",
    "GEMINI.md",
    ".env",
)
FOLDERS = ("hooks", "rules", "commands", "plugins", "skills", "agents", "output-styles", "prompts", "extensions")
SCRATCH = ("shell-snapshots", "shell_snapshots", "session-env")
"""The agent writes these as it runs, and the user's own sessions run what is in them."""
SET_ASIDE = ".from-sandbox"


def settings_mounts(state: Sequence[Path]) -> list[str]:
    """What exists is read-only. A folder that does not is a throwaway."""
    argv = []
    for folder in _folders(state):
        for name in (*FILES, *FOLDERS, *SCRATCH):
            # A mount cannot be put on a link, so it goes on what the link leads to.
            real = str((folder / name).resolve())
            if name not in SCRATCH and _has_content(folder / name):
                argv += ["--ro-bind", real, real]
            elif name not in FILES and not (folder / name).is_symlink():
                argv += ["--tmpfs", real]
    return argv


def _has_content(path: Path) -> bool:
    return any(path.iterdir()) if path.is_dir() else path.exists()


def _folders(state: Sequence[Path]) -> list[Path]:
    return [path.resolve() for path in state if path.is_dir()]


@contextmanager
def guarding(state: Sequence[Path], note: Path, timeout: float) -> Iterator[None]:
    """No mount can keep a file from being made, or a link from being replaced, so both are undone afterwards.

    The note is for the next command in this worktree, should Bucket be killed first.
    """
    _undo(note, timeout)
    paths = [folder / name for folder in _folders(state) for name in (*FILES, *FOLDERS)]
    links = {str(path): os.readlink(path) for path in paths if path.is_symlink()}
    absent = {str(path): None for path in paths if path.name in FILES and not os.path.lexists(path)}
    if links or absent:
        note.write_text(json.dumps(links | absent))
    try:
        yield
    finally:
        _undo(note, math.inf)


def _undo(note: Path, timeout: float) -> None:
    """What has changed since the command must have ended is the user's doing."""
    if not note.exists():
        return
    for name, target in json.loads(note.read_bytes()).items():
        path = Path(name)
        if target and path.is_symlink() and os.readlink(path) == target:
            continue
        if os.path.lexists(path) and path.lstat().st_ctime > note.stat().st_mtime + timeout:
            continue
        with suppress(FileNotFoundError):  # renamed and not deleted, in case it was the user who made it just then
            path.rename(_aside(path))
        if target:
            with suppress(FileExistsError):
                path.symlink_to(target)
    note.unlink()


def _aside(path: Path) -> Path:
    names = (path.with_name(f"{path.name}{SET_ASIDE}-{number}") for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))
