"""A source or a forge that fails, or a person who is quicker than Bucket, costs no call and undoes nothing."""

from collections import Counter
from importlib import metadata

import pytest

from bucket_core import BucketError, Halt, PhaseFinished, hookimpl, list_pulls, open_project, run_loop
from bucket_core.project import plugins
from tests.support.helpers import APPROVE, VAGUE, WRITE, on_merge_of, wait_for

PR = {"autonomy": "autonomous/pr"}


def failing(hook, error=ConnectionError, times=10**6):
    calls = Counter()

    def wrapper(self):
        calls[hook] += 1
        if calls[hook] <= times:
            raise error("it is down")
        return (yield)

    return type("Failing", (), {hook: hookimpl(wrapper=True)(wrapper)})


def run_with(repo, plugin, **settings):
    return run_loop(open_project(repo.path, plugins=plugin, **settings))


def test_a_landed_task_is_not_built_again_because_it_could_not_be_read_once(repo, agent):
    repo.task("a")
    run_with(repo, failing("bucket_close_task"))
    run_with(repo, failing("bucket_view_task", times=2))
    assert (repo.landed(), len(agent.calls()), repo.status_of("a")) == (["a"], 2, "closed/done")


def test_a_task_that_cannot_be_read_does_not_hold_back_the_rest_of_its_batch(repo, agent):
    class Flaky:
        @hookimpl(wrapper=True)
        def bucket_view_task(self, task_id):
            if task_id == "a" and agent.calls("a", "review"):
                raise ConnectionError
            return (yield)

        @hookimpl
        def bucket_event(self, event):
            if isinstance(event, PhaseFinished) and event.phase == "review":
                (agent.folder / f"reviewed-{event.task_id}").touch()

    gather = f"here={agent.folder}; touch $here/queued; {wait_for('reviewed-a')}; {wait_for('reviewed-b')}"
    repo.configure(verify=[on_merge_of("first.txt", gather)])
    repo.task("first")
    for name in "ab":
        repo.task(name)
        agent.on(name, implement=f"{wait_for('queued')}; {WRITE}")
    report = run_with(repo, Flaky)
    assert repo.landed() == ["first", "b"]
    assert sum("b" in span.task.split(", ") for span in report.spans if span.phase == "land") == 1


def test_a_park_that_cannot_be_written_does_not_pay_for_auto_define_again(repo, agent):
    repo.task("a", VAGUE, **PR)
    agent.replies(define="INSUFFICIENT: better how?")
    assert run_with(repo, failing("bucket_update_task")).stopped == "halted"
    assert (repo.loop()["a"]["outcome"], agent.roles()) == ("parked", ["define"])


@pytest.mark.slow
def test_a_merged_pull_request_that_cannot_be_closed_holds_back_nothing_else(repo, agent):
    repo.task("a", **PR)
    repo.commit()
    repo.loop()
    repo.git("merge", "-q", "--no-edit", "bucket/a")
    repo.task("b")
    run_with(repo, failing("bucket_close_task", times=1))
    assert repo.landed() == ["b"]
    repo.loop()
    assert (repo.status_of("a"), repo.json("pr", "list")) == ("closed/done", [])


@pytest.mark.slow
def test_a_restack_that_the_source_never_heard_of_is_finished_later(repo, agent):
    repo.task("a", **PR)
    repo.task("b", depends_on="a", **PR)
    repo.commit()
    repo.loop()
    repo.git("merge", "-q", "--no-edit", "bucket/a")
    run_with(repo, failing("bucket_update_task"))
    task = repo.loop()["b"]
    assert (task["outcome"], task["verified"], len(agent.calls("b"))) == ("pr", ["true"], 2)


def test_a_source_may_halt_the_run_as_it_closes_a_task(repo):
    repo.task("a")
    assert run_with(repo, failing("bucket_close_task", Halt)).stopped == "halted"


def test_an_executor_that_raises_buckets_own_error_uses_an_attempt(repo):
    repo.task("a")
    [task] = run_with(repo, failing("bucket_execute", BucketError), max_attempts=2).tasks
    assert (task.outcome, task.attempts) == ("blocked", 2)


def test_a_refund_does_not_reopen_what_a_person_has_closed(repo, agent):
    repo.configure(max_attempts=1, jobs=1)
    for name in "abc":
        repo.task(name)
    file = repo.path / "tasks/a.md"
    agent.on(implement="exit 1")
    agent.on(
        "c",
        implement=f"until grep -q blocked {file}; do sleep 0.02; done; sed -i.bak s,in-progress/blocked,closed/wontdo, {file}; exit 1",
    )
    repo.loop(code=3)
    assert [repo.status_of(name) for name in "abc"] == ["closed/wontdo", "open/ready", "open/ready"]


def test_a_pull_request_that_is_published_as_its_task_is_retried_is_not_forgotten(repo, agent):
    class Forge:
        @hookimpl
        def bucket_published_commit(self):
            return repo.git("rev-parse", "main")

        @hookimpl
        def bucket_publish_pull(self):
            agent.replies(implement="BLOCKED: Which?")
            repo.bucket("retry", "a")
            return "https://forge.invalid/1"

        @hookimpl
        def bucket_pull_state(self):
            raise ConnectionError

    repo.task("a", **PR)
    run_with(repo, Forge)
    assert [listed.pull.url for listed in list_pulls(repo.project())] == ["https://forge.invalid/1"]


def test_with_inference_a_task_added_during_the_run_is_still_picked_up(repo, agent, monkeypatch):
    monkeypatch.setattr("bucket_core.run.watch.READING_SHARE", 10**6)
    repo.task("a")
    agent.replies(plan="NEEDS: none")
    agent.on("a", review=f"cp {repo.path}/tasks/a.md {repo.path}/tasks/late.md; {APPROVE}")
    run_with(repo, None, infer_dependencies=True)
    assert repo.landed() == ["a", "late"]


def test_an_install_that_lacks_the_built_in_checks_runs_nothing(repo, agent, monkeypatch):
    installed = [entry for dist in metadata.distributions() for entry in dist.entry_points]
    monkeypatch.setattr(plugins, "_scan", lambda: [entry for entry in installed if ".checks:" not in entry.value])
    repo.task("a")
    assert (run_with(repo, None).stopped, agent.calls()) == ("halted", [])
