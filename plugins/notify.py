"""Runs the `notify` command, with a summary on stdin, when a run ends or something needs a person."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import RootModel

from bucket_core import hookimpl

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

    from bucket_core import Config, Event

TIMEOUT = 60


class Command(RootModel):  # type: ignore[type-arg]  # a subscript would build a second model as each command starts
    """The `notify` key."""

    root: str | None


class Notifier:
    def __init__(self) -> None:
        self.config: Config | None = None
        self.sender: ThreadPoolExecutor | None = None
        self.sent: list[Future[None]] = []

    @hookimpl
    def bucket_config_tables(self) -> dict[str, type[Command]]:
        return {"notify": Command}

    @hookimpl
    def bucket_event(self, event: Event) -> None:
        from bucket_core import RunFinished, RunStarted, TaskFinished

        if isinstance(event, RunStarted) and event.config.table(Command).root:
            from concurrent.futures import ThreadPoolExecutor

            self.config, self.sender = event.config, ThreadPoolExecutor(1)  # Python waits for it at exit
        if not self.sender:
            return
        if isinstance(event, TaskFinished) and event.outcome == "blocked":
            self.sent.append(
                self.sender.submit(self._send, "needs-you", f"{event.task_id} is blocked: {event.reason}\n")
            )
        if isinstance(event, RunFinished):
            from .reports.text import render

            if event.report.stopped == "halted":
                self.sent.append(
                    self.sender.submit(self._send, "needs-you", f"The run halted: {event.report.reason}\n")
                )
            self.sent.append(self.sender.submit(self._send, "finished", render(event.report, color=False)))
            self.sender.shutdown()
            all_sent, self.sent, self.sender = self.sent, [], None
            for sent in all_sent:
                sent.result()

    def _send(self, occasion: str, summary: str) -> None:
        import os
        import sys

        from bucket_core import BucketError, run_helper

        assert self.config
        line, env = self.config.table(Command).root or "", os.environ | {"BUCKET_NOTIFY": occasion}
        done = run_helper(["/bin/sh", "-c", line], timeout=TIMEOUT, cwd=self.config.root, stdin=summary, env=env)
        print(done.stdout + done.stderr, end="", file=sys.__stderr__)
        if done.returncode:
            raise BucketError(f"`{line}` failed with exit code {done.returncode}")
