"""Finding the plan in an agent's reply."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from ..attempt.replies.forms import documents_in
from ..model.agent import AgentResult
from ..model.config import validated
from ..system.errors import BucketError
from .plan import Plan

WHERE = "the plan"
TABLE = re.compile(r"^[ \t]*\[{1,2}(?:anchor|buckets)\]", re.M)
TOML_LINE = re.compile(r"^[ \t]*(?:[\[\]\"']|\w+\s*=).*", re.M)


@dataclass(frozen=True)
class AnchorForm:
    goal: str
    decision: Annotated[str, "What someone will decide or do differently."]
    success: Annotated[str, "How to tell that it worked."]


@dataclass(frozen=True)
class PlannedBucket:
    id: Annotated[str, "Short, such as b1."]
    title: str
    done: Annotated[tuple[str, ...], "Criteria that can be checked."]
    depends_on: tuple[str, ...]
    prover: bool


@dataclass(frozen=True)
class PlanForm:
    anchor: AnchorForm
    buckets: tuple[PlannedBucket, ...]


def read_plan(result: AgentResult) -> Plan:
    """Of several plans, the last counts."""
    if result.data is not None:
        return validated(Plan, result.data, WHERE)
    whole, *blocks = documents_in(result.text)
    for document in [*blocks, whole]:
        with suppress(ValueError, RecursionError):
            if isinstance(data := json.loads(document), dict) and "anchor" in data:
                return validated(Plan, data, WHERE)
    parts: list[str] = []
    for block in filter(TABLE.search, blocks):  # the anchor and the buckets may have a fence each
        parts.insert(0, block)
        if "[anchor]" in block:
            break
    if not parts and not (start := TABLE.search(whole)):
        raise BucketError(f"{WHERE}: the reply has no TOML with an `[anchor]` table")
    if not parts:
        assert start
        parts = [whole[start.start() : list(TOML_LINE.finditer(whole))[-1].end()]]
    return Plan.parse("\n".join(parts), WHERE)
