"""A plan: the intent anchor and the buckets. Its file is TOML."""

from __future__ import annotations

from functools import cached_property
from hashlib import sha256
from typing import Annotated, Self

import tomli_w
from pydantic import BaseModel, ConfigDict, Field, model_validator

from ..model.config import Lines, validated
from ..model.task import Task
from ..project.settings import parse_toml
from ..rules.graph import cycles, waves
from ..system.text import one_line

Text = Annotated[str, Field(pattern=r"\S")]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Anchor(Part):
    goal: Text
    decision: Text
    success: Text


class Bucket(Part):
    id: str = Field(pattern=r"^\w[\w.-]{0,39}$")
    title: Text
    done: Lines = Field(min_length=1)
    depends_on: Lines = []
    prover: bool = False


class Plan(Part):
    anchor: Anchor
    buckets: list[Bucket]
    interview: list[tuple[str, str]] = []
    """The questions and answers behind it, which let agents settle choices without asking."""

    @model_validator(mode="after")
    def _sound(self) -> Self:
        ids = [bucket.id for bucket in self.buckets]
        provers = [bucket for bucket in self.buckets if bucket.prover]
        if not 3 <= len(ids) <= 7:
            raise ValueError(f"a plan has 3 to 7 buckets, and this one has {len(ids)}")
        if len({name.casefold() for name in ids}) < len(ids):
            raise ValueError("two buckets have the same id")
        if len(provers) != 1:
            raise ValueError(f"exactly one bucket must have prover = true, and {len(provers)} do")
        for bucket in self.buckets:
            if unknown := [name for name in bucket.depends_on if name not in ids]:
                raise ValueError(f"bucket `{bucket.id}` depends on the unknown bucket `{unknown[0]}`")
            if not all(criterion.strip() for criterion in bucket.done):
                raise ValueError(f"bucket `{bucket.id}` has an empty done criterion")
        if loops := cycles({bucket.id: bucket.depends_on for bucket in self.buckets}):
            raise ValueError(f"dependency cycle among {', '.join(loops[0])}")
        if provers[0].depends_on:
            raise ValueError(f"the prover `{provers[0].id}` is built first, so it cannot depend on anything")
        return self

    @classmethod
    def parse(cls, text: str, where: str) -> Plan:
        return validated(cls, parse_toml(text, where), where)

    def toml(self) -> str:
        parts = [tomli_w.dumps({"interview": self.interview})] if self.interview else []
        parts.append(tomli_w.dumps({"anchor": self.anchor.model_dump()}))
        return "\n".join([*parts, *(f"[[buckets]]\n{tomli_w.dumps(bucket.model_dump())}" for bucket in self.buckets)])

    @cached_property
    def digest(self) -> str:
        """What an approval is tied to. Comments and layout do not count."""
        return sha256(self.model_dump_json().encode()).hexdigest()

    def with_more(self, buckets: list[Bucket]) -> Plan:
        """Beyond the number that a plan may be approved with."""
        return Plan.model_construct(anchor=self.anchor, buckets=[*self.buckets, *buckets], interview=self.interview)

    def needs(self, bucket: Bucket) -> list[str]:
        prover = next(other.id for other in self.buckets if other.prover)
        return [] if bucket.prover else list(dict.fromkeys([prover, *bucket.depends_on]))

    @cached_property
    def waves(self) -> list[list[Bucket]]:
        """The prover alone, then the others as early as their dependencies allow."""
        by_id = {bucket.id: bucket for bucket in self.buckets}
        return [[by_id[name] for name in wave] for wave in waves({b.id: self.needs(b) for b in self.buckets})]

    def task_id(self, bucket_id: str) -> str:
        """It depends on the anchor and this bucket alone, so an edit to the plan keeps what has landed."""
        bucket = next(bucket for bucket in self.buckets if bucket.id == bucket_id)
        content = f"{self.anchor.model_dump_json()} {bucket.model_dump_json(include={'title', 'done'})}"
        return f"ask-{sha256(content.encode()).hexdigest()[:6]}-{bucket_id}"

    def task(self, bucket: Bucket) -> Task:
        criteria = "".join(f"- [ ] {criterion}\n" for criterion in bucket.done)
        return Task(
            id=self.task_id(bucket.id),
            title=one_line(bucket.title),
            body=f"## Goal\n\n{bucket.title}\n\n## Acceptance criteria\n\n{criteria}",
            depends_on=[self.task_id(name) for name in self.needs(bucket)],
        )

    def place(self, bucket: Bucket) -> str:
        """Where a bucket stands in the plan, for its agent."""
        lines = [
            f"- wave {number}: {other.title}{' (this bucket)' if other is bucket else ''}"
            for number, wave in enumerate(self.waves)
            for other in wave
        ]
        answers = [f"- {question} {answer}" for question, answer in self.interview if answer]
        told = ["", "What the person said:", *answers] if answers else []
        return "\n".join(["The plan, of which earlier waves are built already:", *lines, *told, ""])
