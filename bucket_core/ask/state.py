"""What the journal keeps of an approved plan, which is also its report."""

from __future__ import annotations

from enum import StrEnum
from itertools import count
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from ..project.settings import read_text
from ..store.journal import Journal
from ..system.errors import BucketError
from .plan import Bucket, Plan

HaltKind = Literal["drift", "decision", "failure"]


class Rung(StrEnum):
    FULL = "full"
    SEQUENTIAL = "sequential"
    INLINE = "inline"


class Entry(BaseModel):
    """One bucket's line in the progress log."""

    done: Literal["yes", "partial", "no"] = "no"
    built: str = ""
    drift: str = ""
    verified: list[str] = []
    notes: list[tuple[str, str]] = []


class Stop(BaseModel):
    """A halt. The list of kinds is closed."""

    kind: HaltKind
    bucket: str
    question: str
    worktrees: list[str] = []


class Build(BaseModel):
    plan: Plan
    file: Path
    rung: Rung
    entries: dict[str, Entry] = {}
    answers: list[str] = []
    halt: Stop | None = None
    verdict: str = ""
    rejected: bool = False
    review: str = ""
    """All that the judge said of the whole."""
    follow_ups: list[str] = []
    repairs: list[Bucket] = []
    """One for each time that a person went on after the whole was rejected."""

    @property
    def with_repairs(self) -> Plan:
        return self.plan.with_more(self.repairs)

    def add_repair(self, answer: str) -> None:
        """The judge's objections and the person's answer reach its agent through `answers`."""
        earlier = [bucket.id for bucket in self.with_repairs.buckets]
        name = next(name for number in count(1) if (name := f"repair-{number}") not in earlier)
        done = ["What the judge held against the whole is put right, as far as the person agrees with it"]
        title = f"Make the whole of plan {self.plan.digest[:6]} serve the anchor"  # so that an edited plan gets its own
        self.repairs.append(Bucket(id=name, title=title, done=done, depends_on=earlier))
        objection = f"The judge rejected the whole:\n{self.review or self.verdict}"
        self.answers.append(f"{objection}\nThe answer: {answer or 'Put that right.'}")
        self.verdict, self.rejected = "", False

    def carry_over(self, earlier: Build) -> None:
        """From the build of the plan as it was before an edit."""
        ours = {self.plan.task_id(bucket.id) for bucket in self.plan.buckets}
        kept = [bucket.id for bucket in earlier.plan.buckets if earlier.plan.task_id(bucket.id) in ours]
        self.entries = {name: earlier.entries[name] for name in kept if name in earlier.entries}
        self.answers = earlier.answers if kept else []

    def entry(self, bucket_id: str) -> Entry:
        return self.entries.setdefault(bucket_id, Entry())

    def notes(self, tag: str) -> list[tuple[str, str]]:
        """Each bucket's notes of one kind, with the bucket's id."""
        found = [(name, text) for name, entry in self.entries.items() for kind, text in entry.notes if kind == tag]
        return list(dict.fromkeys(found))

    def all_follow_ups(self) -> list[str]:
        return list(dict.fromkeys([*(text for _, text in self.notes("FOLLOW-UP")), *self.follow_ups]))

    def save(self, journal: Journal) -> None:
        journal.note(f"ask:{self.plan.digest}", self.model_dump(mode="json"))
        journal.note("ask", self.plan.digest)

    @classmethod
    def approved(cls, journal: Journal, plan: Plan) -> Build | None:
        return cls._stored(journal, plan.digest)

    @classmethod
    def approved_last(cls, journal: Journal) -> Build | None:
        return cls._stored(journal, journal.recall("ask"))

    @classmethod
    def _stored(cls, journal: Journal, digest: str | None) -> Build | None:
        stored = journal.recall(f"ask:{digest}")
        return cls.model_validate(stored) if stored else None

    @classmethod
    def latest(cls, journal: Journal) -> Build:
        if not (build := cls.approved_last(journal)):
            raise BucketError('no plan has been approved here. Start with: bucket ask "your idea"')
        if build.file.is_file() and Plan.parse(read_text(build.file), str(build.file)).digest != build.plan.digest:
            raise BucketError(
                f"{build.file} has changed since it was approved. Approve it anew: bucket ask --plan FILE"
            )
        return build
