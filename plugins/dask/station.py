"""The worker's side: a clone of its own, and the same bench that runs attempts locally."""

from __future__ import annotations

import itertools
import shutil
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from distributed import get_worker
from platformdirs import user_state_path

from bucket_core import (
    AgentAction,
    Bench,
    Event,
    Git,
    Interrupted,
    Job,
    Notice,
    Step,
    log_path,
    open_project,
    private_dir,
    try_lock,
)

from .bundles import pack, unpack

LARGEST_LOG = 4 * 2**20


@dataclass(frozen=True)
class Kit:
    """What a worker needs before its first job."""

    repository: str
    run: str
    files: dict[str, bytes]
    identity: dict[str, str]


class WorkerLost(Exception):
    pass


class Returned(NamedTuple):
    step: Step | None
    """`None` if the phase was interrupted."""
    tip: str
    bundle: bytes
    log: bytes


class Station:
    def __init__(self, kit: Kit) -> None:
        self.kit, self.worker = kit, get_worker()
        homes = (
            private_dir(user_state_path("bucket") / "worker" / f"{kit.repository}-{n}") for n in itertools.count(1)
        )
        # Workers that share a machine each take the first clone that is free.
        home, self.lock = next((home, lock) for home in homes if (lock := try_lock(home / "lock")))
        self.git = Git(root := private_dir(home / "clone"))
        self.git("init", "-q")
        for key, value in kit.identity.items():
            self.git("config", key, value)
        self._lay_out(root)
        self.bench = Bench.open(open_project(root), self._forward)
        self.tasks: dict[str, threading.Lock] = {}

    def _lay_out(self, root: Path) -> None:
        for old in (path for path in root.iterdir() if path.name != ".git"):
            shutil.rmtree(old) if old.is_dir() else old.unlink()
        for name, content in self.kit.files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content)

    def _forward(self, event: Event) -> None:
        if isinstance(event, AgentAction | Notice):
            self.worker.log_event(self.kit.run, {"task": getattr(event, "task_id", None), "text": event.text})

    def step(self, job: Job, bundle: bytes) -> Returned:
        git, sent, ref = self.git, (job.progress.tip, job.progress.onto), f"refs/heads/{job.branch}"
        with self.tasks.setdefault(job.task.id, threading.Lock()):
            unpack(git, bundle)
            if bundle:
                git.run("update-ref", "refs/bucket/known", job.progress.onto)
            if job.branch and git.resolve(ref) != job.progress.tip:
                git.set_ref(ref, job.progress.tip)
            (log := log_path(self.bench.site.config, job.task.id)).unlink(missing_ok=True)
            try:
                step = self.bench.step(job)
            except Interrupted:
                step = None
            tip = (job.branch and git.resolve(ref)) or sent[0]
            return Returned(
                step, tip, pack(git, job.task.id, [tip], sent), log.read_bytes()[-LARGEST_LOG:] if log.exists() else b""
            )

    def close(self) -> None:
        self.bench.abort()
        for lock in list(self.tasks.values()):
            with lock:  # each running phase saves its work first
                pass
        self.bench.close()
        self.bench.site.git.close()
        self.git.close()
        self.lock.close()


_stations: dict[str, Station] = {}
_opening = threading.Lock()


def prepare(kit: Kit) -> list[str]:
    """Open this run's station, ending whatever a dead conductor left. Returns commits that the clone has."""
    with _opening:
        for run, old in list(_stations.items()):
            if old.kit.repository == kit.repository and run != kit.run:
                close(run)
        if kit.run not in _stations:
            _stations[kit.run] = Station(kit)
        return list(filter(None, [_stations[kit.run].git.resolve("refs/bucket/known")]))


def step(run: str, job: Job, bundle: bytes) -> Returned:
    if run not in _stations:  # it was restarted, at the same address
        raise WorkerLost
    return _stations[run].step(job, bundle)


def release(run: str, job: Job) -> None:
    if station := _stations.get(run):
        station.bench.release(job)


def abort(repository: str) -> None:
    for station in list(_stations.values()):
        if station.kit.repository == repository:
            station.bench.abort()


def close(run: str) -> None:
    if station := _stations.pop(run, None):
        station.close()
