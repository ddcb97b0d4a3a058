"""`bucket doctor`: every check that a run depends on, each with its remedy."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from ..model.agent import Trial
from ..model.task import READY, Finding
from ..project.load import Project
from ..rules.describing import EXAMPLE, trial_message
from ..rules.messages import written
from ..store.source import Source
from ..system.errors import BucketError
from ..system.text import tail
from ..verify.verifier import BASE, checks_for
from .preflight import agent_findings, git_findings
from .preview import warnings_for
from .runner import Runner

TRIAL_TIMEOUT = 60


def findings(project: Project) -> Iterator[Finding]:
    with Runner(project) as runner:
        git = list(_guarded(lambda: git_findings(runner.base)))
        yield from git
        yield from _guarded(lambda: _source(runner.source))
        yield from _guarded(lambda: agent_findings(runner.host, thorough=True))
        if all(finding.ok for finding in git):
            yield from _guarded(lambda: _warnings(runner))
            yield from _guarded(lambda: _in_a_new_worktree(runner))
            yield from _guarded(lambda: _commit_messages(runner))
        yield _confinement(project)


def _guarded(check: Callable[[], Iterable[Finding]]) -> Iterator[Finding]:
    """Bucket's errors carry their own remedy."""
    try:
        yield from check()
    except BucketError as error:
        yield Finding(False, str(error))


def _source(source: Source) -> Iterator[Finding]:
    backlog = source.read()
    errors = sum(problem.error for problem in source.problems(backlog))
    yield Finding(
        not errors, f"the source lists {len(backlog.tasks)} task(s), with {errors} problem(s)", "bucket check"
    )


def _warnings(runner: Runner) -> Iterator[Finding]:
    backlog = runner.source.read_if_possible()  # a source that cannot be read has a finding of its own
    ready = [task for task in backlog.tasks.values() if task.status == READY]
    return (Finding(True, text, announce=True) for text in warnings_for(runner, ready))


def _commit_messages(runner: Runner) -> Iterator[Finding]:
    listed = next((task for task in runner.source.read().tasks.values() if task.status == READY), None)
    task = (listed and runner.source.view(listed.id)) or EXAMPLE
    text = written(message := trial_message(task), runner.committer.style_for(task, message), task)
    yield Finding(True, f"a task lands with a message such as: {runner.host.shown(text.splitlines()[0])}")


def _confinement(project: Project) -> Finding:
    if project.confined:
        return Finding(True, f"agents are confined by {project.seats['sandbox'].rpartition(':')[2]}")
    if project.config.wrap:
        return Finding(True, f"agents are confined only as far as `{project.config.wrap[0]}` does that")
    return Finding(
        True, "agents are not confined: they run with all your rights. `sandbox` in bucket.toml changes that."
    )


def _in_a_new_worktree(runner: Runner) -> Iterator[Finding]:
    """A warm one would hide what only a first setup meets, such as a cache that cannot be written."""
    project, verifier = runner.project, runner.verifier()
    checks = checks_for(project, BASE)
    with runner.pool.temporary() as worktree:
        worktree.switch(runner.base.tip())
        worktree.copies.lend_agent_files()
        trials = project.plugins.gather("bucket_agent_trials", Trial, config=project.config)
        for trial in trials if "workers" not in project.seats else ():
            done = worktree.shell.run(trial.argv, worktree.shell.watch(TRIAL_TIMEOUT), state=trial.state)
            if done.code:
                output = tail(f"{done.stdout}\n{done.stderr}\n{done.timed_out}", 500)
                yield Finding(False, f"the agent cannot start in a worktree: {output}", "correct what it names")
            else:
                yield Finding(True, f"the agent starts in a worktree: {tail(done.stdout, 200)}")
        verifier.worktree = worktree
        verifier.check_base(checks)
    lines = "; ".join(check.run for check in checks)
    yield Finding(True, f"verify passes on the base: {lines}" if lines else "verify = [], so nothing is checked")


def first_fault(project: Project) -> str:
    """Why an agent could not start in a new worktree, or setup and verify not pass there. Empty if they can."""
    with Runner(project) as runner:
        steps = (lambda: agent_findings(runner.host, thorough=False), lambda: _in_a_new_worktree(runner))
        return next((finding.what for step in steps for finding in _guarded(step) if not finding.ok), "")
