"""One warm worktree: switching it from commit to commit, and keeping it set up."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from hashlib import file_digest, sha256
from pathlib import Path
from typing import NamedTuple

from ..system.files import delete, private_dir, write_note
from ..system.git import GitError, Result, literal
from ..system.text import tail
from .host import Host
from .nested import Nested
from .outputs import FOLDER, Outputs, Stamps, shortened
from .private import PrivateGit
from .provided import SetupError, copy_into, find_files
from .shell import Shell
from .transfer import Transfer

COMMIT_HOOKS = ("pre-commit", "pre-merge-commit", "prepare-commit-msg", "commit-msg", "post-commit")
MANIFESTS = ("package.json", "pyproject.toml", "requirements.txt", "setup.py", "setup.cfg", "Gemfile", "composer.json")
"""Without `setup_inputs`, these and the files that its lines name are taken to say what setup installs."""


def run_setup(shell: Shell, lines: list[str]) -> None:
    for line in lines:
        if (done := shell.line(line)).code:
            raise SetupError(f"setup failed: `{line}`\n{tail(done.stdout)}")


def has_commit_hooks(host: Host) -> bool:
    return host.git.has_hook(host.git_dir, COMMIT_HOOKS)


class Status(NamedTuple):
    head: str
    branch: str | None
    changed: list[str]
    unmerged: list[str]
    untracked: list[str]

    @property
    def paths(self) -> list[str]:
        return [*self.changed, *self.unmerged, *self.untracked]

    @property
    def dirty(self) -> bool:
        return bool(self.paths)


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
        self.outputs = Outputs(path, self.home, self.config.keep)
        self.nested = Nested(host, self.git, self.home)
        self.transfer = Transfer(host, self.git, self.home)
        self.shell = Shell(host, path, self.home, slot, self.private.restore_settings)
        self.provided: Stamps = {}
        """What was copied in from the user's checkout."""
        with suppress(FileNotFoundError, ValueError):
            self.provided = json.loads((self.home / "provided").read_bytes())
        self.private.excluded = self._not_work()
        self._set_aside: Stamps = {}
        self._agent_files: set[str] = set()
        self.edited_by_setup: Stamps = {}
        self._set_up_for: tuple[str, str] | None = None
        self.commit = ""
        """The one that it was last switched to."""
        self.clean = False
        """Known to hold nothing that could pass for a person's work."""

    @property
    def exists(self) -> bool:
        return self.private.exists

    def switch(self, commit: str, branch: str | None = None) -> None:
        """Make it what a fresh clone of the commit would be, but for what `setup` has made and what `keep` names."""
        was_there = self.path.exists()
        try:
            self._check_out(commit, branch)
        except (GitError, OSError):
            if not was_there:
                raise
            self.remove()  # nothing unsaved is here, so a broken worktree is simply made again
            self._check_out(commit, branch)
        files = self.host.provided()
        self._provide([*files.copies, *files.hooks])
        self.commit, self.clean, self._set_up_for, self.edited_by_setup = commit, True, None, {}

    def _check_out(self, commit: str, branch: str | None) -> None:
        if new := not self.exists:
            self.remove()
        if any(self.private.folder.glob("objects/pack/*")):
            self.git.close()  # it would go on reading packs that have been deleted
        self.private.renew(commit, branch)
        self.git("reset", "-q", "--hard")
        self.private.note_checkout()
        self.nested.populate()
        self.provided, self._agent_files = {}, set()
        if self.config.keep:  # it spares only what git ignores, and no source file that happens to match
            self.git.run("clean", "-ffdq")
        if not new:
            self.outputs.sweep(self._untracked())
        self.nested.note_state()

    def _provide(self, names: list[str]) -> None:
        names = [name for name in names if name not in self.provided and not self.git.resolve(f"HEAD:{name}")]
        for name in names:
            copy_into(self.path, self.config.root, name)
        self.note_copies(names)

    def note_copies(self, names: list[str]) -> None:
        """File by file, so that a new one beside them is still somebody's work."""
        present = self.outputs.scan(names, (), with_kept=True)
        files = [path for path, stamp in present.items() if stamp != FOLDER]
        self.provided |= {path: present[path] for path in shortened(files, present)}
        self._note_provided()

    def _note_provided(self) -> None:
        write_note(self.home / "provided", json.dumps(self.provided).encode())
        self.private.exclude(self._not_work())

    def lend_agent_files(self) -> None:
        """For one call. A fresh clone would lack them, so no verify sees them."""
        before = set(self.provided)
        if names := self.host.provided().agent_files:
            self._provide(names)
        self._agent_files = self.provided.keys() - before

    def withdraw_agent_files(self) -> None:
        for name in self._agent_files:
            delete(self.path / name)
            with suppress(OSError):
                os.removedirs((self.path / name).parent)
            del self.provided[name]
        if self._agent_files:
            self._note_provided()
        self._agent_files = set()

    def _not_work(self) -> list[str]:
        return [*self.provided, *self.outputs.record.excluded]

    def _untracked(self) -> Stamps:
        """Ignored files too."""
        paths = []
        for folder in [self.path, *self.nested.populated()]:
            listing = self.git("-C", str(folder), "ls-files", "-z", "--others", "--directory").split("\0")[:-1]
            paths += [str(folder.relative_to(self.path) / path) for path in listing]
        return self.outputs.scan(paths, self.provided)

    def set_up(self, lines: list[str], for_verify: bool = False) -> None:
        """Run setup over what it made the last time, unless `setup_inputs` names its inputs and they stand.

        Its changes to tracked files stay only `for_verify`, which would see them in a fresh clone.
        """
        last = self.outputs.record
        if not lines and not last.made:
            return
        recipe, head = self._recipe(lines), self.head()
        if self._set_up_for == (head, recipe) and not (for_verify and last.edits_tracked):
            return
        if self.config.setup_inputs and last.finished and last.recipe == recipe and not last.edits_tracked:
            return
        built_from = last.commit
        # Few tools take out what is no longer asked for, so a new recipe starts from nothing.
        if last.made and last.recipe == recipe and self.git.resolve(built_from):
            self._run_setup(lines, recipe, before := self._untracked(), for_verify)
            if not self._more_than_added(built_from, head):
                return
            if not self.outputs.may_be_stale(before, lambda: [*self._tracked(built_from), *self._tracked(head)]):
                return
            self.undo_setups_edits()
        self._run_setup(lines, recipe, self._from_nothing(), for_verify)

    def _from_nothing(self) -> Stamps:
        """Returns the folders that stay, because they lead to a copy or to what `keep` names."""
        untracked = self._untracked()
        self.outputs.sweep(untracked, thoroughly=True)
        self.private.exclude(self._not_work())
        return self._untracked() if untracked else {}

    def _tracked(self, commit: str) -> list[str]:
        return self.git("ls-tree", "-r", "-z", "--name-only", commit).split("\0")

    def _more_than_added(self, old: str, new: str) -> bool:
        return any(self.git.resolve(f"{old}:{path}") for path in self.git.changed(old, new))

    def _run_setup(self, lines: list[str], recipe: str, before: Stamps, for_verify: bool) -> None:
        head = self.head()
        record, self.clean = self.outputs.record, False
        record.recipe, record.commit, record.finished = recipe, head, False
        self.outputs.save()
        try:
            run_setup(self.shell, lines)
            record.finished, self._set_up_for = True, (head, recipe)
        finally:  # what setup made is nobody's work, even if it then failed
            after = self.status()
            record.edits_tracked = bool(after.changed) or self.nested.has_edits()
            self.outputs.learn(before, self._untracked(), after.untracked)
            self.private.exclude(self._not_work())
            self.edited_by_setup = {path: self.outputs.stamp(path) for path in after.changed}
            if not for_verify:
                self.undo_setups_edits()

    def undo_setups_edits(self) -> None:
        paths, self.edited_by_setup = list(self.edited_by_setup), {}
        if paths:
            self.git("restore", "--source=HEAD", "--staged", "--worktree", "--", *literal(paths))

    def _recipe(self, lines: list[str]) -> str:
        named = [self.path / name for name in find_files(self.git, self.config.setup_inputs)]
        if not self.config.setup_inputs:
            words = {word.removeprefix("../") for line in lines for word in re.findall(r"[\w./-]+", line)}
            named = [self.path / name for name in {*words, *MANIFESTS} if os.path.isfile(self.path / name)]
            named = [file for file in named if file.is_relative_to(self.path)]
        digests = {}
        for file in sorted(file for path in named for file in (path, *path.rglob("*")) if file.is_file()):
            name = str(file.relative_to(self.path))
            if self.git.resolve(f"HEAD:{name}") or name in self.provided:
                with file.open("rb") as content:
                    digests[name] = file_digest(content, "sha256").hexdigest()
        confinement = [self.config.sandbox, self.config.wrap, self.config.tables.get(self.config.sandbox or "")]
        return sha256(ascii([str(self.path), lines, confinement, digests]).encode()).hexdigest()

    def head(self) -> str:
        if not (head := self.git.resolve("HEAD^{commit}")):
            raise GitError(f"{self.path} has no commit checked out")
        return head

    def status(self) -> Status:
        """It does not look inside submodules, where git would obey a config that an agent may have written."""
        options = ("--porcelain=v2", "-z", "--branch", "--no-renames", "--no-ahead-behind", "--untracked-files=all")
        entries = self.git("status", *options, "--ignore-submodules=dirty").split("\0")
        headers = dict(entry[2:].split(" ", 1) for entry in entries if entry.startswith("# "))
        changed, unmerged, untracked = (
            [entry.split(" ", fields)[-1] for entry in entries if entry.startswith(kind)]
            for kind, fields in (("1 ", 8), ("u ", 10), ("? ", 1))
        )
        branch = headers["branch.head"]
        return Status(headers["branch.oid"], None if branch == "(detached)" else branch, changed, unmerged, untracked)

    def rewritten(self, commit: str, branch: str | None = None) -> Status:
        """After verify: how the files differ from the commit, whatever it has staged or committed."""
        self.private.point_at(commit, branch)
        status = self.status()
        changed = [path for path in status.changed if self.edited_by_setup.get(path) != self.outputs.stamp(path)]
        changed = self.with_other_content(changed)
        self.edited_by_setup = {path: stamp for path, stamp in self.edited_by_setup.items() if path not in changed}
        self.undo_setups_edits()
        return status._replace(changed=changed)

    def with_other_content(self, paths: list[str]) -> list[str]:
        """Git also calls a file changed if it was committed before an attribute such as `text` applied to it."""
        files = [path for path in paths if (self.path / path).is_file() and "\n" not in path]
        listing = "".join(f"./{path}\n" for path in files)
        hashes = self.git("hash-object", "--no-filters", "--stdin-paths", stdin=listing).split() if files else []
        same = {path for path, name in zip(files, hashes, strict=True) if name == self.git.resolve(f"HEAD:{path}")}
        return [path for path in paths if path not in same]

    def reflog(self) -> list[tuple[str, str]]:
        """Where HEAD has been and what took it there, the latest first."""
        lines = self.git.run("log", "-g", "--no-show-signature", "--format=%H %gs").text.splitlines()
        return [(commit, action) for commit, _, action in (line.partition(" ") for line in lines)]

    def own_commits(self) -> list[str]:
        """Those that its stashes, branches and tags name, or that were left on a detached HEAD."""
        named = self.git("for-each-ref", "--format=%(objectname)", "refs/heads", "refs/tags").split()
        named += [f"worktrees/{folder.name}/HEAD" for folder in self.private.folder.glob("worktrees/*")]
        stashed = self.git.run("log", "-g", "--no-show-signature", "--format=%H", "refs/stash", "--").text.split()
        left = (re.match(r"checkout: moving from ([0-9a-f]{40,}) ", action) for _, action in self.reflog())
        named += [detached[1] for detached in left if detached and not self.host.git.resolve(detached[1])]
        lent = self.private.lent_commits()
        commits = (self.git.resolve(f"{name}^{{commit}}") for name in [*named, *stashed] if name not in lent)
        return list(dict.fromkeys(filter(None, commits)))

    def show_hidden_edits(self) -> None:
        """Take off the marks with which git is told to overlook a file. One that is absent may be outside a sparse cone."""
        entries = self.git("ls-files", "-v", "-z").split("\0")[:-1]
        marked = [entry[2:] for entry in entries if entry[0] in "hsS" and os.path.lexists(self.path / entry[2:])]
        for option in ("--no-assume-unchanged", "--no-skip-worktree") if marked else ():
            self.git("update-index", option, "-z", "--stdin", stdin="".join(f"{path}\0" for path in marked))

    def stage_all(self) -> str:
        """Returns the tree. A copied file stays out, even if it is no longer ignored or was added by force."""
        self.git("add", "-A")
        if copies := [name for name in self.provided if not self.host.git.resolve(f"HEAD:{name}")]:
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
        self.transfer.bring_back(tip, known, list(self.provided))

    def set_ignored_edits_aside(self, name: str) -> tuple[list[str], Path | None]:
        """Copy out what has been written among copied files and setup's, since git is told to ignore it."""
        edited = [path for path, stamp in self.provided.items() if self.outputs.stamp(path) not in (stamp, FOLDER, [])]
        stamps = {path: self.outputs.stamp(path) for path in [*edited, *self.outputs.overlooked()]}
        if not (paths := [path for path, stamp in stamps.items() if self._set_aside.get(path) != stamp]):
            return [], None
        folder, self._set_aside = self.host.rescue_path(name), stamps
        for path in paths:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            with suppress(OSError):  # a socket, say
                shutil.copy2(self.path / path, folder / path, follow_symlinks=False)
        return paths, folder

    def remove(self) -> None:
        self.git.close()
        delete(self.path)
        self.private.forget_checkout()
        self.outputs.forget()
