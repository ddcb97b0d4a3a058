"""Tasks, as every work source describes them."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, field_validator

from ..system.errors import suggest

READY = "open/ready"
DRAFT = "planning/draft"
PARKED = "planning/needs-definition"
OFF_BASE = "planning/off-base"
"""Never written. The checkout and the base disagree about the task, so it is held back."""
REVIEW = "in-progress/review"
BLOCKED = "in-progress/blocked"
DONE = "closed/done"

HUMAN_ONLY = "human-only"
SUPERVISED = "supervised"
AUTONOMOUS = "autonomous/pr"
AUTONOMY = (HUMAN_ONLY, SUPERVISED, AUTONOMOUS)

TICKED = re.compile(r"(?<=[-*+.)] )\[[xX]\](?= )")
PRIORITIES = {"critical": 0, "urgent": 0, "high": 1, "medium": 2, "normal": 2, "": 2, "low": 3}
ANSWERS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0", ""), False)


def bucket_in(task_id: str) -> str | None:
    """If the task is a bucket of `ask`, its id in the plan."""
    found = re.fullmatch(r"ask-[0-9a-f]{6}-(.+)", task_id)
    return found[1] if found else None


class Task(BaseModel):
    """One piece of work. Only `id` is required; a listing may leave `body` empty."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True)

    id: str
    title: str = ""
    body: str = ""
    status: str = READY
    autonomy: str = SUPERVISED
    depends_on: list[str] = Field(default_factory=list)
    priority: int = 2
    """Lower runs first. Also takes `high`, `medium`, `low` and `P0` to `P9`."""
    parent: str | None = None
    aliases: list[str] = Field(default_factory=list)
    """Other names by which `depends_on` may refer to this task."""
    executor: str | None = None
    verify: list[str] = Field(default_factory=list)
    """Shell lines that must pass for this task to land. Never fill it from text that an agent or a stranger wrote."""
    changes_tests: bool | list[str] = False
    """A person's leave to change what tests demand: all of them, or those in the files that these globs name."""
    reason: str = ""
    """Why it is parked or blocked."""
    path: str | None = None
    """Its own file, relative to the checkout. Bucket commits changes to it, and drops an agent's."""
    extra: dict[str, Any] = Field(default_factory=dict)
    """The keys that Bucket does not know, for plugins. A listing may leave them out, like the body."""

    @field_validator("id")
    @classmethod
    def _one_line(cls, value: str) -> str:
        if not value.strip() or not value.isprintable():
            raise ValueError("an id must be one line of text")
        return value.strip()

    @field_validator("status", mode="before")
    @classmethod
    def _fold_status(cls, value: object) -> str:
        return str(value or "").strip().lower()

    @field_validator("autonomy", mode="before")
    @classmethod
    def _known_autonomy(cls, value: object) -> str:
        level = str(value or SUPERVISED).strip().lower()
        if level in AUTONOMY:
            return level
        choices = f"Use {', '.join(AUTONOMY)}."
        if level in ("autonomous/merge", "autonomous/release"):
            raise ValueError(f"`{level}` is reserved and not supported. {choices}")
        raise ValueError(f"`{value}` is not an autonomy level. {choices}{suggest(level, AUTONOMY)}")

    @field_validator("priority", mode="before")
    @classmethod
    def _rank(cls, value: object) -> int:
        word = str("" if value is None else value).strip().lower()
        if word in PRIORITIES:
            return PRIORITIES[word]
        if re.fullmatch(r"p?-?[0-9]{1,9}", word):
            return int(word.removeprefix("p"))
        raise ValueError(f"`{value}` is not a priority. Use critical, high, medium, low or a number.")

    @field_validator("verify", mode="before")
    @classmethod
    def _shell_lines(cls, value: object) -> list[str]:
        entries = value if isinstance(value, list | tuple) else [value]
        return [line for entry in entries if (line := _shell_line(entry))]

    @field_validator("changes_tests", mode="before")
    @classmethod
    def _leave(cls, value: object) -> object:
        if isinstance(value, list | tuple):
            return [glob.strip() if isinstance(glob, str) else glob for glob in value if glob]
        if not isinstance(value, str | bool | int | None):
            raise ValueError("it must be true, false or a list of globs")
        word = str(value or "false").strip()
        return ANSWERS.get(word.lower(), [glob.strip() for glob in word.split(",")])

    @property
    def closed(self) -> bool:
        return self.status.partition("/")[0] == "closed"

    @property
    def auto_defined(self) -> bool:
        return "AUTO-DEFINED:" in self.body and bool(re.search(r"^[>*_<!# \t-]*AUTO-DEFINED:", self.body, re.M))

    @property
    def digest(self) -> str:
        """Identifies the spec, whatever its status, its line ends and the boxes that are ticked."""
        return _digest(self.title, TICKED.sub("[ ]", self.body))

    def has_digest(self, stored: str) -> bool:
        """In the digests of version 1, ticks count."""
        return stored in (self.digest, _digest(self.title, self.body))


def _shell_line(entry: object) -> str:
    """taskmd writes each as a table, with `run` and perhaps `dir`. Its `assert` entries are prose for a reader."""
    if isinstance(entry, dict) and entry.get("type") == "assert":
        return ""
    if isinstance(entry, dict) and isinstance(entry.get("run"), str):
        return f"cd {shlex.quote(str(entry['dir']))} && {entry['run']}" if entry.get("dir") else str(entry["run"])
    if not isinstance(entry, str | None):
        raise ValueError("each entry must be a shell line. Put one that holds `: ` or starts with `[` in quotes.")
    return (entry or "").strip()


def _digest(title: str, body: str) -> str:
    from hashlib import sha256

    return sha256(" ".join(f"{title} {body}".split()).encode(errors="replace")).hexdigest()[:12]


class Problem(NamedTuple):
    """Something wrong in the backlog. A source lists one in place of a task that it cannot read."""

    where: str
    message: str
    names: tuple[str, ...] = ()
    """What other tasks may call the task concerned, so that they wait for it."""
    error: bool = True
    """False for a remark that only `bucket check` shows."""

    def __str__(self) -> str:
        return f"{self.where}: {self.message}"

    @property
    def file(self) -> str:
        return re.sub(r":\d+$", "", self.where)


@dataclass(frozen=True)
class TaskUpdate:
    """What to change in a task. `None` leaves a field alone; a new status replaces the old reason."""

    status: str | None = None
    reason: str = ""
    body: str | None = None
    verified_at: str | None = None
    pr_url: str | None = None


class Gap(NamedTuple):
    """Why a spec is not ready, and the section whose text would fill it."""

    section: str
    message: str

    def __str__(self) -> str:
        return f"{self.section}: {self.message}" if self.section else self.message


class Finding(NamedTuple):
    """The result of one health check."""

    ok: bool
    what: str
    fix: str = ""
    announce: bool = False
    """Say it at the start of a run even though it is ok."""
