"""Following a verify command into the scripts that it calls, by reading them."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise

COMMAND_ENDS = re.compile(r"(&&|\|\||[;|&\n()`])")
SKIPPED = re.compile(r"\w+=.*|-.*|\d+\w?|[!{]|if|then|else|do|while|exec|env|time|timeout|uv|poetry|run|npx|xvfb-run")
INTERPRETER = re.compile(r"(?:.*/)?(?:(?:ba|z|da)?sh|source|\.|python[\d.]*|node|tsx|ruby|perl|php|bats|coverage)")
RECIPES = {"make": ("Makefile", "makefile", "GNUmakefile"), "just": ("justfile", "Justfile", ".justfile")}
PACKAGE_TOOLS = ("npm", "pnpm", "yarn", "bun")
CONFIG_OPTIONS = ("-c", "--config", "--config-file", "--rcfile", "--cov-config")
CONFIG_ENDINGS = (".ini", ".cfg", ".toml", ".json", "js", "ts", "rc", ".yml", ".yaml", ".xml")
MOST_TEXTS = 50


@dataclass
class Calls:
    texts: list[str] = field(default_factory=list)
    """The command, and every recipe and shell script that it leads to."""
    programs: set[str] = field(default_factory=set)
    """The files that those run. One may be the project's own program as well as a script that tests it."""
    recipes: set[str] = field(default_factory=set)
    """Makefiles and the like."""
    configs: set[str] = field(default_factory=set)
    """The files that an option such as `--config` names."""
    package_scripts: set[str] = field(default_factory=set)
    """Of any `package.json`, since one command may run a script in every workspace."""


def follow(command: str, read: Callable[[str], str]) -> Calls:
    """`read` gives the text of a file, by its path from the top, or nothing."""

    def read_inside(path: str) -> str:
        return "" if path.startswith("/") or path.partition("/")[0] == ".." else read(path)

    calls, waiting = Calls(), [(command, "")]
    seen = set(waiting)
    while waiting and len(calls.texts) < MOST_TEXTS:
        text, folder = waiting.pop()
        calls.texts.append(text)
        outer: list[str] = []
        for part in COMMAND_ENDS.split(re.sub(r"""\$\(dirname "?\$0"?\)""", "$HERE", text)):
            if part == "(":
                outer.append(folder)
            elif part == ")" and outer:
                folder = outer.pop()
            words = [word.strip("\"'") for word in part.strip().lstrip("@-").split()]
            if words[:1] == ["cd"] and len(words) > 1:
                target = re.sub(r"^\$\{?PWD\}?", ".", words[1])
                folder = folder if "$" in target else _path(folder, target)
                continue
            further = set(_follow_one(words, folder, read_inside, calls)) - seen
            seen |= further
            waiting += sorted(further)
    return calls


def _path(folder: str, word: str) -> str:
    path = os.path.normpath(os.path.join(folder, word.replace('"', "")))
    return "" if path == "." else path


def _follow_one(words: list[str], folder: str, read: Callable[[str], str], calls: Calls) -> list[tuple[str, str]]:
    """The texts that one simple command leads to, each with the folder in which it runs."""
    program, *arguments = [word for word in words if not SKIPPED.fullmatch(word)] or [""]
    for option, value in pairwise(part for word in words for part in word.split("=", 1)):
        if option in CONFIG_OPTIONS and value.endswith(CONFIG_ENDINGS):
            calls.configs.add(_path(folder, value))
        if option in ("-C", "--prefix", "--cwd", "--dir") and program in (*RECIPES, *PACKAGE_TOOLS):
            folder = _path(folder, value)
    if program in RECIPES:
        files = [path for name in (*RECIPES[program], *arguments) if read(path := _path(folder, name))][:1]
        calls.recipes.update(files)
        return [(read(file), folder) for file in files]
    if program in PACKAGE_TOOLS:
        file = _path(folder, "package.json")
        names = [prefix + ("test" if word == "t" else word) for word in arguments for prefix in ("pre", "", "post")]
        calls.package_scripts.update(names)
        with suppress(ValueError, KeyError, TypeError):
            scripts = json.loads(read(file))["scripts"]
            return [(str(scripts[name]), folder) for name in names if name in scripts]
        return []
    is_interpreted = INTERPRETER.fullmatch(program)
    if is_interpreted and "-c" in words and program.endswith("sh"):
        return [(" ".join(words[words.index("-c") + 1 :]), folder)]
    if is_interpreted and arguments and not {"-m", "-c", "-e", "-n", "--check"}.intersection(words):
        program = arguments[0]
    elif "/" not in program:
        return []
    return _follow_program(program, folder, read, calls)


def _follow_program(program: str, folder: str, read: Callable[[str], str], calls: Calls) -> list[tuple[str, str]]:
    paths = [_path(folder, program)]
    if "$" in program:  # such as `$(dirname "$0")/lib.sh`
        beside = {os.path.dirname(path) for path in calls.programs} | {folder}
        paths = [_path(other, program.partition("/")[2]) for other in sorted(beside)]
    found = {path: text for path in paths if (text := read(path))}
    calls.programs.update(found)
    is_shell = re.compile(r"#!.*sh\b").match
    return [(text, folder) for path, text in found.items() if path.endswith("sh") or is_shell(text)]
