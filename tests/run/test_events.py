import json
import threading

import pytest

from bucket_core import (
    PhaseStarted,
    RunFinished,
    TaskChanged,
    TaskFinished,
    close_task,
    create_task,
    hookimpl,
    open_project,
    retry_task,
    run_loop,
)
from bucket_core.run import events
from tests.support.helpers import eventually


class Listener:
    def __init__(self):
        self.heard = []

    @hookimpl
    def bucket_event(self, event):
        self.heard.append(event)


def test_every_event_has_a_json_form(repo):
    listener = Listener()
    repo.task("a")
    run_loop(open_project(repo.path, plugins=[listener]))
    documents = json.loads(json.dumps([event.as_json() for event in listener.heard]))
    assert (documents[0]["event"], documents[0]["config"]["jobs"]) == ("RunStarted", 3)
    assert (documents[-1]["event"], documents[-1]["report"]["tasks"][0]["outcome"]) == ("RunFinished", "merged")


def test_commands_that_change_a_task_tell_the_listeners(repo):
    listener = Listener()
    project = open_project(repo.path, plugins=[listener])
    create_task(project, "Export", criteria="It exports")
    close_task(project, "export")
    retry_task(project, "export")
    changes = [(event.status, event.created) for event in listener.heard if isinstance(event, TaskChanged)]
    assert changes == [("open/ready", True), ("closed/done", False), ("open/ready", False)]


@pytest.mark.parametrize("first", [False, True])
def test_a_stuck_listener_holds_up_neither_the_run_nor_the_others_and_misses_nothing(repo, first):
    class Stuck(Listener):
        @hookimpl(tryfirst=first)
        def bucket_event(self, event):
            eventually(lambda: any(isinstance(event, RunFinished) for event in quick.heard))
            self.heard.append(event)

    quick, stuck = Listener(), Stuck()
    repo.task("a")
    report = run_loop(open_project(repo.path, plugins=[quick, stuck]))
    assert (report.notices, stuck.heard) == ([], quick.heard)


@pytest.mark.slow
def test_a_listener_that_is_far_behind_at_the_end_still_hears_the_outcomes(repo, monkeypatch):
    class Slow(Listener):
        @hookimpl
        def bucket_event(self, event):
            threading.Event().wait(0.3)
            self.heard.append(event)

    monkeypatch.setattr(events, "GRACE", 0)
    quick, slow = Listener(), Slow()
    for name in "abcd":
        repo.task(name)
    run_loop(open_project(repo.path, plugins=[quick, slow]))

    def count(listener, kind):
        return sum(isinstance(event, kind) for event in listener.heard)

    assert (count(slow, TaskFinished), count(slow, RunFinished)) == (4, 1)
    assert count(slow, PhaseStarted) < count(quick, PhaseStarted)


def test_a_listener_that_never_returns_is_left_behind(repo, monkeypatch):
    release = threading.Event()

    class Hung:
        @hookimpl
        def bucket_event(self):
            release.wait()

    monkeypatch.setattr(events, "GRACE", 0)
    monkeypatch.setattr(events, "LONGEST_WAIT", 0.2)
    repo.task("a")
    assert run_loop(open_project(repo.path, plugins=[Hung])).exit_code == 0
    release.set()


def test_listeners_take_wrappers_and_an_order(repo, monkeypatch):
    order = []

    class Last:
        @hookimpl(trylast=True)
        def bucket_event(self):
            order.append("last")

    class First:
        @hookimpl(tryfirst=True)
        def bucket_event(self):
            threading.Event().wait(0.05)
            order.append("first")

    class Around:
        @hookimpl(wrapper=True)
        def bucket_event(self):
            order.append("before")
            result = yield
            order.append("after")
            return result

    monkeypatch.setattr(events, "PATIENCE", 30)
    create_task(open_project(repo.path, plugins=[First, Around, Last]), "Export")
    assert order == ["before", "first", "last", "after"]


def test_a_wrapper_that_raises_is_named_and_silences_nobody(repo):
    class Faulty:
        @hookimpl(wrapper=True)
        def bucket_event(self):
            raise KeyError("oops")
            yield

    listener = Listener()
    repo.task("a")
    report = run_loop(open_project(repo.path, plugins=[listener, Faulty]))
    assert report.notices == ["plugin `Faulty` failed in bucket_event: KeyError('oops')"]
    assert [type(event).__name__ for event in listener.heard].count("RunStarted") == 1


@pytest.mark.slow
def test_a_very_slow_listener_gets_the_last_event_and_is_named(repo, monkeypatch):
    class Slow(Listener):
        @hookimpl
        def bucket_event(self, event):
            threading.Event().wait(0.5)
            self.heard.append(event)

    monkeypatch.setattr(events, "GRACE", 0)
    monkeypatch.setattr(events, "LONGEST_WAIT", 1.5)
    quick, slow = Listener(), Slow()
    for name in "abcdef":
        repo.task(name)
    run_loop(open_project(repo.path, plugins=[quick, slow]))
    assert isinstance(slow.heard[-1], RunFinished)
    assert "`Slow` is slow" in quick.heard[-1].text
