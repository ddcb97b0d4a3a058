"""The old and the new version of a change's files, and commits that mix them."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Collection, Mapping
from functools import cached_property

from bucket_core import Change, Git

LARGEST_READ = 4 * 2**20
MOST_LINES, LONGEST_LINE, MOST_FILES, MOST_NAMES = 40, 200, 20, 50


class Versions:
    def __init__(self, git: Git, change: Change) -> None:
        self.git, self.change, self.new = git, change, change.commit
        task_files = set(change.task_files)
        self.paths = [path for path in change.paths if path not in task_files]
        self._mixtures: dict[object, str] = {}

    @cached_property
    def old(self) -> str:
        return self.git("merge-base", self.change.base, self.new)

    def has(self, commit: str, path: str) -> bool:
        return bool(self.git.resolve(f"{commit}:{path}"))

    def text(self, commit: str, path: str) -> str:
        """Empty for a folder, and for a file that is missing or too large to be source."""
        name = f"{commit}:{path}"
        if not path or not 0 < self.git.size(name) <= LARGEST_READ:
            return ""
        content = self.git.read(name) or b""
        return "" if b"\0" in content else os.fsdecode(content).removeprefix("\ufeff")

    def mixed(self, commit: str, other: str, files: Mapping[str, str | None]) -> str:
        """The commit, with these files changed: to the text given or, for `None`, to how the other commit has them."""
        key = (commit, other, tuple(files.items()))
        if files and key not in self._mixtures:
            self._mixtures[key] = self._mix(commit, other, files)
        return self._mixtures.get(key, commit)

    def _mix(self, commit: str, other: str, files: Mapping[str, str | None]) -> str:
        fields = self.git("diff-tree", "-r", "-z", "--no-renames", commit, other).split("\0")
        entries = []
        for header, path in zip(fields[::2], fields[1::2], strict=False):
            if path in files:
                _, mode, _, blob, _ = header.split()
                if (text := files[path]) is not None:
                    mode, blob = "100644", self.git.store("blob", os.fsencode(text))
                entries.append(f"{mode} {blob}\t{path}\0")
        with tempfile.TemporaryDirectory() as folder:
            env = {"GIT_INDEX_FILE": f"{folder}/index"}
            plain = ("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false", "-c", "core.fsmonitor=false")
            self.git(*plain, "read-tree", commit, env=env)
            self.git(*plain, "update-index", "-z", "--index-info", stdin="".join(entries), env=env)
            tree = self.git(*plain, "write-tree", env=env)
        return self.git("commit-tree", "--no-gpg-sign", "-p", commit, "-m", "Mix tests and code", tree)

    def mentioning(self, words: Collection[str], suffix: str = "") -> list[str]:
        """The old files with this ending that hold any of the words, even as part of another."""
        patterns = [option for word in words for option in ("-e", word)]
        found = self.git.run("grep", "-lzIF", "--no-color", *patterns, self.old, "--", f"*{suffix}").text
        return [entry.partition(":")[2] for entry in found.split("\0") if entry]

    def edit(self, paths: Collection[str], names: Collection[str] = ()) -> str:
        """A short diff of these files. If some of its hunks hold one of the names, only those."""
        if not paths:
            return ""
        options = ("--no-color", "--no-ext-diff", "--no-textconv", "--no-renames", "--no-prefix", "-U3")
        literal = [f":(literal){path}" for path in sorted(paths)[:MOST_FILES]]
        files = re.split(
            r"^diff --git .*\n", self.git("diff", *options, self.old, self.new, "--", *literal), flags=re.M
        )
        hunks = [(head, hunk) for head, *rest in (re.split(r"^(?=@@ )", f, flags=re.M) for f in files) for hunk in rest]
        lines, last_head = [], ""
        sought = sorted(set(names))[:MOST_NAMES]
        for head, hunk in [pair for pair in hunks if any(name in pair[1] for name in sought)] or hunks:
            lines += re.findall(r"^(?:---|\+\+\+) .*", head, re.M) if head != last_head else []
            lines += [line[:LONGEST_LINE] for line in hunk.rstrip("\n").split("\n")]
            last_head = head
        if len(lines) > MOST_LINES:
            lines[MOST_LINES:] = [f"[{len(lines) - MOST_LINES} more lines]"]
        return "\n".join(lines)
