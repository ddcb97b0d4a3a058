"""The upgrade of a pool whose worktrees are linked to the user's repository, as those of 0.1.0 are."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from pathlib import Path

from ..system.files import delete, try_lock, unused_path
from .host import Host
from .worktree import Worktree


def convert_linked_worktrees(host: Host) -> None:
    """They may hold unsaved work, and each would keep its branch from moving."""
    for link in host.git_dir.glob("worktrees/*/gitdir"):
        with suppress(FileNotFoundError):
            folder = (link.parent / os.fsdecode(link.read_bytes()).strip()).resolve().parent
            notes = folder.with_name(f"{folder.name}.d")
            if not folder.exists() and folder.parent == host.home:
                delete(link.parent)
            elif (notes / "scratch").is_dir() and (lock := try_lock(notes / "lock")):
                with lock:
                    _convert(host, link.parent, folder, notes)


def _convert(host: Host, admin: Path, folder: Path, notes: Path) -> None:
    head = host.git.resolve(f"worktrees/{admin.name}/HEAD")
    if not head or not folder.is_dir():
        delete(admin)
        return
    branch, submodules = host.git.at(folder).branch(), _submodules(host, admin, folder)
    if folder.parent != host.home:
        delete(notes / "scratch")
        target = unused_path(host.home / folder.name)
        notes, folder = Path(shutil.move(notes, f"{target}.d")), Path(shutil.move(folder, target))
    (folder / ".git").unlink(missing_ok=True)
    shutil.move(admin, folder / ".git")
    for git_dir, path in submodules.items():
        (folder / path / ".git").write_bytes(os.fsencode(f"gitdir: {folder / '.git' / git_dir}\n"))
        host.git("config", "-f", str(folder / ".git" / git_dir / "config"), "core.worktree", str(folder / path))
    worktree, made = Worktree(host, folder), notes / "made-by-setup"
    if made.exists():
        outputs, paths = worktree.setup.outputs, os.fsdecode(made.read_bytes()).split("\0")
        outputs.record.excluded += [path.rstrip("/") for path in paths if path]
        outputs.record.made = outputs.scan(outputs.record.excluded)
        outputs.save()
    worktree.private.restore_settings()
    worktree.copies.note(host.provided().copies)
    worktree.private.lend_refs()
    worktree.private.point_at(head, branch)


def _submodules(host: Host, admin: Path, folder: Path) -> dict[Path, Path]:
    """Where each one's git folder is in the worktree's, and where its files are in the worktree."""
    found = {}
    for config in admin.glob("modules/**/config"):
        files = (config.parent / host.git.run("config", "-f", str(config), "core.worktree").text).resolve()
        if files.is_relative_to(folder) and (files / ".git").is_file():
            found[config.parent.relative_to(admin)] = files.relative_to(folder)
    return found
