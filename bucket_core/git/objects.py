"""Reading a commit, and changing one file of a tree, with no checkout and no new process."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from ..system.git import Git


class Commit(NamedTuple):
    message: str = ""
    author: str = ""
    """As git stores it: the name, the address, the time and the zone."""
    committed: int = 0

    @property
    def authored(self) -> int:
        """A rebase and an amend both keep this."""
        return int(self.author.split()[-2]) if self.author else 0

    @property
    def author_variables(self) -> dict[str, str]:
        name, address, date = re.split(r" ?<|> ", self.author, maxsplit=2)
        return {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": address, "GIT_AUTHOR_DATE": f"@{date}"}


def read_commit(git: Git, name: str) -> Commit:
    """An empty one if git no longer has it."""
    headers, _, message = (git.read(f"{name}^{{commit}}") or b"").decode(errors="replace").partition("\n\n")
    author = re.search(r"^author (.*<.*> \d+ [-+]\d+)$", headers, re.M)
    committed = re.search(r"^committer .*> (\d+) ", headers, re.M)
    return Commit(message, author[1] if author else "", int(committed[1]) if committed else 0)


def with_file(git: Git, tree: str, path: str, content: bytes) -> str:
    """The tree, with other content in a file that it has."""
    new = git.store("blob", content)
    while path:
        old = git.resolve(f"{tree}:{path}")
        path, _, name = path.rpartition("/")
        entries, entry = git.read(f"{tree}:{path}"), b" " + os.fsencode(name) + b"\0"
        assert old and entries
        new = git.store("tree", entries.replace(entry + bytes.fromhex(old), entry + bytes.fromhex(new)))
    return new
