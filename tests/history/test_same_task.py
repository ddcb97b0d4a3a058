"""Which task a landing belongs to, once its file has been renamed, deleted or stashed."""

import pytest

from bucket_core import BLOCKED, DONE
from bucket_core.testing.repo import SPEC
from tests.support.helpers import files_on, outcomes, revert, statuses


def rename(repo, old, new):
    repo.git("mv", f"tasks/{old}.md", f"tasks/{new}.md")
    repo.git("commit", "-qm", "Number the tasks")


@pytest.mark.parametrize("take_back", ["revert", "undo a", "undo 02-a"])
@pytest.mark.slow
def test_a_task_is_followed_when_its_file_is_renamed(repo, agent, take_back):
    repo.task("a")
    repo.commit()
    repo.loop()
    rename(repo, "a", "01-a")
    assert statuses(repo) == {"01-a": DONE}
    rename(repo, "01-a", "02-a")

    revert(repo) if take_back == "revert" else repo.bucket(*take_back.split())

    repo.task("b", depends_on="02-a")
    assert outcomes(repo.loop()) == {"02-a": "blocked", "b": "waiting"} and "a.txt" not in files_on(repo, "main")
    repo.bucket("retry", "02-a")
    assert outcomes(repo.loop()) == {"02-a": "merged", "b": "merged"}


def test_a_renamed_task_is_not_confused_with_one_that_takes_its_old_name(repo):
    repo.task("a")
    repo.commit()
    repo.loop()
    rename(repo, "a", "old")
    repo.task("a", SPEC.replace("Do it", "Do more"))
    repo.commit()
    repo.agent.on(implement="touch more")
    repo.loop()

    revert(repo)

    assert statuses(repo) == {"a": BLOCKED, "old": DONE}


@pytest.mark.parametrize("name", ["a", "again"])
def test_a_new_task_with_the_text_of_a_deleted_one_is_built(repo, agent, name):
    text = repo.task("a", SPEC + "- [ ] Git finds the two files alike.\n" * 20).read_text()
    repo.commit()
    agent.on(implement="echo x >>log")
    repo.loop()
    repo.git("rm", "-q", "tasks/a.md")
    if name == "a":
        repo.commit()
    repo.write(f"tasks/{name}.md", text)
    repo.commit()

    assert outcomes(repo.loop()) == {name: "merged"} and repo.read("log") == "x\nx\n"


def test_bucket_new_makes_a_new_task_though_git_never_saw_the_old_file(repo, agent):
    repo.write(".gitignore", "tasks/\n")
    repo.commit()
    agent.on(implement="echo x >>log")
    for _ in range(2):
        repo.bucket("new", "Update deps", "-c", "They are new")
        repo.loop()
        (repo.path / "tasks/update-deps.md").unlink()

    assert repo.read("log") == "x\nx\n"


def test_a_stash_of_the_spec_that_landed_does_not_build_the_older_one(repo, agent):
    repo.task("a")
    repo.commit()
    repo.task("a", SPEC.replace("Do it", "Do it better"))
    repo.loop()
    repo.git("stash", "-q")

    repo.loop()

    assert (statuses(repo), agent.roles()) == ({"a": DONE}, ["implement", "review"])
