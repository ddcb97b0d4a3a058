"""The live view: each slot, the queue, progress and spend."""

from __future__ import annotations

import time

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from bucket_core import (
    AgentAction,
    Event,
    Notice,
    PhaseFinished,
    PhaseStarted,
    Planned,
    RunFinished,
    RunStarted,
    TaskFinished,
    duration,
    money,
    one_line,
)

from .lines import describe

STYLES = {"merged": "green", "pr": "cyan", "blocked": "red", "parked": "yellow"}


class LiveView:
    def __init__(self, start: RunStarted) -> None:
        self.start, self.plan = start, Planned((), 0)
        self.phases: dict[int, PhaseStarted] = {}
        self.actions: dict[str, str] = {}
        self.begun: set[str] = set()
        self.finished: set[str] = set()
        self.cost: float | None = None
        self.unpriced = 0
        self.live = Live(console=Console(stderr=True), get_renderable=self.draw, transient=True, redirect_stdout=False)
        self.live.start()

    def hear(self, event: Event) -> None:
        match event:
            case Planned():
                self.plan = event
            case PhaseStarted():
                self.phases[event.slot] = event
                self.begun.update([event.task_id] if event.slot else [])
            case AgentAction():
                self.actions[event.task_id] = event.text
            case PhaseFinished():
                self.phases.pop(event.slot, None)
                self.actions.pop(event.task_id, None)
                self.unpriced += event.called_agent and event.cost_usd is None
                self.cost = self.cost if event.cost_usd is None else (self.cost or 0) + event.cost_usd
            case RunFinished():
                self.live.stop()
            case RunStarted() | TaskFinished() | Notice():
                outcome = event.outcome if isinstance(event, TaskFinished) else ""
                if isinstance(event, TaskFinished):
                    self.begun.discard(event.task_id)
                    self.finished.update([event.task_id] if outcome in STYLES else [])
                line = Text(describe(event) or "", STYLES.get(outcome, ""))
                self.live.console.print(line, no_wrap=bool(outcome), overflow="ellipsis")

    def draw(self) -> Group:
        slots = Table(box=None, expand=True, header_style="dim", pad_edge=False)
        for title, width in (("slot", 5), ("task", 22), ("phase", 9), ("time", 6)):
            slots.add_column(title, width=width, no_wrap=True)
        slots.add_column("latest", ratio=1, no_wrap=True)
        for slot in [*range(1, self.start.config.jobs + 1), 0]:
            cells = [Text("idle", "dim")]
            if phase := self.phases.get(slot):
                elapsed, action = duration(time.time() - phase.time), self.actions.get(phase.task_id, "")
                cells = [Text(one_line(phase.task_id), "bold"), Text(phase.phase), Text(elapsed), Text(action, "dim")]
            slots.add_row(str(slot or "queue"), *cells)
        done, ready = len(self.finished), self.plan.ready
        total = len(self.finished | self.begun | set(ready)) + self.plan.waiting
        spend = money(self.cost, self.unpriced) if self.cost is not None or self.unpriced else "nothing yet"
        footer = Table.grid(padding=(0, 1))
        summary = f"{done}/{total} tasks  {duration(time.time() - self.start.time)}  spend: {spend}"
        footer.add_row(ProgressBar(max(total, 1), done, width=24), Text(summary))
        upcoming = one_line(f"next: {', '.join(ready[:6]) or 'nothing ready'} ({self.plan.waiting} waiting)")
        return Group(Text(), slots, Text(upcoming, "dim", no_wrap=True, overflow="ellipsis"), footer)
