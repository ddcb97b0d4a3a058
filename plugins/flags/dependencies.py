"""Packages that a change's manifests name, and that they did not name before. A new version is not a new package."""

from __future__ import annotations

import ast
import configparser
import json
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from xml.etree import ElementTree

from bucket_core import Change, Config, Git, matches

LARGEST_MANIFEST, LONGEST_LINE = 2**20, 500
ELSEWHERE = re.compile(r"^(?:git[+:@]|github:|gitlab:|bitbucket:|https?:|npm:|[\w-]+/[\w.-]+(?:#|$))")
"""A version that says where to get the package, so that its name alone no longer says what it is."""


def _requirements(lines: Iterable[object]) -> Iterator[str]:
    for line in (line.strip()[:LONGEST_LINE].removeprefix("-e ") for line in lines if isinstance(line, str)):
        name = re.match(r"[A-Za-z0-9][\w.-]*(?=\s*(?:[\[(<>=!~;@#\\]|--|$))", line)
        url = re.search(r"(?<![\w+])[\w+]+://[^\s#;]+", re.sub(r"(^|\s)#.*", "", line))
        parts = [re.sub(r"[-_.]+", "-", name[0]).lower() if name else "", re.sub(r"@[^/]*$", "", url[0]) if url else ""]
        if any(parts):
            yield " from ".join(filter(None, parts))


def _table(entries: dict[str, Any]) -> Iterator[str]:
    """Names with their versions, or with tables that say more. A package of the same repository is left out."""
    for name, value in entries.items():
        details = value if isinstance(value, dict) else {}
        if "path" in details or details.get("workspace") or str(value).startswith(("workspace:", "file:", "link:")):
            continue
        origin = details.get("git") or details.get("url") or (value if ELSEWHERE.match(str(value)) else "")
        name = details.get("package", name)
        yield f"{name} from {re.sub(r'#.*|@[^/]*$', '', origin)}" if origin else name


def _tables(document: dict[str, Any], heading: str) -> Iterator[str]:
    """Those at any depth whose key matches."""
    for key, value in document.items():
        if isinstance(value, dict):
            yield from _table(value) if re.fullmatch(heading, key) else _tables(value, heading)


def _pyproject(text: str) -> Iterator[str]:
    document = tomllib.loads(text)
    project, tools = document.get("project", {}), document.get("tool", {})
    groups = [project.get("dependencies", []), document.get("build-system", {}).get("requires", [])]
    groups += [*project.get("optional-dependencies", {}).values(), *document.get("dependency-groups", {}).values()]
    groups += [
        tools.get("uv", {}).get("dev-dependencies", []),
        *tools.get("pdm", {}).get("dev-dependencies", {}).values(),
    ]
    names = [name for group in groups for name in _requirements(group)]
    names += _tables(tools.get("poetry", {}), "(dev-)?dependencies")
    names += (name for name in _table(tools.get("uv", {}).get("sources", {})) if " from " in name)
    return (name for name in names if name not in ("python", *_requirements([project.get("name")])))


def _setup_py(text: str) -> Iterator[str]:
    nodes = list(ast.walk(ast.parse(text)))
    variables = {ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)}

    def listed(value: ast.expr, may_look_up: int = 2) -> Iterator[object]:
        for part in ast.walk(value):
            if isinstance(part, ast.List | ast.Tuple):
                yield from (item.value for item in part.elts if isinstance(item, ast.Constant))
            elif isinstance(part, ast.Name) and part.id in variables and may_look_up:
                yield from listed(variables[part.id], may_look_up - 1)

    for node in nodes:
        if isinstance(node, ast.keyword) and re.search("_requires?$", node.arg or "") and node.arg != "python_requires":
            yield from _requirements(listed(node.value))


def _setup_cfg(text: str) -> Iterator[str]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(text)
    groups = [parser.get("options", "install_requires", fallback="")]
    groups += parser["options.extras_require"].values() if parser.has_section("options.extras_require") else []
    return _requirements("\n".join(groups).splitlines())


def _json(heading: str) -> Callable[[str], Iterator[str]]:
    return lambda text: _tables(json.loads(text), heading)


def _toml(heading: str) -> Callable[[str], Iterator[str]]:
    return lambda text: _tables(tomllib.loads(text), heading)


def _pattern(pattern: str) -> Callable[[str], Iterator[str]]:
    return lambda text: (":".join(filter(None, found.groups())) for found in re.finditer(pattern, text, re.M))


def _maven(text: str) -> Iterator[str]:
    for entry in ElementTree.fromstring(text).iterfind(".//{*}dependency"):
        yield f"{entry.findtext('{*}groupId')}:{entry.findtext('{*}artifactId')}"


READERS: dict[str, Callable[[str], Iterable[str]]] = {
    "pyproject.toml": _pyproject,
    "setup.py": _setup_py,
    "setup.cfg": _setup_cfg,
    "*requirements*.txt *requirements*.in **/requirements/*.txt **/requirements/*.in": (
        lambda text: _requirements(text.splitlines())
    ),
    "Pipfile": _toml("(dev-)?packages"),
    "package.json": _json("dependencies|(dev|peer|optional)Dependencies"),
    "composer.json": _json("require(-dev)?"),
    "Cargo.toml": _toml("((dev|build)[-_])?dependencies|crates-io"),
    "go.mod": _pattern(r"^(?:require|replace.*=>)?[ \t]+(\S+\.\S+) v\S+[ \t]*(?://(?! indirect).*)?\r?$"),
    "Gemfile *.gemspec": _pattern(
        r"""^[ \t]*(?:gem|\w+\.add_\w*dependency)[ (]+["']([^"']+)(?:.{0,200}?\bgit(?:hub)?: *["']([^"']+))?"""
    ),
    "pom.xml": _maven,
    "build.gradle build.gradle.kts": _pattern(
        r"""^[ \t]*\w+[ (]+(?:\w+\(|group *[:=] *)?["']([\w.-]+)(?::|["'], *name *[:=] *["'])([\w.-]+)[:"']"""
    ),
    "*.versions.toml": _pattern(r"""(?:module *= *|^[\w.-]+ *= *)"([\w.-]+):([\w.-]+)[:"]"""),
    "*.csproj": _pattern(r'<PackageReference\s[^>]{0,300}?Include="([^"]+)'),
    ".gitmodules": _pattern(r"^[ \t]*url[ \t]*=[ \t]*(\S+)"),
}
MANIFESTS = " ".join(READERS).split()
NOT_THE_PROJECTS = ("node_modules", "vendor", "testdata", "fixtures", "__fixtures__")


def new_dependencies(config: Config, change: Change) -> list[str]:
    """One that has moved from one manifest to another is not new."""
    paths = [path for path in change.paths if matches(path, MANIFESTS) and not matches(path, NOT_THE_PROJECTS)]
    if not paths or not change.commit:
        return []
    with Git(config.root, hooks=False) as git:
        start = git("merge-base", change.base, change.commit)
        before = {name for path in paths for name in _named_in(git, start, path)}
        after = {name: path for path in paths for name in _named_in(git, change.commit, path)}
    return [f"{name} ({path})" for name, path in after.items() if name not in before]


def _named_in(git: Git, commit: str, path: str) -> list[str]:
    if not 0 < git.size(f"{commit}:{path}") <= LARGEST_MANIFEST:
        return []
    read = next(reader for globs, reader in READERS.items() if matches(path, globs.split()))
    try:
        return list(read((git.read(f"{commit}:{path}") or b"").decode("utf-8-sig", "replace")))
    except (ValueError, SyntaxError, TypeError, AttributeError, RecursionError, MemoryError, configparser.Error):
        return []  # its own tool cannot read it either, and says so in setup or verify
