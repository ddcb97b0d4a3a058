"""Atomic writes, private files and locks."""

from __future__ import annotations

import fcntl
import itertools
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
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


def write_note(path: Path, data: bytes) -> None:
    """For a file of Bucket's own that is written often. Truncating one makes some file systems wait for the disk."""
    path.unlink(missing_ok=True)
    path.write_bytes(data)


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


def pieces(file: Path) -> Iterator[bytes]:
    """A file's content, a little at a time."""
    with file.open("rb") as content:
        yield from iter(lambda: content.read(2**20), b"")


def delete(path: Path) -> None:
    """Remove a file, a link or a folder, if it is there. Tools such as Go leave folders that are read-only."""
    try:
        _delete(path)
    except PermissionError:
        make_writable(path.parent)
        if path.is_dir() and not path.is_symlink():
            make_writable(path)
            for folder, subfolders, _ in os.walk(path):
                for name in subfolders:
                    make_writable(Path(folder, name))
        _delete(path)


def _delete(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()


def make_writable(folder: Path) -> None:
    if not folder.is_symlink():
        folder.chmod(folder.stat().st_mode | 0o700)


def unused_path(first: Path) -> Path:
    """This path, or the same with the first number that makes it new."""
    numbered = (first.with_name(f"{first.name}-{number}") for number in itertools.count(2))
    return next(path for path in itertools.chain([first], numbered) if not os.path.lexists(path))


def admin_dir(checkout: Path) -> Path:
    """A checkout's own git folder, which holds its index and HEAD."""
    link = checkout / ".git"
    return link if link.is_dir() else checkout / os.fsdecode(link.read_bytes()).removeprefix("gitdir: ").rstrip("\n")
