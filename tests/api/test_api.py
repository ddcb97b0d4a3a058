"""Python can do what the command line does."""

import time
from datetime import datetime, timedelta
from datetime import time as time_of_day
from pathlib import Path

import pytest

import bucket_core as bucket
from bucket_core.system.times import deadline
from tests.ask.test_ask import PLAN, SHORT
from tests.support.helpers import CRITERIA, VAGUE


def test_a_task_from_creation_to_the_report(repo, agent):
    project = bucket.open_project(str(repo.path / "tasks"), timeout=timedelta(minutes=5), protected=Path("ci"))
    first = bucket.create_task(project, "Export", criteria="It exports")
    bucket.create_task(project, "Import", criteria=["It imports"], depends_on=first.id)
    assert "- [ ] It exports\n" in bucket.view_task(project, "export").body
    assert [[task.id for task in wave] for wave in bucket.plan_tasks(project).waves] == [["export"], ["import"]]
    assert bucket.check_backlog(project) == []
    assert all(finding.ok for finding in bucket.diagnose(project))

    agent.replies("import", implement="BLOCKED: Which format?")
    assert [task.outcome for task in bucket.run_loop(project, dry_run=True).tasks] == ["merged", "merged"]
    assert bucket.run_loop(project, until="1h").exit_code == 1
    assert "Which format?" in bucket.render_report(project, bucket.read_report(project), "markdown")
    assert bucket.run_status(project).counts == {"merged": 1, "blocked": 1}

    bucket.retry_task(project, "import", "CSV")
    assert [(task.id, task.status) for task in bucket.list_tasks(project)] == [("import", "open/ready")]
    bucket.close_task(project, "import")
    assert (bucket.list_tasks(project), len(bucket.list_tasks(project, closed=True))) == ([], 2)
    assert bucket.stop_run(project) is False
    assert set(bucket.clean_up(project).values()) == {None}


def test_one_id_is_not_read_as_its_letters(repo):
    for name in ("a", "b", "ab"):
        repo.task(name)
    bucket.run_loop(repo.project(), "ab")
    assert repo.landed() == ["ab"]


def test_readiness_and_pull_requests(repo, agent):
    repo.task("mine", VAGUE)
    repo.task("theirs", VAGUE, autonomy="autonomous/pr")
    agent.replies(define=CRITERIA)
    agent.on(implement='echo "$BUCKET_TASK_ID" >>"$BUCKET_TASK_ID.txt"')
    project = repo.project()
    assert [gap.section for gap in bucket.ensure_ready(project, "mine").gaps] == ["Acceptance criteria"]
    assert bucket.define_task(project, "mine", {"Acceptance criteria": "- It works."}).task.status == "open/ready"
    assert bucket.auto_define(project, "theirs").gaps == []

    bucket.run_loop(project)
    assert [(pull.id, pull.state) for pull in bucket.list_pulls(project)] == [("theirs", "open")]
    assert "+theirs" in bucket.show_pull(project, "theirs").diff
    bucket.revise_pull(project, "theirs", "Shorter")
    bucket.run_loop(project)
    assert "Shorter" in agent.calls("theirs", "implement")[-1].prompt
    assert bucket.reject_pull(project, "theirs") == ["theirs"]


@pytest.mark.slow
def test_a_plan_is_drafted_built_and_resumed_and_the_project_stays_usable(repo, agent):
    agent.replies(plan=PLAN, implement="BLOCKED: Which?")
    repo.task("own")
    project = repo.project()
    draft = bucket.draft_plan(project, "A test timer")
    assert bucket.build_plan(project, str(draft.file)).build.halt.kind == "decision"
    agent.on(implement=SHORT)
    assert bucket.resume_plan(project, "That one").report.exit_code == 0
    assert bucket.last_build(project).verdict == "serves the anchor"
    assert [task.id for task in bucket.run_loop(project).having("merged")] == ["own"]


def test_a_project_is_set_up(repo):
    (repo.path / "bucket.toml").unlink()
    (repo.path / "tasks").rmdir()
    written = bucket.init_project(repo.path, executor="codex", sandbox=False)
    assert [str(file.relative_to(repo.path)) for file in written] == ["tasks/.gitkeep", "bucket.toml"]
    assert repo.project().config.executor == "codex"


def test_an_object_can_be_the_executor(repo):
    class Executor:
        @bucket.hookimpl
        def bucket_execute(self, request):
            (request.cwd / "made").touch()
            return bucket.AgentResult(ok=True, text="VERDICT: approve")

    repo.task("a")
    bucket.run_loop(bucket.open_project(repo.path, plugins=[Executor()]))
    assert (repo.read("made"), repo.agent.calls()) == ("", [])


@pytest.mark.parametrize("until", ["07:00", "7am", "7:00 AM", time_of_day(7)])
def test_a_time_of_day_is_the_next_such(until):
    then = deadline(until)
    assert datetime.fromtimestamp(then).time() == time_of_day(7)
    assert 0 < then - time.time() <= 25 * 3600


@pytest.mark.parametrize("until", ["90m", "1h 30min", timedelta(minutes=90)])
def test_a_duration_counts_from_now(until):
    assert deadline(until) - time.time() == pytest.approx(5400, abs=60)


@pytest.mark.parametrize("until", ["soon", "25:00", "600", 600, True, float("nan")])
def test_an_unclear_time_is_refused_before_anything_runs(repo, until):
    with pytest.raises(bucket.BucketError, match="is not a time"):
        bucket.run_loop(repo.project(), until=until)


def test_a_folder_that_does_not_exist_is_not_taken_for_the_one_above(repo):
    with pytest.raises(bucket.BucketError, match="there is no folder"):
        bucket.open_project(repo.path / "mistyped")


def test_a_task_stands_for_its_name_and_comes_back_as_it_now_is(repo):
    project = repo.project()
    task = bucket.create_task(project, "Export", criteria="It exports", depends_on=None)
    assert bucket.close_task(project, task).status == "closed/done"
    assert bucket.retry_task(project, task).status == "open/ready"


def test_a_plugin_may_be_named_and_nothing_else_passes_for_one(repo, monkeypatch):
    repo.write("../site/house_rules.py", "from bucket_core import hookimpl\n@hookimpl\ndef bucket_prompt(): pass")
    monkeypatch.syspath_prepend(repo.path.parent / "site")
    assert bucket.open_project(repo.path, plugins="house_rules").plugins.answering("bucket_prompt") == ["house_rules"]
    for wrong in ("no_such_module", object()):
        with pytest.raises(bucket.BucketError, match="plugin"):
            bucket.open_project(repo.path, plugins=[wrong])
