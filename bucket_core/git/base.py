"""The base branch and the user's checkout: the only code that writes to either."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from ..model.task import Task
from ..system import orphans
from ..system.errors import BucketError
from ..system.files import locked, private_dir
from ..system.git import admin_dir, literal
from ..system.text import tail
from .host import Host
from .repair import remove_locks, undo_fast_forward

TASK_TRAILER, SPEC_TRAILER = "Bucket-Task", "Bucket-Spec"
UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


class Refused(BucketError):
    """The checkout is in no state to take this now. Nothing was changed."""


class Landing(NamedTuple):
    commit: str
    digest: str


class Notes(Protocol):
    """Where a write to the checkout is noted before it begins."""

    def note(self, key: str, value: object) -> None: ...
    def recall(self, key: str) -> Any: ...


class Base:
    def __init__(self, host: Host, journal: Notes) -> None:
        self.git, self.config, self.journal, self.notice = host.git, host.config, journal, host.notice
        self.in_repository = host.project.git_dir is not None
        self.timeout = host.hook_timeout
        self.foreign_moves = 0
        self.foreign_paths: list[str] = []
        """What those moves changed, in order."""
        self._last = ""
        self._seen: set[str] = set()
        self.in_process = threading.RLock()
        """Held while this process writes to the checkout."""
        self._landings: dict[str, Landing] = {}
        self._scanned: str | None = None
        self._scanning = threading.Lock()

    @cached_property
    def name(self) -> str:
        if not self.in_repository:
            raise BucketError(f"{self.config.root} is not in a git repository. Run `git init` and make a commit.")
        return self.config.base or self.git.branch() or ""

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.name}"

    def tip(self) -> str:
        if (tip := self.git.resolve(self.ref)) in self._seen:
            self._last = tip
            return tip
        with self.in_process:  # a commit of our own may be half way
            if not (tip := self.git.resolve(self.ref)):
                raise BucketError(self._missing())
            if not self.config.base and self._is_a_task_branch():
                raise BucketError(
                    f"`{self.name}` is a task's branch. Switch to your own, or set `base` in bucket.toml."
                )
            if self._seen and tip not in self._seen:
                self.foreign_moves += 1
                self.foreign_paths += self.git.changed(self._last or tip, tip)
                self.notice(f"{self.name} was moved to {tip[:10]} from outside this run")
            self._seen.add(tip)
            self._last = tip
        return tip

    def _is_a_task_branch(self) -> bool:
        before, _, after = self.config.branch.partition("{id}")
        return "/" in self.name and self.name.startswith(before) and self.name.endswith(after)

    def expect(self, commit: str) -> None:
        """The base is at this commit, or is about to be, by Bucket's own doing."""
        self._seen.add(commit)

    def _missing(self) -> str:
        if not self.name:
            return 'HEAD is detached, so there is no base branch. Check one out, or set base = "main" in bucket.toml.'
        if self.git.branch() == self.name:
            return f"`{self.name}` has no commit yet. Make one: git add -A && git commit -m 'Start'"
        return f"the base branch `{self.name}` does not exist. Create it, or correct `base` in bucket.toml."

    def landings(self) -> dict[str, Landing]:
        """The tasks that git says have landed. Only first parents count, so an agent cannot forge one."""
        with self._scanning:
            tip = self.git.resolve(self.ref) or self.tip()
            if tip == self._scanned:
                return self._landings
            if self._scanned and self.git.contains(tip, self._scanned):
                self._landings = self._landings | self._landings_in(f"{self._scanned}..{tip}")
            else:
                self._landings = self._landings_in(tip)
            self._scanned = tip
            return self._landings

    def _landings_in(self, span: str) -> dict[str, Landing]:
        fields = "%x00".join(f"%(trailers:key={key},valueonly,separator=%x01)" for key in (TASK_TRAILER, SPEC_TRAILER))
        options = ("--first-parent", "--reverse", "--no-commit-header", f"--grep=^{TASK_TRAILER}: ")
        found: dict[str, Landing] = {}
        for line in self.git("rev-list", *options, f"--format=%H%x00{fields}", span).split("\n"):
            if line.count("\0") == 2:
                commit, ids, digest = line.split("\0")
                found.update(dict.fromkeys(ids.split("\1"), Landing(commit, digest)))
        return found

    def refuse_if_outdated(self, task: Task | None) -> None:
        """On a branch that predates an edit of the spec, the task's file must not pass for a newer edit."""
        if not task or not task.path or not self.in_repository or self.at_home():
            return
        tip = self.tip()
        on_base, here = self.git.read(f"{tip}:{task.path}"), self.git.resolve(f"HEAD:{task.path}")
        if on_base is None or "".join(on_base.decode(errors="replace").split()).endswith("".join(task.body.split())):
            return  # at most its frontmatter differs
        fork = self.git.run("merge-base", "HEAD", tip).text
        if fork and here == self.git.resolve(f"{fork}:{task.path}") != self.git.resolve(f"{tip}:{task.path}"):
            raise Refused(f"{self.name} has a newer {task.path} than your checkout. Switch to {self.name}.")

    @contextmanager
    def writing(self) -> Iterator[None]:
        """The one lock that all commands share. Whoever takes it first repairs a write that was cut short."""
        with locked(private_dir(self.config.state_dir) / "base.lock"), self.in_process:
            if write := self.journal.recall("checkout-write"):
                self._repair(Path(write["checkout"]), write["since"], write.get("move"))
                self.journal.note("checkout-write", None)
            yield

    def _repair(self, checkout: Path, since: float, move: list[str] | None) -> None:
        orphans.end_orphans(self.config.state_dir)
        if not checkout.is_dir():
            return
        admin, common = admin_dir(checkout), self.config.state_dir.parent
        locks = [*admin.glob("*.lock"), common / f"{self.ref}.lock", common / "packed-refs.lock"]
        remove_locks(locks, since, since + self.git.timeout, [checkout])
        with self.git.at(checkout) as git:
            if git.branch() != self.name:
                return
            if move and self.git.resolve(self.ref) == move[0]:
                undo_fast_forward(git, move[0], move[1], since)
            if not move and (paths := self.journal.recall("task-edits")):
                git("reset", "-q", "--", *literal(paths))

    @contextmanager
    def journalled(self, checkout: Path, move: list[str] | None = None) -> Iterator[None]:
        """Wraps a write to the checkout, so that one which is cut short can be repaired."""
        self.journal.note("checkout-write", {"checkout": str(checkout), "since": time.time(), "move": move})
        yield
        self.journal.note("checkout-write", None)

    def at_home(self) -> bool:
        """Whether the user's checkout is on the base. Git is started only if HEAD's file cannot tell."""
        head = (admin_dir(self.config.root) / "HEAD").read_bytes().strip()
        return self.git.branch() == self.name if head.endswith(b"/.invalid") else head == f"ref: {self.ref}".encode()

    def checkout(self) -> Path | None:
        """Where the base is checked out. Raises while a person is in the middle of something with it."""
        checkouts = {self.config.root: self.name} if self.at_home() else self.git.checkouts()
        for path, branch in checkouts.items():
            if not (path / ".git").exists():
                continue
            admin = admin_dir(path)
            # During a rebase or a bisection HEAD is detached, but the branch is still spoken for.
            held = [admin / name for name in ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")]
            if any(file.is_file() and file.read_text().strip() in (self.ref, self.name) for file in held) or (
                branch == self.name and any((admin / name).exists() for name in UNDER_WAY)
            ):
                raise Refused(f"a merge, rebase or bisection is under way in {path}")
        return next((path for path, branch in checkouts.items() if branch == self.name and path.is_dir()), None)

    def advance(self, old: str, new: str) -> None:
        """Fast-forward. The caller holds `writing` and has seen the tip at `old`."""
        checkout = self.checkout()
        self.expect(new)
        merge = ("merge", "-q", "--ff-only", "--no-squash", "--no-overwrite-ignore", "--no-autostash", new)
        for pause in (0.1, 0.5, 0):  # an editor that polls `git status` holds the index for a moment
            with self.journalled(checkout or self.config.root, [old, new]):
                since = time.time()
                if checkout is None:
                    result = self.git.run("update-ref", "-m", "bucket: land", self.ref, new, old)
                else:
                    result = self.git.run("-C", str(checkout), *merge)
                if result.code and "would be overwritten" not in result.errors and ".lock'" not in result.errors:
                    self._repair(checkout or self.config.root, since, [old, new])
            if self.git.contains(self.tip(), new):
                return
            if ".lock'" not in result.errors:
                break
            time.sleep(pause)
        raise Refused(f"git cannot fast-forward {self.name}: {tail(result.output, 1000)}")
