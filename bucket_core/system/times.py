"""Durations and times of day, as people type them."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import datetime, time, timedelta

from .errors import BucketError

UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
AMOUNT = r"(\d+(?:\.\d+)?)\s*(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?)\s*"
CLOCK = r"(\d\d?)(?::(\d\d)(?::(\d\d))?|(?= ?[ap]m)) ?([ap]m)?"
EARLIEST_TIMESTAMP = 10**9
"""A smaller number is more likely meant as a duration than as a time before 2001."""

Until = str | float | datetime | time | timedelta
"""A time of day (the next such), a date and time, a duration from now, or seconds since the epoch."""


def seconds(value: object) -> object:
    """Text such as `1h30m` as seconds. A number is left as it is."""
    if isinstance(value, timedelta):
        return value.total_seconds()
    text = str(value).strip().lower()
    if re.fullmatch(f"(?:{AMOUNT})+", text):
        return sum(float(number) * UNITS[unit[0]] for number, unit in re.findall(AMOUNT, text))
    if isinstance(value, bool) or not re.fullmatch(r"-?[\d.]+", str(value)):
        raise ValueError(f"`{value}` is not a duration. Write seconds, or for example 90s, 45m or 1h30m.")
    return value


def deadline(until: Until | None) -> float | None:
    """In seconds since the epoch."""
    if until is None:
        return None
    when = _parsed(until) if isinstance(until, str) else until
    if isinstance(when, time):
        now = datetime.now(when.tzinfo)
        today = datetime.combine(now.date(), when)
        return (today if today > now else today + timedelta(days=1)).timestamp()
    if isinstance(when, timedelta):
        return datetime.now().timestamp() + when.total_seconds()
    if isinstance(when, datetime):
        return when.timestamp()
    if isinstance(when, int | float) and when >= EARLIEST_TIMESTAMP:
        return when
    raise BucketError(f"`{until}` is not a time. Write for example 07:00, 7am, 2030-01-31T07:00 or 8h.")


def _parsed(text: str) -> datetime | time | timedelta | None:
    with suppress(ValueError, OverflowError):
        if clock := re.fullmatch(CLOCK, text.strip().lower()):
            hour = int(clock[1])
            if clock[4] and hour <= 12:
                hour = hour % 12 + (12 if clock[4] == "pm" else 0)
            return time(hour, int(clock[2] or 0), int(clock[3] or 0))
        if "-" in text[1:]:
            return datetime.fromisoformat(text.strip())
        span = seconds(text)
        return timedelta(seconds=span) if isinstance(span, float) else None
    return None
