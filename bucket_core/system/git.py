"""All of Bucket's use of git goes through this class."""

from __future__ import annotations

import os
import shutil
import subprocess
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from . import orphans
from .errors import BucketError
from .text import duration

OLDEST = (2, 38)
QUIET = ("-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "core.warnAmbiguousRefs=false")
NO_HOOKS = ("-c", "core.hooksPath=/dev/null")
PLAIN_DIFF = ("--no-color", "--no-ext-diff", "--no-textconv", "--no-renames", "--ignore-submodules=none")
COMMIT_HOOKS = ("pre-commit", "pre-merge-commit", "prepare-commit-msg", "commit-msg", "post-commit")
READER = ("cat-file", "--batch-command")
DIFFER = ("diff-tree", "--stdin", "-r", "-z", "--name-only", *PLAIN_DIFF)
END_OF_DIFF = b"/\n"
"""`diff-tree --stdin` echoes a line that names no object. No path starts with a slash."""
LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


class GitError(BucketError):
    pass


class Result(NamedTuple):
    code: int
    data: bytes
    errors: str

    @property
    def text(self) -> str:
        return os.fsdecode(self.data).removesuffix("\n")

    @property
    def output(self) -> str:
        return f"{self.data.decode(errors='replace')}\n{self.errors}".strip()


def literal(paths: Iterable[str]) -> list[str]:
    return [f":(literal){path}" for path in paths]


@cache
def _program() -> str:
    if not (program := shutil.which("git")):
        raise BucketError("git is not installed, or not on the PATH")
    # Set when Bucket is started from a git hook; they would point every worktree at one index.
    for name in LOCATION_VARIABLES:
        os.environ.pop(name, None)
    return program


class Git:
    """Safe to share between threads. Children get their own session, so Ctrl-C never cuts a write short."""

    def __init__(self, cwd: Path, env: Mapping[str, str] | None = None) -> None:
        self.cwd, self.env = cwd, dict(env or {})
        self._servers: dict[tuple[str, ...], Any] = {}
        """Long-lived processes that answer one request after another, at a tenth of the cost of a new one."""
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            for handle in self._servers.values():
                handle.proc.communicate()
            self._servers.clear()

    def _spawn(self, args: Iterable[str], env: Mapping[str, str] | None = None) -> Any:
        command = [_program(), *QUIET, *args]
        import git

        environment = {"GIT_TERMINAL_PROMPT": "0", "GIT_EDITOR": "true", **self.env, **(env or {})}
        execute: Any = git.Git(self.cwd).execute
        if not self.cwd.is_dir():  # GitPython would run in the current folder instead
            raise GitError(f"{self.cwd} no longer exists")
        return execute(command, istream=subprocess.PIPE, as_process=True, env=environment, start_new_session=True)

    def run(
        self, *args: str, stdin: str | bytes = b"", timeout: float | None = None, env: Mapping[str, str] | None = None
    ) -> Result:
        handle = self._spawn(args, env)
        try:
            data, errors = handle.proc.communicate(os.fsencode(stdin), timeout)
        except subprocess.TimeoutExpired:
            orphans.end(orphans.family(handle.proc.pid), group=handle.proc.pid)
            why = f"git timed out after {duration(timeout or 0)}. A hook or the signer may be waiting for input."
            return Result(handle.proc.wait() or 1, b"", why)
        return Result(handle.proc.returncode, data, errors.decode(errors="replace"))

    def __call__(self, *args: str, **options: Any) -> str:
        result = self.run(*args, **options)
        if result.code:
            name = next(word for word in args if word[:1].isalpha() and "=" not in word)
            raise GitError(f"git {name} failed in {self.cwd}: {result.output}")
        return result.text

    def _request(self, server: tuple[str, ...], request: bytes) -> Any:
        """The stream that holds the answer. The caller holds the lock."""
        if server not in self._servers:
            self._servers[server] = self._spawn(server)
        process = self._servers[server].proc
        with suppress(BrokenPipeError):
            process.stdin.write(request)
            process.stdin.flush()
        return process.stdout

    def _lost(self, server: tuple[str, ...]) -> GitError:
        handle = self._servers.pop(server)
        return GitError(f"git cannot read {self.cwd}: {handle.proc.stderr.read().decode(errors='replace')}")

    def _object(self, verb: str, name: str) -> tuple[str, bytes] | None:
        if "\n" in name:
            return None
        with self._lock:
            answer = self._request(READER, os.fsencode(f"{verb} {name}\n"))
            header = answer.readline().split()
            if not header:
                raise self._lost(READER)
            if not header[-1].isdigit():
                return None
            return header[0].decode(), answer.read(int(header[-1]) + 1)[:-1] if verb == "contents" else b""

    def resolve(self, name: str) -> str | None:
        found = self._object("info", name)
        return found[0] if found else None

    def read(self, name: str) -> bytes | None:
        found = self._object("contents", name)
        return found[1] if found else None

    def tree(self, commit: str) -> str:
        if not (tree := self.resolve(f"{commit}^{{tree}}")):
            raise GitError(f"commit {commit} is missing from {self.cwd}")
        return tree

    def contains(self, commit: str, ancestor: str) -> bool:
        if ancestor in (commit, self.resolve(f"{commit}^")):
            return True
        return self.run("merge-base", "--is-ancestor", ancestor, commit).code == 0

    def commits(self, *revisions: str) -> list[str]:
        return self("rev-list", "--stdin", stdin="".join(f"{name}\n" for name in revisions)).split()

    def changed(self, old: str, new: str) -> list[str]:
        trees = f"{self.tree(old)} {self.tree(new)}\n".encode()
        with self._lock:
            answer, data = self._request(DIFFER, trees + END_OF_DIFF), bytearray()
            while data != trees + END_OF_DIFF and not data.endswith(b"\0" + END_OF_DIFF):
                line = answer.readline()
                if not line or not (data or line == trees):
                    self._servers[DIFFER].proc.kill()
                    raise self._lost(DIFFER)
                data += line
        return os.fsdecode(bytes(data.removeprefix(trees))).split("\0")[:-1]

    def merge_trees(self, ours: str, theirs: str) -> tuple[str | None, list[str]]:
        """The merged tree, or `None` and the paths in conflict. No checkout is touched."""
        result = self.run("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs)
        if result.code > 1 or not result.data:
            raise GitError(f"git cannot merge {theirs} into {ours}: {result.output}")
        tree, *conflicts = result.text.rstrip("\0").split("\0")
        return (None if result.code else tree), conflicts

    def commit_tree(self, tree: str, parents: Iterable[str], message: str, timeout: float = 60) -> str:
        """Unlike `git commit`, the plumbing command signs only when told to."""
        options = [word for parent in parents for word in ("-p", parent)]
        if self.signs:
            options.append("-S")
        return self("commit-tree", *options, tree, stdin=message, timeout=timeout if self.signs else None)

    def combine(self, first: str, *others: str) -> str | None:
        """A commit that holds all of these, merging only where needed; `None` on a conflict."""
        for other in others:
            if self.contains(other, first):
                first = other
            elif not self.contains(first, other):
                if not (tree := self.merge_trees(first, other)[0]):
                    return None
                first = self.commit_tree(tree, [first, other], f"Merge commit '{other[:12]}'\n")
        return first

    def set_ref(self, ref: str, new: str, old: str | None = None) -> None:
        self("update-ref", "--no-deref", "-m", "bucket", ref, new, *([] if old is None else [old]))

    def tip_of(self, branch: str) -> str | None:
        return self.resolve(f"refs/heads/{branch}")

    def branch(self) -> str | None:
        """The branch that is checked out here."""
        result = self.run("symbolic-ref", "-q", "HEAD")
        return None if result.code else result.text.removeprefix("refs/heads/")

    def checkouts(self) -> dict[Path, str | None]:
        """Each worktree with its branch, the main one first."""
        found = {}
        for block in self("worktree", "list", "--porcelain", "-z").split("\0\0")[:-1]:
            fields = dict(line.partition(" ")[::2] for line in block.split("\0"))
            found[Path(fields["worktree"])] = fields.get("branch", "").removeprefix("refs/heads/") or None
        return found

    @cached_property
    def settings(self) -> list[tuple[str, str]]:
        entries = [entry.partition("\n") for entry in self("config", "--list", "-z").split("\0")[:-1]]
        return [(key, value if has_value else "true") for key, has_value, value in entries]

    @cached_property
    def signs(self) -> bool:
        return dict(self.settings).get("commit.gpgsign", "").lower() not in ("", "false", "no", "off", "0")

    @cached_property
    def has_commit_hooks(self) -> bool:
        folder = self.cwd / self("rev-parse", "--git-path", "hooks")
        configured = any(key.startswith("hook.") for key, _ in self.settings)
        return configured or any(os.access(folder / name, os.X_OK) for name in COMMIT_HOOKS)

    def check_version(self) -> str:
        version = self("version").split()[2]
        if tuple(int(part) for part in version.split(".")[:2]) < OLDEST:
            raise BucketError(f"git {version} is too old. Install git {OLDEST[0]}.{OLDEST[1]} or newer.")
        return version


def admin_dir(checkout: Path) -> Path:
    """A checkout's own git folder, which holds its index and HEAD."""
    link = checkout / ".git"
    return link if link.is_dir() else checkout / os.fsdecode(link.read_bytes()).removeprefix("gitdir: ").rstrip("\n")
