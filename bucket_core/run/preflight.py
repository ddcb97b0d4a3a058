"""Health checks: the quick ones that precede a run's first agent, and all of them for `bucket doctor`."""

from __future__ import annotations

import shutil
from collections.abc import Iterator

from ..attempt.meters import caps_that_fail, meters_of
from ..attempt.prompts import template_findings
from ..git.base import Base
from ..git.branch import branch_in_the_way
from ..git.host import Host
from ..git.provided import untracked_files
from ..git.shell import Shell
from ..model.task import Finding
from ..project.detect import executor_advice
from ..project.plugins import ALWAYS_LOADED, entry_points
from ..system.errors import Halt, Misconfigured, suggest
from ..system.text import tail

SIGNER_TIMEOUT = 20


def git_findings(base: Base) -> Iterator[Finding]:
    git, tip = base.git, base.tip()
    yield Finding(True, f"git {git.check_version()}, base branch `{base.name}`")
    if other := branch_in_the_way(git, base.config.branch_of("task")):
        fix = f'git branch -m {other} {other}-old, or set another pattern in bucket.toml: branch = "tasks/{{id}}"'
        yield Finding(False, f"git cannot make branches under {other}/ while there is a branch `{other}`", fix)
    if git.run("var", "GIT_COMMITTER_IDENT").code or git.run("var", "GIT_AUTHOR_IDENT").code:
        fix = 'git config --global user.name "Your Name" && git config --global user.email you@example.com'
        yield Finding(False, "git has no identity to commit with", fix)
    elif git.signs:
        trial = git.run(
            "commit-tree", "-S", "-m", "Test", git.tree(tip), timeout=min(base.config.timeout, SIGNER_TIMEOUT)
        )
        what = f"commit signing fails: {tail(trial.output, 500)}" if trial.code else "commits are signed"
        yield Finding(not trial.code, what, "unlock the key in your signing agent, so that it asks for no passphrase")
    if not git.run("grep", "-q", "^[^#]*filter=lfs", tip, "--", ":(glob)**/.gitattributes").code:
        ready = bool(shutil.which("git-lfs")) and any(key.startswith("filter.lfs.") for _, key, _ in git.settings)
        what = "this repository uses Git LFS" + ("" if ready else ", but the git-lfs filter is not installed")
        yield Finding(ready, what, "install git-lfs, then run `git lfs install`")


def agent_findings(host: Host, thorough: bool) -> Iterator[Finding]:
    project, config = host.project, host.config
    if "executor" not in project.seats:
        yield Finding(False, "no executor is set", executor_advice(project.plugins))
    for name in {"protected", "proof"} - {*project.plugins.answering("bucket_check_change"), *config.disable_plugins}:
        yield Finding(False, f"the built-in check `{name}` is not installed", "install bucket-core again")
    for executor in project.executors:
        if meters := meters_of(project, executor):
            yield from (Finding(True, text, announce=True) for text in caps_that_fail(project, executor, meters))
    yield from template_findings(config)
    for pattern in config.copy_files:
        if not untracked_files(host.git, [pattern]):
            yield Finding(True, f"`copy` names {pattern}, but there is no such untracked file", announce=True)
    # The file may be shared with a machine that does have the plugin, so this is no error.
    known = {*entry_points(ALWAYS_LOADED), *config.preset, *(f"preset:{name}" for name in config.preset)}
    for name in sorted(set(config.disable_plugins) - known):
        what = f"`disable_plugins` names `{name}`, but no such plugin would be loaded.{suggest(name, known)}"
        yield Finding(True, what, announce=True)
    yield from project.plugins.gather("bucket_check", Finding, config=config, thorough=thorough)
    if project.confined or config.wrap:
        probe = host.home / "probe"
        probe.mkdir(exist_ok=True)
        done = Shell(host, probe, probe).line("true")
        what = f"the sandbox cannot start: {tail(done.stdout, 500)}" if done.code else "the sandbox starts"
        yield Finding(not done.code, what, "fix it, or take `sandbox` and `wrap` out of bucket.toml to run unconfined")


def preflight(host: Host, base: Base | None) -> None:
    """Raise before any agent is paid. What the config or git lacks is a usage error; the rest halts the run."""
    about_git = list(git_findings(base)) if base else []
    for finding in [*about_git, *agent_findings(host, thorough=False)]:
        if not finding.ok:
            kind = Misconfigured if finding in about_git or "executor" not in host.project.seats else Halt
            raise kind(f"{finding.what}\nTo fix it: {finding.fix}")
        if finding.announce:
            host.notice(finding.what)
