"""Asking another program for tasks."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from bucket_core import BucketError, Config, Problem, Task, Unavailable, complaints, run_helper

TIMEOUT = 120


def run_program(config: Config, argv: Sequence[str], stdin: str = "") -> str:
    """Its stdout. A failure is an error, never an empty answer."""
    done = run_helper(argv, timeout=TIMEOUT, cwd=config.root, stdin=stdin)
    if done.returncode:
        output = f"{done.stderr.strip()[-1500:]}\n{done.stdout.strip()[-500:]}".strip()
        kind = Unavailable if done.returncode == os.EX_TEMPFAIL else BucketError
        raise kind(f"`{' '.join(argv)[:120]}` failed with exit code {done.returncode}: {output}")
    return done.stdout


def parse_json(text: str, what: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BucketError(f"{what} did not print JSON ({error}): {text[:200]!r}") from None


def task_or_problem(where: str, fields: dict[str, Any]) -> Task | Problem:
    """One bad entry holds back only itself and its dependents."""
    try:
        return Task(**{key: value for key, value in fields.items() if value is not None})
    except ValidationError as error:
        return Problem(where, " ".join(complaints(error, Task)), (str(fields.get("id")),))


def raising(entry: Task | Problem) -> Task:
    if isinstance(entry, Problem):
        raise BucketError(str(entry))
    return entry
