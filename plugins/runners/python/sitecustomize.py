"""Python imports this as it starts. It waits for unittest to be imported, and runs the module that it hides."""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder

TYPE_CHECKING = False  # `typing` is slow to import, and every Python process would pay
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


class WaitForUnittest:
    def __init__(self) -> None:
        self.folder = os.path.dirname(os.path.abspath(__file__))

    def find_spec(self, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "unittest.runner" else None
        if spec and self.folder in sys.path and os.path.isdir(self.folder):
            loader: Any = spec.loader
            execute, attach = loader.exec_module, __import__("bucket_unittest").attach

            def execute_and_attach(module: ModuleType) -> None:
                execute(module)
                attach(module)

            loader.exec_module = execute_and_attach
        return spec


def run_hidden_module(folder: str) -> None:
    later = sys.path[sys.path.index(folder) + 1 :] if folder in sys.path else []
    spec = PathFinder.find_spec("sitecustomize", [path for path in later if path != folder])
    if spec and spec.loader:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


if __name__ == "sitecustomize" and "BUCKET_IN_TEST_RUN" not in os.environ:
    sys.meta_path.insert(0, WaitForUnittest())
if __name__ == "sitecustomize":
    run_hidden_module(os.path.dirname(os.path.abspath(__file__)))
