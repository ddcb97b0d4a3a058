"""The upgrade of a pool whose worktrees are linked to the user's repository, as those of 0.1.0 are."""

from __future__ import annotations

import json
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
    branch = host.git.at(folder).branch()
    (folder / ".git").unlink(missing_ok=True)
    shutil.move(admin, folder / ".git")
    if folder.parent != host.home:
        delete(notes / "scratch")
        target = unused_path(host.home / folder.name)
        folder, notes = Path(shutil.move(folder, target)), Path(shutil.move(notes, f"{target}.d"))
    (notes / "provided").write_text(json.dumps({name: [] for name in host.provided().copies}))
    worktree, made = Worktree(host, folder), notes / "made-by-setup"
    if made.exists():
        worktree.outputs.record.excluded = [p.rstrip("/") for p in os.fsdecode(made.read_bytes()).split("\0") if p]
        worktree.outputs.save()
    worktree.private.restore_settings()
    worktree.private.lend_refs()
    worktree.private.point_at(head, branch)
