"""From an idea to a valid plan: the interview, and the planning call."""

from __future__ import annotations

import re
from collections.abc import Callable

from ..attempt.calls import Agents
from ..attempt.replies import unfenced
from ..model.job import Question
from ..system.errors import BucketError, Halt
from ..system.text import one_line, tail
from .plan import Plan

MOST_QUESTIONS = (5, 3)
"""In the first round, and in the second."""


def questions_in(reply: str) -> list[str]:
    """The items of a list; failing that, the lines that ask something."""
    lines = [line.strip() for line in reply.splitlines()]
    listed = [item[1] for line in lines if (item := re.fullmatch(r"(?:Q?\d+[.):]|[-*]|Q:|QUESTION:)\s+(.+)", line))]
    return [one_line(question, 500) for question in listed or [line for line in lines if line.endswith("?")]]


class Interviewer:
    def __init__(self, agents: Agents, idea: str, commit: str) -> None:
        self.agents, self.idea, self.commit = agents, idea, commit
        self.answers: list[tuple[str, str]] = []

    def _consult(self, role: str, invalid: str = "") -> str:
        values = {"idea": self.idea, "interview": self.answers, "invalid": invalid, "folder": None}
        result = self.agents.ask(Question(role, "ask", self.commit, values))
        if not result.ok:
            raise Halt(f"the {role} agent failed: {tail(result.text, 1500)}")
        return result.text

    def interview(self, ask: Callable[[list[str]], list[str]]) -> None:
        """One batch of questions, and a second only if the agent still finds the goal or the decision vague."""
        for most in MOST_QUESTIONS:
            asked = {question for question, _ in self.answers}
            questions = [question for question in questions_in(self._consult("interview")) if question not in asked]
            if not questions:
                return
            answers = ask(questions[:most])
            self.answers += zip(questions[:most], answers, strict=True)
            if not any(answers):
                return

    def plan(self) -> Plan:
        """An invalid plan goes back to the agent once."""
        invalid = ""
        for _ in range(2):
            reply = unfenced(self._consult("plan", invalid))
            try:
                plan = Plan.parse(reply, "the plan")
                return Plan(anchor=plan.anchor, buckets=plan.buckets, interview=self.answers)
            except BucketError as error:
                invalid = f"{tail(reply, 8000)}\n\n{error}"
        raise Halt(f"the agent gave an invalid plan twice. The last:\n{invalid}")
