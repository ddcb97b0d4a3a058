"""Confines agents, setup and verify with bubblewrap, on Linux."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path

from bucket_core import Command, Config, Finding, Halt, Lines, Table, hookimpl

from ..caches import CACHES, own_cache
from .agent_state import guarding, settings_mounts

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
    for name, usual in CACHES.items():  # unless the user shares one, each worktree gets its own
        if not any(Path(env.get(name, usual)).expanduser().is_relative_to(folder) for folder in declared):
            env[name] = own_cache(command.scratch, name)
    own_git = link.is_dir() and command.cwd != config.root
    if own_git:  # Bucket's own git, outside, obeys the config of submodules
        argv += [*_same("--bind", link), *_same("--ro-bind-try", link / "modules")]
    else:
        argv += [*_same("--ro-bind-try", link), *_same("--ro-bind-try", command.cwd / "bucket.toml")]
        argv += _hide(config.state_dir)
    argv += ["--chdir", str(command.cwd), "--", *command.argv]
    with guarding(command.state, command.scratch.parent / "agent-settings", config.timeout):
        yield replace(command, argv=argv, env=env | {"TMPDIR": "/tmp"})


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
        config.state_dir,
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
    return argv + settings_mounts(command.state)
