"""What there is to say of a task's change in a commit. Pure."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from ..model.message import SPEC_TRAILER, STEP_TRAILER, TASK_TRAILER, Message
from ..model.task import Task
from ..system.globs import matches
from ..system.text import one_line
from .messages import CONVENTIONAL, KINDS, NO_EXAMPLE, TRAILER, WIDTH, wrapped
from .readiness import GOAL, criteria_in
from .spec import NOTE, Spec

LONGEST_BODY, LONGEST_REASON, MOST_CRITERIA = 4000, 600, 8
EXAMPLE = Task(id="example", title="Add an example", body="It shows how this is used.")
STEPS = {
    "fix": ("fix", "Fix what the checks found"),
    "resolve": ("chore", "Merge newer work"),
    "verify": ("chore", "Add the changes that verify makes"),
    "hand": ("chore", "Add the edits that were made by hand"),
}
TYPE_NAMES = {"bug": "fix", "bugfix": "fix", "feature": "feat", "enhancement": "feat", "documentation": "docs"}
KIND_OF_FILES = {
    "ci": ["/.*/workflows", "/.gitlab-ci.yml", "/.circleci", "/.ci", "Jenkinsfile"],
    "test": ["tests/", "test/", "__tests__/", "test_*", "*_test.*", "*.test.*", "*.spec.*", "conftest.py"],
    "docs": ["/docs/", "/doc/", "*.md", "*.rst", "*.adoc"],
}
KIND_OF_TITLE = {
    "fix": r"(fix|repair|correct|prevent|stop|avoid|do not|don't)\b|(?!add|implement).*\b(bug|crash\w*|regression)\b",
    "refactor": r"(refactor|rename|move|extract|split|simplify|tidy|clean|restructure|deduplicate)\b",
    "perf": r"(speed up|optimi[sz]e)\b|.*\bfaster\b",
    "build": r"(bump|upgrade|pin)\b",
}
UNFINISHED = re.compile(r"(wip|tmp|temp|checkpoint|work (on|in)|initial commit)\b|(fixup|squash|amend)!", re.I)
EMPTY_WORDS = re.compile(
    r"\b(add|fix|update|implement|complete|finish|commit|change|file|code|test|task|stuff|work|thing)(e?s|e?d)?\b"
    r"|\b(an?|the|some|more|it|my|all|for|of|and|done|minor|small)\b",
    re.I,
)


def of_task(task: Task, paths: Sequence[str] = (), own: Sequence[str] = ()) -> Message:
    """The title says what, and the goal why. `own` are the messages on its branch."""
    title = one_line(task.title or task.id, 500)
    typed = CONVENTIONAL.fullmatch(title)
    kind = typed["kind"] if typed else _kind(task, paths, own)
    credits = [line for text in own for line in text.split("\n") if line.lower().startswith("co-authored-by: ")]
    return Message(typed["summary"] if typed else title, _why(task), kind, tuple(dict.fromkeys(credits)))


def of_step(task: Task, step: str) -> Message:
    """For a commit that Bucket makes on the task's branch."""
    marker = (f"{STEP_TRAILER}: {step}",)
    if step == "implement":
        return replace(of_task(task), trailers=marker)
    kind, summary = STEPS.get(step, ("chore", "Add the reviewer's edits"))
    return Message(summary, wrapped(f"This is part of the task {task.id}."), kind, marker)


def trial_message(task: Task) -> Message:
    """As near as can be told beforehand to that of the commit which lands it."""
    return replace(of_task(task), trailers=(f"{TASK_TRAILER}: {task.id}", f"{SPEC_TRAILER}: {task.digest}"))


def by_agent(task: Task, paths: Sequence[str], own: Sequence[str]) -> Message | None:
    """The agent's own message, if it made the whole change in one commit and said what that does."""
    texts = [text for text in own if f"\n{STEP_TRAILER}: verify" not in text]
    if len(texts) != 1 or f"\n{STEP_TRAILER}: " in texts[0] or len(texts[0]) > LONGEST_BODY:
        return None
    subject, _, body = (part.strip() for part in texts[0].strip().partition("\n"))
    typed = CONVENTIONAL.fullmatch(subject)
    summary = typed["summary"] if typed else subject
    if len(subject) > WIDTH or NO_EXAMPLE.match(subject) or not _says_something(summary, task):
        return None
    if all(map(TRAILER.fullmatch, body.splitlines())):
        body = f"{_why(task)}\n\n{body}".strip()
    return Message(summary, body, typed["kind"] if typed else _kind(task, paths, own))


def _says_something(summary: str, task: Task) -> bool:
    rest = EMPTY_WORDS.sub("", re.sub(rf"(?<!\w){re.escape(task.id)}(?!\w)", "", summary))
    return " " in summary and not UNFINISHED.match(summary) and bool(re.search(r"[^\W\d_]", rest))


def _why(task: Task) -> str:
    spec = Spec(task.body)
    goal = spec.find(*GOAL)
    text = NOTE.sub("", goal.text if goal else spec.opening)
    paragraph = " ".join(re.split(r"\n\s*\n|^```", text.strip(), maxsplit=1, flags=re.M)[0].split())
    if len(paragraph) > LONGEST_REASON:
        sentences, stop, _ = paragraph[:LONGEST_REASON].rpartition(". ")
        paragraph = f"{sentences}." if stop else one_line(paragraph, LONGEST_REASON)
    if paragraph.rstrip(".").lower() not in ("", task.title.rstrip(".").lower()):
        return wrapped(paragraph)
    items = criteria_in(spec)  # the goal only repeats the subject
    lines = [wrapped(f"- {one_line(item)}").replace("\n", "\n  ") for item in items[:MOST_CRITERIA]]
    return "\n".join(["It was to meet these criteria:", "", *lines]) if lines else ""


def _kind(task: Task, paths: Sequence[str], own: Sequence[str]) -> str:
    """By the task's own word, the agent's, the files, and last the title."""
    for key in ("type", "kind", "labels", "tags"):
        for word in re.findall(r"\w+", str(task.extra.get(key, "")).lower()):
            if re.fullmatch(KINDS, kind := TYPE_NAMES.get(word, word)):
                return str(kind)
    subjects = [text.partition("\n")[0] for text in own if f"\n{STEP_TRAILER}: " not in text]
    used = {re.split(r"\W", found["kind"])[0] for found in map(CONVENTIONAL.fullmatch, subjects) if found}
    if named := [kind for kind in ("feat", "perf", "refactor") if kind in used]:  # a `fix` may be of its own slip
        return named[0]
    for kind, globs in KIND_OF_FILES.items():
        if paths and all(matches(path, globs) for path in paths):
            return kind
    if "fix" in used and len(subjects) == len(own):
        return "fix"
    return next((kind for kind, pattern in KIND_OF_TITLE.items() if re.match(pattern, task.title, re.I)), "feat")
