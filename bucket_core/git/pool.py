"""The pool of warm worktrees, and the worktrees that are kept for a person to look at."""

from __future__ import annotations

import itertools
import shutil
import threading
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from ..system import orphans
from ..system.errors import BucketError
from ..system.files import locked, private_dir, try_lock
from ..system.git import NO_HOOKS, GitError, admin_dir
from ..system.text import safe_name
from .branch import Branch, CommitRejected, Lease, task_ref
from .host import Host
from .worktree import Worktree

QUEUE = "bucket-queue"


class Pool:
    """Each worktree has a file lock, so several commands can share the pool."""

    def __init__(self, host: Host) -> None:
        self.host = host
        self._idle: list[Worktree] = []
        self._held: dict[Worktree, BinaryIO] = {}
        self._lock = threading.Lock()

    def take(self) -> Worktree:
        with self._lock:
            if self._idle:
                return self._idle.pop()
        return next(filter(None, (self.claim(f"bucket-{number}") for number in itertools.count(1))))

    def queue(self) -> Worktree | None:
        """The worktree that no agent ever gets."""
        return next((held for held in list(self._held) if held.path.name == QUEUE), None) or self.claim(QUEUE)

    def give_back(self, worktree: Worktree, tip: str | None = None) -> None:
        """A worktree whose work could not be saved stays out of use until a later run saves it."""
        if worktree.lease.exists():
            return
        if tip and worktree.exists:  # detached, so that the user can check the branch out
            worktree.git.run("update-ref", "--no-deref", "HEAD", tip)
        with self._lock:
            self._idle.append(worktree)

    def claim(self, name: str) -> Worktree | None:
        """Take a worktree over from whoever used it last, saving anything that they left."""
        if not (lock := try_lock(private_dir(self.host.home / f"{name}.d") / "lock")):
            return None
        worktree = Worktree(self.host, self.host.home / name)
        self._held[worktree] = lock
        try:
            self._salvage(worktree)
        except CommitRejected:
            pass  # the edits are under a ref, and the task's next attempt gets them back
        except (BucketError, OSError) as error:
            self.host.notice(f"{worktree.path} holds work that could not be saved, and is kept: {error}")
            return None
        return worktree

    def _salvage(self, worktree: Worktree) -> None:
        in_use = worktree.home / "in-use"
        crashed = in_use.exists()
        in_use.touch()
        if crashed:
            orphans.end_orphans(self.host.config.state_dir)
        if not worktree.exists:
            if worktree.lease.exists() and worktree.path.exists():
                raise GitError("its link to the repository is broken")
            worktree.lease.unlink(missing_ok=True)
            return worktree.remove()
        for lock in admin_dir(worktree.path).glob("*.lock"):
            lock.unlink()
        if worktree.lease.exists():
            lease = Lease.model_validate_json(worktree.lease.read_bytes())
            try:
                Branch(worktree, lease.task_id, lease.branch, lease.pin).save(finished=False)
            finally:
                if not worktree.lease.exists():
                    worktree.git.run("update-ref", "--no-deref", "HEAD", "HEAD")
        elif crashed:
            if worktree.git.run("update-ref", "--no-deref", "HEAD", "HEAD").code:
                worktree.remove()
        elif worktree.status().dirty:  # a person has been at work here
            worktree.snapshot(ref := f"refs/bucket/rescued/{worktree.path.name}-{in_use.stat().st_mtime_ns}")
            self.host.notice(f"{worktree.path} had edits. They are kept in {ref}")

    def recover(self) -> None:
        """After a crash or a deleted pool: save each worktree's work and free its branch."""
        common = self.host.config.state_dir.parent
        with locked(self.host.home / "add.lock"):
            for admin in common.glob("worktrees/bucket-*"):
                files = [admin / name for name in ("gitdir", "commondir", "HEAD")]
                whole = all(file.exists() and file.stat().st_size for file in files)
                link = Path(files[0].read_text().strip()) if whole else None
                if link is None or (link.is_relative_to(self.host.home) and not link.exists()):
                    shutil.rmtree(admin)
                elif link.is_relative_to(self.host.home):
                    (admin / "locked").unlink(missing_ok=True)
        for name in sorted(marker.parent.stem for marker in self.host.home.glob("bucket-*.d/in-use")):
            if name == QUEUE:
                self.queue()
            elif worktree := self.claim(name):
                self.give_back(worktree)

    def close(self) -> None:
        for worktree, lock in self._held.items():
            with suppress(BucketError, OSError):
                if not worktree.lease.exists():
                    if worktree.exists and not worktree.clean:
                        worktree.tidy()
                    (worktree.home / "in-use").unlink()
            lock.close()
        self._held, self._idle = {}, []

    def keep(self, task_id: str, commit: str) -> Path:
        """Lay a task's work out for a person to inspect, with any rejected edits. This holds no slot."""
        first = f"kept-{safe_name(task_id)}"
        names = itertools.chain([first], (f"{first}-{number}" for number in itertools.count(2)))
        worktrees = (Worktree(self.host, self.host.home / name) for name in names)
        worktree = next(w for w in worktrees if not w.exists or not self.unsaved(w))
        worktree.switch(commit)
        if saved := self.host.git.resolve(task_ref("saved", task_id)):
            worktree.git(*NO_HOOKS, "read-tree", "-u", "--reset", saved)
        return worktree.path

    def adopt_kept(self, task_id: str, branch: str) -> None:
        """Put what a person did in a kept worktree onto the task's branch."""
        tip, path = self.host.git.tip_of(branch), self.host.home / f"kept-{safe_name(task_id)}"
        if not tip or not path.exists() or branch in self.host.git.checkouts().values():
            return
        if (worktree := Worktree(self.host, path)).exists and self.unsaved(worktree):
            place = Branch(worktree, task_id, branch, tip)
            place.begin(tip, f"chore: edits by hand for {task_id}")
            with suppress(CommitRejected):
                place.save()
            worktree.git("update-ref", "--no-deref", "HEAD", "HEAD")

    def unsaved(self, worktree: Worktree) -> str | None:
        """What would be lost if this worktree were removed."""
        if worktree.lease.exists():
            return "an agent's work in it is not saved yet; the next run tries again"
        if not worktree.exists:
            return None
        state = worktree.status()
        if state.dirty:
            return "it holds edits or untracked files"
        # The queue's own merge commits are nobody's work.
        loose = self.host.git("rev-list", "--no-merges", "-1", state.head, "--not", "--branches", "--glob=refs/bucket")
        return "it holds commits that are on no branch" if loose else None

    def remove_unneeded(self, pattern: str) -> dict[Path, str | None]:
        """Remove the matching worktrees that hold nothing unsaved. For the others, say why they stay."""
        results: dict[Path, str | None] = {}
        for home in sorted(self.host.home.glob(f"{pattern}.d")):
            worktree = Worktree(self.host, home.with_suffix(""))
            if not (lock := try_lock(home / "lock")):
                results[worktree.path] = "it is in use"
                continue
            with lock:
                results[worktree.path] = self.unsaved(worktree)
                if not results[worktree.path]:
                    worktree.remove()
                    shutil.rmtree(home)
        return results
