"""Reading from git what a branch adds, and whether the base has taken it."""

from __future__ import annotations

import os

from ..system.git import LARGE_FILE, PLAIN_DIFF, Git, literal


def difference(git: Git, onto: str, tip: str) -> tuple[list[str], str]:
    """The paths and the patch of exactly what `tip` adds since it forked from `onto`."""
    options = ("-z", "--raw", "-p", "--src-prefix=a/", "--dst-prefix=b/", "--submodule=short", *PLAIN_DIFF)
    # Git reads a new file whole, only to say that it is binary.
    large = [path for path in git.changed(onto, tip) if any(git.size(f"{c}:{path}") > LARGE_FILE for c in (onto, tip))]
    span, left_out = f"{onto}...{tip}", [f":(exclude,literal){path}" for path in large]
    listing, _, patch = git("diff", *options, span, "--", *left_out).partition("\0\0")
    if large:
        large = git("diff", "-z", "--name-only", *PLAIN_DIFF, span, "--", *literal(large)).split("\0")[:-1]
    stubs = [f"diff --git a/{path} b/{path}\nThis file is too large to show." for path in large]
    return sorted([*listing.split("\0")[1::2], *large], key=os.fsencode), "\n".join(filter(None, [patch, *stubs]))


def merged_into(git: Git, base: str, tip: str, since: str = "") -> bool:
    """Whether the base took a branch: by a merge, a rebase or a squash, whatever was changed afterwards."""
    if git.contains(base, tip):
        return True
    fork = git.run("merge-base", base, tip).text
    if not fork or not (paths := git.changed(fork, tip)):
        return False
    if not git("rev-list", "--cherry-pick", "--right-only", "--no-merges", f"{base}...{tip}"):
        return True
    known = [f"^{since}"] if since and git.resolve(f"{since}^{{commit}}") else []
    candidates = git.commits(base, f"^{fork}", *known, "--", *literal(p for p in paths if "\n" not in p))
    return any(git.merge_trees(commit, tip)[0] == git.tree(commit) for commit in reversed(candidates))


def trial_merge(git: Git, tree: str, *parents: str) -> str:
    """A commit that is only ever looked at, so it is neither signed nor shown to hooks."""
    options = [word for parent in parents for word in ("-p", parent)]
    return git("commit-tree", "--no-gpg-sign", *options, "-m", "Trial merge", tree)
