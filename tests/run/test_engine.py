"""What the engine's threads may wait for, and what a fault in one of them holds back."""

import fcntl
import os
import pty
import sqlite3
import threading

import pytest

from bucket_core import Halt, hookimpl, open_project, run_loop
from bucket_core.git.base import Refused
from bucket_core.model import results
from bucket_core.run.session import Session
from tests.support.helpers import (
    APPROVE,
    COMMIT,
    WRITE,
    add_preset,
    eventually,
    hook,
    in_queue,
    outcomes,
    running,
    wait_for,
)

PR = {"autonomy": "autonomous/pr"}


@pytest.mark.parametrize("name", ["bucket_execute", "bucket_prompt", "bucket_readiness", "bucket_check_change"])
def test_a_plugin_that_exits_ends_the_run_with_its_name_and_nothing_lands(repo, name):
    add_preset(repo, f"@hookimpl\ndef {name}():\n    raise SystemExit(0)")
    repo.task("a")
    done = repo.bucket("loop", code=None)
    assert (done.returncode in (1, 3), repo.landed()) == (True, [])
    assert f"`preset:team` failed in {name}" in done.stdout


def test_a_task_that_cannot_be_read_holds_back_only_itself_and_loses_nothing(repo, agent):
    class Flaky:
        @hookimpl(wrapper=True)
        def bucket_view_task(self, task_id):
            if task_id == "a" and agent.calls("a", "review"):
                raise ConnectionError("reset")
            return (yield)

    for name in "abc":
        repo.task(name)
    report = run_loop(open_project(repo.path, plugins=[Flaky], jobs=1))
    assert (repo.landed(), report.stopped) == (["b", "c"], "halted")
    assert "`Flaky` failed in bucket_view_task" in report.reason
    assert (repo.loop()["a"]["attempts"], agent.roles("a")) == (1, ["implement", "review"])


def test_a_halt_for_another_cause_gives_no_attempt_back(repo, agent):
    class Stops:
        @hookimpl
        def bucket_readiness(self, task):
            if task.id == "b":
                raise Halt("something else is wrong")

    repo.configure(max_attempts=1, jobs=1)
    repo.task("a")
    repo.task("b")
    agent.on(implement="exit 1")
    assert run_loop(open_project(repo.path, plugins=[Stops])).stopped == "halted"
    assert repo.status_of("a") == "in-progress/blocked"


def test_the_source_is_never_read_under_the_bases_lock(repo):
    locked = []

    class Watcher:
        @hookimpl(wrapper=True)
        def bucket_view_task(self):
            with open(repo.path / ".git/bucket/base.lock", "a") as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    locked.append(True)
            return (yield)

    repo.task("a")
    run_loop(open_project(repo.path, plugins=[Watcher]))
    assert (repo.landed(), locked) == (["a"], [])


def test_a_task_file_edited_while_the_queue_waits_for_the_lock_is_noticed(repo, agent):
    file = repo.task("a")
    repo.configure(verify=[in_queue(f"test ! -e a.txt || touch {agent.folder}/verified")])

    class EditsAfterTheLastReading:
        @hookimpl(wrapper=True)
        def bucket_view_task(self):
            task = yield
            if (agent.folder / "verified").exists():
                file.write_text(file.read_text().replace("open/ready", "closed/wontdo"))
            return task

    run_loop(open_project(repo.path, plugins=[EditsAfterTheLastReading]))
    assert repo.landed() == []


def test_the_base_moves_only_from_the_commit_that_was_expected(repo):
    repo.configure(base="main")
    repo.commit()
    stale = repo.git("rev-parse", "main")
    repo.commit("Theirs")
    repo.git("switch", "-qc", "mine", stale)
    repo.commit("Ours")
    with Session(repo.project()) as session, pytest.raises(Refused), session.base.writing():
        session.base.advance(stale, repo.git("rev-parse", "mine"))
    assert repo.git("log", "-1", "--format=%s", "main") == "Theirs"


def test_a_slow_push_does_not_hold_up_the_queue(repo, agent):
    class SlowForge:
        @hookimpl
        def bucket_published_commit(self):
            return repo.git("rev-parse", "main")

        @hookimpl
        def bucket_publish_pull(self):
            (agent.folder / "pushing").touch()
            eventually(repo.landed, seconds=20)
            return "https://forge.invalid/1"

        @hookimpl
        def bucket_pull_state(self):
            raise AssertionError

    repo.task("a", **PR)
    repo.task("b")
    agent.on("b", implement=f"{wait_for('pushing')}; {WRITE}")
    report = run_loop(open_project(repo.path, plugins=[SlowForge]))
    assert report.having("pr")[0].reason.startswith("https://forge.invalid/1")


def test_the_deciding_verify_runs_a_line_that_names_the_task_id_for_each_task(repo, agent):
    seen = agent.folder / "seen"
    repo.configure(verify=[in_queue(f'echo "$BUCKET_TASK_ID" >>{seen}')], jobs=6)
    for name in "abcdef":
        repo.task(name)
    repo.loop()
    assert sorted(seen.read_text().split()) == list("abcdef")


@pytest.mark.slow
def test_slots_do_not_run_far_ahead_of_a_queue_that_is_stuck(repo, agent):
    stuck = in_queue(f"test ! -e t00.txt || until test -e {agent.folder}/go; do sleep 0.02; done")
    repo.configure(verify=[stuck], jobs=1, review=False)
    for number in range(12):
        repo.task(f"t{number:02}")
    run = repo.start("loop")
    eventually(lambda: len(agent.calls()) >= 2)
    eventually(lambda: all([span["slot"] for span in repo.json("status")["active"]] == [0] for _ in range(3)))
    assert len(agent.calls()) == 2, "one is in the queue, and one waits for it"
    (agent.folder / "go").touch()
    assert (run.wait(), len(repo.landed())) == (0, 12)


@pytest.mark.slow
def test_watch_has_no_limit_of_passes_unless_one_is_set(repo, agent):
    repo.configure(jobs=1, max_attempts=51, review=False)
    repo.task("a")
    agent.on(implement="exit 1")
    run = repo.start("loop", "--watch")
    eventually(lambda: repo.status_of("a") == "in-progress/blocked" or run.poll() is not None)
    assert (len(agent.calls()), run.poll()) == (51, None)
    repo.bucket("stop")
    run.communicate()
    repo.bucket("retry", "a")
    assert repo.json("loop", "--watch", "--max-passes=1")["stopped"] == "budget"


def test_stop_now_ends_a_run_whose_journal_is_locked_and_its_work_is_saved(repo, agent):
    repo.task("a")
    agent.on(implement=f'{WRITE}; {wait_for("locked")}; echo $$ >"$here/pid"; echo still here; sleep 300')
    run = repo.start("loop")
    eventually(agent.calls)
    other = sqlite3.connect(repo.path / ".git/bucket/journal.sqlite", isolation_level=None)
    other.execute("BEGIN IMMEDIATE")
    (agent.folder / "locked").touch()
    pid = eventually(lambda: (agent.folder / "pid").exists() and (agent.folder / "pid").read_text())
    repo.bucket("stop", "--now")
    assert (run.wait(30), running(pid), repo.git("show", "bucket/a:a.txt")) == (130, False, "a")
    other.close()


def test_a_closed_terminal_does_not_change_the_exit_code(repo, agent):
    repo.task("a")
    agent.on(review=f"{wait_for('closed')}; {APPROVE}")
    ours, theirs = pty.openpty()
    run = repo.start("loop", stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"})
    eventually(lambda: agent.calls(role="review"))
    os.close(ours)
    os.close(theirs)
    (agent.folder / "closed").touch()
    assert (run.wait(), repo.landed()) == (0, ["a"])


def test_only_one_thread_may_change_a_state(repo):
    errors = []

    def change(states):
        try:
            states.apply("a", results.Picked())
        except RuntimeError as error:
            errors.append(error)

    with Session(repo.project()) as session:
        thread = threading.Thread(target=change, args=[session.states])
        thread.start()
        thread.join()
        assert (len(errors), session.states.stages()) == (1, {})


def test_a_source_that_fails_to_close_a_task_costs_no_second_landing(repo, agent):
    class CannotClose:
        @hookimpl(wrapper=True)
        def bucket_close_task(self):
            raise OSError("read-only")
            yield

    repo.task("a")
    repo.task("b", depends_on="a")
    report = run_loop(open_project(repo.path, plugins=[CannotClose]))
    assert (repo.landed(), [task.outcome for task in report.tasks]) == (["a", "b"], ["merged", "merged"])
    repo.loop()
    assert (repo.status_of("a"), repo.status_of("b"), len(agent.calls())) == ("closed/done", "closed/done", 4)


def test_a_task_named_dependencies_keeps_its_work_when_the_planner_is_called(repo, agent):
    repo.configure(infer_dependencies=True)
    repo.task("dependencies")
    repo.task("other", status="planning/draft")
    agent.on(plan='touch "$here/planned"; echo "NEEDS: none"')
    wake = f"sed -i.bak s,planning/draft,open/ready, {repo.path}/tasks/other.md"
    agent.on("dependencies", implement=f"{WRITE}; {wake}; {wait_for('planned')}")
    assert outcomes(repo.loop()) == {"dependencies": "merged", "other": "merged"}
    assert agent.roles("dependencies") == ["implement", "plan", "review"]


def test_the_planner_is_not_called_before_the_health_checks(repo, agent):
    repo.configure(infer_dependencies=True, verify=["false"])
    repo.task("a")
    repo.task("b")
    repo.loop(code=3)
    assert agent.calls() == []
    repo.configure(executor=None)
    assert "no executor is set" in repo.bucket("plan", code=2).stderr


def test_a_path_that_is_not_utf8_lands_and_is_reported(repo, agent):
    repo.task("a")
    agent.on(implement=f"echo x >\"$(printf 'caf\\351')\"; {COMMIT}")
    hook(repo, "pre-commit", "true")
    assert repo.loop()["a"]["files"] == ["caf"]
