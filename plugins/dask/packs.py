"""Moving commits between repositories as incremental git packs.

Not as bundles: `git bundle unbundle` reads the HEAD of every worktree, and fails on one that is still being added.
"""

from __future__ import annotations

from collections.abc import Iterable

from bucket_core import BucketError, Git


def pack(git: Git, wanted: Iterable[str], known: Iterable[str]) -> bytes:
    """What leads to the wanted commits and not to the known ones. Empty if that is nothing."""
    exclusions = [f"^{commit}" for commit in known if git.resolve(f"{commit}^{{commit}}")]
    missing = [commit for commit in dict.fromkeys(wanted) if f"^{commit}" not in exclusions]
    if not missing:
        return b""
    revisions = "".join(f"{revision}\n" for revision in [*missing, *exclusions])
    packed = git.run("pack-objects", "-q", "--revs", "--thin", "--non-empty", "--stdout", stdin=revisions)
    if packed.code:
        raise BucketError(f"cannot pack {missing[0][:10]}: {packed.errors}")
    return packed.data


def unpack(git: Git, packed: bytes) -> None:
    """Store the objects. No ref moves."""
    if packed:
        git("index-pack", "--stdin", "--fix-thin", stdin=packed)
