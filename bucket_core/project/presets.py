"""Finding presets and reading their settings."""

from __future__ import annotations

import sys
import tomllib
from dataclasses import dataclass
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from ..errors import BucketError, suggest
from .plugins import entry_points, load_entry

LARGEST_TOML = 2**20


@dataclass
class Preset:
    name: str
    folder: Path
    settings: dict[str, Any]
    markers: list[str]
    """Globs whose presence in a project shows that the preset fits it."""

    def plugin(self) -> ModuleType | None:
        file = self.folder / "plugin.py"
        if not file.is_file():
            return None
        spec = spec_from_file_location(f"bucket_preset_{self.name}", file)
        assert spec
        module = sys.modules[spec.name] = module_from_spec(spec)
        try:
            # Compiled by hand: an import would leave `__pycache__` in the user's checkout.
            exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), module.__dict__)
        except Exception as error:
            raise BucketError(f"preset `{self.name}`: {file} failed to import: {error!r}") from error
        return module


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


def layered(lower: dict[str, Any], upper: dict[str, Any]) -> dict[str, Any]:
    """Tables merge key by key; any other value replaces the one beneath."""
    merged = dict(lower)
    for key, value in upper.items():
        beneath = merged.get(key)
        merged[key] = layered(beneath, value) if isinstance(value, dict) and isinstance(beneath, dict) else value
    return merged


def shipped() -> dict[str, Path]:
    spec = find_spec("bucket_presets")
    assert spec and spec.origin
    return {file.parent.name: file.parent for file in sorted(Path(spec.origin).parent.glob("*/preset.toml"))}


def read_preset(name: str, folder: Path) -> Preset:
    settings = read_toml(folder / "preset.toml")
    if "preset" in settings:
        raise BucketError(f"{folder / 'preset.toml'}: a preset cannot name presets. List them all in bucket.toml.")
    return Preset(name, folder, settings, settings.pop("markers", []))


def find_preset(name: str, root: Path) -> Preset:
    """The repository's own preset wins over an installed one, and that over a shipped one."""
    installed = entry_points("bucket.presets")
    if (root / "presets" / name / "preset.toml").is_file() or (root / "presets" / name / "plugin.py").is_file():
        return read_preset(name, root / "presets" / name)
    if name in installed:
        target = load_entry(installed[name])
        if isinstance(target, ModuleType):
            target = next(iter(getattr(target, "__path__", [])), None) or Path(target.__file__ or "").parent
        if not isinstance(target, str | Path):
            raise BucketError(f"preset `{name}`: its entry point must name a package or a path")
        return read_preset(name, Path(target))
    if name in shipped():
        return read_preset(name, shipped()[name])
    known = sorted({*installed, *shipped(), *(file.parent.name for file in root.glob("presets/*/preset.toml"))})
    raise BucketError(f"no preset `{name}`.{suggest(name, known)} Known presets: {', '.join(known)}.")
