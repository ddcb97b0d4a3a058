"""A real Dask scheduler and workers on loopback."""

import json
import os
import subprocess
from contextlib import contextmanager

from distributed import Client

from .helpers import eventually


@contextmanager
def cluster(folder, count, threads=1, prefix=()):
    """Yields the scheduler's address and the workers' processes. Each worker has a home of its own."""
    folder.mkdir()
    file, processes = folder / "scheduler.json", []

    def start(*argv, home):
        home.mkdir()
        with (home / "log").open("w") as log:
            env = os.environ | {"HOME": str(home), "TMPDIR": str(home)}
            argv = [*argv, "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
            processes.append(subprocess.Popen(argv, cwd=home, env=env, stdout=log, stderr=log))

    try:
        start("dask", "scheduler", "--port=0", f"--scheduler-file={file}", home=folder / "scheduler")
        for number in range(count):
            worker = ("dask", "worker", f"--scheduler-file={file}", f"--nthreads={threads}", "--no-nanny")
            start(*prefix, *worker, home=folder / f"worker-{number}")
        address = json.loads(eventually(lambda: file.exists() and file.read_text()))["address"]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(count, timeout=60)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()
