"""The default workers: this machine's pool of worktrees."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ..git.branch import Branch
from ..git.host import Host
from ..git.pool import Pool
from ..git.worktree import Worktree
from ..model.agent import AgentResult
from ..model.events import Event
from ..model.job import Job, Question
from ..model.results import Result
from ..project.load import Project
from ..system.control import Control
from .executing import answer
from .phases import Phases


class _Checkout(NamedTuple):
    branch: Branch
    phases: Phases


class LocalWorkers:
    """Implements `Workers`. A task keeps its worktree from phase to phase until it is released."""

    def __init__(self, pool: Pool) -> None:
        self.host, self.pool = pool.host, pool
        self._worktrees: dict[str, Worktree] = {}
        self._checkouts: dict[str, _Checkout] = {}

    @classmethod
    def open(cls, project: Project, emit: Callable[[Event], None], first_slot: int = 1) -> LocalWorkers:
        """For a remote worker's own clone, with whatever an earlier worker left there ended and saved.

        Workers that share a machine must number their slots apart.
        """
        pool = Pool(Host(project, emit, Control()), first_slot)
        pool.recover()
        return cls(pool)

    def reserve(self, task_id: str) -> None:
        if task_id not in self._worktrees:
            self._worktrees[task_id] = self.pool.take()

    def step(self, job: Job) -> Result:
        self.reserve(task_id := job.task.id)
        if task_id not in self._checkouts or self._checkouts[task_id].branch.tip != job.tip:
            branch = Branch(self._worktrees[task_id], task_id, job.branch, job.tip)
            branch.check_out()
            self._checkouts[task_id] = _Checkout(branch, Phases(branch))
        return self._checkouts[task_id].phases.run(job)

    def answer(self, question: Question) -> AgentResult:
        worktree = self.pool.take()
        try:
            worktree.switch(question.commit)
            worktree.copies.lend_agent_files()
            worktree.clean = False
            return answer(worktree.shell, question)
        finally:
            self.pool.give_back(worktree)

    def commits_made(self, task_id: str) -> set[str]:
        return self._checkouts[task_id].branch.commits_made() if task_id in self._checkouts else set()

    def release(self, task_id: str) -> None:
        self._checkouts.pop(task_id, None)
        if worktree := self._worktrees.pop(task_id, None):
            self.pool.give_back(worktree)

    def abort(self) -> None:
        self.host.control.aborting.set()

    def close(self) -> None:
        self.pool.close()
        self.host.git.close()
