"""The opt-in planner call that infers dependencies, cached by the content of the tasks."""

from __future__ import annotations

from ..backlog.graph import Backlog, cycles
from ..errors import Halt
from ..model import HUMAN_ONLY, READY, Task
from ..system.text import tail
from .crew import Crew
from .replies import Reply

MOST_TASKS = 200


def infer_dependencies(crew: Crew, backlog: Backlog) -> None:
    """Store the inferred edges in the journal. Tasks that close cause no new call; new or edited ones do."""
    run = crew.run
    listed = [task for task in backlog.tasks.values() if task.status == READY and task.autonomy != HUMAN_ONLY]
    if len(listed) > MOST_TASKS:
        raise Halt(f"infer_dependencies handles at most {MOST_TASKS} ready tasks, and there are {len(listed)}")
    tasks = [task for entry in listed if (task := run.source.view(entry.id))]
    digests = {task.id: task.digest for task in tasks}
    if len(tasks) < 2 or digests.items() <= (run.journal.recall("inferred") or {}).get("digests", {}).items():
        return
    subject = Task(id="dependencies", title="Infer dependencies")
    result = crew.consult("plan", subject, run.ledger.base.tip(), template="plan-dependencies", tasks=tasks)
    if not result.ok or "NEEDS" not in result.text:
        raise Halt(f"dependencies could not be inferred, so nothing was started: {tail(result.text, 1000)}")
    needs = {task.id: list(task.depends_on) for task in listed}
    for _, line in Reply(result.text, "").tagged("NEEDS"):
        name, _, need = (backlog.resolve(part.strip(" `")) for part in line.partition("<-"))
        if name in digests and need in digests and not backlog.tasks[name].depends_on and need not in needs[name]:
            needs[name].append(need)
            if any(name in group for group in cycles(needs)):
                needs[name].remove(need)
    inferred = {name: wanted for name, wanted in needs.items() if wanted and not backlog.tasks[name].depends_on}
    run.journal.note("inferred", {"digests": digests, "needs": inferred})
