"""A change that is too large to take in at a glance."""

from __future__ import annotations

from bucket_core import Change, Config, Git

MOST_LINES, MOST_FILES, LARGEST_BINARY = 1000, 50, 2**20


def what_is_large(config: Config, change: Change) -> list[str]:
    """Generated files do not count, and neither do those that were only moved."""
    files = [file for file in change.files if not file.is_generated]
    edited = [file for file in files if file.status != "renamed" or file.added or file.removed]
    lines = sum(file.added + file.removed for file in edited)
    found = [f"{lines:,} lines"] if lines > MOST_LINES else []
    found += [f"{len(edited):,} files"] if len(edited) > MOST_FILES else []
    with Git(config.root, hooks=False) as git:
        sizes = {file.path: git.size(f"{change.commit}:{file.path}") for file in edited if file.is_binary}
    return found + [f"{path} has {size / 2**20:.1f} MiB" for path, size in sizes.items() if size > LARGEST_BINARY]
