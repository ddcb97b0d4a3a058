"""Health checks: the quick ones that precede a run's first agent, and all of them for `bucket doctor`."""

from __future__ import annotations

import shutil
from collections.abc import Iterator

from ..errors import Halt, Misconfigured
from ..model import Finding
from ..project.detect import detect_agent
from ..repo.shell import Shell
from ..system.text import matches, tail
from .prompts import template_findings
from .run import Run

SIGNER_TIMEOUT = 20


def git_findings(run: Run) -> Iterator[Finding]:
    git, tip = run.git, run.ledger.base.tip()
    yield Finding(True, f"git {git.check_version()}, base branch `{run.ledger.base.name}`")
    if git.run("var", "GIT_COMMITTER_IDENT").code or git.run("var", "GIT_AUTHOR_IDENT").code:
        fix = 'git config --global user.name "Your Name" && git config --global user.email you@example.com'
        yield Finding(False, "git has no identity to commit with", fix)
    elif git.signs:
        trial = git.run(
            "commit-tree", "-S", "-m", "Test", git.tree(tip), timeout=min(run.config.timeout, SIGNER_TIMEOUT)
        )
        what = f"commit signing fails: {tail(trial.output, 500)}" if trial.code else "commits are signed"
        yield Finding(not trial.code, what, "unlock the key in your signing agent, so that it asks for no passphrase")
    if not git.run("grep", "-q", "^[^#]*filter=lfs", tip, "--", ":(glob)**/.gitattributes").code:
        ready = bool(shutil.which("git-lfs")) and any(key.startswith("filter.lfs.") for key, _ in git.settings)
        what = "this repository uses Git LFS" + ("" if ready else ", but the git-lfs filter is not installed")
        yield Finding(ready, what, "install git-lfs, then run `git lfs install`")


def agent_findings(run: Run, thorough: bool) -> Iterator[Finding]:
    project = run.project
    if "executor" not in project.seats:
        name = detect_agent().get("executor", "claude")
        yield Finding(False, "no executor is set", f'put executor = "{name}" at the top of bucket.toml')
    yield from template_findings(run.config)
    for pattern in run.config.copy_files:
        if not any(matches(path, [pattern]) for path in run.site.copies):
            yield Finding(True, f"`copy` names {pattern}, but there is no such untracked file", announce=True)
    yield from project.plugins.gather("bucket_check", Finding, config=run.config, thorough=thorough) or []
    if "sandbox" in project.seats or run.config.wrap:
        probe = run.site.home / "probe"
        probe.mkdir(exist_ok=True)
        done = Shell(run.site, probe, probe, {}).line("true")
        what = f"the sandbox cannot start: {tail(done.stdout, 500)}" if done.code else "the sandbox starts"
        yield Finding(not done.code, what, "mend it, or take `sandbox` and `wrap` out of bucket.toml to run unconfined")


def preflight(run: Run, git: bool = True) -> None:
    """Raise before any agent is paid. What the config or git lacks is a usage error; the rest halts the run."""
    usage = [*(git_findings(run) if git else ())]
    for finding in [*usage, *agent_findings(run, thorough=False)]:
        if not finding.ok:
            kind = Misconfigured if finding in usage or "executor" not in run.project.seats else Halt
            raise kind(f"{finding.what}\nTo mend it: {finding.fix}")
        if finding.announce:
            run.notice(finding.what)
