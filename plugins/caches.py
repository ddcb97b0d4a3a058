"""Package caches that a confined command cannot write, and must therefore have of its own."""

from __future__ import annotations

from pathlib import Path

CACHES = {
    "npm_config_cache": "~/.npm",
    "PIP_CACHE_DIR": "~/.cache/pip",
    "UV_CACHE_DIR": "~/.cache/uv",
    "GOCACHE": "~/.cache/go-build",
}
"""The variable that moves each, and where it usually is."""


def own_cache(scratch: Path, variable: str) -> str:
    return str(scratch / "caches" / variable.lower())
