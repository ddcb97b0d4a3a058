"""What a reviewer found."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Literal


@dataclass(frozen=True)
class Criterion:
    criterion: str
    met: bool
    evidence: Annotated[str, "How you know: what you ran or read."] = ""

    def __str__(self) -> str:
        return f"{'Met' if self.met else 'Not met'}: {self.criterion}" + (
            f" - {self.evidence}" if self.evidence else ""
        )


@dataclass(frozen=True)
class Remark:
    severity: Annotated[Literal["blocker", "nit"], "A blocker must be fixed before the work lands. A nit need not be."]
    text: Annotated[str, "What is wrong, and where."]

    def __str__(self) -> str:
        return f"{self.severity.capitalize()}: {self.text}"


@dataclass(frozen=True)
class Review:
    approved: bool | None = None
    """`None` if it gave no clear verdict."""
    reason: str = ""
    """For the verdict, or why there is none."""
    criteria: tuple[Criterion, ...] = ()
    remarks: tuple[Remark, ...] = ()
    text: str = ""
    """All of it."""
