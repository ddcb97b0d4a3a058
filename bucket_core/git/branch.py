"""A task's branch in a worktree: whatever an agent does there, its work is saved."""

from __future__ import annotations

import os
import re
from itertools import takewhile
from pathlib import Path

from pydantic import BaseModel

from ..system.errors import BucketError
from ..system.files import write_atomic
from ..system.git import NO_HOOKS, PLAIN_DIFF, GitError, admin_dir, literal
from ..system.text import safe_name, tail
from .worktree import Status, Worktree

MARKER = r"(?:<{7}|>{7})(?: |\r?$)"
OPERATIONS = {"rebase-merge": "rebase", "rebase-apply": "rebase", "sequencer": "cherry-pick"}


class CommitRejected(BucketError):
    """A hook or the signer refused. The edits are kept under a ref."""


class Lease(BaseModel):
    """What a restart needs to know to save a worktree."""

    task_id: str
    branch: str
    pin: str
    onto: str
    subject: str
    """For the commit of whatever the agent leaves uncommitted."""
    own_file: str | None = None
    """The task's file, whose edits are dropped."""
    conflicts: dict[str, int] = {}
    """The paths that Bucket left in conflict, each with its modification time."""


def task_ref(kind: str, task_id: str) -> str:
    return f"refs/bucket/{kind}/{safe_name(task_id)}"


class Branch:
    def __init__(self, worktree: Worktree, task_id: str, name: str, tip: str) -> None:
        self.worktree, self.task_id, self.name, self.tip = worktree, task_id, name, tip
        self.host, self.git, self.shell = worktree.host, worktree.git, worktree.shell
        self.repo = self.host.git
        self._conflicts: dict[str, int] = {}

    def begin(self, onto: str, subject: str, own_file: str | None = None) -> None:
        """Call before an agent runs."""
        if self.tip != onto:
            self.repo.set_ref(task_ref("pin", self.task_id), self.tip)
        lease = Lease(
            task_id=self.task_id,
            branch=self.name,
            pin=self.tip,
            onto=onto,
            subject=subject,
            own_file=own_file,
            conflicts=self._conflicts,
        )
        staging = self.worktree.lease.with_suffix(".new")
        staging.write_text(lease.model_dump_json())
        staging.replace(self.worktree.lease)
        self._conflicts, self.worktree.clean = {}, False
        self._bring_back_edits()

    def _bring_back_edits(self) -> None:
        """Edits whose commit was rejected return as uncommitted changes."""
        saved, origin = task_ref("saved", self.task_id), task_ref("saved-on", self.task_id)
        if not self.repo.resolve(saved) or (admin_dir(self.worktree.path) / "MERGE_HEAD").exists():
            return
        patch = self.repo.run("diff-tree", "-p", "--binary", origin, saved).data
        if patch and self.git.run("apply", "--3way", "--index", stdin=patch).code:
            self.git(*NO_HOOKS, "reset", "-q", "--hard")
            self.repo.set_ref(rescued := f"refs/bucket/rescued/{self.repo.tree(saved)}", saved)
            self.host.notice(f"{self.task_id}: its uncommitted edits no longer apply. They are in {rescued}")
        self.repo("update-ref", "-d", saved)

    def save(self, finished: bool = True) -> None:
        """Commit what the agent left, and put back any history that it dropped."""
        lease = Lease.model_validate_json(self.worktree.lease.read_bytes())
        state = self.worktree.status()
        if self._unresolved(state, lease, finished):
            if finished or any(self._touched(path, lease) for path in state.unmerged):
                self.worktree.snapshot(task_ref("unresolved", self.task_id))
            self.git(*NO_HOOKS, "reset", "-q", "--hard")
            self.git("clean", "-ffdq")
            state = self.worktree.status()
        admin, head = admin_dir(self.worktree.path), state.head
        if state.branch not in (self.name, None):  # or the commit below would move somebody else's branch
            self.git("update-ref", "--no-deref", "HEAD", head)
        for operation in {command for folder, command in OPERATIONS.items() if (admin / folder).exists()}:
            self.git.run(operation, "--quit")
        rejected = None
        try:
            if state.dirty or (admin / "MERGE_HEAD").exists():
                head = self._commit(lease.subject)
        except CommitRejected as error:
            rejected = error
        self.tip = head
        if state.branch != self.name or not self.repo.contains(head, lease.pin):
            self._restore(lease.pin, head)
        if self.tip != lease.pin and (self.host.copies or self.host.secrets.values):
            self._remove_secrets(lease)
        if lease.own_file and not rejected:
            try:
                self._drop_edits_to(lease.own_file, lease.onto)
            except CommitRejected as error:
                rejected = error
        self.worktree.lease.unlink()
        self.worktree.clean = not rejected
        if rejected:
            raise rejected

    def _touched(self, path: str, lease: Lease) -> bool:
        return _modified(self.worktree.path / path) != lease.conflicts.get(path)

    def _unresolved(self, state: Status, lease: Lease, finished: bool) -> bool:
        """Committing a half-resolved merge would silently pick one side."""
        if not lease.conflicts or not state.unmerged:
            return False
        files = [self.worktree.path / path for path in state.unmerged]
        marked = any(file.is_file() and re.search(f"^{MARKER}".encode(), file.read_bytes(), re.M) for file in files)
        return marked or not finished or not all(self._touched(path, lease) for path in state.unmerged)

    def _commit(self, message: str) -> str:
        for _ in range(2):  # a formatting hook fixes the files and fails the first time
            self.git("add", "-A")
            tree = self.git("write-tree")
            merging = (admin_dir(self.worktree.path) / "MERGE_HEAD").exists()
            if tree == self.repo.tree(head := self._head()) and not merging:
                return self._checked(head)
            if not (result := self.worktree.committing("commit", "-q", "-m", message)).code:
                return self._checked(self._head())
            if "timed out" in result.errors or not self.git.run("diff", "--quiet").code:
                break
        self.repo.set_ref(task_ref("saved-on", self.task_id), head)
        self.worktree.snapshot(saved := task_ref("saved", self.task_id))
        self.git(*NO_HOOKS, "reset", "-q", "--hard")
        output = self.host.secrets.redact(tail(result.output))
        raise CommitRejected(f"the commit was rejected. The edits are kept in {saved}. Git said:\n{output}")

    def _checked(self, head: str) -> str:
        if (self.worktree.path / ".gitmodules").exists() and (left := self.worktree.status().changed):
            raise GitError(
                f"edits inside the submodule {left[0]} cannot be committed. They are in {self.worktree.path}"
            )
        return head

    def _head(self) -> str:
        head = self.repo.resolve(f"worktrees/{admin_dir(self.worktree.path).name}/HEAD")
        if not head:
            raise GitError(f"{self.worktree.path} has no commit checked out")
        return head

    def _restore(self, pin: str, head: str) -> None:
        """Put the branch back at its pin, then add what the agent made. Where they differ, the later work wins."""
        if self._only_amended(pin):  # then its files are what it means, down to what it took out
            head = self.repo.commit_tree(self.repo.tree(head), [pin, head], "Merge the amended commits\n")
        made = dict.fromkeys([self.repo.tip_of(self.name) or pin, head])
        for commit in made:  # so that a crash from here on loses neither
            self.repo.set_ref(f"refs/bucket/rescued/{commit}", commit)
        self.git(*NO_HOOKS, "checkout", "-q", "-f", "-B", self.name, pin)
        for commit in made:
            if self.git.run(*NO_HOOKS, "merge", "-q", "--ff", "--no-edit", "-Xtheirs", commit, timeout=60).code:
                self.git(*NO_HOOKS, "reset", "-q", "--hard")
                self.host.notice(
                    f"{self.task_id}: the agent rewrote history. Its version is refs/bucket/rescued/{commit}"
                )
            else:
                self.repo("update-ref", "-d", f"refs/bucket/rescued/{commit}")
        self.tip = self._head()

    def _only_amended(self, pin: str) -> bool:
        """Whether HEAD got from the pin to where it is by commits and rebases alone, with no reset or switch."""
        entries = self.worktree.reflog()
        actions = [action for _, action in takewhile(lambda entry: entry[0] != pin, entries)]
        return 0 < len(actions) < len(entries) and all(action.startswith(("commit", "rebase")) for action in actions)

    def commits_made(self) -> set[str]:
        """What was committed in this worktree since it was switched to the branch."""
        switch = re.compile(rf"checkout: moving from [0-9a-f]{{40,}} to {re.escape(self.name)}")
        since = takewhile(lambda entry: not switch.fullmatch(entry[1]), self.worktree.reflog())
        return {commit for commit, action in since if action.startswith("commit")}

    def _drop_edits_to(self, path: str, onto: str) -> None:
        content = self.repo.resolve(f"{self.tip}:{path}")
        if content == self.repo.resolve(f"{onto}:{path}"):
            return
        fork = self.repo("merge-base", onto, self.tip)
        if content != self.repo.resolve(f"{fork}:{path}"):
            self.git("restore", f"--source={fork}", "--staged", "--worktree", "--", *literal([path]))
            self.tip = self._commit("chore: leave the task file to Bucket")

    def _remove_secrets(self, lease: Lease) -> None:
        """Redo this one call's commits without copied files or secret values. Nothing older is touched."""
        span = (self.tip, f"^{lease.pin}", f"^{lease.onto}")
        names = self.repo("log", "--format=", "--name-only", "-z", "--cc", "--no-renames", *span).split("\0")
        copied = [name for name in names if any(Path(name).is_relative_to(copy) for copy in self.host.copies)]
        log = self.repo("log", "--format=%B", "-p", "--cc", "--text", "--no-show-signature", *PLAIN_DIFF, *span)
        leaked = [value for value in self.host.secrets.values if value in log and not self._holding(value, lease.pin)]
        if not copied and not leaked:
            return
        files = {name for value in leaked for name in self._holding(value, self.tip)} - set(copied)
        self.git("reset", "-q", "--soft", lease.pin)
        if self.repo.contains(self.tip, lease.onto) and not self.repo.contains(lease.pin, lease.onto):
            (admin_dir(self.worktree.path) / "MERGE_HEAD").write_text(lease.onto + "\n")
        if copied:
            self.git("rm", "-q", "-f", "--cached", "--ignore-unmatch", "--", *literal(copied))
        for file in (self.worktree.path / name for name in files):
            write_atomic(file, os.fsencode(self.host.secrets.redact(os.fsdecode(file.read_bytes()), leaked)))
        what = ", ".join(sorted({*copied, *files})) or "its history"
        self.host.notice(f"{self.task_id}: the agent committed a copied file or a secret ({what}); it was taken out")
        self.tip = self._commit(lease.subject)

    def _holding(self, value: str, commit: str) -> list[str]:
        # On stdin, because arguments can be read by every user of the machine.
        found = self.repo.run("grep", "-lzF", "-f", "/dev/stdin", commit, stdin=max(value.split("\n"), key=len)).text
        return [name.removeprefix(f"{commit}:") for name in found.split("\0")[:-1]]

    def merge(self, onto: str) -> list[str]:
        """Merge `onto` in. Conflicts are left in the files for an agent, and their paths returned."""
        if merged := self.repo.combine(self.tip, onto):
            return self._move(merged)
        self.git.run(*NO_HOOKS, "-c", "rerere.enabled=false", "merge", "-q", "--no-ff", "--no-commit", onto)
        self.worktree.clean = False
        self._conflicts = {path: _modified(self.worktree.path / path) for path in self.worktree.status().unmerged}
        if not self._conflicts:
            self.tip = self._commit(f"Merge commit '{onto[:12]}' into {self.name}")
        return list(self._conflicts)

    def catch_up(self, onto: str) -> None:
        """Merge `onto` in if that is free of conflicts."""
        self._move(self.repo.combine(self.tip, onto) or self.tip)

    def _move(self, commit: str) -> list[str]:
        if commit != self.tip:
            self.repo.set_ref(f"refs/heads/{self.name}", commit, self.tip)
            self.worktree.switch(commit, self.name)
            self.tip = commit
        return []

    def set_up(self, lines: list[str]) -> None:
        self.worktree.set_up(lines)

    def soil(self) -> None:
        """Verify is about to run here, and may leave files."""
        self.worktree.clean = False

    def tidy(self) -> None:
        self.worktree.tidy()


def _modified(file: Path) -> int:
    return file.lstat().st_mtime_ns if os.path.lexists(file) else 0
