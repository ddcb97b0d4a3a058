"""The gate of `bucket ask`, at which a person approves a plan, changes it or cancels."""

from __future__ import annotations

import re
import shlex
import sys

import click

from ..api.asking import Draft, revise_plan
from ..ask.plan import Plan
from ..ask.state import Rung
from ..project.load import Project
from ..project.settings import read_text
from ..system.errors import BucketError
from ..system.files import write_atomic
from .ask_screens import gate_screen
from .output import say, say_json, warn
from .typing_in import discard_typed_ahead, read_answer

CANCEL = re.compile(r"c|n|q|(?:no|cancel|quit|stop|never mind)(?:,? (?:thanks|thank you|that|it|this))?")
AGREEMENT = re.compile(r"(?:(?:yes|okay|ok|sure|please|thanks|looks|good|great|fine|go|ahead|do|build|it|approve)\W*)+")
"""Words that ask for no change, and so are worth no agent call. Only a plain yes approves."""


def gate(project: Project, draft: Draft, rung: Rung, as_json: bool) -> Draft | None:
    """The plan that a person approved, which may be a changed one."""
    if as_json:
        say_json({"approved": False, "file": str(draft.file), "plan": draft.plan.model_dump()})
        return None
    dialogue = _Dialogue(project, draft, rung)
    approved = False
    try:
        approved = dialogue.is_approved()
    finally:  # after Ctrl-C too
        if not approved:
            say(f"Nothing was built. To build it: bucket ask --plan {shlex.quote(str(dialogue.draft.file))} --approve")
    return dialogue.draft if approved else None


class _Dialogue:
    def __init__(self, project: Project, draft: Draft, rung: Rung) -> None:
        self.project, self.draft, self.rung = project, draft, rung
        self.text = read_text(draft.file)
        """As it was last edited, even if that is no valid plan."""

    def is_approved(self) -> bool:
        self._show()
        while sys.stdin.isatty() and sys.stdout.isatty():
            typed = read_answer("Say what to change, or [a]pprove, [e]dit or [c]ancel?")
            choice = typed.lower().rstrip(".!")
            if choice in ("a", "approve", "y", "yes"):
                return True
            if CANCEL.fullmatch(choice):
                break
            try:
                if choice in ("e", "edit"):
                    self._edit()
                elif " " in choice and not AGREEMENT.fullmatch(choice):
                    self._revise(typed)
                elif choice:
                    warn("Type `a` to approve, or say in a few words what to change, such as: merge 2 and 3")
            except (BucketError, click.ClickException) as error:
                warn(f"{error}\nEdit again, or say what to change. Until then, the plan is the one shown above.")
        return False

    def _show(self) -> None:
        say("\n" + gate_screen(self.draft.plan, self.rung) + "\n")

    def _edit(self) -> None:
        self.text = click.edit(self.text, extension=".toml", require_save=False) or self.text
        self.draft = self.draft._replace(plan=Plan.parse(self.text.removeprefix("\ufeff"), "the edited plan"))
        write_atomic(self.draft.file, self.text.encode())
        self._show()

    def _revise(self, change: str) -> None:
        try:
            self.draft = revise_plan(self.project, self.draft, change, rung=self.rung)
        finally:
            discard_typed_ahead()
        self.text = read_text(self.draft.file)
        self._show()
