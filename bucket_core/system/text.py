"""Making other people's text safe to show and to use as a name."""

from __future__ import annotations

import re
from collections.abc import Iterable

ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
HIDDEN = re.compile(
    r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u200b-\u200f\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff"
    r"\U000e0000-\U000e007f]"
)


def printable(text: str) -> str:
    """Drop whatever a terminal would obey rather than show."""
    return ESCAPES.sub("", text)


def visible(line: str) -> str:
    """For code, in which nothing may go unseen: what a terminal would obey or hide is written out."""
    return HIDDEN.sub(lambda found: found[0].encode("unicode_escape").decode(), line)


def one_line(text: str, width: int = 200) -> str:
    line = " ".join(printable(text[: width * 8]).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def tail(text: str, size: int = 4000) -> str:
    text = text.strip()
    return text if len(text) <= size else "…" + text[-size:]


def ends_of(text: str, size: int) -> str:
    """The start and the end, if all of it is too long."""
    text = text.strip()
    return text if len(text) <= size else f"{text[: size // 2]}\n[…]\n{text[-size // 2 :]}"


def abridged(text: str, head: int = 3, end: int = 12) -> str:
    """The first and last lines, which is where output says what ran and what went wrong."""
    lines = [line if len(line) <= 400 else line[:400] + "…" for line in text.splitlines()]
    left_out = len(lines) - head - end
    return "\n".join([*lines[:head], f"[{left_out} lines left out]", *lines[-end:]] if left_out > 1 else lines)


def listing(names: Iterable[str], most: int = 5) -> str:
    """The first few, and how many more there are."""
    names = list(names)
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def fenced(text: str, language: str = "") -> str:
    """A code block that the text cannot close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`{3,}", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def slugify(title: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", title.lower()))[:50].rstrip("-") or "task"


def safe_name(name: str) -> str:
    """The name itself where it suits both a file and a git ref; otherwise a distinct one that does."""
    if re.fullmatch(r"\w[\w-]*(\.[\w-]+)*", name) and len(name.encode()) <= 150 and not name.endswith(".lock"):
        return name
    from hashlib import sha256

    return f"{slugify(name)}-{sha256(name.encode(errors='replace')).hexdigest()[:8]}"


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def money(dollars: float | None, unpriced: int = 0) -> str:
    """Unknown is never shown as zero."""
    if dollars is None:
        return "unknown"
    return f"${dollars:.2f}" + (" + unknown" if unpriced else "")
