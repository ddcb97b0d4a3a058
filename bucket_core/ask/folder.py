"""The lower rungs: one bucket at a time in the user's own folder, with or without git."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from ..attempt.executing import answer
from ..attempt.phases import Phases
from ..git.host import Host
from ..git.setup import run_setup
from ..git.shell import Shell
from ..model.agent import AgentResult
from ..model.job import Job, Question
from ..model.results import Result
from ..store.journal import Journal

NOT_WORK = {".git", "node_modules", ".venv", "__pycache__", ".pytest_cache"}
LARGEST_COPIED = 2**28
Stamps = dict[str, list[int]]


@contextmanager
def _copy_of(shell: Shell) -> Iterator[Shell]:
    """For an agent whose edits must not stay."""

    def left_out(folder: str, names: list[str]) -> list[str]:
        own = (shell.host.home, shell.host.config.state_dir)
        # A `.git` file would lead back to the user's repository.
        return [n for n in names if (path := Path(folder, n)) in own or (n == ".git" and not path.is_dir())]

    def copy_file(source: str, target: str) -> None:
        if os.path.isfile(source) and os.path.getsize(source) <= LARGEST_COPIED:
            shutil.copy2(source, target)

    with tempfile.TemporaryDirectory(dir=shell.host.home, ignore_cleanup_errors=True) as copy:
        with suppress(shutil.Error):  # it names the files that could not be read, once all the others are copied
            shutil.copytree(shell.cwd, copy, True, left_out, copy_file, dirs_exist_ok=True)
        elsewhere = Shell(shell.host, Path(copy), shell.home.with_name("judge.d"))
        elsewhere.log = shell.log
        yield elsewhere


class Folder:
    """Implements `Place`. What changed is told from file times and sizes, so it needs no git."""

    def __init__(self, shell: Shell, journal: Journal, task_id: str) -> None:
        self.shell, self.journal, self.key = shell, journal, f"folder:{task_id}"
        self.tip = self.fingerprint()

    def _scan(self) -> Stamps:
        stamps = {}
        for folder, subfolders, names in os.walk(self.shell.cwd):
            subfolders[:] = [name for name in subfolders if name not in NOT_WORK]
            for file in (Path(folder, name) for name in names if name != ".git"):
                status = file.lstat()
                stamps[str(file.relative_to(self.shell.cwd))] = [status.st_mtime_ns, status.st_size]
        return stamps

    def _state(self) -> dict[str, Stamps | None]:
        state: dict[str, Stamps | None] = self.journal.recall(self.key) or {"before": None, "touched": {}}
        return state

    def fingerprint(self) -> str:
        return sha256(ascii(self._state()["touched"]).encode()).hexdigest()

    def touched(self) -> list[str]:
        """The files that agents changed for this bucket. What setup and verify left is not among them."""
        return sorted(self._state()["touched"] or {})

    def still_there(self) -> bool:
        written = [name for name, stamp in (self._state()["touched"] or {}).items() if stamp]
        return not written or any(os.path.lexists(self.shell.cwd / name) for name in written)

    def changed_since(self, tip: str) -> list[str]:
        return self.touched() if tip != self.tip else []

    def for_looking(self) -> AbstractContextManager[Shell]:
        return _copy_of(self.shell)

    def begin(self, onto: str, message: str, own_file: str | None, reviewing: bool = False) -> None:
        state = self._state()
        if state["before"] is None:  # otherwise a call was cut short, and its changes still count
            self.journal.note(self.key, state | {"before": self._scan()})

    def save(self, finished: bool = True) -> None:
        state, now = self._state(), self._scan()
        before = state["before"] or {}
        changed = {name: now.get(name, []) for name in before.keys() | now.keys() if before.get(name) != now.get(name)}
        self.journal.note(self.key, {"before": None, "touched": (state["touched"] or {}) | changed})
        self.tip = self.fingerprint()

    def set_up(self, lines: list[str], for_verify: bool = False) -> None:
        run_setup(self.shell, lines)

    def catch_up(self, onto: str, message: str) -> None:
        """There is only one line of work here."""

    def merge(self, onto: str, message: str) -> list[str]:
        return []

    def take_back(self, tip: str) -> None:
        """Only the judge reviews here, and it works in a copy."""

    def start_afresh(self, commit: str = "") -> None:
        """The folder is the user's, so nothing is cleaned from it."""

    def after_verify(self) -> list[str]:
        """What verify changes stays in the folder, and is never counted as work."""
        return []

    def settle_verifys_changes(self, keep: bool, onto: str, message: str, own_file: str | None) -> None:
        """There are none to settle."""


class FolderWorkers:
    """Implements `Workers`."""

    def __init__(self, host: Host, journal: Journal) -> None:
        self.host, self.journal = host, journal
        self.shell = Shell(host, host.config.root, host.home / "in-place.d")

    def of(self, task_id: str) -> Folder:
        return Folder(self.shell, self.journal, task_id)

    def reserve(self, task_id: str) -> None:
        """There is only the one folder."""

    def step(self, job: Job) -> Result:
        return Phases(self.of(job.task.id)).run(job)

    def answer(self, question: Question) -> AgentResult:
        if question.role == "judge":
            with _copy_of(self.shell) as shell:
                return answer(shell, question)
        # Before the approval nothing may be built, so the agent stands somewhere else.
        with tempfile.TemporaryDirectory(dir=self.host.home) as elsewhere:
            shell = Shell(self.host, Path(elsewhere), self.shell.home)
            return answer(shell, question, folder=self.host.config.root)

    def commits_made(self, task_id: str) -> set[str]:
        return set()

    def release(self, task_id: str) -> None:
        """There is no worktree to give back."""

    def abort(self) -> None:
        """Its commands watch the run's own signal."""

    def close(self) -> None:
        """There is nothing to close."""
