"""One warm worktree: switching it from commit to commit, and keeping it set up."""

from __future__ import annotations

import os
import re
import shutil
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from ..system.errors import BucketError
from ..system.files import locked, private_dir
from ..system.git import NO_HOOKS, Git, GitError, Result, admin_dir
from ..system.text import tail
from .base import HOOK_TIMEOUT, Refused
from .host import Host, find_files
from .shell import Shell, git_environment, push_block


class SetupError(BucketError):
    pass


def run_setup(shell: Shell, lines: list[str]) -> None:
    for line in lines:
        if (done := shell.line(line)).code:
            raise SetupError(f"setup failed: `{line}`\n{tail(done.stdout)}")


class Status(NamedTuple):
    head: str
    branch: str | None
    changed: list[str]
    unmerged: list[str]
    untracked: list[str]

    @property
    def dirty(self) -> bool:
        return bool(self.changed or self.unmerged or self.untracked)


class Worktree:
    def __init__(self, host: Host, path: Path) -> None:
        self.host, self.config, self.path = host, host.config, path
        self.home = private_dir(path.with_name(path.name + ".d"))
        """Bucket's notes about this worktree, kept where no agent works."""
        self.lease = self.home / "lease"
        """Exists for as long as the worktree may hold an agent's unsaved work."""
        self.excludes = self.home / "excludes"
        settings = push_block(host.git.settings)
        if self.config.copy_files or self.config.setup:
            settings.append(("core.excludesFile", str(self.excludes)))
        git_env = git_environment(settings)
        self.git = Git(path, host.git.env | git_env)
        self.shell = Shell(host, path, self.home, git_env)
        self.clean = False
        """Known to hold no untracked file."""

    @property
    def exists(self) -> bool:
        with suppress(OSError):
            return (admin_dir(self.path) / "commondir").stat().st_size > 0
        return False

    def switch(self, commit: str, branch: str | None = None) -> None:
        """Check out a commit, or a branch that is at that commit or is to be made there. Ignored files stay."""
        self._exclude([])
        try:
            self._switch(commit, branch)
        except GitError as error:
            if re.search("already (checked out|used by worktree) at", str(error)):
                raise Refused(f"its branch is checked out elsewhere: {str(error).rpartition(' at ')[2]}") from None
            self.remove()  # nothing unsaved is here, so a broken worktree is simply made again
            self._switch(commit, branch)
        if (self.path / ".gitmodules").exists():
            self._populate_submodules()
        for name in self.host.copies:
            self._copy(self.config.root / name, self.path / name)

    def _switch(self, commit: str, branch: str | None) -> None:
        if new := not self.exists:
            self.remove()
            with locked(self.host.home / "add.lock"):
                add = ("worktree", "add", "-q", "-f", "--no-checkout", "--detach")
                self.host.git(*NO_HOOKS, *add, str(self.path), commit)
        target = ["--detach", commit]
        if branch:
            target = [branch] if self.host.git.tip_of(branch) else ["-b", branch, commit]
        self.git(*NO_HOOKS, "checkout", "-q", "-f", "--no-recurse-submodules", *target, "--")
        # Even a clean worktree needs this: the last branch may have ignored what this one does not.
        if not new and re.search(r'/"?$', self.git("clean", "-ffd"), re.M):
            (self.home / "setup").unlink(missing_ok=True)  # a folder went, which setup may have made
        self.clean = True

    def _copy(self, source: Path, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        if not target.parent.resolve().is_relative_to(self.path):
            raise SetupError(f"cannot copy {source}: {target.parent} leads out of the worktree")
        _delete(target)  # never write through a link that an agent left in its place
        if source.is_dir():
            shutil.copytree(source, target, symlinks=True)
        elif source.exists():
            shutil.copy2(source, target)

    def _populate_submodules(self) -> None:
        update = (*NO_HOOKS, "submodule", "update", "-q", "--init", "--force")
        modules = self.config.state_dir.parent / "modules"
        names = self.git.run("config", "-z", "-f", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$").text
        for key, path in (entry.split("\n", 1) for entry in names.split("\0")[:-1]):
            name = key.removeprefix("submodule.").removesuffix(".path")
            # The user's own clone of it is nearer than its remote, and needs no login.
            if (modules / name / "HEAD").is_file() and ".." not in name and not (self.path / path / ".git").exists():
                local = ("-c", "protocol.file.allow=always", "-c", f"submodule.{name}.url={modules / name}")
                self.git.run(*local, *update, "--", path, timeout=HOOK_TIMEOUT)
                self.git.run("submodule", "sync", "-q", "--", path)
        self.git(*update, "--recursive", timeout=HOOK_TIMEOUT)

    def _exclude(self, paths: list[str]) -> None:
        """Make git ignore what was copied in or made by setup, here only, on top of the user's own excludes."""
        if "core.excludesFile" not in self.git.env.values():
            return
        made = self.home / "made-by-setup"
        known = os.fsdecode(made.read_bytes()).split("\0") if made.exists() and self.exists else []
        made.write_bytes(os.fsencode("\0".join(known := sorted({*known, *paths} - {""}))))
        default = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config") / "git/ignore"
        theirs = Path(dict(self.host.git.settings).get("core.excludesfile", default)).expanduser()
        lines = "".join("\n/" + re.sub(r"([\\*?\[ ])", r"\\\1", path) for path in [*self.host.copies, *known])
        self.excludes.write_bytes((theirs.read_bytes() if theirs.is_file() else b"") + os.fsencode(lines))

    def set_up(self, lines: list[str]) -> None:
        """Run setup, unless `setup_inputs` names its inputs and they are as they were the last time."""
        if not lines:
            return
        inputs = sorted(self.path / name for name in find_files(self.git, self.config.setup_inputs))
        files = [f for path in inputs for f in ([path] if path.is_file() else sorted(path.rglob("*"))) if f.is_file()]
        setting = [self.config.sandbox, self.config.wrap, self.config.tables.get(self.config.sandbox or "")]
        digest = sha256(
            repr([lines, setting, [(f, sha256(f.read_bytes()).digest()) for f in files]]).encode()
        ).hexdigest()
        stamp = self.home / "setup"
        if self.config.setup_inputs and stamp.exists() and stamp.read_text() == digest:
            return
        stamp.unlink(missing_ok=True)
        before, self.clean = self.status(), False
        try:
            run_setup(self.shell, lines)
        finally:  # what setup made is nobody's work, even if it then failed
            after = self.status()
            self._exclude([path for path in after.untracked if path not in before.untracked])
            if after.changed and not before.dirty:
                self.git(*NO_HOOKS, "reset", "-q", "--hard")
        stamp.write_text(digest)

    def status(self) -> Status:
        # A confined agent can plant a nested repository whose config would run a program outside the sandbox.
        nested = "dirty" if "sandbox" in self.host.project.seats else "untracked"
        options = ("--porcelain=v2", "-z", "--branch", "--no-renames", "--no-ahead-behind", "--untracked-files=normal")
        entries = self.git("status", *options, f"--ignore-submodules={nested}").split("\0")
        headers = dict(entry[2:].split(" ", 1) for entry in entries if entry.startswith("# "))
        changed, unmerged, untracked = (
            [entry.split(" ", fields)[-1] for entry in entries if entry.startswith(kind)]
            for kind, fields in (("1 ", 8), ("u ", 10), ("? ", 1))
        )
        branch = headers["branch.head"]
        return Status(headers["branch.oid"], None if branch == "(detached)" else branch, changed, unmerged, untracked)

    def tidy(self) -> None:
        """Drop what verify left behind, so that it cannot pass for an agent's work."""
        if self.status().dirty:
            self.git(*NO_HOOKS, "reset", "-q", "--hard")
            self.git("clean", "-ffdq")
        self.clean = True

    def reflog(self) -> list[tuple[str, str]]:
        """Where HEAD has been and what took it there, the latest first."""
        lines = self.git("log", "-g", "--no-show-signature", "--format=%H %gs").split("\n")
        return [(commit, action) for commit, _, action in (line.partition(" ") for line in lines)]

    def committing(self, *args: str) -> Result:
        """A git command that runs commit hooks. Those run the branch's code, so a sandbox applies to them."""
        timeout = min(self.config.timeout, HOOK_TIMEOUT)
        if "sandbox" not in self.host.project.seats:
            return self.git.run(*args, timeout=timeout)
        if not self.host.git.has_commit_hooks:
            return self.git.run(*NO_HOOKS, *args, timeout=timeout)
        done = self.shell.run(["git", *args], self.shell.watch(timeout))
        return Result(done.code, done.stdout.encode(), done.stderr + done.timed_out)

    def snapshot(self, ref: str) -> None:
        """Keep the files as they are under a ref. It names a tree, so no hook or signer has a say."""
        self.git("add", "-A")
        self.host.git.set_ref(ref, self.git("write-tree"))

    def remove(self) -> None:
        """Only this worktree's own git folder goes: `git worktree prune` would also take the user's."""
        _delete(self.path)
        for link in self.config.state_dir.parent.glob("worktrees/*/gitdir"):
            with suppress(FileNotFoundError):
                if (link.parent / os.fsdecode(link.read_bytes()).strip()).resolve() == self.path / ".git":
                    shutil.rmtree(link.parent)
        (self.home / "setup").unlink(missing_ok=True)


def _delete(path: Path) -> None:
    if path.is_symlink() or path.is_file():
        path.unlink()
    elif path.exists():
        shutil.rmtree(path)
