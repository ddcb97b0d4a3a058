"""Finding presets and reading their settings."""

from __future__ import annotations

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from ..system.errors import BucketError, suggest
from .plugins import entry_points, load_entry
from .settings import read_toml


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
        from .importing import import_plugin

        try:
            return import_plugin(self.folder)
        except (Exception, SystemExit) as error:
            raise BucketError(f"preset `{self.name}`: {file} failed to import: {error!r}") from error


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
