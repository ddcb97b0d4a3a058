"""Commands for a Python project, by its lock file and test runner."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

from bucket_core import hookimpl, is_ignored

TESTS = (
    "test*.py",
    "*_test.py",
    "*/test*.py",
    "*/*_test.py",
    "test*/**/*test*.py",
    "*/test*/**/*test*.py",
    "src/*/**/test_*.py",
)


def _uv_sync(root: Path) -> str:
    """`--locked` fails on a stale lock file. `--inexact` makes the line safe to run in the user's checkout too."""
    locked = [] if is_ignored(root, "uv.lock") else ["--locked"]
    return " ".join(["uv sync", *locked, "--inexact", *_option_for_pytest(root, extra="--extra", group="--group")])


def _option_for_pytest(root: Path, extra: str, group: str) -> list[str]:
    """What to add to the install command where it would leave pytest out."""
    try:
        settings = tomllib.loads((root / "pyproject.toml").read_text("utf-8-sig"))
    except (OSError, ValueError):  # the install command says what is wrong, in its own words
        return []
    project, groups = settings.get("project", {}), settings.get("dependency-groups", {})
    if _names_pytest([*project.get("dependencies", []), *groups.get("dev", [])]):
        return []
    for option, lists in ((group, groups), (extra, project.get("optional-dependencies", {}))):
        for name, requirements in lists.items():
            if _names_pytest(requirements):
                return [option, shlex.quote(name)]
    return []


def _names_pytest(requirements: list[object]) -> bool:
    return any(re.match(r"pytest\b", str(requirement), re.I) for requirement in requirements)


@hookimpl
def bucket_defaults(root: Path) -> dict[str, list[str]]:
    if (root / "uv.lock").exists():
        inputs = ["uv.lock", "pyproject.toml", "*/pyproject.toml", "*/*/pyproject.toml"]
        return {"setup": [_uv_sync(root)], "setup_inputs": inputs, "verify": ["uv run --no-sync pytest -q"]}
    if (root / "poetry.lock").exists():
        inputs = ["poetry.lock", "pyproject.toml"]
        install = " ".join(["poetry install", *_option_for_pytest(root, extra="--extras", group="--with")])
        return {"setup": [install], "setup_inputs": inputs, "verify": ["poetry run pytest -q"]}
    tests = [file for pattern in TESTS for file in root.glob(pattern)]
    if not tests:  # pytest fails when it finds nothing to run
        return {}
    has_pytest = shutil.which("pytest") or any(root.glob("*venv/bin/pytest"))
    if has_pytest or not all(b"unittest" in file.read_bytes() for file in tests):
        return {"verify": ["python3 -m pytest -q"]}
    return {
        "verify": [
            "python3 -m unittest discover -s tests" if (root / "tests").is_dir() else "python3 -m unittest discover"
        ]
    }
