"""Runs the `notify` command, with a summary on stdin, when a run ends or a task needs a person."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bucket_core import hookimpl

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

    from bucket_core import Config, Event

TIMEOUT = 60


class Notifier:
    def __init__(self) -> None:
        self.config: Config | None = None
        self.sender: ThreadPoolExecutor | None = None
        self.sent: list[Future[None]] = []

    @hookimpl
    def bucket_event(self, event: Event) -> None:
        from bucket_core import RunFinished, RunStarted, TaskFinished

        if isinstance(event, RunStarted) and event.config.notify:
            from concurrent.futures import ThreadPoolExecutor

            self.config, self.sender = event.config, ThreadPoolExecutor(1)  # a slow command must not hold up the run
        if not self.sender:
            return
        if isinstance(event, TaskFinished) and event.outcome == "blocked":
            self.sent.append(
                self.sender.submit(self._send, "needs-you", f"{event.task_id} is blocked: {event.reason}\n")
            )
        if isinstance(event, RunFinished):
            from .reports.text import render

            self.sent.append(self.sender.submit(self._send, "finished", render(event.report, color=False)))
            self.sender.shutdown()
            for sent in self.sent:
                sent.result()

    def _send(self, occasion: str, summary: str) -> None:
        import os
        import subprocess
        import sys

        assert self.config and self.config.notify
        subprocess.run(
            self.config.notify,
            shell=True,
            input=summary.encode(errors="replace"),
            stdout=sys.__stderr__,
            cwd=self.config.root,
            env=os.environ | {"BUCKET_NOTIFY": occasion},
            timeout=TIMEOUT,
            check=True,
        )
