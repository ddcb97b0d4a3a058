"""What every command that changes tasks needs, opened and closed together."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import replace
from typing import Self

from ..git.base import Base
from ..git.committing import Committer
from ..git.host import Host
from ..git.pool import Pool
from ..git.starts import Starts
from ..git.task_files import TaskFiles
from ..model.task import Task
from ..project.load import Project
from ..pulls.stack import Stacks
from ..rules.describing import of_step
from ..rules.messages import written
from ..store.journal import Journal
from ..store.runs import Runs
from ..store.source import Source
from ..store.states import States
from ..store.tasks import TaskWriter
from ..system.control import Control
from .events import EventBus
from .records import Bookkeeper


class Session:
    """It only wires the parts together. Each part is handed what it needs, and never the session."""

    def __init__(self, project: Project, until: float | None = None) -> None:
        self.project = project = replace(project)  # a run may tighten its rules, and the caller's stay as they are
        self.config = project.config
        self.control = Control(until)
        self.journal = Journal(self.config.state_dir, self.control.aborting)
        self.states, self.runs = States(self.journal), Runs(self.journal)
        self.events = EventBus(project.plugins, self.runs.record, self.control.aborting)
        self.host = Host(project, self.events.emit, self.control)
        self.base, self.pool = Base(self.host, self.journal), Pool(self.host)
        self.source = Source(project, self.journal, self.base)
        self.committer, self.starts = Committer(self.base, self.pool), Starts(self.base, self.states.starts_of)
        self.writer = TaskWriter(self.source, TaskFiles(self.committer, self.source.task_in))
        self.stacks = Stacks(self.source, self.states, self.starts, self.committer)
        self.bookkeeper = Bookkeeper(self.states, self.writer, self.runs, self.pool)
        self.exits = ExitStack()

    def adopt_kept(self, task: Task) -> None:
        """Put what a person did in the task's kept worktree onto its branch."""
        if self.pool.has_kept(task.id):
            message = of_step(task, "hand")
            text = written(message, self.committer.style_for(task, message), task)
            self.pool.adopt_kept(task.id, self.config.branch_of(task.id), self.base.tip(), text)

    def __enter__(self) -> Self:
        for close in (self.journal.close, self.events.close, self.host.git.close, self.pool.close):
            self.exits.callback(close)
        return self

    def __exit__(self, *_: object) -> None:
        with self.exits:
            if self.writer.has_written and not self.runs.current:  # a run does this before its report
                self.writer.flush()
