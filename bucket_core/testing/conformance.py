"""What every work source must do, as tests to inherit."""

from __future__ import annotations

import pytest

from ..model.task import READY
from ..project.blame import Returns
from ..store.source import Source
from .repo import Repo

AWKWARD = "Quote \"this\" and 'that': $(touch pwned) `id` {{ x }} é"


class SourceConformance:
    """Subclass it with a name that starts with `Test`, and implement `add` and `break_source`."""

    def add(self, repo: Repo, title: str, criterion: str, depends_on: list[str]) -> str:
        """Configure the source if need be, store a ready task with this acceptance criterion, and return its id."""
        raise NotImplementedError

    def break_source(self, repo: Repo) -> None:
        """Make the source unreadable."""
        raise NotImplementedError

    @pytest.fixture
    def ids(self, repo: Repo) -> list[str]:
        first = self.add(repo, AWKWARD, "The first works", [])
        return [first, self.add(repo, "Second", "The second works", [first])]

    def test_lists_ready_tasks_with_their_dependencies(self, repo: Repo, ids: list[str]) -> None:
        tasks = Source(repo.project()).read().tasks
        assert [(tasks[name].status, tasks[name].depends_on) for name in ids] == [(READY, []), (READY, ids[:1])]
        assert tasks[ids[0]].title == AWKWARD

    def test_view_has_the_body(self, repo: Repo, ids: list[str]) -> None:
        task = Source(repo.project()).view(ids[1])
        assert task and task.id == ids[1] and "The second works" in task.body

    def test_closing_twice_closes_only_that_task(self, repo: Repo, ids: list[str]) -> None:
        source = Source(project := repo.project())
        task = source.find(ids[0])
        for _ in range(2):
            assert project.ask("source", "bucket_close_task", Returns(bool), task=task, note=AWKWARD) is True
        assert [name for name, task in Source(repo.project()).read().tasks.items() if not task.closed] == ids[1:]
        assert not (repo.path / "pwned").exists()

    def test_the_loop_lands_tasks_in_order_and_once(self, repo: Repo, ids: list[str]) -> None:
        repo.commit()
        repo.loop()
        repo.loop()
        assert repo.landed() == ids
        assert repo.agent.roles() == ["implement", "review"] * 2

    def test_a_blocked_task_stays_blocked_until_it_is_retried(self, repo: Repo, ids: list[str]) -> None:
        repo.agent.replies(implement="BLOCKED: Which one?")
        repo.loop(code=1)
        assert repo.status_of(ids[0]) == "in-progress/blocked"
        repo.bucket("retry", ids[0])
        assert repo.status_of(ids[0]) == READY

    def test_a_failing_source_is_an_error_not_an_empty_backlog(self, repo: Repo, ids: list[str]) -> None:
        self.break_source(repo)
        assert repo.bucket("list", code=2).stderr.startswith("error: ")
