"""The merge queue: merge what is waiting, verify the result, and only then move the base."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from ..git.base import Refused
from ..git.committing import HookRefusal
from ..git.merges import difference, trial_merge
from ..model import results
from ..model.job import Assignment
from ..model.results import Result
from ..project.blame import may_pass
from ..pulls.stack import Stacks
from ..system.errors import BucketError, Halt
from ..system.git import GitError, Merged
from ..system.text import one_line
from ..verify.commands import Verification
from ..verify.verifier import Verifier
from .checks import ChangeChecker
from .gate import Gate
from .history import History, Made, closing_note

TRIES = 5
"""How often a landing starts over because the base moved or a task changed."""

Batch = Sequence[Assignment]
Answer = tuple[Assignment, Result]


@dataclass
class Chain:
    """One commit per task, each on top of the last."""

    start: str
    merged: list[Assignment] = field(default_factory=list)
    commits: list[Made] = field(default_factory=list)
    dropped: list[Answer] = field(default_factory=list)

    @property
    def tip(self) -> str:
        return self.commits[-1].commit if self.commits else self.start


class MergeQueue:
    def __init__(
        self, gate: Gate, checker: ChangeChecker, verifier: Verifier, history: History, stacks: Stacks
    ) -> None:
        self.gate, self.checker, self.verifier, self.history, self.stacks = gate, checker, verifier, history, stacks
        self.host, self.base, self.git = verifier.host, verifier.base, verifier.host.git

    def land(self, batch: Batch, whole: bool = False) -> Iterator[Answer]:
        """One result for each task. With `whole`, either all of them land or none does."""
        with self.verifier.lock:
            for _ in range(TRIES):
                if self.host.control.frozen:
                    break
                chain = self._merge(self.base.tip(), batch)
                if whole and chain.dropped:
                    yield from self._blame_one(batch, *chain.dropped[0])
                    return
                answers = self._verify_and_advance(chain, whole) if chain.merged else []
                if answers is None:
                    continue
                yield from answers
                # After the others, so that a conflict is resolved against a base that has them.
                for assignment, result in chain.dropped:
                    is_pull = isinstance(result, results.NeedsPerson)
                    yield assignment, self._verify_pull_request(assignment, result) if is_pull else result
                return
        why = "the run stopped first" if self.host.control.frozen else f"{self.base.name} kept moving"
        yield from _all(batch, results.Delayed(f"it is ready to land, but {why}"))

    def _verify_and_advance(self, chain: Chain, whole: bool) -> Iterable[Answer] | None:
        """`None` means that the chain is out of date."""
        batch = chain.merged
        verification = self.verifier.verify_merge(chain.tip, batch, to_blame=whole or len(batch) == 1)
        if verification.failure and (whole or len(batch) == 1):
            return self._blame_one(batch, batch[-1], _red(verification))
        if verification.failure:
            return self._in_halves(batch)
        current = self._on_newest_base(chain)
        try:
            if not current or not self._advance(current):
                return None
        except Refused as why:
            self.host.check_disk()
            if whole or len(batch) == 1:
                return _all(batch, results.Delayed(f"it is verified and ready to land, but {why}"))
            return self._in_halves(batch)
        self.verifier.accept(current.tip, verification)
        return [(a, self._landed(a, made.commit, verification)) for a, made in zip(batch, current.commits, strict=True)]

    def _on_newest_base(self, verified: Chain) -> Chain | None:
        """The verify still counts if the base has moved in task files alone, and the merges come out the same."""
        tip = self.base.tip()
        if tip == verified.start:
            return verified
        if not self.verifier.same_code(verified.start, tip):
            return None
        chain = self._merge(tip, verified.merged)
        return chain if not chain.dropped and self.verifier.same_code(verified.tip, chain.tip) else None

    def _advance(self, chain: Chain) -> bool:
        """The source may be slow, so it is read before the lock is taken. Only local files are compared under it."""
        before = [self.gate.glance(assignment) for assignment in chain.merged]
        if any(self._obstacle(assignment) for assignment in chain.merged):
            return False
        with self.base.writing():
            if before != [self.gate.glance(assignment) for assignment in chain.merged]:
                return False
            return self.history.advance(chain.start, chain.commits)

    def _landed(self, assignment: Assignment, commit: str, verification: Verification) -> Result:
        reason = f"landed on {self.base.name} as {commit[:10]}"
        note, tip = closing_note(self.base.name, commit), assignment.state.attempt.tip
        return results.Landed(reason, commit, note, _passed(assignment, verification), tip=tip)

    def _in_halves(self, batch: Batch) -> Iterator[Answer]:
        yield from self.land(batch[: len(batch) // 2])
        yield from self.land(batch[len(batch) // 2 :])

    def _blame_one(self, batch: Batch, culprit: Assignment, result: Result) -> Iterator[Answer]:
        """The others wait, and the culprit is put right against the work that lands before it."""
        before = [assignment.state.attempt.tip for assignment in batch[: batch.index(culprit)]]
        if before and isinstance(result, results.Red | results.Conflict):
            result = replace(result, link=self.git.combine(*before) or "")
        for assignment in batch:
            yield assignment, result if assignment is culprit else results.Deferred()

    def _obstacle(self, assignment: Assignment) -> Result | None:
        try:
            return self.gate.obstacle(assignment)
        except BucketError as error:
            return self._result_of(error, assignment)

    def _result_of(self, error: BucketError, assignment: Assignment) -> Result:
        """A fault that concerns one task holds back only that task."""
        if isinstance(error, HookRefusal):
            return results.Red(f"as one commit on the newest work, {error}")
        if isinstance(error, GitError):
            self.host.check_disk()
            return results.Broken(f"{error}\nIts work is on {assignment.branch}.")
        if isinstance(error, Refused):
            return results.Delayed(str(error))
        if may_pass(error):
            return results.Unavailable(str(error))
        raise error

    def _merge(self, start: str, batch: Batch) -> Chain:
        chain = Chain(start)
        for assignment in batch:
            try:
                merged = self.gate.obstacle(assignment) or self._merge_one(chain.tip, assignment)
            except BucketError as error:
                merged = self._result_of(error, assignment)
            if isinstance(merged, Result):
                chain.dropped.append((assignment, merged))
            else:
                chain.merged.append(assignment)
                chain.commits.append(merged)
        return chain

    def _with_change(self, assignment: Assignment, onto: str) -> Merged:
        return self.stacks.starts.merged(assignment.id, onto, assignment.state.attempt.tip)

    def _merge_one(self, parent: str, assignment: Assignment) -> Made | Result:
        tree, conflicts = self._with_change(assignment, parent)
        if conflicts:
            return _conflict(conflicts)
        paths = self.git.changed(parent, tree)
        if not paths:
            return results.Failed(f"it changes nothing once merged: {self.base.name} has all of it already")
        if rider := self.gate.rider(assignment, parent, tree):
            return rider
        if not set(paths) <= set(assignment.paths):  # as when the base has renamed a file that it edits
            return self._check(assignment, parent, tree)
        made = self.history.landing(assignment, parent, tree)
        if made.code != tree:
            objections = self._check(assignment, parent, made.code).objections
            known = assignment.state.attempt.objections
            if reasons := [o.reason for o in objections if o.action != "note" and o not in known]:
                raise Halt(f"a commit hook changed the work of {assignment.branch}, and now {'; '.join(reasons)}")
        return made

    def _check(self, assignment: Assignment, parent: str, tree: str) -> results.Checked:
        commit = trial_merge(self.git, tree, parent)
        return self.checker.check(assignment, *difference(self.git, parent, commit), parent, commit)

    def _verify_pull_request(self, assignment: Assignment, result: Result) -> Result:
        """What is verified is what a person would get by merging it now."""
        assert isinstance(result, results.NeedsPerson)
        base = self.base.tip()
        try:
            onto = self.stacks.foundation(assignment.task, base)
        except Refused as why:
            return results.Delayed(str(why))
        tree, conflicts = self._with_change(assignment, onto)
        if conflicts:
            return _conflict(conflicts)
        try:
            self.history.show_to_pre_commit(onto, tree)
        except HookRefusal as refusal:
            return self._result_of(refusal, assignment)
        verification = self.verifier.verify_merge(trial_merge(self.git, tree, onto), [assignment])
        if verification.failure:
            return _red(verification)
        obstacle = self._obstacle(assignment)
        if obstacle and not isinstance(obstacle, results.NeedsPerson):
            return obstacle
        return replace(result, passed=_passed(assignment, verification), base=base)


def _all(batch: Batch, result: Result) -> list[Answer]:
    return [(assignment, result) for assignment in batch]


def _passed(assignment: Assignment, verification: Verification) -> tuple[str, ...]:
    """Not the commands that were run for the others of its batch."""
    return tuple(line for check, line in verification.passed.items() if assignment.detect or check in assignment.checks)


def _conflict(paths: list[str]) -> Result:
    return results.Conflict(f"it conflicts with newer work in {one_line(', '.join(paths))}")


def _red(verification: Verification) -> Result:
    kind = results.Rewritten if verification.rewritten else results.Red
    return kind(f"verify fails on a clean checkout of it merged with the newest work: {verification.failure}")
