"""The files that a JavaScript runner's config has it load before the tests."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from pathlib import PurePosixPath

CONFIGS = (
    *(f"{tool}.config.{kind}" for tool in ("jest", "vitest", "vite") for kind in ("js", "ts", "cjs", "mjs", "mts")),
    *("jest.config.json", "package.json"),
)
SET_UP = re.compile(r"""\b(?:setupFiles\w*|global(?:Setup|Teardown))["']?\s*:\s*(\[[^\]]*\]|[^\n]*)""")
QUOTED = re.compile(r"""["'`](?:<rootDir>/)?([^"'`]+)["'`]""")


class SetUpFiles:
    def __init__(self, read: Callable[[str], str]) -> None:
        self.read = read
        self._named: dict[PurePosixPath, set[str]] = {}

    def __contains__(self, path: str) -> bool:
        stem, ending = os.path.splitext(path)
        is_script = re.fullmatch(r"\.[cm]?[jt]sx?", ending)
        return bool(is_script) and any({path, stem} & self._in(folder) for folder in PurePosixPath(path).parents)

    def _in(self, folder: PurePosixPath) -> set[str]:
        if folder not in self._named:
            values = (value for name in CONFIGS for value in SET_UP.findall(self.read(str(folder / name))))
            self._named[folder] = {os.path.normpath(folder / name) for v in values for name in QUOTED.findall(v)}
        return self._named[folder]
