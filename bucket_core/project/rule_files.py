"""`bucket.toml` and the repository's presets, as the checkout has them and as a commit does."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..model.config import KEYS, Config, validated
from ..system.errors import BucketError
from ..system.files import private_dir
from .locate import CONFIG, checked_out
from .settings import listed, overridden, parse_toml, read_toml

if TYPE_CHECKING:
    from ..system.git import Git

Settings = dict[str, Any]
Reader = Callable[[str], Settings | None]
"""From a path to the settings in that file, if there is one."""


class RuleFiles(NamedTuple):
    """Where a project's rules come from."""

    own: Settings
    """Those of `bucket.toml`."""
    preset_roots: dict[str, Path]
    """For the presets that are not to be looked for in the checkout."""
    rivals: tuple[Settings, Settings] | None = None
    """These rules and the other branch's, as written, if they differ."""


def in_checkout(root: Path) -> Reader:
    return lambda path: read_toml(root / path) if (root / path).is_file() else None


def in_commit(git: Git, commit: str) -> Reader:
    def read(path: str) -> Settings | None:
        content, where = git.read(f"{commit}:{path}"), f"{path} on {commit.removeprefix('refs/heads/')}"
        try:
            return None if content is None else parse_toml(content.decode("utf-8-sig"), where)
        except UnicodeDecodeError:
            raise BucketError(f"{where}: not UTF-8 text. Save it as UTF-8.") from None

    return read


def as_written(read: Reader, flags: Settings) -> Settings | None:
    """What the repository's own files say. No plugin is loaded for it."""
    if (own := read(CONFIG)) is None:
        return None
    own, settings = overridden(own, flags), Settings()
    for name in dict.fromkeys(listed(own, "preset")):
        settings = overridden(settings, read(f"presets/{name}/preset.toml") or {})
    return overridden(settings, own)


def as_config(settings: Settings, like: Config) -> Config:
    values = {key: value for key, value in settings.items() if key in KEYS}
    return validated(Config, values | {"root": like.root, "state_dir": like.state_dir}, CONFIG)


def find_rules(root: Path, git_dir: Path | None, flags: Settings) -> RuleFiles:
    """The checkout's, unless it is on another branch than the base. Then they are the base's."""
    own = read_toml(root / CONFIG)
    base = flags.get("base") or own.get("base")
    if not git_dir or not isinstance(base, str) or checked_out(root) == base:
        return RuleFiles(own, {})
    from ..system.git import Git

    with Git(root, hooks=False) as git:
        ref = f"refs/heads/{base}"
        on_base, committed = in_commit(git, ref), in_commit(git, "HEAD")
        if (theirs := on_base(CONFIG)) is None:
            return RuleFiles(own, {})
        folders = {name: f"presets/{name}" for name in listed(overridden(theirs, flags), "preset")}
        differing = [path for path in (CONFIG, *folders.values()) if _tree(git, ref, path) != _tree(git, "HEAD", path)]
        if not differing:
            return RuleFiles(own, {})
        here, there = as_written(in_checkout(root), flags) or {}, as_written(on_base, flags) or {}
        roots = {name: _exported(git, ref, path, git_dir) for name, path in folders.items() if path in differing}
        if own != (committed(CONFIG) or {}):  # an uncommitted edit is the user's latest word
            return RuleFiles(own, roots, (here, there))
        return RuleFiles(theirs | {"base": base}, roots, (there, here))


def _tree(git: Git, commit: str, path: str) -> str | None:
    return git.resolve(f"{commit}:{path}")


def _exported(git: Git, commit: str, folder: str, git_dir: Path) -> Path:
    """A root under which this folder is as the commit has it."""
    home, tree = private_dir(private_dir(git_dir / "bucket") / "presets"), _tree(git, commit, folder)
    root = home / f"{Path(folder).name}-{tree}"
    if tree and not root.exists():
        with tempfile.TemporaryDirectory(dir=home) as scratch:
            index = {"GIT_INDEX_FILE": os.path.join(scratch, "index")}
            git("-c", "core.sparseCheckout=false", "read-tree", f"--prefix={folder}/", tree, env=index)
            git("checkout-index", "-a", f"--prefix={scratch}/root/", env=index)
            with suppress(OSError):  # another command was quicker
                Path(scratch, "root").rename(root)
    return root
