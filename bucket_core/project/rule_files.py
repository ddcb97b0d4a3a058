"""`bucket.toml` and the repository's presets, as the checkout has them and as a commit does."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..model.config import KEYS, Config, validated
from ..rules.strictness import tightened, without_retired_checks
from ..system.errors import BucketError
from ..system.files import private_dir
from .locate import CONFIG, checked_out
from .settings import listed, overridden, parse_toml, read_toml

if TYPE_CHECKING:
    from ..system.git import Git

Settings = dict[str, Any]
Reader = Callable[[str], Settings | None]
"""From a path to the settings in that file, if there is one."""


class Versions(NamedTuple):
    """The rules as written, in the checkout, on the base, and where the two parted."""

    here: Settings
    on_base: Settings
    at_fork: Settings


class RuleFiles(NamedTuple):
    """Where a project's rules come from."""

    own: Settings
    """Those of `bucket.toml`."""
    preset_roots: dict[str, Path]
    """For the presets that are not to be looked for in the checkout."""
    versions: Versions | None = None
    """If the checkout's differ from the base's."""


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
        roots = {name: exported(git, ref, path, git_dir) for name, path in folders.items() if path in differing}
        before = committed(CONFIG) or {}
        edited = {key for key in own | before if own.get(key) != before.get(key)}  # the user's latest word
        settings = {key: value for key, value in theirs.items() if key not in edited}
        settings |= {key: own[key] for key in edited & own.keys()} | {"base": base}
        return RuleFiles(settings, roots, versions_of(git, ref, flags))


def versions_of(git: Git, ref: str, flags: Settings) -> Versions:
    fork = git.run("merge-base", "HEAD", ref).text or ref
    readers = (in_checkout(git.cwd), in_commit(git, ref), in_commit(git, fork))
    return Versions(*(as_written(read, flags) or {} for read in readers))


def with_stricter_rules(config: Config, versions: Versions) -> Config:
    """The base's config, with what the checkout makes stricter. A verify line that is merely old is not."""
    here, on_base, at_fork = (as_config(settings, config) for settings in versions)
    return without_retired_checks(tightened(config, on_base, here), at_fork, on_base)


def _tree(git: Git, commit: str, path: str) -> str | None:
    return git.resolve(f"{commit}:{path}")


def exported(git: Git, commit: str, folder: str, git_dir: Path) -> Path:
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
