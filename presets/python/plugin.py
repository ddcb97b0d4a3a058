"""Commands for a Python project, by its lock file and test runner."""

import shutil
from pathlib import Path

from bucket_core import hookimpl

TESTS = (
    "test*.py",
    "*_test.py",
    "*/test*.py",
    "*/*_test.py",
    "test*/**/*test*.py",
    "*/test*/**/*test*.py",
    "src/*/**/test_*.py",
)


@hookimpl
def bucket_defaults(root: Path) -> dict[str, list[str]]:
    if (root / "uv.lock").exists():
        inputs = ["uv.lock", "pyproject.toml"]
        return {"setup": ["uv sync --frozen"], "setup_inputs": inputs, "verify": ["uv run --no-sync pytest -q"]}
    if (root / "poetry.lock").exists():
        inputs = ["poetry.lock", "pyproject.toml"]
        return {"setup": ["poetry install"], "setup_inputs": inputs, "verify": ["poetry run pytest -q"]}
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
