import random

import pytest

from bucket_core import Spec
from bucket_core.model.config import Readiness
from bucket_core.rules.readiness import find_gaps

DONE = "\n## Acceptance criteria\n\n- It works.\n"


def gaps(body, exists=lambda path: path.startswith("src"), **rules):
    return [str(gap) for gap in find_gaps(Spec(body), Readiness(**rules), exists)]


@pytest.mark.parametrize(
    "body",
    [
        "# T\n\nOpening prose." + DONE,
        "## Description\n\nText.\n\n### acceptance CRITERIA:\n\n1. One\n",
        "## Goal\r\n\r\nText.\r\n\r\n## Acceptance Criteria\r\n<!-- AC:BEGIN -->\r\n- [ ] #1 One\r\n",
        "## Goal\n\nRemove every TODO from the code." + DONE,
        "## Goal\n\nTODO comments must be listed by the linter." + DONE,
        "## Goal\n\nText.\n\n## Example\n\n```\nTODO\n## Notes\nTBD\n```\n" + DONE,
        "## Goal\n\nText.\n\n## Dependencies\n\n- none\n\n## Notes\n" + DONE,
        "Text.\n\n## Files to touch\n\n- `new.py` (new)\n- modify `src/a.py#name`\n- `b.py`: also, do not delete it"
        + DONE,
    ],
)
def test_ready_specs_have_no_gap(body):
    assert gaps(body) == []


@pytest.mark.parametrize(
    "text", ["TBD", "_TBD — someone to fill._", "- [ ] TODO", "todo: write", "???", "<What goes here>", "[TBD]"]
)
def test_a_placeholder_is_a_gap(text):
    assert gaps(f"Text.\n\n## Approach\n\n{text}\n{DONE}") == ["Approach: is only a placeholder; write it or remove it"]


def test_gaps_are_specific():
    body = "# T\n\n## Acceptance criteria\n\n- [ ]\n\n## Files to touch\n\n| `a.py` | modify | x |\n\n- delete b/c.py\n"
    assert [gap.partition(";")[0] for gap in gaps(body, sections=["Approach"])] == [
        "Approach: missing",
        "Goal: missing",
        "Acceptance criteria: is only a placeholder",
        "Files to touch: `a.py` is marked modify but does not exist",
        "Files to touch: `b/c.py` is marked delete but does not exist",
    ]


def test_filling_gaps_keeps_every_other_line():
    rng = random.Random(1)
    parts = ["# T", "## Goal", "## Notes", "### Sub", "TBD", "Mine.", "", "<!-- c -->", "- item", "```\n## Goal\n```"]
    for _ in range(500):
        body = rng.choice(["\n", "\r\n"]).join(rng.choices(parts, k=rng.randrange(9)))
        spec = Spec(body)
        blank = [name for name in ("Goal", "Notes") if not spec.find(name) or spec.find(name).blank]
        lines = iter(spec.with_sections(dict.fromkeys(blank, "Filled."), "AUTO-DEFINED: x").splitlines())
        assert all(line in lines for line in body.splitlines() if line not in ("", "TBD")), body
