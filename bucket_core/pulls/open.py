"""Describing a pull request, and publishing it on the forge."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from textwrap import indent

from ..git.pool import Pool
from ..git.shelf import task_ref
from ..model.change import UNPROVEN
from ..model.forge import Proposal
from ..model.job import Assignment
from ..model.results import Proposed
from ..model.state import PullRequest, TaskState
from ..model.task import Task
from ..project.blame import Returns
from ..rules.readiness import CRITERIA, GOAL
from ..rules.spec import NOTE, Spec
from ..store.runs import Runs
from ..system.errors import BucketError, Halt
from ..system.text import fenced, money, one_line
from .stack import Stacks, public_name
from .stale import tips_in

LONGEST_DESCRIPTION = 60_000
"""GitHub refuses a body of more than 65,536 characters."""


def _flag(text: str) -> str:
    reason, _, detail = text.partition("\n")
    return f"- {one_line(reason, 1000)}" + (f"\n\n{indent(fenced(detail[:8000], 'diff'), '  ')}\n" if detail else "")


def describe(task: Task, state: TaskState, cost: str) -> str:
    spec, attempt = Spec(task.body), state.attempt
    goal, criteria = spec.find(*GOAL), spec.find(*CRITERIA)
    notes = NOTE.findall(task.body)
    if not notes and state.auto_defined:
        notes = ["> AUTO-DEFINED: an agent wrote part of this task's spec. Check the spec as well as the code."]
    verified = "\n".join(f"- passed: `{line}`" for line in attempt.passed) or "No verify commands are set."
    flags = "\n".join(_flag(flag["text"]) for flag in state.flags if flag["kind"] != UNPROVEN)
    found = [*attempt.review.criteria, *attempt.review.remarks] if attempt.review else []
    parts = [
        *notes,
        f"Task `{task.id}`. This is a pull request because {state.reason}.",
        f"Merge first: {', '.join(attempt.stacked_on)}." if attempt.stacked_on else "",
        f"## Goal\n\n{(goal.text if goal else spec.opening)[:20_000]}",
        f"## Acceptance criteria\n\n{criteria.text[:20_000]}" if criteria else "",
        f"## Verified by Bucket\n\n{verified}",
        f"## Proof\n\n{attempt.proof.kind.capitalize()}: {attempt.proof.reason}." if attempt.proof else "",
        f"## Flags\n\n{flags}" if flags else "",
        f"## Review\n\nVerdict: {attempt.verdict or 'not reviewed'}",
        "\n".join(f"- {one_line(str(entry), 400)}" for entry in found[:40]),
        f"## The agent's own account\n\n{attempt.summary}" if attempt.summary else "",
        f"## Cost\n\n{cost}",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


class Proposer:
    def __init__(self, stacks: Stacks, pool: Pool, runs: Runs) -> None:
        self.stacks, self.pool, self.host, self.runs = stacks, pool, pool.host, runs
        self.base, self.git = stacks.base, pool.host.git

    def propose(self, assignment: Assignment) -> Proposed:
        task, state, attempt = assignment.task, assignment.state, assignment.state.attempt
        tip = self.stacks.tidied(task, attempt.tip) or attempt.tip
        self.stacks.hold(task.id, tip)
        self.git.set_ref(task_ref("pin", task.id), tip)  # outlives a deleted branch
        description = describe(task, state, money(*self.runs.cost_of(task.id)))
        pull = PullRequest(
            branch=assignment.branch,
            base=self.base.name,
            tip=tip,
            onto=self.stacks.starts.fork(task.id, self.base.tip(), tip),
            title=one_line(self.host.shown(task.title or task.id)),
            description=self.host.shown(description)[:LONGEST_DESCRIPTION],
            why=self.host.shown(state.reason),
            stacked_on=attempt.stacked_on,
            url=state.pull.url if state.pull else "",
            verdict=attempt.verdict,
            summary=attempt.summary,
            tried_on=attempt.passed_on,
        )
        pull = replace(pull, tried_with=tips_in(self.git, pull, self.stacks.among(pull.stacked_on)))
        return Proposed(self.published(task, pull) if "forge" in self.host.project.seats else pull)

    def published(self, task: Task, pull: PullRequest) -> PullRequest:
        """Push and open it if that is safe. Otherwise it stays local, and its `note` says why."""
        try:
            self._refuse_unless_safe(task, pull)
            url = self._send(task.id, pull)
        except Halt:
            raise
        except BucketError as error:
            why = self.host.shown(str(error))
            return replace(pull, note=f"not pushed: {why}\nThen: bucket pr publish {shlex.quote(task.id)}")
        return replace(pull, url=url, note="")

    def described_again(self, task_id: str, pull: PullRequest) -> str:
        """For one whose tip is on the forge already. Returns why that failed, if it did."""
        try:
            self._send(task_id, pull)
        except Halt:
            raise
        except BucketError as error:
            return str(error)
        return ""

    def _send(self, task_id: str, pull: PullRequest) -> str:
        below = self.stacks.among(pull.stacked_on)
        target = next((public_name(name, other.branch) for name, other in below.items()), self.base.name)
        with self._place_to_push_from() as checkout:
            name, tip = public_name(task_id, pull.branch), self.stacks.tip_of(pull)
            proposal = Proposal(name, tip, target, pull.title, pull.text, checkout)
            return str(self.host.project.ask("forge", "bucket_publish_pull", Returns(str), proposal=proposal))

    @contextmanager
    def _place_to_push_from(self) -> Iterator[Path]:
        """The hook runs with the user's credentials, so it gets the base's code and nothing that a sandbox has left."""
        if not self.git.has_hook(self.host.git_dir, ["pre-push"]):
            yield self.host.config.root
            return
        with self.pool.for_hooks(self.base.tip(), untouched=self.host.project.confined) as worktree:
            yield worktree.path

    def _refuse_unless_safe(self, task: Task, pull: PullRequest) -> None:
        base, tip = self.base.name, self.stacks.tip_of(pull)
        if not (published := self.stacks.published(base)):
            raise BucketError(f"the remote is not known to have `{base}`. Push or fetch it.")
        if not self.git.contains(published, self.git("merge-base", tip, self.base.tip())):
            raise BucketError(f"it holds unpushed commits of your local `{base}`. Push `{base}` first.")
        if local := [name for name, other in self.stacks.among(pull.stacked_on).items() if not other.url or other.note]:
            raise BucketError(f"it stacks on {', '.join(local)}, which must be published first.")
        if not self.stacks.starts.is_clean(task.id, self.stacks.foundation(task, self.base.tip()), tip):
            raise BucketError(f"it holds commits that `{base}` has dropped. `bucket loop` takes them out.")
