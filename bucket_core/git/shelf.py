"""Work that cannot go on its task's branch, and where it is kept."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ..model.config import Config
from ..system.files import append_private, private_dir
from ..system.git import Git
from ..system.text import safe_name
from .host import Host
from .merges import trial_merge
from .transfer import Leak, unpack
from .worktree import Worktree

RESCUED = "refs/bucket/rescued"


def task_ref(kind: str, task_id: str) -> str:
    return f"refs/bucket/{kind}/{safe_name(task_id)}"


def tip_of_work(git: Git, config: Config, task_id: str) -> str | None:
    """The task's branch or, if a person has deleted that, the commit that its pull request has pinned."""
    return git.tip_of(config.branch_of(task_id)) or git.resolve(task_ref("pin", task_id))


def withheld_dir(config: Config) -> Path:
    """Work that holds a secret is kept here as packs, which no ref names and no push or clone can carry off."""
    return config.state_dir / "withheld"


def rescue(worktree: Worktree, name: str, known: Sequence[str], ref: str = "") -> str:
    """Keep a commit or a tree of the worktree's for a person, and say where."""
    try:
        worktree.bring_back(name, known)
    except Leak:
        pack = _withhold(worktree, name, known, private_dir(withheld_dir(worktree.config)) / f"{name}.pack")
        return f"{pack}, since they hold a secret or a copied file. `git unpack-objects` reads that"
    worktree.host.git.set_ref(ref := ref or f"{RESCUED}/{name}", name)
    return ref


def _withhold(worktree: Worktree, name: str, known: Sequence[str], file: Path) -> Path:
    (partial := file.with_suffix(".new")).unlink(missing_ok=True)
    with append_private(partial) as pack:
        worktree.transfer.pack(name, known, pack)
    return partial.replace(file)


class Shelf:
    """One task's uncommitted edits, between two calls of its agent."""

    def __init__(self, host: Host, task_id: str) -> None:
        self.host, self.repo, self.task_id = host, host.git, task_id
        self._saved, self._saved_on = task_ref("saved", task_id), task_ref("saved-on", task_id)
        self._folder = withheld_dir(host.config) / f"task-{safe_name(task_id)}"

    @property
    def holds_edits(self) -> bool:
        return bool(self._packs() or self.tree)

    @property
    def tree(self) -> str | None:
        """Of the edits that hold no secret."""
        return self.repo.resolve(self._saved)

    def _packs(self) -> list[Path]:
        return list(self._folder.glob("*.pack"))

    def put(self, worktree: Worktree, tree: str, on: str) -> str:
        """Keep how the tree differs from the commit `on`, and say where."""
        try:
            worktree.bring_back(tree, [on])
        except Leak:
            commit = trial_merge(worktree.git, tree, on)
            _withhold(worktree, commit, [on], private_dir(self._folder) / f"{commit}.pack")
            return "outside git"
        if (earlier := self.tree) not in (None, tree):
            self.repo.set_ref(kept := f"{RESCUED}/{earlier}", self._saved)
            self.host.notice(f"{self.task_id}: its earlier uncommitted edits are in {kept}")
        self.repo.set_ref(self._saved_on, on)
        self.repo.set_ref(self._saved, tree)
        return f"in {self._saved}"

    def lay_out(self, worktree: Worktree) -> None:
        """Make the edits again in a worktree. Those that no longer apply are kept for a person."""
        for commit in self._commits(worktree):
            if worktree.git.run("cherry-pick", "--no-commit", commit).code:
                worktree.git("reset", "-q", "--hard")
                where = rescue(worktree, commit, [worktree.git("rev-parse", f"{commit}^")])
                self.host.notice(f"{self.task_id}: its uncommitted edits no longer apply. They are in {where}")
        worktree.nested.follow_index()

    def _commits(self, worktree: Worktree) -> list[str]:
        commits = []
        if tree := self.tree:
            commits.append(trial_merge(worktree.git, tree, self.repo.resolve(self._saved_on) or worktree.head()))
        for file in self._packs():
            with file.open("rb") as pack:
                unpack(worktree.git, pack)
            commits.append(file.stem)
        return commits

    def clear(self) -> None:
        if self.tree:
            self.repo("update-ref", "-d", self._saved)
        for file in self._packs():
            file.unlink()
