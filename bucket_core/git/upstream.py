"""The branch that the base follows: how far behind it the base is, and catching up with it."""

from __future__ import annotations

from typing import NamedTuple

from ..project.incoming import changes_rules, fault_in_rules
from ..project.load import Project
from ..system.git import Git
from ..system.text import tail
from .base import Base, Refused

FETCH_TIMEOUT = 300


class Upstream(NamedTuple):
    ref: str
    name: str
    remote: str
    remote_ref: str
    """What the remote calls it."""


def _upstream_of(base: Base) -> Upstream | None:
    if not base.git.setting(f"branch.{base.name}.merge"):  # this spares most runs a process
        return None
    fields = "%(upstream)%00%(upstream:short)%00%(upstream:remotename)%00%(upstream:remoteref)"
    upstream = Upstream(*base.git("for-each-ref", f"--format={fields}", base.ref).split("\0"))
    return upstream if upstream.ref else None


def lag(base: Base) -> str:
    """A warning if the base lacks commits of its upstream, as that was when it was last fetched."""
    tip, upstream = base.tip(), _upstream_of(base)
    if not upstream or not (theirs := base.git.resolve(upstream.ref)) or theirs == tip:
        return ""
    ahead, behind = map(int, base.git("rev-list", "--left-right", "--count", f"{tip}...{theirs}").split())
    if not behind:
        return ""
    what = f"{base.name} is {behind} commit(s) behind {upstream.name}, so tasks are built on older code."
    if ahead:
        return f"{what} It also has commits of its own, which Bucket never rewrites. Run: git pull --rebase"
    return f"{what} Run `git pull`" + ("." if base.config.fetch else ", or set fetch = true in bucket.toml.")


def catch_up(base: Base, project: Project) -> str:
    """Fetch, and fast-forward the base if that can be done. Returns what a person should know of it."""
    git = base.git
    base.tip()
    if not (upstream := _upstream_of(base)):
        return f"fetch = true, but {base.name} has no upstream. Set one: git branch -u origin/{base.name} {base.name}"
    if upstream.remote != ".":
        options = ("--quiet", "--no-recurse-submodules", "--no-write-fetch-head", "--no-prune")
        refspec = f"+{upstream.remote_ref}:{upstream.ref}"
        fetched = git.run("fetch", *options, "--", upstream.remote, refspec, timeout=min(FETCH_TIMEOUT, git.timeout))
        if fetched.code:
            return f"{upstream.name} could not be fetched, so the run goes on without it: {tail(fetched.output, 600)}"
    with base.writing():
        tip, theirs = base.tip(), git.resolve(upstream.ref)
        if not theirs or theirs == tip or not git.contains(theirs, tip):
            return ""
        try:
            _refuse_unless_signed(git, theirs)
            if changes_rules(git.changed(tip, theirs)) and (fault := fault_in_rules(project, git, theirs)):
                raise Refused(f"Bucket could not run with its settings: {fault}")
            base.advance(tip, theirs, is_verified=False)
        except Refused as why:
            return f"{base.name} was not moved to {upstream.name}, because {why}"
    return f"{base.name} was fast-forwarded to {upstream.name} ({theirs[:10]})"


def _refuse_unless_signed(git: Git, commit: str) -> None:
    """As `git pull` would. Unlike `git merge`, `verify-commit` asks for no trust unless it is told to."""
    if git.is_on("merge.verifysignatures"):
        trust = f"gpg.minTrustLevel={git.setting('gpg.mintrustlevel') or 'marginal'}"
        if git.run("-c", trust, "verify-commit", commit, timeout=60).code:
            raise Refused(f"{commit[:10]} lacks the good signature that merge.verifySignatures asks for")
