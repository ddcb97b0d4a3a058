"""All of Bucket's use of git goes through this class."""

from __future__ import annotations

import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

from .child import Child, Limit, Overdue
from .errors import BucketError, Halt

OLDEST = (2, 38)
TIMEOUT = 600.0
LARGE_FILE = 16 * 2**20
"""A larger file is streamed, and its diff is not worked out."""
OVERRIDES = (
    "gc.auto=0",
    "maintenance.auto=false",
    "core.warnAmbiguousRefs=false",
    "merge.verifySignatures=false",  # it is meant for other people's commits, and `fetch` checks those itself
    "submodule.recurse=false",
    f"core.bigFileThreshold={LARGE_FILE}",
    "core.packedGitWindowSize=32m",
    "core.packedGitLimit=128m",
)
QUIET = tuple(word for setting in OVERRIDES for word in ("-c", setting))
PLAIN_DIFF = ("--no-color", "--no-ext-diff", "--no-textconv", "--no-renames", "--ignore-submodules=none")
READER = ("cat-file", "--batch-command")
DIFFER = ("diff-tree", "--stdin", "-r", "-z", "--name-only", *PLAIN_DIFF)
END_OF_DIFF = b"/\n"
"""`diff-tree --stdin` echoes a line that names no object. No path starts with a slash."""
COMBINING = "Merge the work that this builds on\n"
NEAR = 8
"""How far back an ancestor is looked for without starting a process."""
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


class Merged(NamedTuple):
    tree: str
    """With markers in any file that is in conflict."""
    conflicts: list[str]


class Setting(NamedTuple):
    scope: str
    key: str
    value: str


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
    """Safe to share between threads. Every call has a time limit, and ends soon after the run is told to stop now."""

    def __init__(
        self,
        cwd: Path,
        env: Mapping[str, str] | None = None,
        *,
        hooks: bool = True,
        timeout: float = TIMEOUT,
        abort: threading.Event | None = None,
    ) -> None:
        self.cwd, self.env, self.hooks, self.timeout, self.abort = cwd, dict(env or {}), hooks, timeout, abort
        self._origin = self
        """Whose settings name the hooks."""
        self._servers: dict[tuple[str, ...], Child] = {}
        """Long-lived processes that answer one request after another, at a tenth of the cost of a new one."""
        self._lock = threading.Lock()

    def at(self, cwd: Path, env: Mapping[str, str] | None = None) -> Git:
        """The same, in another checkout that has the same settings."""
        other = Git(cwd, {**self.env, **(env or {})}, hooks=self.hooks, timeout=self.timeout, abort=self.abort)
        other._origin = self._origin
        return other

    def with_hooks(self, env: Mapping[str, str]) -> Git:
        """The same, but it runs hooks, which get this environment."""
        return Git(self.cwd, {**env, **self._origin.env}, timeout=self.timeout, abort=self.abort)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            while self._servers:
                self._servers.popitem()[1].finish(b"", self._limit())

    def _limit(self, seconds: float | None = None) -> Limit:
        return Limit(seconds or self.timeout, self.abort)

    @cached_property
    def _options(self) -> list[str]:
        if self.hooks:
            return list(QUIET)
        # Since git 2.54, a hook can also be a setting.
        named = {key.removesuffix("event") for _, key, _ in self._origin.settings if _is_hook(key)}
        switches = ["core.hooksPath=/dev/null", *(f"{name}enabled=false" for name in sorted(named))]
        return [*QUIET, *(word for switch in switches for word in ("-c", switch))]

    def _spawn(self, args: Iterable[str], env: Mapping[str, str] | None = None, **streams: IO[bytes] | None) -> Child:
        argv = [_program(), *args]
        if not self.cwd.is_dir():
            raise GitError(f"{self.cwd} no longer exists")
        # Some of git's messages are read, so they must be in English. Hooks get the user's own language.
        fixed = {"GIT_TERMINAL_PROMPT": "0", "GIT_EDITOR": "true"} | ({} if self.hooks else {"LANGUAGE": "en"})
        return Child(argv, self.cwd, {**os.environ, **fixed, **self.env, **(env or {})}, **streams)

    def _stalled(self, args: Iterable[str], overdue: Overdue) -> Halt:
        return Halt(
            f"git {_command(args)} {overdue} in {self.cwd}. A filter, such as Git LFS, or a remote may be stuck. "
            "Put that right, or raise `timeout`, and run the same command again."
        )

    def run(
        self,
        *args: str,
        stdin: str | bytes = b"",
        timeout: float | None = None,
        env: Mapping[str, str] | None = None,
        source: IO[bytes] | None = None,
        sink: IO[bytes] | None = None,
    ) -> Result:
        """A call that passes its own `timeout` fails like any other. One that passes the general limit halts the run.

        `source` and `sink` are files for input and output that need not fit in memory.
        """
        child = self._spawn([*self._options, *args], env, source=source, sink=sink)
        try:
            code = child.finish(os.fsencode(stdin), self._limit(timeout))
        except Overdue as overdue:
            if timeout is None:
                raise self._stalled(args, overdue) from None
            return Result(1, b"", f"git {overdue}. A hook or the signer may be waiting for input.")
        return Result(code, bytes(child.stdout), child.stderr.decode(errors="replace"))

    def __call__(self, *args: str, **options: Any) -> str:
        result = self.run(*args, **options)
        if result.code:
            raise GitError(f"git {_command(args)} failed in {self.cwd}: {result.output}")
        return result.text

    @contextmanager
    def _request(self, server: tuple[str, ...], request: bytes) -> Iterator[_Answer]:
        with self._lock:
            child = self._servers.pop(server, None) or self._spawn([*QUIET, *server])
            child.send(request)
            try:
                yield _Answer(child, self._limit(), self.cwd)
            except BaseException as error:  # the rest of the answer would pass for the next one
                child.end()
                if isinstance(error, Overdue):
                    raise self._stalled(server, error) from None
                raise
            self._servers[server] = child

    def _object(self, name: str, take: Callable[[bytes], object] | None = None) -> tuple[str, int] | None:
        if "\n" in name:
            return None
        with self._request(READER, os.fsencode(f"{'contents' if take else 'info'} {name}\n")) as answer:
            header = answer.line().split()
            if not header[-1].isdigit():
                return None
            if take:
                answer.stream(int(header[-1]), take)
                answer.line()
            return header[0].decode(), int(header[-1])

    def resolve(self, name: str) -> str | None:
        found = self._object(name)
        return found[0] if found else None

    def size(self, name: str) -> int:
        found = self._object(name)
        return found[1] if found else 0

    def stream(self, name: str, take: Callable[[bytes], object]) -> bool:
        """Hand an object over piece by piece. False if there is none."""
        return bool(self._object(name, take))

    def read(self, name: str) -> bytes | None:
        pieces: list[bytes] = []
        return b"".join(pieces) if self.stream(name, pieces.append) else None

    def store(self, kind: str, content: bytes) -> str:
        """Write an object as it is, and return its name."""
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(content)
            writer = ("hash-object", "-w", "--no-filters", "-t", kind, "--stdin-paths")
            with self._request(writer, os.fsencode(f"{file.name}\n")) as answer:
                return answer.line().decode().strip()

    def tree(self, commit: str) -> str:
        if not (tree := self.resolve(f"{commit}^{{tree}}")):
            raise GitError(f"commit {commit} is missing from {self.cwd}")
        return tree

    def contains(self, commit: str, ancestor: str) -> bool:
        if ancestor == commit or any(self.resolve(f"{commit}~{steps + 1}") == ancestor for steps in range(NEAR)):
            return True
        return self.run("merge-base", "--is-ancestor", ancestor, commit).code == 0

    def commits(self, *revisions: str) -> list[str]:
        return self("rev-list", "--stdin", stdin="".join(f"{name}\n" for name in revisions)).split()

    def changed(self, old: str, new: str) -> list[str]:
        trees = f"{self.tree(old)} {self.tree(new)}\n".encode()
        with self._request(DIFFER, trees + END_OF_DIFF) as answer:
            data = bytearray(answer.line())
            if data != trees:
                raise answer.failure()
            while data != trees + END_OF_DIFF and not data.endswith(b"\0" + END_OF_DIFF):
                data += answer.line()
        return os.fsdecode(bytes(data.removeprefix(trees))).split("\0")[:-1]

    def merge(self, ours: str, theirs: str) -> Merged:
        """No checkout is touched."""
        result = self.run("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs)
        if result.code > 1 or not result.data:
            raise GitError(f"git cannot merge {theirs} into {ours}: {result.output}")
        tree, *conflicts = result.text.rstrip("\0").split("\0")
        return Merged(tree, conflicts or (["a folder that was renamed"] if result.code else []))

    def commit_tree(
        self, tree: str, parents: Iterable[str], message: str, timeout: float = 60, env: Mapping[str, str] | None = None
    ) -> str:
        """Unlike `git commit`, the plumbing command signs only when told to."""
        options = [word for parent in parents for word in ("-p", parent)]
        if self.signs:
            options.append("-S")
        return self("commit-tree", *options, tree, stdin=message, timeout=timeout if self.signs else None, env=env)

    def combine(self, first: str, *others: str, message: str = COMBINING) -> str | None:
        """A commit that holds all of these, merging only where needed; `None` on a conflict."""
        for other in others:
            if self.contains(other, first):
                first = other
            elif not self.contains(first, other):
                tree, conflicts = self.merge(first, other)
                if conflicts:
                    return None
                first = self.commit_tree(tree, [first, other], message)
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

    def checkout_of(self, branch: str) -> Path | None:
        return next((path for path, name in self.checkouts().items() if name == branch and path.is_dir()), None)

    @cached_property
    def settings(self) -> list[Setting]:
        """As they are without Bucket's own overrides, in the order in which git reads them."""
        child = self._spawn(["config", "--list", "--show-scope", "-z"])
        try:
            code = child.finish(b"", self._limit())
        except Overdue as overdue:
            raise self._stalled(["config"], overdue) from None
        if code:
            raise GitError(f"git config failed in {self.cwd}: {child.stderr.decode(errors='replace')}")
        fields = os.fsdecode(bytes(child.stdout)).split("\0")[:-1]
        entries = zip(fields[::2], (entry.partition("\n") for entry in fields[1::2]), strict=True)
        return [Setting(scope, key, value if has_value else "true") for scope, (key, has_value, value) in entries]

    def setting(self, key: str) -> str:
        """Its value, or nothing. The key is in lower case."""
        return next((setting.value for setting in reversed(self.settings) if setting.key == key), "")

    @cached_property
    def signs(self) -> bool:
        return self.is_on("commit.gpgsign")

    def is_on(self, key: str) -> bool:
        return self.setting(key).lower() not in ("", "false", "no", "off", "0")

    def has_hook(self, git_dir: Path, names: Iterable[str]) -> bool:
        """Whether git would run one of these hooks in this checkout, whose common git folder is given."""
        folder = self.cwd / os.path.expanduser(self.setting("core.hookspath") or git_dir / "hooks")
        events = {value for _, key, value in self.settings if _is_hook(key)}
        return any(name in events or os.access(folder / name, os.X_OK) for name in names)

    def check_version(self) -> str:
        version = self("version").split()[2]
        if tuple(int(part) for part in version.split(".")[:2]) < OLDEST:
            raise BucketError(f"git {version} is too old. Install git {OLDEST[0]}.{OLDEST[1]} or newer.")
        return version


class _Answer:
    """What a long-lived git says to one request."""

    def __init__(self, child: Child, limit: Limit, cwd: Path) -> None:
        self.child, self.limit, self.cwd = child, limit, cwd

    def failure(self) -> GitError:
        return GitError(f"git cannot read {self.cwd}: {self.child.stderr.decode(errors='replace')}")

    def _take(self, size: int) -> bytes:
        data = bytes(self.child.stdout[:size])
        del self.child.stdout[:size]
        return data

    def line(self) -> bytes:
        if not self.child.wait_for(lambda: b"\n" in self.child.stdout, self.limit):
            raise self.failure()
        return self._take(self.child.stdout.index(b"\n") + 1)

    def stream(self, size: int, take: Callable[[bytes], object]) -> None:
        while size:
            if not self.child.wait_for(lambda: self.child.stdout, self.limit):
                raise self.failure()
            piece = self._take(size)
            size -= len(piece)
            take(piece)


def _command(args: Iterable[str]) -> str:
    return next(word for word in args if word[:1].isalpha() and "=" not in word)


def _is_hook(key: str) -> bool:
    return key.startswith("hook.") and key.endswith(".event")


def is_ignored(checkout: Path, path: str) -> bool:
    """Whether git leaves this file out, so that a fresh clone would lack it."""
    return not Git(checkout).run("check-ignore", "-q", "--", path).code
