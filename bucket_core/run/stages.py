"""The work of each stage in a slot. It runs in the slot's thread, and only ever returns a result."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from ..attempt.calls import Agents
from ..attempt.define import Definer
from ..git.citations import absent_from_worktrees
from ..landing.rule_watch import RuleWatch
from ..model import results
from ..model.agent import AgentResult
from ..model.job import Assignment, Job, Question
from ..model.message import Style
from ..model.results import Result
from ..model.state import Stage
from ..model.task import AUTONOMOUS, Task
from ..rules import delivery
from ..system.git import GitError
from ..system.text import one_line
from ..verify.verifier import checks_for
from .workspace import Workspace

MOST_LISTED = 2000


class Stages:
    def __init__(
        self, definer: Definer, agents: Agents, workspace: Workspace, rules: RuleWatch, resolve: Callable[[Task], Task]
    ) -> None:
        """`resolve` gives a task with the ids of all that it needs."""
        self.definer, self.agents, self.workspace, self.resolve = definer, agents, workspace, resolve
        self.host, self.rules = agents.host, rules

    def perform(self, assignment: Assignment) -> Result:
        stage = assignment.state.stage
        if self.host.control.frozen:
            return results.Delayed("the run stopped first; its work is saved")
        if stage is Stage.START:
            return self.start(assignment)
        if stage is Stage.REVIEW and (obstacle := self._not_worth_reviewing(assignment)):
            return obstacle
        try:
            if stage is Stage.DEFINE:
                result = self.define(assignment)
            elif stage is Stage.CHECK:
                result = self.workspace.check(assignment)
            elif stage is Stage.PROVE:
                result = self.workspace.weigh(assignment, job_for(assignment))
            else:
                result = self.workspace.step(assignment, job_for(assignment))
        except GitError as error:
            result = results.Broken(str(error))
        if isinstance(result, results.Explained) or (result.agent and not result.agent.ok):
            self.host.check_disk()
        return result

    def release(self, assignment: Assignment) -> None:
        self.agents.workers.release(assignment.id)

    def start(self, assignment: Assignment) -> Result:
        config, stored = self.rules.current(), self.definer.source.view(assignment.id)
        if reason := delivery.withdrawn(stored):
            return results.Withdrawn(reason, stored.status if stored else "")
        assert stored
        task, listed = self.resolve(stored), assignment.task
        if set(task.depends_on) - set(listed.depends_on) or task.executor != listed.executor:
            return results.Withdrawn("it changed as it was about to start")
        if landed := self.workspace.find_landed(task):
            return replace(landed, task=task)
        checks = checks_for(self.host.project, task, assignment.detect)
        position, fresh = self.workspace.locate(replace(assignment, task=task), checks)
        gaps = self.definer.gaps(task, position.onto) if assignment.policy.checks_readiness else []
        if assignment.policy.checks_readiness and (fresh or task.digest != assignment.state.attempt.spec):
            if not gaps:
                self.definer.writer.stamp(task)
            self._warn_of_absent_files(task, position.onto)
        style = Style() if gaps and task.autonomy != AUTONOMOUS else self.workspace.style_for(task)
        return results.Started(task, position, fresh, checks, tuple(gaps), tuple(stored.depends_on), style, config)

    def _warn_of_absent_files(self, task: Task, commit: str) -> None:
        if warning := absent_from_worktrees(self.host, task, commit, self.definer.source.paths):
            self.host.notice(warning)

    def _not_worth_reviewing(self, assignment: Assignment) -> Result | None:
        task = self.definer.source.view(assignment.id)
        if reason := delivery.withdrawn(task):
            return results.Withdrawn(f"not landed, because {reason}; its work is on {assignment.branch}")
        return results.SpecChanged() if task and task.digest != assignment.state.attempt.spec else None

    def define(self, assignment: Assignment) -> Result:
        def ask(question: Question) -> AgentResult:
            return self.agents.ask(replace(question, slot=assignment.slot), assignment.state.cost_usd)

        assert assignment.started
        return self.definer.auto_define(assignment.task, assignment.started.position.onto, ask)


def job_for(assignment: Assignment) -> Job:
    state, attempt = assignment.state, assignment.state.attempt
    roles = {Stage.VERIFY: None, Stage.PROVE: None, Stage.REVIEW: assignment.policy.reviewer}
    context: dict[str, object] = {"answers": list(state.answers), "last_failure": state.last_failure}
    context |= {"by_hand": attempt.by_hand, "ran_out_of_time": bool(attempt.extensions)}
    if state.stage is Stage.IMPLEMENT and attempt.built_for:
        context["last_failure"] = "The task was edited after that work was done. Make the work meet it as it reads now."
    if state.stage is Stage.FIX:
        context["failure"] = attempt.to_fix
        context["reviewer_edited"] = "\n".join(flag.reason for flag in state.reviewers_edits)
    if state.stage is Stage.REVIEW:
        context |= _for_the_reviewer(assignment)
    return Job(
        task=assignment.task,
        stage=state.stage,
        role=roles.get(state.stage, state.stage.value),
        branch=assignment.branch,
        tip=attempt.tip,
        onto=attempt.onto,
        slot=assignment.slot,
        attempt=state.failures + 1,
        checks=assignment.checks,
        detect=assignment.detect,
        style=assignment.started.style if assignment.started else Style(),
        context={**context, **assignment.context},
        session=attempt.reviewer_session if state.stage is Stage.REVIEW else attempt.builder_session,
        builder=assignment.policy.builder(assignment.task.executor, state.failed_builds),
    )


def _for_the_reviewer(assignment: Assignment) -> dict[str, object]:
    state, attempt, paths = assignment.state, assignment.state.attempt, assignment.paths
    files = [one_line(path, 4096) for path in paths[:MOST_LISTED]]
    if len(paths) > MOST_LISTED:
        files.append(f"and {len(paths) - MOST_LISTED} more")
    return {
        "files": files,
        "diff": assignment.patch,
        "account": "\n\n".join(filter(None, [attempt.summary, attempt.fix_summary])),
        "proof": attempt.after_verify,
        "flags": [objection.text for objection in attempt.objections],
        "last_review": state.last_review,
        "unchanged": attempt.unchanged,
        "unclear": attempt.unclear,
    }
