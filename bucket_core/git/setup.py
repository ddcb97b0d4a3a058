"""Running `setup` in a worktree: over what it made the last time, where that gives what a fresh clone would get."""

from __future__ import annotations

import os
import re
from hashlib import file_digest, sha256
from pathlib import Path

from ..system.excerpt import excerpt
from ..system.git import literal
from .copies import Copies, SetupError
from .nested import Nested
from .outputs import Outputs, Stamps, stamp_of
from .provided import find_files
from .shell import Shell
from .status import head_of, status_of

MANIFESTS = ("package.json", "pyproject.toml", "requirements.txt", "setup.py", "setup.cfg", "Gemfile", "composer.json")
"""Without `setup_inputs`, these and the files that its lines name are taken to say what setup installs."""


def run_setup(shell: Shell, lines: list[str]) -> None:
    for line in lines:
        if (done := shell.line(line)).code:
            raise SetupError(f"setup failed: `{line}`\n{excerpt(done.stdout)}")


class Setup:
    def __init__(self, shell: Shell, copies: Copies, nested: Nested) -> None:
        self.shell, self.copies, self.nested = shell, copies, nested
        self.config, self.git, self.worktree = shell.host.config, copies.git, shell.cwd
        self.outputs = Outputs(self.worktree, shell.home, self.config.keep)
        copies.private.excluded["setup"] = self.outputs.record.excluded
        self._edited: Stamps = {}
        """The tracked files that it has changed."""
        self._done_for: tuple[str, str] | None = None

    def sweep(self, thoroughly: bool = False) -> None:
        """Delete all that is untracked, but for copies, what `keep` names and, unless `thoroughly`, setup's files."""
        self.outputs.sweep(self._untracked(), thoroughly)
        self.copies.private.exclude("setup", self.outputs.record.excluded)
        self._edited, self._done_for = {}, None

    def forget(self) -> None:
        """The worktree is gone."""
        self.outputs.forget()
        self.copies.private.excluded["setup"] = []
        self._edited, self._done_for = {}, None

    def run(self, lines: list[str], for_verify: bool) -> None:
        """Its changes to tracked files stay only `for_verify`, which would see them in a fresh clone."""
        last = self.outputs.record
        if not lines and not last.made:
            return
        recipe, head, built_from = self._recipe(lines), head_of(self.git), last.commit
        if self._done_for == (head, recipe) and not (for_verify and last.edits_tracked):
            return
        if self.config.setup_inputs and last.finished and last.recipe == recipe and not last.edits_tracked:
            return
        # Few tools take out what is no longer asked for, so a new recipe starts from nothing.
        if last.made and last.recipe == recipe and self.git.resolve(built_from):
            before = self._run(lines, recipe, for_verify)
            if not self._may_have_left_stale_files(before, built_from, head):
                return
            self.undo_edits([])
        self.sweep(thoroughly=True)
        self._run(lines, recipe, for_verify)

    def _run(self, lines: list[str], recipe: str, for_verify: bool) -> Stamps:
        """Returns the untracked files as they were before."""
        record, before = self.outputs.record, self._untracked()
        record.recipe, record.commit, record.finished = recipe, head_of(self.git), False
        self.outputs.save()
        try:
            run_setup(self.shell, lines)
            record.finished, self._done_for = True, (record.commit, recipe)
        finally:  # what setup made is nobody's work, even if it then failed
            after = status_of(self.git)
            record.edits_tracked = bool(after.changed) or self.nested.has_edits()
            self.outputs.learn(before, self._untracked(), after.untracked)
            self.copies.private.exclude("setup", record.excluded)
            self._edited = {path: stamp_of(self.worktree, path) for path in after.changed}
            if not for_verify:
                self.undo_edits([])
        return before

    def undo_edits(self, changed: list[str]) -> list[str]:
        """Put back the tracked files that setup alone has changed. Returns those of `changed` that are left."""
        own = {path for path, stamp in self._edited.items() if stamp == stamp_of(self.worktree, path)}
        self._edited = {}
        if own:
            self.git("restore", "--source=HEAD", "--staged", "--worktree", "--", *literal(sorted(own)))
        return [path for path in changed if path not in own]

    def _untracked(self) -> Stamps:
        """Ignored files too."""
        paths = []
        for folder in [self.worktree, *self.nested.populated()]:
            listing = self.git("-C", str(folder), "ls-files", "-z", "--others", "--directory").split("\0")[:-1]
            paths += [str(folder.relative_to(self.worktree) / path) for path in listing]
        return self.outputs.scan(paths, self.copies.stamps)

    def _may_have_left_stale_files(self, before: Stamps, old: str, new: str) -> bool:
        def sources() -> list[str]:
            return [path for c in (old, new) for path in self.git("ls-tree", "-r", "-z", "--name-only", c).split("\0")]

        only_added = not any(self.git.resolve(f"{old}:{path}") for path in self.git.changed(old, new))
        return not only_added and self.outputs.may_be_stale(before, sources)

    def _recipe(self, lines: list[str]) -> str:
        """A digest of all that says what setup is to install."""
        digests = {}
        for file in sorted(file for path in self._inputs(lines) for file in (path, *path.rglob("*")) if file.is_file()):
            name = str(file.relative_to(self.worktree))
            if self.git.resolve(f"HEAD:{name}") or name in self.copies.stamps:
                with file.open("rb") as content:
                    digests[name] = file_digest(content, "sha256").hexdigest()
        confinement = [self.config.sandbox, self.config.wrap, self.config.tables.get(self.config.sandbox or "")]
        return sha256(ascii([str(self.worktree), lines, confinement, digests]).encode()).hexdigest()

    def _inputs(self, lines: list[str]) -> list[Path]:
        if self.config.setup_inputs:
            return [self.worktree / name for name in find_files(self.git, self.config.setup_inputs)]
        words = {re.sub(r"^[./]*/", "", word) for line in lines for word in re.findall(r"[\w./-]+", line)}
        return [self.worktree / name for name in {*words, *MANIFESTS} if os.path.isfile(self.worktree / name)]
