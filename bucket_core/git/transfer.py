"""The one way from a worktree's git into the user's repository. No secret and no copied file gets through."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from hashlib import file_digest
from pathlib import Path, PurePosixPath
from typing import IO

from ..system.errors import BucketError
from ..system.files import pieces
from ..system.git import Git, GitError
from ..system.secrets import Search
from ..system.text import listing
from .host import Host

LFS_POINTER = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\n")
LARGEST_POINTER = 1024
LARGEST_LOOSE = 2**20
"""A pack of this size is stored as it is. Many small ones would slow git down."""


class Leak(BucketError):
    """It says where the secret is and where it comes from, and never what it is."""


class Transfer:
    def __init__(self, host: Host, git: Git, notes: Path) -> None:
        self.host, self.git, self.notes = host, git, notes
        self.lfs = git.cwd / ".git/lfs/objects"

    def bring_back(self, tip: str, known: Sequence[str], provided: Sequence[str]) -> None:
        """Store a commit or a tree in the user's repository, which has the `known` commits. No ref moves."""
        if tip in known:
            return
        for file in self._inspect(tip, known, provided):
            self._store_large_file(file)
        with tempfile.TemporaryFile(dir=self.notes) as pack:
            self.pack(tip, known, pack)
            unpack(self.host.git, pack)

    def _inspect(self, tip: str, known: Sequence[str], provided: Sequence[str]) -> list[Path]:
        """Raises `Leak`. Returns the files of Git LFS that belong with it."""
        needles = self.host.secrets.needles
        if not needles and not provided and not self.lfs.exists():
            return []
        lines = self.git("rev-list", "--objects", "--stdin", stdin=_revisions(tip, known)).split("\n")
        objects = {name: path for name, _, path in (line.partition(" ") for line in lines) if name}
        self._refuse_copies(tip, objects.values(), known, provided)
        found: dict[bytes, list[str]] = {}
        large_files = []
        for name, path in objects.items():
            search = Search(needles, across_lines=True)
            large_files += self._read(name, search)
            for needle in search.found:
                found.setdefault(needle, []).append(path or "a commit's message or a file's name")
        leaks = [needle for needle in found if not self._is_public(needle, known)]
        if leaks:
            places = listing(dict.fromkeys(path for needle in leaks for path in found[needle]))
            origins = listing(dict.fromkeys(needles[needle] for needle in leaks))
            raise Leak(self.host.shown(f"{places} holds a secret: {origins}"))
        return large_files

    def _refuse_copies(self, tip: str, paths: Iterable[str], known: Sequence[str], provided: Sequence[str]) -> None:
        names = {name for name in provided if not any(self.git.resolve(f"{commit}:{name}") for commit in known)}
        if not names:
            return
        committed = {str(place) for path in map(PurePosixPath, paths) for place in (path, *path.parents)}
        if copies := [name for name in sorted(names) if name in committed or self.git.resolve(f"{tip}:{name}")]:
            raise Leak(f"{listing(copies)} came from your checkout, and must not be committed")

    def _read(self, name: str, search: Search) -> list[Path]:
        """Returns the file that the object stands for, if it is a pointer to one that Git LFS has here."""
        start = bytearray()

        def take(piece: bytes) -> None:
            search.feed(piece)
            start.extend(piece[: LARGEST_POINTER - len(start)])

        self.git.stream(name, take)
        pointer = LFS_POINTER.match(start)
        oid = pointer[1].decode() if pointer else ""
        if not oid or not (file := self.lfs / oid[:2] / oid[2:4] / oid).is_file():
            return []
        for piece in pieces(file):
            search.feed(piece)
        return [file]

    def _is_public(self, needle: bytes, known: Sequence[str]) -> bool:
        """A value that the repository holds already, such as the one in `.env.example`, is no secret."""
        if b"\n" in needle or b"\0" in needle:
            return False
        with tempfile.NamedTemporaryFile(dir=self.notes) as file:  # arguments can be read by every user
            file.write(needle)
            file.flush()
            return not self.git.run("grep", "-qIF", "-f", file.name, *known, "--").code

    def _store_large_file(self, file: Path) -> None:
        target = self.host.git_dir / "lfs/objects" / file.relative_to(self.lfs)
        if target.exists():
            return
        with file.open("rb") as content:
            if file_digest(content, "sha256").hexdigest() != file.name:
                raise GitError(f"Git LFS's copy of a new file is damaged: {file}")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, partial := target.with_suffix(f".{self.git.cwd.name}"))
        partial.replace(target)

    def pack(self, tip: str, known: Sequence[str], file: IO[bytes]) -> None:
        self.git("pack-objects", "-q", "--revs", "--window=0", "--stdout", stdin=_revisions(tip, known), sink=file)


def _revisions(tip: str, known: Sequence[str]) -> str:
    """The trees are named too, or a tip that is itself a tree would bring every file along."""
    return f"{tip}\n" + "".join(f"^{commit}\n^{commit}^{{tree}}\n" for commit in dict.fromkeys(known))


def unpack(git: Git, pack: IO[bytes]) -> None:
    size = os.fstat(pack.fileno()).st_size
    os.lseek(pack.fileno(), 0, os.SEEK_SET)
    git(*(("index-pack", "--stdin") if size > LARGEST_LOOSE else ("unpack-objects", "-q")), source=pack)
