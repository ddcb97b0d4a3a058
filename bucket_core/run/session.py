"""What every command that changes tasks needs, opened and closed together."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Self

from ..git.base import Base
from ..git.host import Host
from ..git.pool import Pool
from ..git.task_files import TaskFiles
from ..project.load import Project
from ..pulls.stack import Stacks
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
        self.project, self.config = project, project.config
        self.control = Control(until)
        self.journal = Journal(self.config.state_dir, self.control.aborting)
        self.states, self.runs = States(self.journal), Runs(self.journal)
        self.events = EventBus(project.plugins, self.runs.record, self.control.aborting)
        self.host = Host(project, self.events.emit, self.control)
        self.source = Source(project, self.journal)
        self.base, self.pool = Base(self.host, self.journal), Pool(self.host)
        self.writer = TaskWriter(self.source, TaskFiles(self.base, self.pool))
        self.stacks = Stacks(self.source, self.states, self.base)
        self.bookkeeper = Bookkeeper(self.states, self.writer, self.runs, self.pool)
        self.exits = ExitStack()

    def __enter__(self) -> Self:
        for close in (self.journal.close, self.events.close, self.host.git.close, self.pool.close):
            self.exits.callback(close)
        return self

    def __exit__(self, *_: object) -> None:
        with self.exits:
            if self.writer.has_written and not self.runs.current:  # a run does this before its report
                self.writer.flush()
