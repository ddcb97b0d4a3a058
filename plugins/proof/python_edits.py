"""What an edit of a Python test file can have changed, by its syntax tree. This only ever chooses what to run."""

from __future__ import annotations

import ast
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

Function = ast.FunctionDef | ast.AsyncFunctionDef
FOUND_BY_NAME = re.compile(r"pytest|set_?up|tear_?down|load_tests|__", re.I)
ALTERING_CALL = re.compile(r"(^(setattr|delattr|exec|globals|reload)|\.(start|reload|__enter__|__setattr__))$")
ALTERING_METHODS = {"update", "clear", "append", "extend", "insert", "pop", "remove", "add", "setdefault"}
HARMLESS = re.compile(r"sys\.path\.(insert|append)\(|if __name__ == '__main__':|['\"]")


class Edit(NamedTuple):
    old_tests: set[str] | None
    """The old test functions that it changed or removed, or `None` if it may concern them all."""
    new_tests: set[str] | None
    changed: set[str]
    """The test functions that are not as they were."""
    reaches_out: bool
    """It may alter what the tests of other files see, since they share a process."""


class Outline:
    """A module's statements, with those of its classes beside them."""

    def __init__(self, text: str) -> None:
        with warnings.catch_warnings(action="ignore"):
            self.tree = ast.parse(text)
        self.tests: dict[str, list[str]] = defaultdict(list)
        self.rest: list[tuple[str, ast.stmt]] = []
        self.statements: dict[str, ast.stmt] = {}
        self._add(self.tree.body, "")

    def _add(self, body: list[ast.stmt], above: str) -> None:
        for node in (part for statement in body for part in _one_name_each(statement)):
            if isinstance(node, ast.ClassDef):
                head = ast.unparse(ast.Tuple([*node.decorator_list, *node.bases, *(k.value for k in node.keywords)]))
                self.rest.append((f"{above}class {node.name}{head}", node))
                self._add(node.body, f"{above}{node.name}.")
                continue
            key = above + ast.unparse(node)
            self.statements[key] = node
            if isinstance(node, Function) and node.name.startswith("test") and "fixture" not in _decorators(node):
                self.tests[node.name].append(key)
            else:
                self.rest.append((key, node))


def compare(old_text: str, new_text: str) -> Edit:
    try:
        old, new = Outline(old_text), Outline(new_text)
    except (SyntaxError, ValueError, RecursionError):  # the project's Python may be newer than Bucket's
        return Edit(None, None, set(), reaches_out=True)
    imported = {
        name for node in ast.walk(new.tree) if isinstance(node, ast.Import | ast.ImportFrom) for name in _bound(node)
    }
    added = [node for key, node in new.statements.items() if key not in old.statements]
    reaches_out = any(_reaches_out(node, imported) for node in added)
    changed = {name for name in {*old.tests, *new.tests} if old.tests.get(name) != new.tests.get(name)}
    words = Counter(re.findall(r"\w+", old_text))
    is_used = any(words[name] > len(old.tests.get(name, ())) for name in changed)  # by another test, say
    is_reordered = [name for name in old.tests if name in new.tests] != [n for n in new.tests if n in old.tests]
    if not old_text or is_used or is_reordered or not _only_adds_names(old, new, set(words)):
        return Edit(None, None, changed, reaches_out)
    # A new class may inherit its tests, and a new function may be one under another name.
    known = {key for key, _ in old.rest}
    is_plain = not any(isinstance(node, ast.ClassDef | Function) for key, node in new.rest if key not in known)
    new_tests = changed & new.tests.keys() if changed or is_plain else None
    return Edit(changed & old.tests.keys(), new_tests, changed, reaches_out)


def _one_name_each(node: ast.stmt) -> Iterator[ast.stmt]:
    if isinstance(node, ast.ImportFrom):
        yield from (ast.ImportFrom(node.module, [alias], node.level) for alias in node.names)
    else:
        yield node


def _decorators(node: Function) -> str:
    return " ".join(map(ast.unparse, node.decorator_list))


def _bound(node: ast.stmt) -> list[str]:
    """The names that a statement defines, if that is all it does."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        return [alias.asname or alias.name.partition(".")[0] for alias in node.names]
    if isinstance(node, Function):
        return [] if re.search(r"autouse|name=", _decorators(node)) else [node.name]
    if isinstance(node, ast.ClassDef):
        return [node.name]
    targets = node.targets if isinstance(node, ast.Assign) else [node.target] if isinstance(node, ast.AnnAssign) else []
    names = [target.id for target in targets if isinstance(target, ast.Name)]
    return names if len(names) == len(targets) else []


def _only_adds_names(old: Outline, new: Outline, old_words: set[str]) -> bool:
    """Whether all that is around the old tests is as it was, but for names that the old file never spoke of."""
    known = {key for key, _ in old.rest}
    if [key for key, _ in new.rest if key in known] != [key for key, _ in old.rest]:
        return False
    new_classes = tuple(
        f"{node.name}." for key, node in new.rest if key not in known and isinstance(node, ast.ClassDef)
    )
    for key, node in new.rest:
        if key in known or key.startswith(new_classes) or key == "import pytest":
            continue
        names = _bound(node)
        if not names or any(name == "*" or name in old_words or FOUND_BY_NAME.match(name) for name in names):
            return False
        if not key.startswith(("class ", ast.unparse(node))):  # in an old class, it may override `assertEqual` or `run`
            return False
    return True


def _reaches_out(statement: ast.stmt, imported: set[str]) -> bool:
    if HARMLESS.match(ast.unparse(statement)):
        return False
    is_definition = isinstance(statement, Function | ast.Pass) or _bound(statement)
    if not is_definition or "pytest_plugins" in _bound(statement):
        return True
    for node in ast.walk(statement):
        if isinstance(node, ast.Assign) and _is_part_of(node.value, imported):  # another name for it
            imported = {*imported, *_bound(node)}
    for node in ast.walk(statement):
        is_written = isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load)
        if is_written and _root(node) in imported:
            return True
        if isinstance(node, ast.Call):
            called = ast.unparse(node.func)
            alters_import = called.rpartition(".")[2] in ALTERING_METHODS and _root(node.func) in imported
            if ALTERING_CALL.search(called) or (alters_import and called.count(".") > 1):
                return True
    return False


def _is_part_of(node: ast.AST, names: set[str]) -> bool:
    return not isinstance(node, ast.Call) and _root(node) in names


def _root(node: ast.AST) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""
