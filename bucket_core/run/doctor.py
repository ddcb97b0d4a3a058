"""`bucket doctor`: every check that a run depends on, each with its remedy."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterable, Iterator

from ..model.task import Finding
from ..project.load import Project
from ..store.source import Source
from ..system.errors import BucketError
from ..verify.verifier import BASE, Verifier, checks_for
from .preflight import agent_findings, git_findings
from .runner import Runner


def findings(project: Project) -> Iterator[Finding]:
    with Runner(project) as runner:
        git = list(_guarded(lambda: git_findings(runner.base)))
        yield from git
        yield from _guarded(lambda: _source(runner.source))
        yield from _guarded(lambda: agent_findings(runner.host, thorough=True))
        if all(finding.ok for finding in git):
            yield from _guarded(lambda: [_verify(runner.verifier())])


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


def _verify(verifier: Verifier) -> Finding:
    checks = checks_for(verifier.host.project, BASE)
    verifier.check_base(checks)
    lines = "; ".join(check.run for check in checks)
    return Finding(True, f"verify passes on the base: {lines}" if lines else "verify = [], so nothing is checked")


def works(project: Project, program: str) -> bool:
    """Whether the agent's program starts in a worktree, and setup and verify pass on the base."""
    with Runner(project) as runner:
        try:
            if not all(finding.ok for finding in agent_findings(runner.host, thorough=False)):
                return False
            _verify(runner.verifier())
            worktree = runner.pool.take()
            worktree.switch(runner.base.tip())
            return not worktree.shell.line(f"{shlex.quote(program)} --version").code
        except BucketError:
            return False
