"""From an idea to a valid plan: the interview, the planning call, and changes that a person asks for."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from typing import Any

from ..attempt.calls import Agents
from ..attempt.replies.drafts import InterviewForm, read_questions
from ..attempt.replies.forms import schema_of
from ..model.agent import AgentResult
from ..model.job import Question
from ..store.journal import Journal
from ..system.errors import BucketError, Halt
from ..system.text import one_line, tail
from .plan import Plan
from .plan_reply import PlanForm, read_plan

MOST_QUESTIONS = (5, 3)
"""In the first round, and in the second."""
USUAL_QUESTIONS = [
    "What is the real goal behind this?",
    "What will you decide, or do differently, once you have it?",
    "What limits must it keep to?",
    "What is the smallest version that would be useful?",
]
UNPLANNED = "ask-interview"
"""The journal's note of the last interview, for as long as no plan has come of it."""

Answers = list[tuple[str, str]]


class Interviewer:
    def __init__(self, agents: Agents, journal: Journal, idea: str, commit: str) -> None:
        self.agents, self.journal, self.idea, self.commit = agents, journal, idea, commit
        self.answers: Answers = []
        self._key = " ".join(idea.casefold().split())

    def _consult(self, role: str, form: type, session: str = "", **values: Any) -> AgentResult:
        defaults = {"idea": self.idea, "interview": self.answers, "folder": None, "invalid": "", "change": ""}
        question = Question(role, "ask", self.commit, defaults | values, session=session, schema=schema_of(form))
        result = self.agents.ask(question)
        if not result.ok:
            raise Halt(f"the {role} agent failed: {tail(result.text, 1500)}")
        return result

    def draft(self, ask: Callable[[list[str]], list[str]] | None) -> Plan:
        """Answers that led to no plan are used when the same idea is given again."""
        kept = self.journal.recall(UNPLANNED) or {}
        if kept.get("idea") == self._key:
            self.answers = [(question, answer) for question, answer in kept["answers"]]
            self.agents.host.notice(
                "your earlier answers are used again. For a new interview, word the idea differently."
            )
        try:
            if ask and not self.answers:
                self._interview(ask)
            plan = self._plan()
        except Halt as halt:
            if not any(answer for _, answer in self.answers):
                raise
            again = f"bucket ask {shlex.quote(self.idea)}"
            raise Halt(f"{halt}\nYour answers are kept. To plan with them again: {again}") from None
        if (self.journal.recall(UNPLANNED) or {}).get("idea") == self._key:
            self.journal.note(UNPLANNED, {})
        return plan

    def revise(self, plan: Plan, change: str) -> Plan:
        asked = one_line(f"What should change in the plan of {', '.join(b.title for b in plan.buckets)}?", 1000)
        self.answers = plan.interview
        revised = self._plan(change=change, plan=plan.model_copy(update={"interview": []}).toml())
        return Plan(anchor=revised.anchor, buckets=revised.buckets, interview=[*plan.interview, (asked, change)])

    def _interview(self, ask: Callable[[list[str]], list[str]]) -> None:
        """One batch of questions, and a second only if the agent still finds the goal or the decision vague."""
        for most in MOST_QUESTIONS:
            asked = {question for question, _ in self.answers}
            own = [q for q in read_questions(self._consult("interview", InterviewForm)) if q not in asked][:most]
            if not own and asked:
                return
            questions = own or USUAL_QUESTIONS
            answers = ask(questions)
            self.answers += zip(questions, answers, strict=True)
            if any(answers):
                self.journal.note(UNPLANNED, {"idea": self._key, "answers": self.answers})
            if not own or not any(answers):
                return

    def _plan(self, **values: str) -> Plan:
        """An invalid plan goes back to the agent once."""
        invalid = session = ""
        for _ in range(2):
            result = self._consult("plan", PlanForm, session, invalid=invalid, **values)
            try:
                plan = read_plan(result)
                return Plan(anchor=plan.anchor, buckets=plan.buckets, interview=self.answers)
            except BucketError as error:
                invalid, session = f"{tail(str(result.data or result.text), 8000)}\n\n{error}", result.session or ""
        raise Halt(f"the agent gave an invalid plan twice. The last:\n{invalid}")
