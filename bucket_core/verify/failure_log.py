"""All the output of a task's last failing verify, for an agent that has been shown only a part."""

from __future__ import annotations

from pathlib import Path

from ..git.shell import Shell, log_path
from ..system.files import private_dir, write_atomic


def _file_of(shell: Shell, task_id: str) -> Path:
    log = log_path(shell.host.config, task_id)
    return log.parent / "failures" / log.name


def keep_failure(shell: Shell, task_id: str, headline: str, output: str) -> None:
    """Only the task's latest is kept."""
    file = _file_of(shell, task_id)
    private_dir(file.parent)
    write_atomic(file, f"{headline}\n{shell.host.shown(output)}\n".encode())


def log_of(shell: Shell, task_id: str, failure: str) -> Path | None:
    """A file that an agent can read, with all the output behind this failure."""
    file = _file_of(shell, task_id)
    if not failure or not file.is_file():
        return None
    content = file.read_bytes()
    if content.partition(b"\n")[0].decode() not in failure:  # it is that of an earlier failure
        return None
    if shell.host.project.confined or shell.host.config.wrap:  # the logs are hidden there
        (file := shell.scratch / "failure.log").unlink(missing_ok=True)
        write_atomic(file, content)
    return file
