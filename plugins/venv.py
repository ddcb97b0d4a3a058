"""Gives each worktree of a Python project a virtual environment of its own, layered over the user's.

Without it, an editable install makes tests in a worktree import the user's checkout, and `pip install -e .`
in a worktree repoints the user's environment.
"""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from bucket_core import hookimpl

if TYPE_CHECKING:
    from bucket_core import Config

MARKERS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")
IMPORT_PATHS = ("PYTHONPATH", "MYPYPATH", "NODE_PATH", "RUBYLIB", "PERL5LIB", "CLASSPATH")
ABSOLUTE_PATH = re.compile(r"""(?:^|(?<=[:'"]))/[^:'"\r\n]*""", re.M)
TIMEOUT = 120
PROBE = """
import json, site, sys
user = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
print(json.dumps([sys.executable, sys.version, user + site.getsitepackages()]))
"""


@hookimpl
def bucket_environment(config: Config, cwd: Path, scratch: Path) -> dict[str, str | None]:
    # Python trusts a cached module whose source has the same size and second, as two quick checkouts can.
    env: dict[str, str | None] = {"PYTHONDONTWRITEBYTECODE": "1"}
    if cwd == config.root or config.wrap:
        return env
    env |= {name: _retargeted(os.environ[name], config.root, cwd) for name in IMPORT_PATHS if os.environ.get(name)}
    env["PATH"] = _programs(config.root, cwd)
    is_python = "python" in config.preset or any((config.root / marker).exists() for marker in MARKERS)
    python = _users_python(config.root)
    if not python or not (is_python or _points_into(python.parent.parent, config.root)):
        return env
    layer = scratch / "venv"
    _build(layer, python, config.root, cwd)
    path = f"{layer / 'bin'}{os.pathsep}{env['PATH']}"
    return env | {"VIRTUAL_ENV": str(layer), "PATH": path, "UV_PROJECT_ENVIRONMENT": None}


def _users_python(root: Path) -> Path | None:
    from shutil import which

    folders = [os.environ.get("VIRTUAL_ENV"), root / ".venv", root / "venv"]
    candidates = [*(Path(folder, "bin/python") for folder in folders if folder), which("python"), which("python3")]
    return next((Path(candidate) for candidate in candidates if candidate and os.path.exists(candidate)), None)


def _hooks(site: Path) -> list[Path]:
    """The files by which editable installs extend the import path."""
    return [*site.glob("*.pth"), *site.glob("__editable__*.py"), *site.glob("_editable_impl_*.py")]


def _points_into(prefix: Path, root: Path) -> bool:
    texts = (os.fsdecode(file.read_bytes()) for site in prefix.glob("lib/*/site-packages") for file in _hooks(site))
    return any(_retargeted(text, root, prefix) != text for text in texts)


def _retargeted(text: str, root: Path, worktree: Path) -> str:
    """Paths into the checkout, even through a link, moved to the worktree."""

    def moved(match: re.Match[str]) -> str:
        path = Path(os.path.realpath(match[0]))
        if not path.is_relative_to(root):
            return match[0]
        inside = path.relative_to(root)
        is_environment = inside.parts and (root / inside.parts[0] / "pyvenv.cfg").exists()
        return match[0] if is_environment else str(worktree / inside)

    return ABSOLUTE_PATH.sub(moved, text)


def _programs(root: Path, worktree: Path) -> str:
    """The project's own scripts are the worktree's. Tools that only the checkout has installed are still found."""
    folders = os.environ.get("PATH", os.defpath).split(os.pathsep)
    return os.pathsep.join(
        dict.fromkeys(f for folder in folders for f in (_retargeted(folder, root, worktree), folder))
    )


def _build(layer: Path, python: Path, root: Path, worktree: Path) -> None:
    import json

    from bucket_core import BucketError, run_helper

    def run(*arguments: str) -> str:
        done = run_helper([str(python), "-B", *arguments], timeout=TIMEOUT, cwd=root)
        if done.returncode:
            raise BucketError(f"{python} cannot make a virtual environment: {done.stderr.strip()[-1000:]}")
        return done.stdout

    executable, version, sites = json.loads(run("-c", PROBE))
    stamp = layer / "layered-over"
    if not stamp.exists() or stamp.read_text() != f"{executable} {version}":
        run("-m", "venv", "--clear", "--without-pip", str(layer))
        stamp.write_text(f"{executable} {version}")
    own = next(layer.glob("lib/*/site-packages"))
    # Named as plain paths, so that Python does not act on the originals of the hooks that are copied here.
    # The name sorts first, because those hooks import from these paths.
    _write(own / "0-bucket-layer.pth", "".join(f"{site}\n" for site in sites))
    for file in (file for site in reversed(sites) for file in _hooks(Path(site))):
        if file.name != "0-bucket-layer.pth":
            _write(own / file.name, _retargeted(os.fsdecode(file.read_bytes()), root, worktree))
    for script in Path(executable).parent.iterdir():
        if not (layer / "bin" / script.name).exists() and script.is_file() and os.access(script, os.R_OK | os.X_OK):
            _link_script(script, layer, in_venv=(script.parent.parent / "pyvenv.cfg").exists())


def _link_script(script: Path, layer: Path, in_venv: bool) -> None:
    """Scripts such as `pip` name their interpreter, so each gets a stand-in that names the layer's."""
    import shlex

    with script.open("rb") as file:
        first, second, *_ = [*file.read(1024).split(b"\n"), b""]
    names_python = first.startswith(b"#!") and (b"python" in first or second.startswith(b"'''exec'"))
    if names_python and (in_venv or script.name.startswith(("pip", "pytest")) or script.parent != Path("/usr/bin")):
        command = shlex.join([str(layer / "bin/python"), str(script)])
        _write(layer / "bin" / script.name, f'#!/bin/sh\nexec {command} "$@"\n').chmod(0o755)
    elif in_venv:
        (layer / "bin" / script.name).unlink(missing_ok=True)
        (layer / "bin" / script.name).symlink_to(script)


def _write(file: Path, text: str) -> Path:
    file.unlink(missing_ok=True)
    file.write_bytes(os.fsencode(text))
    return file
