"""After an agent's call: whatever it did is saved, on its task's branch or else where a person is told of it."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from pydantic import BaseModel

from ..system.errors import BucketError
from ..system.excerpt import excerpt
from ..system.files import delete, pieces
from ..system.git import literal
from ..system.secrets import Search
from ..system.text import listing
from .base import Refused
from .host import Host
from .shelf import RESCUED, Shelf, rescue, task_ref
from .status import Status, reflog_of, show_hidden_edits
from .transfer import Leak
from .worktree import Worktree

MARKERS = [b"\n" + sign * 7 + end for sign in (b"<", b">") for end in (b" ", b"\r", b"\n")]
OPERATIONS = {"rebase-merge": "rebase", "rebase-apply": "rebase", "sequencer": "cherry-pick"}


class NotSaved(BucketError):
    """Some of the work is not on the branch. It is kept elsewhere, and the message says where."""


class CommitRejected(NotSaved):
    """By a hook or the signer."""


class Withheld(NotSaved):
    """It holds a secret."""


class SubmoduleWork(NotSaved):
    """It belongs to another repository."""


class Lease(BaseModel):
    """What a restart needs to know to save a worktree."""

    task_id: str
    branch: str
    pin: str
    onto: str
    subject: str
    """The message for the commit of whatever the agent leaves uncommitted."""
    own_file: str | None = None
    """The task's file, whose edits are dropped."""
    reviewing: bool = False
    """A new file is then scratch, unless the agent has given it to git."""
    conflicts: dict[str, int] = {}
    """The paths that Bucket left in conflict, each with its modification time."""
    index: int = 0
    """The modification time of git's index."""
    since: float = 0
    """When the call began."""
    rejected: tuple[str, str] | None = None
    """Edits that a hook refused, as a tree, and the commit that they were made on."""
    reset_to: str = ""
    """Set while Bucket itself rewrites the files, so that a restart takes no half-done step for the agent's work."""

    def write(self, file: Path) -> None:
        (staging := file.with_suffix(".new")).write_text(self.model_dump_json())
        staging.replace(file)


def modified(file: Path) -> int:
    return file.lstat().st_mtime_ns if os.path.lexists(file) else 0


def move_branch(host: Host, name: str, old: str, new: str) -> None:
    """In the user's repository, where a person may have moved it or checked it out meanwhile."""
    current = host.git.tip_of(name)
    if new in (current, old):
        return
    if current and current != old and not host.git.contains(new, current):
        raise Refused(f"{name} was moved from outside this run")
    if current and (checkout := host.git.checkout_of(name)):
        raise Refused(f"its branch is checked out in {checkout}")
    host.git.set_ref(f"refs/heads/{name}", new, current or "")


class Saver:
    """Every step can be repeated after a crash, since the lease goes last."""

    def __init__(self, worktree: Worktree) -> None:
        self.worktree, self.host, self.git, self.private = worktree, worktree.host, worktree.git, worktree.private
        self.lease = Lease.model_validate_json(worktree.lease.read_bytes())
        self.saved = self.lease.pin
        """Where the branch is in the user's repository."""
        self._known = [self.lease.pin, self.lease.onto]
        self._rejection = ""

    def save(self, finished: bool) -> None:
        """Raises `NotSaved` or `Refused`, but only once all the work is safe."""
        worktree, lease = self.worktree, self.lease
        self.host.provided()
        self._repair_git()
        if lease.reset_to:
            self._reset(lease.reset_to)
        if modified(self.private.folder / "index") != lease.index:
            show_hidden_edits(self.git)
        in_submodules = self._set_submodules_aside()
        worktree.nested.follow_index()
        state = self._drop_unresolved_merge(self._without_scratch(self._flattened()), finished)
        head = self._commit_leftovers(state)
        if state.branch != lease.branch or not self.git.contains(head, lease.pin):
            head = self._restore(head)
        problem = self._deliver(self._without_own_file(head))
        has_strays = self._rescue_strays()
        self._keep_ignored_edits()
        worktree.copies.withdraw_agent_files()
        worktree.lease.unlink()
        worktree.clean = not problem and not has_strays
        if in_submodules:
            worktree.nested.populate()
            raise in_submodules
        if problem:
            raise problem

    def _notice(self, text: str) -> None:
        self.host.notice(f"{self.lease.task_id}: {text}")

    def _repair_git(self) -> None:
        """A scaffolder may have deleted the git folder, or made a new one."""
        for lock in [*self.private.folder.glob("*.lock"), *self.private.folder.glob("refs/heads/**/*.lock")]:
            lock.unlink()
        if not self.private.exists or not self.git.resolve("HEAD^{commit}"):
            self.private.point_at(self.lease.pin, self.lease.branch)
            self.git("reset", "-q")

    @contextmanager
    def _rewriting_files(self, after_a_crash: str = "HEAD") -> Iterator[None]:
        """Enter only once every edit is in a commit or set aside."""
        self.lease.reset_to = after_a_crash
        self.lease.write(self.worktree.lease)
        yield
        self.lease.reset_to = ""
        self.lease.write(self.worktree.lease)

    def _reset(self, commit: str = "HEAD") -> None:
        with self._rewriting_files(commit):
            self.git("reset", "-q", "--hard", commit)

    def _set_submodules_aside(self) -> SubmoduleWork | None:
        moved = self.worktree.nested.set_work_aside(self.lease.task_id)
        if not moved:
            return None
        self.git("reset", "-q", self.lease.pin, "--", *literal(moved))
        places = "; ".join(f"{path} is in {folder}" for path, folder in moved.items())
        self._notice(f"the work in the submodule {places}")
        return SubmoduleWork(
            f"it needs a change inside a submodule, which Bucket cannot land. The work in {places}. "
            "Push it from there, then retry the task and name the commit."
        )

    def _flattened(self) -> Status:
        """Git would record a nested repository as an empty folder."""
        while True:
            state = self.worktree.status()
            committed = self.git.changed(self.lease.pin, state.head) if state.head != self.lease.pin else []
            if not self.worktree.nested.flatten([*state.paths, *committed], self.lease.task_id):
                return state

    def _without_scratch(self, state: Status) -> Status:
        paths = state.untracked
        if not self.lease.reviewing or not paths:
            return state
        # A file that it has moved must not land as a deletion, nor the edits that went with the move.
        has_moved_files = not all(os.path.lexists(self.worktree.path / path) for path in state.changed)
        folder = self._keep_aside([*paths, *state.changed] if has_moved_files else paths, "review")
        for path in paths:
            delete(self.worktree.path / path)
        if has_moved_files:
            self._reset()
        self._notice(f"its reviewer left {listing(paths)} uncommitted. That does not land, and is kept in {folder}")
        return self.worktree.status()

    def _keep_aside(self, paths: list[str], name: str) -> Path:
        folder = self.host.rescue_path(f"{self.lease.task_id}-{name}")
        for path in paths:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            with suppress(OSError):  # a socket, say
                shutil.copy2(self.worktree.path / path, folder / path, follow_symlinks=False)
        return folder

    def _drop_unresolved_merge(self, state: Status, finished: bool) -> Status:
        """Committing a half-resolved merge would silently pick one side."""
        lease, top = self.lease, self.worktree.path
        if not lease.conflicts or not state.unmerged:
            return state
        touched = [modified(top / path) != lease.conflicts.get(path) for path in state.unmerged]
        if finished and all(touched) and not any(_has_markers(top / path) for path in state.unmerged):
            return state
        if finished or any(touched):
            rescue(self.worktree, self.worktree.stage_all(), self._known, task_ref("unresolved", lease.task_id))
        self._reset()
        self.git("clean", "-ffdq")
        return self.worktree.status()

    def _commit_leftovers(self, state: Status) -> str:
        folder = self.private.folder
        for operation in {command for name, command in OPERATIONS.items() if (folder / name).exists()}:
            self.git.run(operation, "--quit")
        return self._commit(self.lease.subject) if state.paths or (folder / "MERGE_HEAD").exists() else state.head

    def _commit(self, message: str) -> str:
        """Returns HEAD. Edits that are refused are set aside."""
        head, tree = self.worktree.head(), self.worktree.stage_all()
        for _ in range(2):  # a formatting hook fixes the files and fails the first time
            if tree == self.git.tree(head) and not (self.private.folder / "MERGE_HEAD").exists():
                return head
            if not (result := self.worktree.committing("commit", "-q", "--cleanup=whitespace", "-m", message)).code:
                return self.worktree.head()
            tried, tree = tree, self.worktree.stage_all()
            if "timed out" in result.errors or tree == tried:
                break
        self.lease.rejected = self.lease.rejected or (tree, head)
        self._rejection = excerpt(self.host.shown(result.output))
        self._reset()
        return head

    def _restore(self, head: str) -> str:
        """Put the branch back at its pin, then add what the agent made. Where they differ, the later work wins."""
        name, pin = self.lease.branch, self.lease.pin
        if self._only_amended():  # then its files are what it means, down to what it took out
            head = self.git.commit_tree(self.git.tree(head), [pin, head], "Merge the amended commits\n")
        made = dict.fromkeys([self.git.tip_of(name) or pin, head])
        for commit in made:  # whichever cannot be merged is then found among the strays
            self.git.set_ref(f"refs/heads/made-{commit}", commit)
        merge = ("merge", "-q", "--ff", "--no-edit", "--allow-unrelated-histories", "-Xtheirs")
        with self._rewriting_files():
            self.git("checkout", "-q", "-f", "-B", name, pin)
            for commit in made:
                if self.git.run(*merge, commit, timeout=self.host.hook_timeout).code:
                    self.git("reset", "-q", "--hard")
                else:
                    self.git("update-ref", "-d", f"refs/heads/made-{commit}")
        self.worktree.nested.follow_index()
        return self.worktree.head()

    def _only_amended(self) -> bool:
        """Whether HEAD got from the pin to where it is by commits and rebases alone, with no reset or switch."""
        entries = reflog_of(self.git)
        actions = [action for _, action in takewhile(lambda entry: entry[0] != self.lease.pin, entries)]
        return 0 < len(actions) < len(entries) and all(action.startswith(("commit", "rebase")) for action in actions)

    def _without_own_file(self, head: str) -> str:
        path, onto = self.lease.own_file, self.lease.onto
        content = self.git.resolve(f"{head}:{path}") if path else None
        if not path or self.lease.rejected or content == self.git.resolve(f"{onto}:{path}"):
            return head
        fork = self.git("merge-base", onto, head)
        if content == self.git.resolve(f"{fork}:{path}"):
            return head
        self.git("restore", f"--source={fork}", "--staged", "--worktree", "--", *literal([path]))
        return self._commit(self.lease.subject)

    def _deliver(self, head: str) -> BucketError | None:
        """Move the branch in the user's repository. What cannot go there is shelved for the next call."""
        lease, shelf = self.lease, Shelf(self.host, self.lease.task_id)
        try:
            head = self._brought_back(head)
            move_branch(self.host, lease.branch, lease.pin, head)
        except (Leak, Refused) as why:
            where = shelf.put(self.worktree, lease.rejected[0] if lease.rejected else self.git.tree("HEAD"), lease.pin)
            self._reset(lease.pin)
            if isinstance(why, Refused):
                return Refused(f"{why}. The new edits are kept {where}, for its next call.")
            return Withheld(
                f"{why}. Take it out: read it at run time, or use a made-up value. Until then, the edits are left "
                "uncommitted. A value that is no secret is allowed once a person has committed it anywhere."
            )
        self.saved = head
        if not self.lease.rejected:
            return None
        tree, on = self.lease.rejected
        where = shelf.put(self.worktree, tree, on if self.git.contains(head, on) else head)
        return CommitRejected(f"the commit was rejected. The edits are kept {where}. Git said:\n{self._rejection}")

    def _brought_back(self, head: str) -> str:
        """A copied file, or a secret that is gone again, is left behind by making one commit of this call's."""
        pin, onto = self.lease.pin, self.lease.onto
        try:
            self.worktree.bring_back(head, self._known)
            return head
        except Leak as leak:
            why = str(leak)
        self.git("reset", "-q", "--soft", pin)
        if self.git.contains(head, onto) and not self.git.contains(pin, onto):
            (self.private.folder / "MERGE_HEAD").write_text(onto + "\n")
        head = self._commit(self.lease.subject)
        self.worktree.bring_back(head, self._known)
        self._notice(f"its commits were made into one, because {why}")
        return head

    def _rescue_strays(self) -> bool:
        """Keep the stashes, branches and tags that the agent left, where its branch lacks them."""
        known, commits = [*self._known, self.saved], self.worktree.own_commits(self.lease.branch)
        for commit in commits:
            if not self.git.contains(self.saved, commit) and not self.host.git.resolve(f"{RESCUED}/{commit}"):
                where = rescue(self.worktree, commit, known)
                self._notice(f"its agent left a stash or commits outside its branch. They are in {where}")
        return bool(commits)

    def _keep_ignored_edits(self) -> None:
        """Git is told to ignore copied files and setup's, and so misses what is written among them."""
        written = [*self.worktree.copies.edited(), *self.worktree.setup.outputs.overlooked()]
        paths = [path for path in written if (self.worktree.path / path).lstat().st_ctime >= self.lease.since]
        if not paths:
            return
        folder = self._keep_aside(paths, "files")
        self._notice(
            f"its agent wrote {listing(paths)}, among files that were copied in or made by setup. "
            f"That is not committed, and is kept in {folder}"
        )


def _has_markers(file: Path) -> bool:
    if not file.is_file():
        return False
    search = Search(MARKERS)
    search.feed(b"\n")
    for piece in pieces(file):
        search.feed(piece)
    search.feed(b"\n")
    return bool(search.found)
