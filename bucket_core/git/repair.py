"""Repairing the user's checkout after git was killed while it worked for Bucket."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..system import orphans
from ..system.files import pieces
from ..system.git import Git, literal

CLOCK_SLACK = 0.05
"""File times come from a coarser clock than `time.time`."""


def remove_locks(locks: Iterable[Path], since: float, until: float, folders: list[Path]) -> None:
    """Remove locks that were made while Bucket's git was at work, provided that no other git runs there."""
    stale = [lock for lock in locks if lock.exists() and since - CLOCK_SLACK <= lock.stat().st_mtime <= until]
    if stale and not orphans.git_is_running(folders):
        for lock in stale:
            lock.unlink(missing_ok=True)


def undo_fast_forward(git: Git, old: str, new: str, since: float) -> None:
    """Take back the files that git had begun to write. Anything else in them is a person's, and stays."""
    paths = git.changed(old, new)
    staged = [path for path in paths if _staged(git, path) == git.resolve(f"{new}:{path}")]
    written = [path for path in paths if _written_by_git(git, new, path, since)]
    for path in written:
        with suppress(OSError):
            (git.cwd / path).unlink()
            os.removedirs((git.cwd / path).parent)
    from_stdin = ("--pathspec-from-file=-", "--pathspec-file-nul")
    if staged:
        git("reset", "-q", old, *from_stdin, stdin="\0".join(literal(staged)))
    if restore := [path for path in written if git.resolve(f"{old}:{path}")]:
        git("restore", f"--source={old}", "--worktree", *from_stdin, stdin="\0".join(literal(restore)))


def _staged(git: Git, path: str) -> str | None:
    return git.resolve(f":0:{path}")


def _written_by_git(git: Git, new: str, path: str, since: float) -> bool:
    file = git.cwd / path
    if not os.path.lexists(file):
        return True
    if file.lstat().st_mtime < since - CLOCK_SLACK or (file.is_dir() and not file.is_symlink()):
        return False
    with tempfile.TemporaryFile() as wanted:
        if git.run("cat-file", "--filters", f"{new}:{path}", sink=wanted).code:
            return False
        wanted.seek(0)
        written = [os.fsencode(file.readlink())] if file.is_symlink() else pieces(file)
        return all(piece == wanted.read(len(piece)) for piece in written)
