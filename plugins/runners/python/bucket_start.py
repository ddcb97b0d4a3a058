"""Runs as Python starts. It waits for pytest or unittest to be imported, and runs the `sitecustomize` that it hides."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False  # `typing` is slow to import, and every Python process would pay
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

REPORTERS = ("bucket_reporting", "bucket_pytest", "bucket_unittest")


class Finder:
    def __init__(self, folder: str) -> None:
        self.folder = folder

    def find_spec(self, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        own_loader: Any = self
        if name in REPORTERS:
            return ModuleSpec(name, own_loader, origin=os.path.join(self.folder, name + ".py"))
        spec = PathFinder.find_spec(name, path) if name == "unittest.runner" else None
        if spec and os.path.isdir(self.folder):
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_attach(module: ModuleType) -> None:
                execute(module)
                __import__("bucket_unittest").attach(module)

            loader.exec_module = execute_and_attach
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        """With no file name, so that coverage does not count it as the project's code."""
        with open(module.__spec__.origin, "rb") as file:
            exec(compile(file.read(), f"<{module.__name__}>", "exec"), vars(module))

    def find_distributions(self, context: Any = None) -> list[Any]:
        """The plugin's package, which only pytest is to see, and not `pip freeze`."""
        metadata = sys.modules.get("importlib.metadata") or sys.modules.get("importlib_metadata")
        if "_pytest" not in sys.modules or getattr(context, "name", None) or not metadata:
            return []
        if "BUCKET_IN_TEST_RUN" in os.environ and "PYTEST_XDIST_WORKER" not in os.environ:
            return []
        return [metadata.Distribution.at(os.path.join(self.folder, "plugin", "bucket_reporter-1.dist-info"))]


def start(folder: str) -> None:
    finder: Any = Finder(folder)
    sys.meta_path.insert(0, finder)
    later = sys.path[sys.path.index(folder) + 1 :] if folder in sys.path else []
    sys.path[:] = [path for path in sys.path if path != folder]
    spec = PathFinder.find_spec("sitecustomize", [path for path in later if path != folder])
    if spec and spec.loader:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module = module_from_spec(spec)
        spec.loader.exec_module(module)
