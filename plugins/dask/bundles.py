"""Moving commits between repositories as incremental git bundles."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable

from bucket_core import BucketError, Git, safe_name


def pack(git: Git, task_id: str, wanted: Iterable[str], known: Iterable[str]) -> bytes:
    """What leads to the wanted commits and not to the known ones. Empty if that is nothing."""
    exclusions = [f"^{commit}" for commit in known if git.resolve(f"{commit}^{{commit}}")]
    missing = [commit for commit in dict.fromkeys(wanted) if f"^{commit}" not in exclusions]
    if not missing or not git.commits(*missing, *exclusions):
        return b""
    refs = [f"refs/bucket/wire/{safe_name(task_id)}/{index}" for index in range(len(missing))]
    git("update-ref", "--stdin", stdin="".join(f"update {ref} {c}\n" for ref, c in zip(refs, missing, strict=True)))
    bundle = git.run("bundle", "create", "-q", "-", *refs, *exclusions)
    git("update-ref", "--stdin", stdin="".join(f"delete {ref}\n" for ref in refs))
    if bundle.code:
        raise BucketError(f"cannot bundle {task_id}: {bundle.errors}")
    return bundle.data


def unpack(git: Git, bundle: bytes) -> None:
    """Store the objects. No ref moves."""
    if bundle:
        with tempfile.NamedTemporaryFile() as file:
            file.write(bundle)
            file.flush()
            git("bundle", "unbundle", file.name)
