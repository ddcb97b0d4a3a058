"""The commit that lands a task, and finding it again."""

from __future__ import annotations

import shlex
from contextlib import nullcontext
from dataclasses import replace
from typing import NamedTuple

from ..git.committing import Borrow, HookRefusal
from ..git.objects import read_commit, with_file
from ..git.starts import Starts
from ..model.job import Assignment
from ..model.message import SPEC_TRAILER, TASK_TRAILER, Message, Style
from ..model.results import Landed
from ..model.task import DONE, Task, TaskUpdate
from ..rules import describing
from ..rules.messages import wrapped, written
from ..store.source import Source
from ..store.tasks import TaskWriter

MOST_READ = 200
"""Of a branch's commit messages."""


def already_landed(task: Task, source: Source) -> Landed | None:
    """Git is the truth: a task that has landed is not run again, unless its id now names a different spec."""
    landing = source.landings.of(task.id)
    if not landing or landing.lost or not source.landings.is_for(task, landing):
        return None
    reason = f"it had already landed as {landing.commit[:10]}; `bucket retry {shlex.quote(task.id)}` runs it again"
    return Landed(reason, landing.commit, closing_note(source.base.name, landing.commit))


def closing_note(base: str, commit: str = "") -> str:
    return f"Landed by Bucket on {base} as {commit[:10]}." if commit else f"Landed by Bucket on {base}."


def trailers_for(assignment: Assignment) -> tuple[str, ...]:
    named = f"{TASK_TRAILER}: {assignment.id}"
    return (named, f"{SPEC_TRAILER}: {assignment.state.attempt.spec}") if assignment.policy.names_spec else (named,)


class Made(NamedTuple):
    commit: str
    task_file: str | None
    """The one that it updates too."""
    code: str
    """Its tree without that update."""


class History:
    def __init__(self, writer: TaskWriter, starts: Starts, borrow: Borrow) -> None:
        self.writer, self.starts, self.borrow = writer, starts, borrow
        self.base, self.git, self.committer = starts.base, starts.git, writer.files.committer

    def landing(self, assignment: Assignment, parent: str, tree: str) -> Made:
        """`tree` is `parent` with the task's change."""
        task, tip = assignment.task, assignment.state.attempt.tip
        commits = self.starts.own_commits(task.id, parent, tip)[-MOST_READ:]
        own = [read_commit(self.git, commit).message for commit in commits]
        said = [describing.by_agent(task, assignment.paths, own), describing.of_task(task, assignment.paths, own)]
        trailers = trailers_for(assignment)
        texts = self.committer.texts(task, *(replace(m, trailers=(*m.trailers, *trailers)) for m in said if m))
        if self.base.config.history == "merge":
            self.show_to_pre_commit(parent, tree)
            return self._merge(assignment, parent, tree, texts)
        return self.commit(task, parent, tree, texts, TaskUpdate(DONE, closing_note(self.base.name)))

    def show_to_pre_commit(self, parent: str, tree: str) -> None:
        self.committer.show_to_pre_commit(parent, tree, self.borrow)

    def commit(self, task: Task, parent: str, tree: str, texts: list[str], update: TaskUpdate) -> Made:
        """One ordinary commit. It updates the task's file too, if the base has it and nobody is editing it."""
        path = task.path if task.path and self.git.resolve(f"{parent}:{task.path}") else None
        before = self.git.read(f"{tree}:{path}") if path and not self.base.has_edits_to(path) else None
        if path and before is not None and (after := self.writer.edited(task, before, update)) is not None:
            try:
                commit = self.committer.commit(
                    parent, with_file(self.git, tree, path, after), texts, borrow=self.borrow
                )
            except HookRefusal:
                pass  # it may be the task file that the hook dislikes
            else:
                unchanged = set(self.git.changed(tree, commit)) <= {path}
                return Made(commit, path, tree if unchanged else with_file(self.git, commit, path, before))
        commit = self.committer.commit(parent, tree, texts, borrow=self.borrow)
        return Made(commit, None, self.git.tree(commit))

    def _merge(self, assignment: Assignment, parent: str, tree: str, texts: list[str]) -> Made:
        task, tip, style = assignment.task, assignment.state.attempt.tip, self.committer.usual_style
        if not self.starts.is_clean(task.id, parent, tip):
            message = self.committer.text_of_step(task, "implement")
            tip = self.starts.transplanted(task.id, parent, tip, message) or tip
        if not style.template:
            usual = Message(
                f"Merge branch '{assignment.branch}'", wrapped(task.title), trailers=trailers_for(assignment)
            )
            texts = [self.committer.host.shown(written(usual, Style(), task)), *texts]
        commit = self.committer.commit(parent, tree, texts, merging=tip, borrow=self.borrow)
        return Made(commit, None, self.git.tree(commit))

    def advance(self, old: str, made: list[Made]) -> bool:
        """Move the base to the last of these, unless that is out of date. The caller holds the base's lock."""
        task_files = [commit.task_file for commit in made if commit.task_file]
        if self.committer.host.control.frozen or self.base.tip() != old or any(map(self.base.has_edits_to, task_files)):
            return False
        with self.writer.source.lock if task_files else nullcontext():  # git deletes a file before it rewrites it
            self.base.advance(old, made[-1].commit)
        return True
