import random

import pytest

from bucket_core import Task
from bucket_core.model.state import TaskState
from bucket_core.rules import delivery
from bucket_core.rules.graph import Backlog
from bucket_core.rules.plan import Planner

STATUSES = ["open/ready"] * 6 + ["closed/done", "closed/superseded", "planning/draft", "in-progress/review", ""]
LEVELS = ["supervised"] * 4 + ["autonomous/pr", "human-only"]


@pytest.mark.parametrize("seed", range(5))
def test_a_task_starts_only_when_it_may_and_the_forecast_is_what_happens(seed):
    rng = random.Random(seed)
    for _ in range(60):
        names = [f"t{number}" for number in range(rng.randint(1, 14))]
        needs = {name: rng.sample([*names, "missing"], rng.choice([0, 0, 1, 1, 2])) for name in names}
        tasks = [
            Task(id=n, status=rng.choice(STATUSES), autonomy=rng.choice(LEVELS), depends_on=needs[n]) for n in names
        ]
        planner, started = Planner(backlog := Backlog(tasks), stackable=names), set()
        waves, holds = planner.forecast()
        assert {task.id for wave in waves for task in wave} | set(holds) == {t.id for t in tasks if not t.closed}
        while ready := planner.ready():
            task = rng.choice(ready)
            pull = task.autonomy == "autonomous/pr"
            assert task.autonomy != "human-only" and task.status == "open/ready"
            for need in map(backlog.tasks.get, task.depends_on):
                assert need.closed or (pull and need.status == "in-progress/review")
            started.add(task.id)
            backlog.tasks[task.id] = task.model_copy(update={"status": "in-progress/review" if pull else "closed/done"})
        assert started == {task.id for wave in waves for task in wave}


def test_priority_comes_first_and_then_the_longest_chain():
    tasks = [Task(id="lone"), Task(id="head"), Task(id="low", priority="low"), Task(id="urgent", priority="P1")]
    tasks += [Task(id="mid", depends_on=["head"]), Task(id="end", depends_on=["mid", "low"])]
    assert [task.id for task in Planner(Backlog(tasks)).ready()] == ["urgent", "head", "lone", "low"]


def test_a_chain_of_ten_thousand_needs_no_recursion():
    tasks = [Task(id=f"t{number}", depends_on=[f"t{number - 1}"] * bool(number)) for number in range(10_000)]
    assert len(Planner(Backlog(tasks)).forecast()[0]) == 10_000


@pytest.mark.parametrize("level", ["autonomous/merge", "autonomous/release", "yolo"])
def test_other_autonomy_levels_are_errors(level):
    with pytest.raises(ValueError, match="reserved" if "/" in level else "not an autonomy level"):
        Task(id="a", autonomy=level)


@pytest.mark.parametrize("autonomy", ["Supervised", None, "AUTONOMOUS/PR", "human-only"])
@pytest.mark.parametrize("body", ["Text.", "> AUTO-DEFINED: x", "Mentions the AUTO-DEFINED: note."])
@pytest.mark.parametrize("deliver", ["merge", "pr"])
def test_only_a_spec_that_a_person_wrote_may_be_merged(autonomy, body, deliver):
    task = Task(id="a", autonomy=autonomy, body=body)
    merges = delivery.decide(task, TaskState(), deliver).route is delivery.Route.MERGE
    assert merges == (autonomy in ("Supervised", None) and not body.startswith(">") and deliver == "merge")
