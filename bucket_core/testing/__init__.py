"""Pytest fixtures and a conformance suite. Put `pytest_plugins = ["bucket_core.testing"]` in your `conftest.py`."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite(f"{__name__}.conformance", f"{__name__}.repo")

from .conformance import SourceConformance  # noqa: E402
from .repo import Call, Repo, ScriptedAgent  # noqa: E402

__all__ = ["Call", "Repo", "ScriptedAgent", "SourceConformance", "agent", "repo"]


@pytest.fixture
def repo(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Repo]:
    """A real repository with one commit and a scripted agent, with an empty home and no credentials."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for name in [name for name in os.environ if not name.startswith(("PYTEST_", "PYTHONPATH", "LD_LIBRARY_PATH"))]:
        monkeypatch.delenv(name)
    (home := tmp_path.resolve() / "home").mkdir()
    (home / ".gitconfig").write_text("[user]\nname = Tester\nemail = tester@example.invalid\n")
    clean = {"PATH": path, "HOME": str(home), "LANG": "C.UTF-8", "GIT_CONFIG_NOSYSTEM": "1", "DO_NOT_TRACK": "1"}
    for name, value in clean.items():
        monkeypatch.setenv(name, value)
    made = Repo(tmp_path.resolve() / "repo", ScriptedAgent(tmp_path.resolve() / "agent"))
    yield made
    made.close()


@pytest.fixture
def agent(repo: Repo) -> ScriptedAgent:
    """The agent of `repo`."""
    return repo.agent
