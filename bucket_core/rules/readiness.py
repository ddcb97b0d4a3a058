"""Is a spec ready to build? A pure question, with no regard to autonomy."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from ..model.config import Readiness
from ..model.task import Gap
from .spec import Spec, is_placeholder, section_key

GOAL = ("Goal", "Description", "Goals")
CRITERIA = ("Acceptance criteria", "Acceptance criterion", "Acceptance", "Done when")


def criteria_in(spec: Spec) -> list[str]:
    """The first line of each item in the list."""
    section = spec.find(*CRITERIA)
    return re.findall(r"^(?:[-*+]|\d+[.)]) +(?:\[[ xX]\] +)?(.+)", section.text if section else "", re.M)


def find_gaps(spec: Spec, rules: Readiness, exists: Callable[[str], bool]) -> list[Gap]:
    """At most one structural gap per section, then one per missing path."""
    structural: dict[str, Gap] = {}
    for gap in _structure(spec, rules):
        structural.setdefault(section_key(gap.section), gap)
    missing = [
        Gap("Files to touch", f"`{path}` is marked {kind} but does not exist")
        for path, kind in spec.files
        if "files" in rules.checks and kind in ("modify", "delete") and not exists(path)
    ]
    return [*structural.values(), *missing]


def _structure(spec: Spec, rules: Readiness) -> Iterator[Gap]:
    required: list[tuple[tuple[str, ...], str]] = [
        ((heading,), "the section is required") for heading in rules.sections
    ]
    if "goal" in rules.checks and is_placeholder(spec.opening):
        required.append((GOAL, "say what the task should achieve"))
    if "criteria" in rules.checks:
        required.append((CRITERIA, "list at least one under a `##` heading of that name"))
    for headings, advice in required:
        section = spec.find(*headings)
        if section is None or section.blank:
            state = "missing" if not section else "is only a placeholder" if section.text else "empty"
            yield Gap(section.heading if section else headings[0], f"{state}; {advice}")
    # A subsection may be a slot to fill in afterwards, such as the parts of a post-mortem.
    top = max(2, min((section.level for section in spec.sections), default=2))
    for section in spec.sections:
        if "placeholders" in rules.checks and section.level <= top and section.text and section.blank:
            yield Gap(section.heading, "is only a placeholder; write it or remove it")


def fillable(spec: Spec, gaps: list[Gap], reply: str) -> dict[str, str]:
    """The sections of an agent's reply that fill a gap without replacing anything that a person wrote."""
    offered, texts = Spec(reply), {}
    for gap in gaps:
        synonyms = next((names for names in (GOAL, CRITERIA) if gap.section.capitalize() in names), ())
        present, answer = spec.find(gap.section), offered.find(gap.section, *synonyms)
        if gap.section and answer and not answer.blank and (present is None or present.blank):
            texts[gap.section] = answer.text
    return texts
