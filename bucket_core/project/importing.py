"""Importing a preset's Python files as a package of their own."""

from __future__ import annotations

import builtins
import os
import sys
from collections.abc import Mapping, Sequence
from hashlib import sha256
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType

PREFIX = "bucket_preset_"


def import_plugin(folder: Path) -> ModuleType:
    """The folder's `plugin.py`, read afresh. No two presets see each other's files."""
    package = PREFIX + sha256(os.fsencode(folder)).hexdigest()[:10]
    for name in [name for name in sys.modules if name.partition(".")[0] == package]:
        del sys.modules[name]
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    spec = ModuleSpec(package, None, is_package=True)
    spec.submodule_search_locations = [str(folder)]
    sys.modules[package] = module_from_spec(spec)
    return import_module(f"{package}.plugin")


def _source_of(folder: Path, name: str) -> Path | None:
    return next((file for file in (folder / name / "__init__.py", folder / f"{name}.py") if file.is_file()), None)


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not name.startswith(PREFIX) or not path:
            return None
        file = _source_of(Path(next(iter(path))), name.rpartition(".")[2])
        return spec_from_file_location(name, file, loader=_Loader(name, str(file))) if file else None


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        """With no cache, which would leave `__pycache__` in the user's checkout."""
        return self.source_to_code(self.get_data(self.path), self.path)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
        super().exec_module(module)

    def _import(
        self,
        name: str,
        globals: Mapping[str, object] | None = None,
        locals: Mapping[str, object] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        """`import helpers` finds the file beside this one, as it would for a script."""
        if level == 0 and _source_of(Path(self.path).parent, name.partition(".")[0]):
            level = 1
        return builtins.__import__(name, globals, locals, fromlist or (), level)


_FINDER = _Finder()
