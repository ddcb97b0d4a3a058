"""The worker's side: a clone of its own, and the same workers that run attempts locally."""

from __future__ import annotations

import itertools
import shutil
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from distributed import get_worker
from platformdirs import user_state_path

from bucket_core import (
    AgentAction,
    AgentResult,
    Event,
    Git,
    Interrupted,
    Job,
    LocalWorkers,
    Notice,
    Question,
    Result,
    log_path,
    open_project,
    private_dir,
    try_lock,
)

from .packs import pack, unpack

LARGEST_LOG = 4 * 2**20


@dataclass(frozen=True)
class Kit:
    """What a worker needs before its first job."""

    repository: str
    run: str
    files: dict[str, bytes]
    identity: dict[str, str]
    object_format: str
    git_files: dict[str, bytes]


class WorkerLost(Exception):
    pass


class Returned(NamedTuple):
    result: Result | AgentResult | None
    """`None` if the phase was interrupted."""
    tip: str
    packed: bytes = b""
    log: bytes = b""


class Station:
    def __init__(self, kit: Kit) -> None:
        self.kit, self.worker = kit, get_worker()
        homes = (
            private_dir(user_state_path("bucket") / "worker" / f"{kit.repository}-{n}") for n in itertools.count(1)
        )
        # Workers that share a machine each take the first clone that is free.
        home, self.lock = next((home, lock) for home in homes if (lock := try_lock(home / "lock")))
        self.git = Git(root := private_dir(home / "clone"), hooks=False)
        self.git("init", "-q", f"--object-format={kit.object_format}")
        for name, content in kit.git_files.items():
            (file := root / ".git" / name).parent.mkdir(exist_ok=True)
            file.unlink(missing_ok=True)
            if content:
                file.write_bytes(content)
        for key, value in kit.identity.items():
            self.git("config", key, value)
        self._lay_out(root)
        project, number = open_project(root), int(home.name.rpartition("-")[2])
        self.workers = LocalWorkers.open(project, self._forward, first_slot=number * (project.config.jobs + 1) + 1)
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

    def perform(self, call: Job | Question, packed: bytes) -> Returned:
        with self.tasks.setdefault(call.subject, threading.Lock()):
            unpack(self.git, packed)
            log = log_path(self.workers.host.config, call.task.id)
            log.unlink(missing_ok=True)
            returned = self._step(call, bool(packed)) if isinstance(call, Job) else self._answer(call)
            return returned._replace(log=log.read_bytes()[-LARGEST_LOG:]) if log.exists() else returned

    def _step(self, job: Job, got_commits: bool) -> Returned:
        git, result = self.git, None
        if got_commits:
            git.run("update-ref", "refs/bucket/known", job.onto)
        if git.tip_of(job.branch) != job.tip:
            git.set_ref(f"refs/heads/{job.branch}", job.tip)
        with suppress(Interrupted):
            result = self.workers.step(job)
        tip = git.tip_of(job.branch) or job.tip
        return Returned(result, tip, pack(git, [tip], [job.tip, job.onto]))

    def _answer(self, question: Question) -> Returned:
        with suppress(Interrupted):
            return Returned(self.workers.answer(question), question.commit)
        return Returned(None, question.commit)

    def close(self) -> None:
        self.workers.abort()
        for lock in list(self.tasks.values()):
            with lock:  # each running phase saves its work first
                pass
        self.workers.close()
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


def perform(run: str, call: Job | Question, packed: bytes) -> Returned:
    if run not in _stations:  # it was restarted, at the same address
        raise WorkerLost
    return _stations[run].perform(call, packed)


def commits_made(run: str, task_id: str) -> list[str]:
    return list(_stations[run].workers.commits_made(task_id)) if run in _stations else []


def release(run: str, task_id: str) -> None:
    if station := _stations.get(run):
        station.workers.release(task_id)


def abort(repository: str) -> None:
    for station in list(_stations.values()):
        if station.kit.repository == repository:
            station.workers.abort()


def close(run: str) -> None:
    if station := _stations.pop(run, None):
        station.close()
