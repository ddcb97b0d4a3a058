"""Making sure that a task is ready: stamp it, auto-define it once, or park it."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from datetime import date
from functools import cache

from ..backlog.readiness import fillable, gaps_of
from ..backlog.spec import NOTE, Spec
from ..model import AUTONOMOUS, PARKED, Gap, Task, TaskUpdate
from ..repo.git import Git
from ..system.text import matches, tail
from .crew import Crew
from .ledger import Ledger
from .replies import Reply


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
        pattern = re.sub(r"\{[^}]*\}|<[^>]*>|\.\.\.|…", "*", path)
        return bool(re.search(r"[*?]", pattern)) and any(matches(file, [pattern]) for file in files())

    return exists


class Definer:
    """Readiness for a task that would start from `commit`."""

    def __init__(self, ledger: Ledger, task: Task, commit: str | None) -> None:
        self.ledger, self.task, self.commit = ledger, task, commit
        self.excuse = ""
        """Why auto-define did not help."""

    def gaps(self) -> list[Gap]:
        return gaps_of(self.ledger.project, self.task, existing_in(self.ledger.git, self.commit))

    def ensure_ready(self, crew: Callable[[], Crew], slot: int = 1) -> str | None:
        """`None` if it is ready; otherwise it is parked, and this is why."""
        gaps = self.gaps()
        if gaps and self.task.autonomy == AUTONOMOUS:
            gaps = self.auto_define(crew(), gaps, slot)
        if not gaps:
            self.ledger.stamp(self.task)
            return None
        return self.park(gaps)

    def park(self, gaps: list[Gap]) -> str:
        reason = "\n".join([*map(str, gaps), *filter(None, [self.excuse])])
        current = self.ledger.source.view(self.task.id)
        if current and current.status == self.task.status:  # a person may have closed it meanwhile
            self.ledger.set_status(self.task, PARKED, reason)
        return reason

    def auto_define(self, crew: Crew, gaps: list[Gap], slot: int = 1) -> list[Gap]:
        """One agent call. Returns the gaps that remain."""
        result = crew.consult("define", self.task, self.commit or self.ledger.base.tip(), slot, gaps=gaps)
        if not result.ok:
            self.excuse = f"Auto-define failed: {tail(result.text, 1000)}"
        elif unknown := Reply(result.text, "").first("INSUFFICIENT"):
            self.excuse = f"Auto-define could not tell: {tail(unknown, 1000)}"
        elif (current := self.ledger.source.view(self.task.id)) and current.autonomy == AUTONOMOUS:
            # The spec is read again, because a person may have written in it while the agent worked.
            self.task = self.task.model_copy(update={"body": current.body})
            if texts := fillable(Spec(self.task.body), self.gaps(), result.text):
                with self.ledger.journal.editing(self.task.id) as record:
                    record.auto_defined = True
                note = f"AUTO-DEFINED: on {date.today()} an agent wrote {', '.join(texts)}. Check the spec too."
                self.write(texts, "" if NOTE.search(self.task.body) else note)
            self.excuse = "Auto-define did not fill these gaps."
        return self.gaps()

    def write(self, texts: Mapping[str, str], note: str = "") -> None:
        body = Spec(self.task.body).with_sections(texts, note)
        self.ledger.update(self.task, TaskUpdate(body=body), f"{'auto-' * bool(note)}define {self.task.id}")
        self.task = self.task.model_copy(update={"body": body})
