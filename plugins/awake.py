"""Keeps the machine from sleeping during a run, where the OS has a tool for it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bucket_core import hookimpl

if TYPE_CHECKING:
    from subprocess import Popen

    from bucket_core import Event

# Each holds its lock for as long as `cat` runs, and `cat` ends with Bucket, however Bucket ends.
TOOLS = (["caffeinate", "-i", "cat"], ["systemd-inhibit", "--what=idle:sleep", "--who=bucket", "--why=A run", "cat"])
_holders: list[Popen[bytes]] = []


@hookimpl
def bucket_event(event: Event) -> None:
    from shutil import which
    from subprocess import DEVNULL, PIPE, Popen

    from bucket_core import RunFinished, RunStarted

    if isinstance(event, RunStarted) and (tool := next((tool for tool in TOOLS if which(tool[0])), None)):
        _holders.append(Popen(tool, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True))
    while isinstance(event, RunFinished) and _holders:
        _holders.pop().communicate(timeout=5)
