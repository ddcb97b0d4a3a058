"""Failures that a user should read as a message, not as a traceback."""

from __future__ import annotations

from collections.abc import Iterable


class BucketError(Exception):
    """Bad usage, config or input. The message names the cause and what to do next."""

    exit_code = 2


class Misconfigured(BucketError):
    """A usage error that comes to light only once a run has begun."""


class Declined(BucketError):
    """The command was sound, but what it asks for would not do. Nothing was changed."""

    exit_code = 1


class Unavailable(BucketError):
    """For a plugin: its service is out of reach just now. A run waits and tries again, within its bounds."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Halt(BucketError):
    """The run cannot go on until a person acts."""

    exit_code = 3


class Paused(Halt):
    """The run is stopping, and will not make this agent call."""


class Interrupted(Exception):
    """A child process was ended because the run is stopping now."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or nothing."""
    from difflib import get_close_matches

    nearest = get_close_matches(word.lower(), sorted(known), n=1)
    return f" Did you mean `{nearest[0]}`?" if nearest else ""
