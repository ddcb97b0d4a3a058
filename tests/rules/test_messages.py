import random

import pytest

from bucket_core import Task
from bucket_core.git.landing_log import landed_by
from bucket_core.model.message import Message, Style
from bucket_core.rules.describing import by_agent, of_task
from bucket_core.rules.messages import alternatives, style_of, written

CONVENTIONAL = Style(conventional=True, capitalised=False)
TASK = Task(id="csv", title="Add CSV export", body="## Goal\n\nAccountants need it.\n")


@pytest.mark.parametrize(
    ("subjects", "style"),
    [
        ([], Style()),
        (["Add a", "Fix b", "feat: c"], Style()),
        (["add a", "fix b"], Style(capitalised=False)),
        (["feat: add a", "fix(api)!: drop b", "Start"], CONVENTIONAL),
        (["feat: Add a", "fix: Drop b"], Style(conventional=True)),
        (["Start", "chore(tasks): close a", "chore: implement: A", "chore: fix: A"], Style()),
    ],
)
def test_the_style_is_that_of_most_commits(subjects, style):
    assert style_of(subjects, None) == style


@pytest.mark.parametrize(
    ("fields", "paths", "own", "subject"),
    [
        ({}, ["a.py"], [], "feat: add CSV export"),
        ({"title": "Fix rounding."}, ["a.py"], [], "fix: fix rounding"),
        ({"title": "Login crashes on empty names"}, ["a.py"], [], "fix: login crashes on empty names"),
        ({"title": "Add a bug tracker"}, ["a.py"], [], "feat: add a bug tracker"),
        ({"title": "Rename Order"}, ["a.py"], [], "refactor: rename Order"),
        ({"title": "CSV quoting", "extra": {"labels": ["ui", "Bug"]}}, ["a.py"], [], "fix: CSV quoting"),
        ({"title": "perf(db): cache it"}, ["a.py"], [], "perf(db): cache it"),
        ({}, ["README.md", "docs/a.txt"], [], "docs: add CSV export"),
        ({}, ["tests/test_a.py"], [], "test: add CSV export"),
        ({}, [".github/workflows/ci.yml"], [], "ci: add CSV export"),
        ({}, ["a.py"], ["test: cover it", "perf: stream it", "fix: a slip"], "perf: add CSV export"),
    ],
)
def test_the_type_fits_the_change(fields, paths, own, subject):
    task = TASK.model_copy(update=fields)
    assert written(of_task(task, paths, own), CONVENTIONAL, task).split("\n")[0] == subject


@pytest.mark.parametrize(
    "own",
    [
        ["wip"],
        ["WIP: half of the export"],
        ["Update files"],
        ["Implement task csv"],
        ["fixup! Add the header"],
        ["Add the header " + "very " * 20],
        ["Add a failing test", "Add the header"],
        ["Add the header\n\nBucket-Step: implement\n"],
    ],
)
def test_an_agents_message_that_does_not_say_what_changed_is_not_taken(own):
    assert by_agent(TASK, [], own) is None


def test_an_agents_message_is_put_into_the_repositorys_style():
    own = ["fix(csv): quote every field\n", "Format\n\nBucket-Step: verify\n"]
    assert written(by_agent(TASK, [], own), Style(), TASK) == "Quote every field\n\nAccountants need it.\n"
    assert written(by_agent(TASK, [], own), CONVENTIONAL, TASK).startswith("fix(csv): quote every field\n")


def test_whatever_the_text_a_message_names_one_task_and_has_a_short_subject():
    rng = random.Random(1)
    words = ["word", "Bucket-Task: b", "\n", "\n\n", "    ", "{{ 1/0 }}", "\x1b[31m", "#", "é" * 90, "Refs: 1", "\r"]
    for _ in range(500):
        task = Task(id="a", title=" ".join(rng.choices(words, k=9)), body=" ".join(rng.choices(words, k=30)))
        said = of_task(task)
        message = Message(said.summary, rng.choice([said.body, task.body]), said.kind, ("Bucket-Task: a",))
        text = written(message, rng.choice([*alternatives(Style()), Style("{{ summary }}\n\n{{ body }}")]), task)
        assert landed_by(text) == ["a"] and text.endswith("\nBucket-Task: a\n")
        assert 0 < len(text.split("\n")[0]) <= 72 and "\x1b" not in text


def test_a_long_title_is_cut_at_a_break_and_a_goal_that_repeats_it_gives_way_to_the_criteria():
    title = "Let the invoice page show orders with many line items without cutting off the totals"
    task = Task(id="a", title=title, body=f"## Goal\n\n{title}\n\n## Acceptance criteria\n\n- [ ] It fits.\n")

    subject, _, body = written(of_task(task), Style(), task).partition("\n\n")

    assert subject == "Let the invoice page show orders with many line items"
    assert " ".join(body.split()) == f"{title}. It was to meet these criteria: - It fits."
