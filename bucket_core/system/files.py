"""Atomic writes, private files and locks."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def staging_path(path: Path) -> Path:
    """Where `write_atomic` builds the new file. The name is fixed so that a restart can remove it."""
    return path.with_name(f".{path.name[-100:]}.bucket-tmp")


def write_atomic(path: Path, data: bytes) -> None:
    """Replace a file whole or not at all, keeping its mode and following a symlink."""
    path = path.resolve()
    staging = staging_path(path)
    try:
        with staging.open("wb") as file:
            file.write(data)
            file.flush()
            if path.exists():
                os.fchmod(file.fileno(), path.stat().st_mode)
            os.fsync(file.fileno())
        staging.replace(path)
    finally:
        staging.unlink(missing_ok=True)


def write_new(folder: Path, files: Mapping[str, str]) -> list[Path]:
    """Create those of the files that do not exist, and return them."""
    missing = {folder / name: text for name, text in files.items() if not (folder / name).exists()}
    for file, text in missing.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
    return list(missing)


def private_dir(path: Path) -> Path:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def append_private(path: Path) -> BinaryIO:
    return open(path, "ab", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600))


def try_lock(path: Path) -> BinaryIO | None:
    """An open file that holds the lock until it is closed or this process dies; `None` if the lock is taken."""
    file = append_private(path)
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Exclude other threads and other processes."""
    with append_private(path) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
