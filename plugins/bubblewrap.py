"""Confines agents, setup and verify with bubblewrap, on Linux.

A writable `refs` folder would cover every branch, so a confined command gets a private git folder that
borrows the repository's objects read-only. Afterwards only the commit at its HEAD is brought back.
"""

from __future__ import annotations

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path

from bucket_core import Command, Config, Finding, Git, Halt, Lines, Table, admin_dir, hookimpl

CREDENTIALS = (
    ".ssh .gnupg .aws .azure .kube .docker .netrc .git-credentials .pypirc .npmrc .oci .password-store .vault-token "
    ".config/gh .config/hub .config/glab-cli .config/gcloud .config/git/credentials .local/share/keyrings "
    ".cache/git/credential .git-credential-cache .cargo/credentials.toml .terraform.d"
)
SOCKETS = ("/run/user", "/run/docker.sock", "/run/podman", "/run/dbus", "/run/containerd")
POINTERS = (
    "SSH_AUTH_SOCK",
    "GH_CONFIG_DIR",
    "GNUPGHOME",
    "KUBECONFIG",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "CLOUDSDK_CONFIG",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_CONFIG_FILE",
    "AZURE_CONFIG_DIR",
)
SECRET_VARIABLE = re.compile(r"(SSH|GH|GITHUB|GITLAB|AWS|AZURE|ARM|CLOUDSDK|VAULT|DOCKER|DBUS)_|GOOGLE_APP|KUBECONFIG")
AGENT_SETTINGS = (
    "settings.json",
    "config.toml",
    "hooks",
    "rules",
    "commands",
    "plugins",
    "skills",
    "agents",
    "CLAUDE.md",
    "AGENTS.md",
    "opencode.json",
)
"""Read-only inside an agent's state folder: they could make the user's next session run anything."""
CACHES = {
    "npm_config_cache": "~/.npm",
    "PIP_CACHE_DIR": "~/.cache/pip",
    "UV_CACHE_DIR": "~/.cache/uv",
    "GOCACHE": "~/.cache/go-build",
}
"""Unless the user shares one of these, each worktree gets its own."""
MERGE_STATE = ("index", "HEAD", "MERGE_HEAD", "MERGE_MSG", "MERGE_MODE")


class Settings(Table):
    network: bool = True
    caches: Lines = []
    readable: Lines = []
    hide: Lines = []
    keep_env: Lines = []


@hookimpl
def bucket_config_tables() -> dict[str, type[Table]]:
    return {"bubblewrap": Settings}


@hookimpl
def bucket_check() -> list[Finding]:
    found = bool(shutil.which("bwrap"))
    what = "bubblewrap is installed" if found else "the sandbox cannot start: `bwrap` is not installed"
    return [Finding(found, what, "install bubblewrap, or take `sandbox` out of bucket.toml to run unconfined")]


@hookimpl
def bucket_confine(config: Config, command: Command) -> AbstractContextManager[Command]:
    return _confined(config, command)


@contextmanager
def _confined(config: Config, command: Command) -> Iterator[Command]:
    settings, link = config.table(Settings), command.cwd / ".git"
    if not (program := shutil.which("bwrap")):
        raise Halt("the sandbox cannot start: `bwrap` is not installed")
    argv = [program, "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
    if settings.network:
        argv.append("--share-net")
    argv += _mounts(config, settings, command)
    env = {
        name: value
        for name, value in command.env.items()
        if name in settings.keep_env or not SECRET_VARIABLE.match(name)
    }
    declared = [Path(name).expanduser() for name in settings.caches]
    for name, usual in CACHES.items():
        if not any(Path(env.get(name, usual)).expanduser().is_relative_to(folder) for folder in declared):
            env[name] = str(command.scratch / "caches" / name.lower())
    confined = replace(command, env=env | {"TMPDIR": "/tmp"})
    tail = ["--chdir", str(command.cwd), "--", *command.argv]
    if not link.is_file() or command.cwd == config.root:
        rules = [word for path in (link, command.cwd / "bucket.toml") for word in _same("--ro-bind-try", path)]
        yield replace(confined, argv=[*argv, *rules, *_hide(config.state_dir), *tail])
        return
    private, pointer = command.scratch / "git", command.scratch.parent / "git-pointer"
    with Git(command.cwd) as git:
        head = _lend_repository(git, config.state_dir.parent, private)
        pointer.write_bytes(b"gitdir: " + os.fsencode(private) + b"\n")
        try:
            yield replace(
                confined, argv=[*argv, *_same("--bind", private), "--ro-bind", str(pointer), str(link), *tail]
            )
        finally:
            _take_back(git, config.state_dir.parent, private, head)


def _same(option: str, path: Path) -> list[str]:
    return [option, str(path), str(path)]


def _hide(path: Path) -> list[str]:
    if not os.path.exists(path):
        return []
    return ["--tmpfs", str(path.resolve())] if path.is_dir() else ["--ro-bind", "/dev/null", str(path.resolve())]


def _mounts(config: Config, settings: Settings, command: Command) -> list[str]:
    """Later mounts cover earlier ones."""
    home = Path.home()

    def paths(names: list[str]) -> list[Path]:
        return [config.root / Path(name).expanduser() for name in names]

    argv = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"]
    # /tmp is private, but a project, a home or a program may live under it.
    needed = [
        config.root,
        home,
        Path(sys.prefix),
        Path(__file__),
        *map(Path, command.env.get("PATH", "").split(os.pathsep)),
    ]
    needed += [Path(path) for word in command.argv for path in re.findall(r"/tmp/[^\s/'\";]+", word)]
    for top in sorted({Path(*path.parts[:3]) for path in needed if path.parts[:2] == ("/", "tmp") and path.parts[2:]}):
        argv += _same("--ro-bind-try", top)
    pointed = [os.environ[name] for name in POINTERS if os.environ.get(name) and name not in settings.keep_env]
    hidden = [
        *(home / name for name in CREDENTIALS.split()),
        *paths([*SOCKETS, *pointed, *settings.hide]),
        config.state_dir,
    ]
    if xdg := os.environ.get("XDG_CONFIG_HOME"):
        hidden += [Path(xdg, name) for name in ("gh", "gcloud", "git/credentials")]
    for path in sorted(hidden, key=lambda path: -len(path.parts)):
        argv += _hide(path)
    argv += [word for path in paths(settings.readable) for word in _same("--ro-bind-try", path)]
    for path in [*paths(settings.caches), *command.state, command.scratch, command.cwd]:
        if path.suffix != ".json":
            path.mkdir(parents=True, exist_ok=True)
            argv += _same("--bind", path.resolve())
        elif path.exists():  # such a file can name programs to start, so the agent writes a copy
            argv += ["--bind", str(shutil.copy(path, command.scratch.parent / path.name)), str(path.resolve())]
    return argv + [
        w for s in command.state if s.is_dir() for n in AGENT_SETTINGS for w in _same("--ro-bind-try", s / n)
    ]


def _lend_repository(git: Git, common: Path, private: Path) -> str:
    shutil.rmtree(private, ignore_errors=True)
    for folder in ("objects/info", "refs", "info"):
        (private / folder).mkdir(parents=True)
    _write_trusted_files(common, private)
    (private / "packed-refs").write_bytes(
        git.run("for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/tags", "refs/remotes").data
    )
    own = admin_dir(git.cwd)
    for file in [
        *(own / name for name in MERGE_STATE),
        *own.glob("sharedindex.*"),
        common / "shallow",
        common / "info/exclude",
    ]:
        if file.is_file():
            shutil.copy2(file, private / file.relative_to(own if file.parent == own else common))
    for name in ("hooks", "lfs"):
        (private / name).symlink_to(common / name)
    return git("rev-parse", "HEAD")


def _write_trusted_files(common: Path, private: Path) -> None:
    for name, content in (
        ("config", (common / "config").read_bytes()),
        ("objects/info/alternates", os.fsencode(common / "objects")),
    ):
        if not (private / name).parent.resolve().is_relative_to(private):
            raise Halt(f"a confined command tampered with its git folder {private}")
        (private / name).unlink(missing_ok=True)
        (private / name).write_bytes(content)


def _take_back(git: Git, common: Path, private: Path, before: str) -> None:
    """If this fails, the files are still in the worktree, and Bucket commits them as it does any leftovers."""
    _write_trusted_files(common, private)
    (private / "commondir").unlink(missing_ok=True)
    quiet = ("-c", "core.hooksPath=/dev/null", "-c", "protocol.file.allow=always")
    after = git.run(*quiet, "ls-remote", str(private), "HEAD", timeout=60).text.partition("\t")[0]
    fetch = ("fetch", "-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", str(private), "HEAD")
    if after and after != before and not git.run(*quiet, *fetch, timeout=600).code:
        git(*quiet, "reset", "-q", "--mixed", after)
    _unplug_nested_repositories(git, common, private.parent.parent)


def _unplug_nested_repositories(git: Git, common: Path, aside: Path) -> None:
    """Bucket's own git, outside the sandbox, would obey the config of a tracked repository that was made inside it."""
    for entry in git("ls-files", "-z", "--stage").split("\0"):
        link = git.cwd / entry.partition("\t")[2] / ".git"
        if (
            not entry.startswith("160000 ")
            or not os.path.lexists(link)
            or not link.parent.resolve().is_relative_to(git.cwd)
        ):
            continue
        if not (link.is_file() and admin_dir(link.parent).resolve().is_relative_to(common)):
            link.rename(Path(tempfile.mkdtemp(prefix="nested-", dir=aside)) / "git")
