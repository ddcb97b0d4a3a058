"""Repositories inside a worktree: the project's submodules, and those that an agent's tools make."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from ..system.files import admin_dir, delete
from ..system.git import Git, GitError, literal
from .host import Host
from .settings import NOWHERE

OWN_COMMITS = ("rev-list", "-1", "HEAD", "--branches", "--glob=refs/stash*", "--not", "--remotes")
LENT = "refs/remotes/lent/HEAD"
"""Where Bucket last put a submodule."""
UNSAFE = "unsafe"
"""Git cannot read it, or would obey a config that was written inside the sandbox."""


class Nested:
    def __init__(self, host: Host, git: Git, notes: Path) -> None:
        self.host, self.git, self.worktree = host, git, git.cwd
        self.modules, self._noted = git.cwd / ".git/modules", notes / "submodules"

    def declared(self, inside: Path | None = None) -> dict[str, str]:
        """The name of each submodule, by its path."""
        file = (inside or self.worktree) / ".gitmodules"
        if not file.is_file():
            return {}
        listing = self.git.run("config", "-z", "-f", str(file), "--get-regexp", r"^submodule\..*\.path$").text
        entries = (entry.partition("\n") for entry in listing.split("\0")[:-1])
        named = {
            os.path.normpath(path): key.removeprefix("submodule.").removesuffix(".path") for key, _, path in entries
        }
        return {path: name for path, name in named.items() if _is_inside(file.parent, path)}

    def populated(self, inside: Path | None = None) -> Iterator[Path]:
        """The folders of the submodules that are checked out, at any depth."""
        for folder in ((inside or self.worktree) / path for path in self.declared(inside)):
            if self._is_submodule(folder):
                yield folder
                yield from self.populated(folder)

    def _is_submodule(self, folder: Path) -> bool:
        if not (folder / ".git").is_file():
            return False
        admin = admin_dir(folder).resolve()
        return admin.is_relative_to(self.modules) and (admin / "HEAD").is_file()

    def populate(self) -> None:
        if (self.worktree / ".gitmodules").exists():
            self._populate(self.git, self.host.git_dir / "modules")

    def _populate(self, git: Git, theirs: Path, only: str | None = None) -> None:
        update = ("submodule", "update", "-q", "--init", "--force", "--")
        for path, name in self.declared(git.cwd).items():
            folder, source = git.cwd / path, theirs / name
            if only not in (None, path) or not git("ls-files", "--stage", "--", *literal([path])).startswith("160000 "):
                continue
            if os.path.lexists(folder / ".git") and not self._is_submodule(folder):
                delete(folder)
            # The user's own clone of it is nearer than its remote, and needs no login.
            if (source / "HEAD").is_file() and ".." not in name and not (folder / ".git").exists():
                git.run("submodule", "init", "-q", "--", path)
                git.run("-c", "protocol.file.allow=always", "-c", f"submodule.{name}.url={source}", *update, path)
                git.run("submodule", "sync", "-q", "--", path)
            elif (source / "HEAD").is_file():
                refs = ("+refs/heads/*:refs/remotes/checkout/*", "+HEAD:refs/remotes/checkout/HEAD")
                git.at(folder).run("-c", "protocol.file.allow=always", "fetch", "-q", str(source), *refs)
            git(*update, path)
            if not self._is_submodule(folder):  # it has `update = none`
                continue
            inner = git.at(folder)
            inner("config", "remote.origin.pushurl", NOWHERE)
            inner("update-ref", LENT, "HEAD")
            self._populate(inner, source / "modules")

    def follow_index(self) -> None:
        """A merge moves the commit that a submodule should be at, but not its files. Committing those would undo it."""
        for path in self.declared():
            if not self._is_submodule(folder := self.worktree / path):
                continue
            inner = self.git.at(folder)
            wanted = self.git.run("rev-parse", "-q", "--verify", f":0:{path}").text
            at = set(inner.run("rev-parse", "HEAD", LENT).text.split())
            if wanted and len(at) == 1 and wanted not in at:
                with suppress(GitError):
                    self._populate(self.git, self.host.git_dir / "modules", only=path)
                if inner.run("rev-parse", "HEAD").text != wanted:  # git leaves an empty one as the index has it
                    delete(folder)
                    folder.mkdir()

    def note_state(self) -> None:
        """What the submodules hold now, such as a patch that setup applied, is nobody's work."""
        if (self.worktree / ".gitmodules").exists():
            self._noted.write_text(json.dumps(self._differences()))

    def has_edits(self) -> bool:
        """To tracked files."""
        return any(re.search(r"^(?!\?\? )", state, re.M) for state in self._differences().values())

    def holding_work(self) -> list[str]:
        """The submodules that have been given edits or commits of their own since their state was noted."""
        noted = json.loads(self._noted.read_bytes()) if self._noted.exists() else {}
        return [path for path, state in self._differences().items() if state != noted.get(path) or state == UNSAFE]

    def _differences(self) -> dict[str, str]:
        folders = {path: self.worktree / path for path in self.declared()}
        found = {path: self._difference(folder) for path, folder in folders.items() if os.path.lexists(folder / ".git")}
        return {path: state for path, state in found.items() if state}

    def _difference(self, folder: Path) -> str:
        if self.host.project.confined and not all(map(self._is_submodule, _repositories_in(folder))):
            return UNSAFE
        git = self.git.at(folder)
        status = git.run("status", "--porcelain", "--untracked-files=all", "--ignore-submodules=none")
        return UNSAFE if status.code else status.text + git.run(*OWN_COMMITS).text

    def set_work_aside(self, task_id: str) -> dict[str, Path]:
        """Move out each submodule that holds work, which Bucket cannot land anywhere. Returns where each is now."""
        return {path: self._move_out(self.worktree / path, f"{task_id}-{path}") for path in self.holding_work()}

    def _move_out(self, folder: Path, name: str) -> Path:
        """It becomes a repository in its own right."""
        admin = admin_dir(folder).resolve() if self._is_submodule(folder) else None
        folder.rename(target := self.host.rescue_path(name))
        folder.mkdir()
        if admin:
            (target / ".git").unlink()
            admin.rename(target / ".git")
            for key in ("core.worktree", "remote.origin.pushurl"):
                self.git.run("config", "-f", str(target / ".git/config"), "--unset", key)
        return target

    def flatten(self, touched: Iterable[str], task_id: str) -> bool:
        """Turn each repository at or above these paths into plain files, unless it is a submodule. True if any was."""
        paths = [PurePosixPath(path) for path in touched]
        places = {str(place) for path in paths for place in (path, *path.parents)} - {"."}
        found = [path for path in sorted(places) if os.path.lexists(self.worktree / path / ".git")]
        found = [path for path in found if _is_inside(self.worktree, path) and path not in self.declared()]
        for path in found:
            link = self.worktree / path / ".git"
            if not os.path.lexists(link):  # it has been moved out with the one above it
                continue
            if link.is_file() and admin_dir(link.parent).parent.name == "worktrees":
                link.parent.rename(kept := self.host.rescue_path(f"{task_id}-{link.parent.name}"))
                self.host.notice(f"{task_id}: {path} was a second checkout, and is not committed. It is in {kept}")
            elif link.is_file():  # it used to be a submodule
                link.unlink()
            elif not any(link.glob("objects/*/*")):  # it has no history
                delete(link)
            else:
                (kept := self.host.rescue_path(f"{task_id}-{link.parent.name}")).mkdir()
                link.rename(kept / ".git")
                self.host.notice(f"{task_id}: {path} was a repository, and is saved as files. Its history is in {kept}")
            self.git("update-index", "--force-remove", "--", path)
        return bool(found)


def _is_inside(top: Path, path: str) -> bool:
    """And is reached through no link."""
    with suppress(OSError, RuntimeError):
        return path != "." and (top / path).resolve() == top / path and not os.path.isabs(path)
    return False


def _repositories_in(top: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(top):
        if ".git" in (*subfolders, *names):
            yield Path(folder)
