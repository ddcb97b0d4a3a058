"""Reading the lines that mean something in an agent's reply."""

from __future__ import annotations

import re
from itertools import pairwise, takewhile
from typing import NamedTuple

DECORATION = " \t*_`#>"
NOTHING = re.compile(r"(none|no|n/?a|on-anchor|no drift|nothing)\W*", re.I)
CHOICE = re.compile(r"([-*+]|\(?\w[.)])\s")
TAGGED = re.compile(r"(?:- )?([A-Z][A-Z-]+)[*_`]*:[*_`]*\s*(.*)")


class Verdict(NamedTuple):
    approved: bool
    text: str


class Reply:
    """A reply with any echo of the prompt taken out."""

    def __init__(self, text: str, prompt: str) -> None:
        asked = _lines(prompt)
        lines = _lines(text)
        # A line is an echo if it follows the same line as in the prompt. One that merely equals a prompt line
        # is not: a task about verdicts can hold the very words that an honest reviewer ends with.
        pairs = set(pairwise(asked))
        self.lines = [line for before, line in pairwise(["", *lines]) if (before, line) not in pairs]
        self.last = lines[-1] if lines and tuple(lines[-2:]) not in pairs else ""
        self.text = text.replace(prompt.strip(), "").strip()

    def tagged(self, *tags: str) -> list[tuple[str, str]]:
        found = (TAGGED.fullmatch(line.strip(DECORATION)) for line in self.lines)
        return [(m[1], m[2]) for m in found if m and m[1] in tags and not NOTHING.fullmatch(m[2])]

    def first(self, tag: str) -> str | None:
        return next((text or "no reason given" for _, text in self.tagged(tag)), None)

    @property
    def question(self) -> str | None:
        """A closing question may be followed by a list of the choices."""
        choices = list(takewhile(CHOICE.match, reversed(self.lines)))[::-1] if self.last else []
        line_above_choices = "".join(self.lines[-len(choices) - 1 : -len(choices)])
        text = _closing("BLOCKED", line_above_choices if choices else self.last)
        if text is None or (NOTHING.fullmatch(text) and not choices):
            return None
        return "\n".join([text, *choices]).strip() or "the agent gave no question"

    @property
    def verdict(self) -> Verdict | None:
        match = re.fullmatch(
            r"(approve|reject)(?:d|ed)?(?![^\W_])[\s*_:,.;!\u2013\u2014-]*(.*)",
            _closing("VERDICT", self.last) or "",
            re.I,
        )
        if not match or (match[1].lower() == "approve" and re.match(r"(or\W+)?(verdict\W+)?reject", match[2], re.I)):
            return None
        return Verdict(match[1].lower() == "approve", match[2].strip())


def _closing(tag: str, line: str) -> str | None:
    match = re.fullmatch(rf"{tag}[*_`]*:[*_`\s]*(.*)", line.strip(DECORATION), re.I)
    return match[1] if match else None


def _lines(text: str) -> list[str]:
    return [line for raw in text.split("\n") if (line := raw.strip()) and not line.startswith("```")]


def unfenced(text: str) -> str:
    """The content of the last fenced block, or the text itself if it has none."""
    blocks = re.split(r"^```.*\n?", text, flags=re.M)[1::2]
    return blocks[-1] if blocks else text
