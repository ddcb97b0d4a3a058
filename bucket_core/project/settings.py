"""Reading settings from TOML, and laying one file's over another's."""

from __future__ import annotations

import tomllib
from pathlib import Path
from typing import Any

from ..system.errors import BucketError

LARGEST_TOML = 2**20
ADD_UP = ("protected", "disable_plugins", "keep")
"""Lists that grow from layer to layer, so that no layer silently lifts what another asked for."""
DESCRIBED = {"setup": "setup_inputs", "executor": "model"}
"""A setting that describes another goes when that one is replaced."""


def parse_toml(text: str, where: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BucketError(f"{where}: not valid TOML: {error}") from None


def read_text(file: Path) -> str:
    if file.stat().st_size > LARGEST_TOML:
        raise BucketError(f"{file}: larger than the limit of 1 MiB")
    try:
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise BucketError(f"{file}: not UTF-8 text. Save it as UTF-8.") from None


def read_toml(file: Path) -> dict[str, Any]:
    return parse_toml(read_text(file), str(file)) if file.is_file() else {}


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def listed(settings: dict[str, Any], key: str) -> list[str]:
    """Names that are needed before the settings are validated."""
    return [str(name) for name in _as_list(settings.get(key, []))]


def layered(lower: dict[str, Any], upper: dict[str, Any]) -> dict[str, Any]:
    """Tables merge key by key, and the lists in `ADD_UP` add up. Any other value replaces the one beneath."""
    sums = {key: _as_list(lower[key]) + _as_list(upper[key]) for key in ADD_UP if key in lower and key in upper}
    return _merged(lower, upper) | sums


def _merged(lower: dict[str, Any], upper: dict[str, Any]) -> dict[str, Any]:
    merged = dict(lower)
    for key, value in upper.items():
        beneath = merged.get(key)
        merged[key] = _merged(beneath, value) if isinstance(value, dict) and isinstance(beneath, dict) else value
    return merged


def overridden(lower: dict[str, Any], upper: dict[str, Any]) -> dict[str, Any]:
    replaced = [owner for owner in DESCRIBED if owner in lower and owner in upper and upper[owner] != lower[owner]]
    stale = [DESCRIBED[owner] for owner in replaced]
    return layered({key: value for key, value in lower.items() if key not in stale}, upper)
