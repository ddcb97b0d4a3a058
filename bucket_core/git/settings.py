"""The git config of a worktree: what the user's checkout has, apart from what belongs to that checkout alone."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..system.git import Git

NOWHERE = "/bucket-does-not-let-agents-push/"
NOT_LENT = re.compile(
    r"include(if\..*)?\.path|core\.(repositoryformatversion|bare|worktree)|extensions\.(?!objectformat|partialclone).*"
)
FIXED = [
    ("core.repositoryformatversion", "1"),
    ("core.bare", "false"),
    ("core.logallrefupdates", "true"),
    ("core.sparsecheckout", "false"),
    ("core.splitindex", "false"),
    ("core.fsmonitor", "false"),
    ("core.ignorestat", "false"),
    ("core.untrackedcache", "false"),
    ("core.usereplacerefs", "false"),
    ("index.sparse", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
]
PATHS = ("core.hookspath", "core.excludesfile", "core.attributesfile", "commit.template", "user.signingkey")
Pairs = list[tuple[str, str]]


def lent_settings(git: Git, git_dir: Path) -> Pairs:
    """An `includeIf` that gives this checkout its identity would not match a worktree, so what it gave is copied."""
    pairs, conditional = [], False
    for scope, key, value in git.settings:
        conditional |= key.startswith("includeif.")
        if scope != "command" and (conditional or scope in ("local", "worktree")) and not NOT_LENT.fullmatch(key):
            pairs.append((key, _from_anywhere(key, value, git.cwd, git_dir)))
    return [*pairs, *FIXED]


def _from_anywhere(key: str, value: str, root: Path, git_dir: Path) -> str:
    if re.fullmatch(r"remote\..*\.(push)?url", key) and value and not re.match(r"[^/]*:|[/~]", value):
        return os.path.normpath(root / value)
    if key in PATHS and value not in ("", ".git/hooks") and not _is_in_every_worktree(key, value):
        return os.path.normpath(root / value) if (root / value).exists() else value
    return str(git_dir / value) if key == "lfs.storage" else value


def _is_in_every_worktree(key: str, value: str) -> bool:
    """A folder of hooks among the project's files is either tracked or copied."""
    return key == "core.hookspath" and not os.path.normpath(value).startswith((".git/", "../"))


def as_config_file(pairs: Pairs) -> bytes:
    lines = []
    for key, value in pairs:
        section, _, rest = key.partition(".")
        subsection, dot, name = rest.rpartition(".")
        header = f"{section} {_quoted(subsection)}" if dot else section
        lines.append(f"[{header}]\n\t{name} = {_quoted(value)}\n")
    return os.fsencode("".join(lines))


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", "\\n") + '"'


def push_block(git: Git, git_dir: Path) -> dict[str, str]:
    """Variables that send pushes to the project's remotes nowhere. A test's pushes to its own remotes still work."""
    pairs = [*((key, value) for _, key, value in git.settings), *lent_settings(git, git_dir)]
    return _as_environment(dict.fromkeys(_redirections(pairs)))


def _redirections(pairs: Pairs) -> Iterator[tuple[str, str]]:
    for key, url in pairs:
        if url and re.fullmatch(r"(remote|submodule)\..*\.url", key):
            yield f"url.{NOWHERE}.pushInsteadOf", url
        elif url and re.fullmatch(r"remote\..*\.pushurl", key):  # git ignores `pushInsteadOf` for these
            yield f"url.{NOWHERE}.insteadOf", url


def _as_environment(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """On top of any settings that the environment already passes to git."""
    count = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    env: dict[str, str] = {}
    for key, value in pairs:
        env |= {f"GIT_CONFIG_KEY_{count}": key, f"GIT_CONFIG_VALUE_{count}": value}
        count += 1
    return env | {"GIT_CONFIG_COUNT": str(count)}
