"""Finding the gaps in a spec, and having an agent fill them."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from datetime import date
from functools import cache

from ..model.agent import AgentResult
from ..model.job import Question
from ..model.results import Defined
from ..model.task import AUTONOMOUS, Gap, Task, TaskUpdate
from ..rules.readiness import CRITERIA, GOAL, fillable, find_gaps
from ..rules.spec import NOTE, Spec
from ..store.tasks import TaskWriter
from ..system.git import Git
from ..system.globs import from_top, matches
from ..system.text import tail
from .replies.drafts import DefinitionForm, read_definition
from .replies.forms import schema_of


def existing_in(git: Git, commit: str | None) -> Callable[[str], bool]:
    """Looks a path or a glob up in a commit. With no commit to look in, everything is taken to exist."""

    @cache
    def files() -> list[str]:
        return git("ls-tree", "-r", "-z", "--name-only", commit or "").split("\0")

    def exists(path: str) -> bool:
        path = path.strip("/")
        if commit is None or path in ("", "."):
            return True
        if ".." in path.split("/"):
            return False
        if git.resolve(f"{commit}:{path}"):
            return True
        pattern = from_top(re.sub(r"\{[^}]*\}|<[^>]*>|\.\.\.|…", "*", path))
        return bool(re.search(r"[*?]", pattern)) and any(matches(file, [pattern]) for file in files())

    return exists


class Definer:
    """`commit` is the one that the task would start from, or `None` if that does not exist yet."""

    def __init__(self, writer: TaskWriter) -> None:
        self.writer, self.source, self.project, self.git = writer, writer.source, writer.host.project, writer.host.git

    def gaps(self, task: Task, commit: str | None) -> list[Gap]:
        """The built-in gaps and those of every plugin."""
        config, spec, exists = self.project.config, Spec(task.body), existing_in(self.git, commit)
        added = self.project.plugins.gather(
            "bucket_readiness", Gap | str, config=config, task=task, spec=spec, exists=exists
        )
        return find_gaps(spec, config.ready, exists) + [Gap("", gap) if isinstance(gap, str) else gap for gap in added]

    def auto_define(self, task: Task, commit: str | None, ask: Callable[[Question], AgentResult]) -> Defined:
        """One agent call, whose answer is written into the task."""
        gaps, schema = self.gaps(task, commit), schema_of(DefinitionForm)
        result = ask(Question("define", task, commit or self.writer.base.tip(), {"gaps": gaps}, schema=schema))
        if not result.ok:
            return Defined(False, f"Auto-define failed: {tail(result.text, 1000)}", agent=result)
        markdown, unknown = read_definition(result, [*GOAL, *CRITERIA, *(gap.section for gap in gaps if gap.section)])
        if unknown:
            return Defined(False, f"Auto-define could not tell: {tail(unknown, 1000)}", agent=result)
        # The spec is read again, because a person may have written in it while the agent worked.
        current = self.source.view(task.id)
        texts: dict[str, str] = {}
        if current and current.autonomy == AUTONOMOUS:
            texts = fillable(Spec(current.body), self.gaps(current, commit), markdown)
        if current and texts:
            note = f"AUTO-DEFINED: on {date.today()} an agent wrote {', '.join(texts)}. Check the spec too."
            self.write(current, texts, "" if NOTE.search(current.body) else note)
        return Defined(bool(texts), "Auto-define did not fill these gaps.", agent=result)

    def write(self, task: Task, texts: Mapping[str, str], note: str = "") -> None:
        body = Spec(task.body).with_sections(texts, note)
        self.writer.update(task, TaskUpdate(body=body), f"{'auto-define' if note else 'define'} task {task.id}")
