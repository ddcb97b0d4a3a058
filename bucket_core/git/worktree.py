"""One warm worktree: switching it from commit to commit, and committing in it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ..system.files import delete, private_dir
from ..system.git import GitError, Result, literal
from .copies import Copies, SetupError
from .host import Host
from .nested import Nested
from .private import PrivateGit
from .setup import Setup
from .shell import Shell
from .status import Status, head_of, reflog_of, status_of, with_other_content
from .transfer import Transfer

COMMIT_HOOKS = ("pre-commit", "pre-merge-commit", "prepare-commit-msg", "commit-msg", "post-commit")


def has_commit_hooks(host: Host) -> bool:
    return host.git.has_hook(host.git_dir, COMMIT_HOOKS)


class Worktree:
    """A repository of its own, so that nothing which is done to its stash, refs or config reaches the user's."""

    def __init__(self, host: Host, path: Path, slot: int = 0) -> None:
        self.host, self.config, self.path = host, host.config, path
        self.home = private_dir(path.with_name(path.name + ".d"))
        """Bucket's notes about this worktree, kept where no agent works."""
        self.lease = self.home / "lease"
        """Exists for as long as the worktree may hold an agent's unsaved work."""
        # Without the ceiling, git would take a damaged worktree for a part of whatever repository is above it.
        self.git = host.git.at(path, {"GIT_CEILING_DIRECTORIES": str(path.parent)})
        self.private = PrivateGit(host, path, self.home)
        self.shell = Shell(host, path, self.home, slot, self.private.restore_settings)
        self.nested = Nested(host, self.git, self.home)
        self.copies = Copies(host, self.git, self.private, self.home)
        self.setup = Setup(self.shell, self.copies, self.nested)
        self.transfer = Transfer(host, self.git, self.home)
        self.commit = ""
        """The one that it was last switched to."""
        self.clean = False
        """Known to hold nothing that could pass for a person's work."""

    @property
    def exists(self) -> bool:
        return self.private.exists

    def switch(self, commit: str, branch: str | None = None) -> None:
        """Make it what a fresh clone of the commit would be, but for what `setup` has made and what `keep` names."""
        was_there, self.clean = self.path.exists(), False
        try:
            self._check_out(commit, branch)
        except (GitError, OSError):
            if not was_there:
                raise
            self.remove()  # nothing unsaved is here, so a broken worktree is simply made again
            self._check_out(commit, branch)
        self.copies.provide()
        self.commit, self.clean = commit, True

    def _check_out(self, commit: str, branch: str | None) -> None:
        if new := not self.exists:
            self.remove()
        if any(self.private.folder.glob("objects/pack/*")):
            self.git.close()  # it would go on reading packs that have been deleted
        self.private.renew(commit, branch)
        self.git("reset", "-q", "--hard")
        self.private.note_checkout()
        self.nested.populate()
        self.copies.forget()
        if self.config.keep:  # it spares only what git ignores, and no source file that happens to match
            self.git.run("clean", "-ffdq")
        if not new:
            self.setup.sweep()
        self.nested.note_state()

    def set_up(self, lines: list[str], for_verify: bool = False) -> None:
        if lines:
            self.clean = False
        self.setup.run(lines, for_verify)

    def prepare_for_hooks(self, commit: str) -> None:
        """So that git's hooks can run here as they would in the user's checkout."""
        self.switch(commit)
        with suppress(SetupError):  # verify finds who broke it
            self.set_up(self.config.setup)
        self.clean = False

    def head(self) -> str:
        return head_of(self.git)

    def status(self) -> Status:
        return status_of(self.git)

    def rewritten(self, commit: str, branch: str | None = None) -> Status:
        """After verify: how it has left the files different from the commit, whatever it has staged or committed."""
        self.private.point_at(commit, branch)
        status = self.status()
        return status._replace(changed=with_other_content(self.git, self.setup.undo_edits(status.changed)))

    def own_commits(self, branch: str | None) -> list[str]:
        """Those that its stashes, other branches and tags name, or that were left on a detached HEAD."""
        if not self.private.has_other_refs(branch):
            return []
        named = self.git("for-each-ref", "--format=%(objectname)", "refs/heads", "refs/tags").split()
        named += [f"worktrees/{folder.name}/HEAD" for folder in self.private.folder.glob("worktrees/*")]
        named += [commit for commit, _ in reflog_of(self.git, "refs/stash")]
        left = (re.match(r"checkout: moving from ([0-9a-f]{40,}) ", action) for _, action in reflog_of(self.git))
        named += [detached[1] for detached in left if detached and not self.host.git.resolve(detached[1])]
        lent = self.private.lent_commits()
        commits = (self.git.resolve(f"{name}^{{commit}}") for name in named if name not in lent)
        return list(dict.fromkeys(filter(None, commits)))

    def stage_all(self) -> str:
        """Returns the tree. A copied file stays out, even if it is no longer ignored or was added by force."""
        self.git("add", "-A")
        if copies := [name for name in self.copies.stamps if not self.host.git.resolve(f"HEAD:{name}")]:
            self.git("rm", "-rqf", "--cached", "--ignore-unmatch", "--", *literal(copies))
        return self.git("write-tree")

    def committing(self, *args: str) -> Result:
        """A git command that runs commit hooks. Those run the branch's code, so a sandbox applies to them."""
        timeout = self.host.hook_timeout
        if not has_commit_hooks(self.host):
            return self.git.run(*args, timeout=timeout)
        if self.host.project.confined:
            done = self.shell.run(["git", *args], self.shell.watch(timeout))
            return Result(done.code, done.stdout.encode(), done.stderr + done.timed_out)
        try:
            return self.git.with_hooks(self.shell.variables({})).run(*args, timeout=timeout)
        finally:
            self.private.restore_settings()

    def bring_back(self, tip: str, known: Sequence[str]) -> None:
        """Store a commit or a tree in the user's repository, which has the `known` commits. Raises `Leak`."""
        self.transfer.bring_back(tip, known, list(self.copies.stamps))

    def remove(self) -> None:
        self.git.close()
        delete(self.path)
        self.private.forget_checkout()
        self.setup.forget()
