"""Runs each command in a fork of a process that has Bucket's imports loaded, which halves the suite's time."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

PYTHONPATH = os.environ.get("PYTHONPATH")
forks = multiprocessing.get_context("forkserver")
forks.set_forkserver_preload(["tests.support.preloaded", __name__])


def _child(args, cwd, env, streams):
    from bucket_core.__main__ import main

    os.setsid(), os.chdir(cwd), os.environ.clear(), os.environ.update(env)
    for number, file in enumerate(streams):
        os.dup2(os.open(file, os.O_RDWR), number)
    sys.argv, sys.stdin = ["bucket", *args], os.fdopen(0)
    main()


def forked(fresh_process):
    def complete(repo, args, stdin, options):
        if options or os.environ.get("PYTHONPATH") != PYTHONPATH:
            return fresh_process(repo, args, stdin, options)
        with tempfile.TemporaryDirectory() as folder:
            streams = [Path(folder, name) for name in ("in", "out", "errors")]
            for file, text in zip(streams, (stdin, "", ""), strict=True):
                file.write_text(text)
            child = forks.Process(target=_child, args=(args, repo.path, dict(os.environ), streams))
            child.start()
            try:
                child.join()
            finally:
                child.terminate()
            return subprocess.CompletedProcess(args, child.exitcode, streams[1].read_text(), streams[2].read_text())

    return complete
