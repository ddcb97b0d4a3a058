"""`bucket doctor`: every check that a run depends on, each with its remedy."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Iterable, Iterator

from ..errors import BucketError
from ..model import Finding
from ..project.opening import Project
from .preflight import agent_findings, git_findings
from .proving import BASE, ProvingGround
from .run import Run
from .starting import Starter


def diagnose(project: Project) -> Iterator[Finding]:
    with Run(project, exclusive=False) as run:
        git = list(_guarded(lambda: git_findings(run)))
        yield from git
        yield from _guarded(lambda: _source(run))
        yield from _guarded(lambda: agent_findings(run, thorough=True))
        if all(finding.ok for finding in git):
            yield from _guarded(lambda: _verify(run))


def _guarded(findings: Callable[[], Iterable[Finding]]) -> Iterator[Finding]:
    """Bucket's errors carry their own remedy."""
    try:
        yield from findings()
    except BucketError as error:
        yield Finding(False, str(error))


def _source(run: Run) -> Iterator[Finding]:
    backlog = run.source.read()
    errors = sum(problem.error for problem in run.source.problems(backlog))
    yield Finding(
        not errors, f"the source lists {len(backlog.tasks)} task(s), with {errors} problem(s)", "bucket check"
    )


def _verify(run: Run) -> Iterator[Finding]:
    ground = ProvingGround(run)
    job = Starter(run, ground).job_for(BASE)
    job.checks = ground.checks_for(BASE)
    ground.check_base(job)
    lines = "; ".join(check.run for check in job.checks)
    yield Finding(True, f"verify passes on the base: {lines}" if lines else "verify = [], so nothing is checked")


def works_confined(project: Project, program: str) -> bool:
    """Whether the agent starts, and setup and verify pass, in the sandbox that the project names."""
    with Run(project, exclusive=False) as run:
        try:
            cloud_login = any(name.startswith("CLAUDE_CODE_USE_") for name in os.environ)
            if run.git.signs or cloud_login:  # their keys are hidden in there
                return False
            if not all(finding.ok for finding in agent_findings(run, thorough=False)):
                return False
            list(_verify(run))
            worktree = run.bench.pool.take()
            worktree.switch(run.ledger.base.tip())
            return not worktree.shell.line(f"{shlex.quote(program)} --version").code
        except BucketError:
            return False
