"""Files that hold both code and test set-up, such as `pyproject.toml`. The old tests need the new dependencies."""

from __future__ import annotations

import configparser
import io
import json
import os
import re
import tomllib
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

TOOLS = ("pytest", "coverage", "tox", "poe", "taskipy")
PACKAGE_KEYS = ("jest", "vitest", "mocha", "ava", "tap", "c8", "nyc")
CARGO_SWITCHES = ("autotests", "test", "doctest", "harness")
TEST_MODULE = re.compile(r"^#\[cfg\(test\)\]\s*(?:#\[.*\]\s*)*(?:pub\S* )?mod \w+ \{\s*\n(?s:.*?)^\}[^\n]*\n?", re.M)


class Parts(NamedTuple):
    code: Any
    tests: Any
    with_tests: Callable[[Any], str]
    """The text of this code, with the tests of another version."""


Splitter = Callable[[str, Collection[str]], Parts | None]
"""From a file's text, and the scripts of `package.json` that verify runs. `None` if it cannot be split."""


def parts_of(path: str) -> Splitter | None:
    by_name = {"pyproject.toml": _pyproject, "setup.cfg": _setup_cfg, "package.json": _package, "Cargo.toml": _cargo}
    if os.path.basename(path).startswith("vite.config."):
        return _vite
    return _rust if path.endswith(".rs") else by_name.get(os.path.basename(path))


def _taken(table: dict[str, Any], keys: Collection[str]) -> dict[str, Any]:
    return {key: table.pop(key) for key in list(table) if key in keys}


def _pyproject(text: str, _scripts: Collection[str]) -> Parts | None:
    import tomli_w

    try:
        code = tomllib.loads(text)
        tests = _taken(code.setdefault("tool", {}), TOOLS)
    except (ValueError, TypeError, AttributeError):
        return None
    return Parts(code, tests, lambda other: tomli_w.dumps(code | {"tool": code["tool"] | other}))


def _cargo(text: str, _scripts: Collection[str]) -> Parts | None:
    import tomli_w

    try:
        code = tomllib.loads(text)
        switches = {table: _taken(code[table], CARGO_SWITCHES) for table in ("package", "lib") if table in code}
    except (ValueError, TypeError, AttributeError):
        return None

    def with_tests(other: Any) -> str:
        targets, switches = other
        return tomli_w.dumps(code | targets | {name: code.get(name, {}) | keys for name, keys in switches.items()})

    tests = (_taken(code, ["test"]), {table: keys for table, keys in switches.items() if keys})
    return Parts(code, tests, with_tests) if text else None


def _setup_cfg(text: str, _scripts: Collection[str]) -> Parts | None:
    def written(sections: dict[str, Any]) -> str:
        parser, file = configparser.RawConfigParser(), io.StringIO()
        parser.read_dict(sections)
        parser.write(file)
        return file.getvalue()

    parser = configparser.RawConfigParser()
    try:
        parser.read_string(text)
    except configparser.Error:
        return None
    code = {name: dict(parser[name]) for name in parser.sections()}
    tests = _taken(code, [name for name in code if name.startswith(("tool:pytest", "coverage:", "tox:", "testenv"))])
    return Parts(code, tests, lambda other: written(code | other))


def _package(text: str, scripts: Collection[str]) -> Parts | None:
    try:
        code = json.loads(text or "{}")
        steps = [name for name in code.setdefault("scripts", {}) if name.partition(":")[0] in scripts]  # as `test:unit`
        tests = (_taken(code, PACKAGE_KEYS), _taken(code["scripts"], [*scripts, *steps]))
    except (ValueError, TypeError, AttributeError):
        return None

    def with_tests(other: Any) -> str:
        return json.dumps(code | other[0] | {"scripts": code["scripts"] | other[1]}, indent=2) + "\n"

    return Parts(code, tests, with_tests)


def _vite(text: str, _scripts: Collection[str]) -> Parts | None:
    """Its `test` block. One that has none gets it at the start of the config."""
    found = re.search(r"\btest:\s*\{", text)
    opening = re.search(r"(defineConfig\(|export default\s*)\{", text)
    start = end = found.start() if found else opening.end() if opening else len(text)
    depth = 0
    for brace in re.finditer(r"\{|\},?", text[start:] if found else ""):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            end = start + brace.end()
            break
    before, after = text[:start], text[end:]
    tests = text[start:end].removesuffix(",")
    return Parts((before + after).split(), tests, lambda other: before + (other and f"{other},") + after)


def _rust(text: str, _scripts: Collection[str]) -> Parts | None:
    """A `#[cfg(test)]` module at the top level, laid out as rustfmt does. A new or deleted file is all code."""
    if not text:
        return None
    code = TEST_MODULE.sub("", text).rstrip()
    return Parts(
        code, [module.strip() for module in TEST_MODULE.findall(text)], lambda other: "\n\n".join([code, *other]) + "\n"
    )
