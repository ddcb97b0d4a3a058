"""Asking a worktree's git what has happened in it."""

from __future__ import annotations

import os
from typing import NamedTuple

from ..system.git import Git, GitError


class Status(NamedTuple):
    head: str
    branch: str | None
    changed: list[str]
    unmerged: list[str]
    untracked: list[str]

    @property
    def paths(self) -> list[str]:
        return [*self.changed, *self.unmerged, *self.untracked]


def status_of(git: Git) -> Status:
    """It does not look inside submodules, where git would obey a config that an agent may have written."""
    options = ("--porcelain=v2", "-z", "--branch", "--no-renames", "--no-ahead-behind", "--untracked-files=all")
    entries = git("status", *options, "--ignore-submodules=dirty").split("\0")
    headers = dict(entry[2:].split(" ", 1) for entry in entries if entry.startswith("# "))
    changed, unmerged, untracked = (
        [entry.split(" ", fields)[-1] for entry in entries if entry.startswith(kind)]
        for kind, fields in (("1 ", 8), ("u ", 10), ("? ", 1))
    )
    branch = headers["branch.head"]
    return Status(headers["branch.oid"], None if branch == "(detached)" else branch, changed, unmerged, untracked)


def head_of(git: Git) -> str:
    if not (head := git.resolve("HEAD^{commit}")):
        raise GitError(f"{git.cwd} has no commit checked out")
    return head


def with_other_content(git: Git, paths: list[str]) -> list[str]:
    """Git also calls a file changed if it was committed before an attribute such as `text` applied to it."""
    files = [path for path in paths if (git.cwd / path).is_file() and "\n" not in path]
    listing = "".join(f"./{path}\n" for path in files)
    hashes = git("hash-object", "--no-filters", "--stdin-paths", stdin=listing).split() if files else []
    same = {path for path, name in zip(files, hashes, strict=True) if name == git.resolve(f"HEAD:{path}")}
    return [path for path in paths if path not in same]


def reflog_of(git: Git, ref: str = "HEAD") -> list[tuple[str, str]]:
    """Where it has been and what took it there, the latest first."""
    lines = git.run("log", "-g", "--no-show-signature", "--format=%H %gs", ref, "--").text.split("\n")
    return [(commit, action) for commit, _, action in (line.partition(" ") for line in lines if line)]


def show_hidden_edits(git: Git) -> None:
    """Take off the marks with which git is told to overlook a file. An absent one may be outside a sparse cone."""
    entries = git("ls-files", "-v", "-z").split("\0")[:-1]
    marked = [entry[2:] for entry in entries if entry[0] in "hsS" and os.path.lexists(git.cwd / entry[2:])]
    if marked:
        for option in ("--no-assume-unchanged", "--no-skip-worktree"):
            git("update-index", option, "-z", "--stdin", stdin="".join(f"{path}\0" for path in marked))
