"""Every git call and child has an end."""

import os
import subprocess
import sys

import psutil
import pytest

from bucket_core import BucketError, run_helper
from bucket_core.system import orphans
from tests.support.helpers import add_preset, eventually, hook, lines_in, require, running

STALL = 'echo $$ >>"{}/pids"; exec sleep 300'


@pytest.mark.slow
def test_a_stalled_filter_halts_the_run_and_blames_no_task(repo, agent):
    repo.configure(timeout=2)
    repo.write(".gitattributes", "bucket.toml filter=slow\n")
    repo.task("a")
    repo.commit()
    repo.git("config", "filter.slow.smudge", STALL.format(agent.folder))

    report = repo.json("loop", code=3)

    assert "git reset timed out" in report["reason"]
    assert (report["tasks"][0]["attempts"], agent.calls()) == (0, [])
    assert not any(map(running, lines_in(agent.folder / "pids")))


@pytest.mark.parametrize("stuck", ["filter", "hook", "helper"])
@pytest.mark.slow
def test_stop_now_ends_whatever_is_stuck_and_the_next_run_has_the_work(repo, agent, stuck):
    stall = f'test -e "{agent.folder}/pids" || {{ {STALL.format(agent.folder)}; }}'
    repo.write(".gitattributes", "a.txt filter=slow\n")
    if stuck == "helper":
        add_preset(repo, f"@hookimpl\ndef bucket_check_change(): run_helper(['sh', '-c', {stall!r}], timeout=300)")
    repo.task("a")
    repo.commit()
    if stuck == "filter":
        repo.git("config", "filter.slow.clean", f"{stall}; cat")
    if stuck == "hook":
        hook(repo, "pre-commit", stall)
    run = repo.start("loop")
    (pid,) = eventually(lambda: lines_in(agent.folder / "pids"))

    repo.bucket("stop", "--now")

    assert (run.wait(60), running(pid)) == (130, False)
    agent.on(implement="true")
    assert repo.loop()["a"]["files"] == ["a.txt"]


def test_a_helper_is_ended_at_its_timeout_and_one_that_leaves_a_daemon_is_not_waited_for():
    with pytest.raises(BucketError, match="timed out"):
        run_helper(["sleep", "300"], timeout=0.1)

    done = run_helper(["sh", "-c", "cat >/dev/null; sleep 300 & echo $!"], timeout=60, stdin="x" * 500_000)

    os.kill(int(done.stdout), 9)
    assert done.returncode == 0


def test_a_server_that_daemonizes_and_overwrites_its_environment_does_not_outlive_its_command(repo, agent):
    require("redis-server")
    pid_file = f"{agent.folder}/redis-$$.pid"
    server = (
        f"redis-server --port 0 --unixsocket {agent.folder}/s --dir / --save '' --daemonize yes --pidfile {pid_file}"
    )
    repo.configure(
        verify=[f"{server}; until test -s {pid_file}; do sleep 0.02; done; cat {pid_file} >>{agent.folder}/pids"]
    )
    repo.task("a")

    repo.loop()

    survivors = list(filter(running, lines_in(agent.folder / "pids")))
    for pid in survivors:
        os.kill(int(pid), 9)
    assert (len(lines_in(agent.folder / "pids")), survivors) == (3, [])


def test_without_a_brand_a_daemon_is_known_by_its_folder_and_a_persons_program_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(psutil.Process, "ppid", lambda _: 1)
    options = {"cwd": tmp_path, "start_new_session": True}
    daemon = subprocess.Popen(["/bin/sleep", "60"], env={}, **options)
    editor = subprocess.Popen(["/bin/sleep", "60"], env={"HOME": "/"}, **options)
    elsewhere = subprocess.Popen(["/bin/sleep", "60"], env={}, cwd="/", start_new_session=True)
    try:
        eventually(lambda: psutil.Process(editor.pid).environ())
        found = orphans.unmarked(0, tmp_path.resolve(), [daemon.pid, editor.pid, elsewhere.pid])
    finally:
        for process in (daemon, editor, elsewhere):
            process.kill()
            process.wait()
    assert [process.pid for process in found] == [daemon.pid]


def test_a_process_whose_environment_cannot_be_read_is_passed_over(monkeypatch):
    def environ(_):
        raise SystemError

    monkeypatch.setattr(psutil.Process, "environ", environ)
    assert orphans.marked("PATH", bool, [os.getpid()]) == []


@pytest.mark.slow
def test_a_read_only_folder_that_verify_leaves_blocks_neither_a_task_nor_clean(repo):
    repo.write(".gitignore", "cache/\n")
    leave = "test ! -e cache && for d in cache junk; do mkdir -p $d/in; touch $d/in/f; chmod 500 $d/in $d; done"
    repo.configure(verify=[leave], jobs=1)
    repo.task("a")
    repo.task("b")
    repo.commit()
    as_user = []
    if os.geteuid() == 0:
        require("setpriv")
        as_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", "--inh-caps=-all"]

    for command in ("loop", "clean"):
        done = subprocess.run(
            [*as_user, sys.executable, "-m", "bucket_core", command], cwd=repo.path, capture_output=True
        )
        assert done.returncode == 0, done.stderr

    assert (repo.landed(), b"kept" in done.stdout) == (["a", "b"], False)
