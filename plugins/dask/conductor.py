"""The conductor's side: it picks a worker for each job, and alone moves the job's branch."""

from __future__ import annotations

import logging
import os
import socket
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tomli_w
from distributed import Client, KilledWorker, LocalCluster, Security

from bucket_core import (
    AgentAction,
    AgentResult,
    BucketError,
    Config,
    Event,
    Git,
    Halt,
    Interrupted,
    Job,
    Notice,
    Question,
    Result,
    append_private,
    copied_paths,
    log_path,
    private_dir,
)

from . import station
from .packs import pack, unpack
from .station import WorkerLost

if TYPE_CHECKING:
    from . import Settings

CONDUCTORS_OWN = {"source", "forge", "workers", "notify", "base", "dask"}
MOST_LOSSES = 5
PATIENCE = 30
"""Seconds for which an aborted phase may take to send its work back."""


def kit_for(config: Config, settings: Settings, git: Git) -> station.Kit:
    shared = config.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude_none=True) | config.tables
    left_out = CONDUCTORS_OWN | {config.source, config.forge}
    files = {
        "bucket.toml": tomli_w.dumps({key: value for key, value in shared.items() if key not in left_out}).encode()
    }
    for name, folder in zip(dict.fromkeys(config.preset), config.preset_dirs, strict=True):
        contents = (file for file in folder.rglob("*") if file.is_file() and "__pycache__" not in file.parts)
        files |= {f"presets/{name}/{file.relative_to(folder)}": file.read_bytes() for file in contents}
    if settings.send_copy:
        for path in (config.root / name for name in copied_paths(config)):
            files |= {str(f.relative_to(config.root)): f.read_bytes() for f in (path, *path.rglob("*")) if f.is_file()}
    name, _, email = git("var", "GIT_COMMITTER_IDENT").partition(">")[0].partition(" <")
    repository = sha256(f"{socket.gethostname()} {config.state_dir}".encode(errors="replace")).hexdigest()[:12]
    identity, hashes = {"user.name": name, "user.email": email}, git("rev-parse", "--show-object-format")
    return station.Kit(repository, f"bucket-{uuid.uuid4().hex}", files, identity, hashes, _git_files(config, git))


def _git_files(config: Config, git: Git) -> dict[str, bytes]:
    """What a worker's git must know and no commit holds: where a shallow history ends, and what the user ignores."""

    def read(file: Path) -> bytes:
        return file.read_bytes() if file.is_file() else b""

    files = {name: read(config.state_dir.parent / name) for name in ("shallow", "info/exclude", "info/attributes")}
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config") / "git/ignore"
    everywhere = read(Path(git.setting("core.excludesfile") or usual).expanduser())
    return files | {"info/exclude": everywhere + b"\n" + files["info/exclude"]}


class Cluster:
    """Implements `Workers`. A job stays with its worker from phase to phase, so that its worktree stays warm."""

    def __init__(self, config: Config, settings: Settings, emit: Callable[[Event], None]) -> None:
        self.config, self.settings, self.emit = config, settings, emit
        self.exits = ExitStack()
        self.git = self.exits.enter_context(Git(config.root, hooks=False))
        self.kit = kit_for(config, settings, self.git)
        self.client: Any = self._connect()
        if not settings.address:  # out of the terminal's process group, where the first Ctrl-C would end them
            self.client.run(os.setsid)
        self.client.subscribe_topic(self.kit.run, self._heard)
        self.client.run(station.abort, self.kit.repository, on_error="ignore")  # a dead conductor's phases
        self.leases: dict[str, str] = {}
        self.known: dict[str, deque[str]] = {}
        self.changed = threading.Condition()
        self.aborted: float | None = None

    def _connect(self) -> Any:
        settings, target = self.settings, self.settings.address
        options: dict[str, Any] = {"set_as_default": False, "timeout": min(settings.wait, 30)}
        if not target:
            threads = -(-self.config.jobs // settings.local_workers)
            local = {"host": "127.0.0.1", "security": True, "dashboard_address": None, "silence_logs": logging.ERROR}
            target = self.exits.enter_context(LocalCluster(None, settings.local_workers, threads, **local))
        elif target.startswith(("tls://", "wss://")):
            given = {"tls_ca_file": settings.ca_file, "tls_client_cert": settings.cert, "tls_client_key": settings.key}
            paths = {key: str(self.config.root / os.path.expanduser(path)) for key, path in given.items() if path}
            options["security"] = Security(require_encryption=True, **paths)
        try:
            return self.exits.enter_context(Client(target, **options))
        except (OSError, TypeError) as error:
            raise Halt(f"cannot reach the Dask scheduler at {target}: {error}") from None

    def _heard(self, event: tuple[float, dict[str, str]]) -> None:
        _, message = event
        self.emit(AgentAction(message["task"], message["text"]) if message["task"] else Notice(message["text"]))

    def reserve(self, task_id: str) -> None:
        self._lease(task_id)

    def step(self, job: Job) -> Result:
        returned = self._somewhere(job, list(filter(None, [job.tip, job.onto, job.control])))
        self._move_branch(job, returned)
        if not isinstance(returned.result, Result):
            raise Interrupted
        return returned.result

    def answer(self, question: Question) -> AgentResult:
        try:
            result = self._somewhere(question, [question.commit]).result
        finally:
            self.release(question.subject)
        if not isinstance(result, AgentResult):
            raise Interrupted
        return result

    def commits_made(self, task_id: str) -> set[str]:
        with suppress(WorkerLost):
            return set(self._call(self.leases[task_id], station.commits_made, self.kit.run, task_id))
        return set()

    def _somewhere(self, call: Job | Question, commits: list[str]) -> station.Returned:
        for _ in range(MOST_LOSSES):
            address = self._lease(call.subject)
            try:
                returned = self._run(address, call, commits)
            except WorkerLost:
                self.emit(Notice(f"the worker {address} was lost; {call.subject} repeats its phase on another"))
                self.known.pop(address, None)
                self._free(call.subject)
                continue
            log = log_path(self.config, call.task.id)
            private_dir(log.parent)
            with append_private(log) as file:
                file.write(returned.log)
            return returned
        raise Halt(f"{MOST_LOSSES} workers were lost while they ran {call.subject}")

    def _lease(self, name: str) -> str:
        """The least busy worker that has a thread free."""
        deadline = time.monotonic() + self.settings.wait
        with self.changed:
            while name not in self.leases:
                if self.aborted:
                    raise Interrupted
                threads, busy = self.client.nthreads(), list(self.leases.values())
                if free := [address for address, count in threads.items() if busy.count(address) < count]:
                    self.leases[name] = min(free, key=lambda a: (busy.count(a), a not in self.known))
                elif threads or time.monotonic() < deadline:
                    deadline = time.monotonic() + self.settings.wait if threads else deadline
                    self.changed.wait(1)
                else:
                    raise Halt("the Dask cluster has no workers. Start some with `dask worker`, and run again.")
            return self.leases[name]

    def _run(self, address: str, call: Job | Question, commits: list[str]) -> station.Returned:
        if (known := self.known.get(address)) is None:
            known = self.known.setdefault(address, deque(self._call(address, station.prepare, self.kit), maxlen=32))
        packed = pack(self.git, commits, list(known))
        returned: station.Returned = self._call(address, station.perform, self.kit.run, call, packed)
        known.extend({*commits, returned.tip} - set(known))
        return returned

    def _call(self, address: str, function: Callable[..., Any], *arguments: object) -> Any:
        """Pinned to one worker, so Dask never repeats it elsewhere. Once given up, its result is never read."""
        name = f"bucket-{uuid.uuid4().hex}"
        future = self.client.submit(partial(function, *arguments), key=name, workers=[address], pure=False)
        try:
            while True:
                with suppress(TimeoutError):
                    return future.result(timeout=1)
                if self.aborted and time.monotonic() - self.aborted > PATIENCE:
                    raise Interrupted
                if address not in self.client.nthreads():
                    raise WorkerLost
        except (KilledWorker, CancelledError):
            raise WorkerLost from None
        finally:
            future.release()

    def _move_branch(self, job: Job, returned: station.Returned) -> None:
        unpack(self.git, returned.packed)
        current = self.git.tip_of(job.branch)
        if returned.tip in (current, job.tip):
            return
        if current and (current != job.tip or self.git.checkout_of(job.branch)):
            self.git.set_ref(kept := f"refs/bucket/rescued/{returned.tip}", returned.tip)
            raise BucketError(f"{job.branch} is checked out or has been moved. The new work is in {kept}.")
        self.git.set_ref(f"refs/heads/{job.branch}", returned.tip, job.tip if current else "")

    def _free(self, name: str) -> None:
        with self.changed:
            self.leases.pop(name, None)
            self.changed.notify()

    def release(self, task_id: str) -> None:
        if address := self.leases.get(task_id):
            with suppress(WorkerLost, Interrupted):
                self._call(address, station.release, self.kit.run, task_id)
        self._free(task_id)

    def abort(self) -> None:
        self.aborted = time.monotonic()
        self.client.run(station.abort, self.kit.repository, on_error="ignore")

    def close(self) -> None:
        with self.exits, suppress(OSError):
            self.client.run(station.close, self.kit.run, on_error="ignore")
