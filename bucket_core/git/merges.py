"""Reading from git what a branch adds, and whether the base has taken it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable

from ..rules.patches import TOO_LARGE
from ..system.git import LARGE_FILE, PLAIN_DIFF, Git, Merged, literal

PATCH = ("-p", "--src-prefix=a/", "--dst-prefix=b/", "--submodule=short", *PLAIN_DIFF)


def difference(git: Git, onto: str, tip: str) -> tuple[list[str], str]:
    """The paths and the patch of exactly what `tip` adds since it forked from `onto`."""
    return _diff(git, onto, tip, f"{onto}...{tip}")


def patch_with_renames(git: Git, old: str, new: str) -> str:
    """From one commit or tree to another, as a person would want to read it."""
    return _diff(git, old, new, f"{old}..{new}", "--find-renames")[1]


def patch_as_text(git: Git, old: str, new: str, paths: Iterable[str]) -> str:
    return git("diff", *PATCH, "--find-renames", "--text", old, new, "--", *literal(paths))


def _diff(git: Git, old: str, new: str, span: str, *more: str) -> tuple[list[str], str]:
    options = ("-z", "--raw", *PATCH, *more)
    # Git reads a new file whole, only to say that it is binary.
    large = [path for path in git.changed(old, new) if any(git.size(f"{c}:{path}") > LARGE_FILE for c in (old, new))]
    left_out = [f":(exclude,literal){path}" for path in large]
    listing, _, patch = git("diff", *options, span, "--", *left_out).partition("\0\0")
    if large:
        large = git("diff", "-z", "--name-only", *PLAIN_DIFF, span, "--", *literal(large)).split("\0")[:-1]
    stubs = [_stub(git, old, new, path) for path in large]
    return sorted([*listing.split("\0")[1::2], *large], key=os.fsencode), "\n".join(filter(None, [patch, *stubs]))


def _stub(git: Git, old: str, new: str, path: str) -> str:
    lines = [f"diff --git a/{path} b/{path}"]
    lines += [
        f"{word} file mode 100644" for word, c in (("new", old), ("deleted", new)) if not git.resolve(f"{c}:{path}")
    ]
    return "\n".join([*lines, TOO_LARGE])


def applied(git: Git, start: str, end: str, onto: str) -> Merged:
    """`onto`, with the change from `start` to its descendant `end`. Before 2.40, git can be given no merge base."""
    return git.merge(trial_merge(git, git.tree(onto), start), end)


def reversed_onto(git: Git, before: str, after: str, onto: str) -> Merged:
    """`onto`, with the change from the files `before` to the commit `after` taken out."""
    return applied(git, after, trial_merge(git, git.tree(before), after), onto)


def _changes_nothing(git: Git, merged: Merged, commit: str, ignored: Callable[[str], bool]) -> bool:
    return all(map(ignored, [*merged.conflicts, *git.changed(commit, merged.tree)]))


def is_taken_out(git: Git, commit: str, tip: str, ignored: Callable[[str], bool]) -> bool:
    """Whether nothing is left at `tip` of what the commit changed."""
    parent = git.resolve(f"{commit}^")
    paths = {path for path in git.changed(parent, commit) if not ignored(path)} if parent else set()
    if not parent or not paths or not paths <= set(git.changed(commit, tip)):
        return False
    return _changes_nothing(git, reversed_onto(git, parent, commit, tip), tip, ignored)


def taken_by(
    git: Git, base: str, start: str, tip: str, since: str = "", ignored: Callable[[str], bool] = lambda _: False
) -> str | None:
    """The commit with which the base took a change: by a merge, a rebase or a squash, whatever came afterwards.

    The change is what `tip` adds to its common ancestor with `start`. Commits up to `since` are known not to have it.
    """
    if git.contains(base, tip):
        return _merge_of(git, base, tip)
    fork = git.run("merge-base", start, tip).text
    paths = [path for path in git.changed(fork, tip) if not ignored(path)] if fork else []
    if not paths:
        return None
    known = [f"^{since}"] if since and git.resolve(f"{since}^{{commit}}") else []
    # A rebased copy of an older commit may well have the lines that the change puts back.
    newer = ("rev-list", "--left-only", "--cherry-pick", "--topo-order", "--stdin")
    span = [f"{base}...{fork}", *known, "--", *literal(path for path in paths if "\n" not in path)]
    candidates = git(*newer, stdin="".join(f"{line}\n" for line in span)).split()

    def has_it(commit: str | None) -> bool:
        if commit is None or set(paths).isdisjoint(git.changed(fork, commit)):
            return False
        if set(paths).isdisjoint(git.changed(tip, commit)):
            return True
        return _changes_nothing(git, applied(git, fork, tip, commit), commit, ignored)

    # A commit that never had the lines which the change removes has not taken it.
    if commit := next((c for c in reversed(candidates) if has_it(c) and not has_it(git.resolve(f"{c}^"))), None):
        return commit
    one_by_one = ("rev-list", "--cherry-mark", "--right-only", "--no-merges", f"{base}...{tip}", f"^{fork}")
    return candidates[0] if candidates and {line[0] for line in git(*one_by_one).split()} == {"="} else None


def _merge_of(git: Git, base: str, tip: str) -> str:
    after = set(git("rev-list", "--ancestry-path", f"{tip}..{base}").split())
    on_line = [commit for commit in git("rev-list", "--first-parent", f"{tip}..{base}").split() if commit in after]
    return on_line[-1] if on_line and git.resolve(f"{on_line[-1]}^") != tip else tip


def trial_merge(git: Git, tree: str, *parents: str) -> str:
    """A commit that is only ever looked at, so it is neither signed nor shown to hooks."""
    options = [word for parent in parents for word in ("-p", parent)]
    return git("commit-tree", "--no-gpg-sign", *options, "-m", "Trial merge", tree)
