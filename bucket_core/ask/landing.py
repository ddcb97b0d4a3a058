"""Choosing a rung, and the commits that `ask` makes in the user's own checkout."""

from __future__ import annotations

from ..backlog import gate
from ..engine.attempt import commands_for
from ..engine.job import End, Ending, Job
from ..engine.run import Run
from ..errors import BucketError
from ..repo.base import TASK_TRAILER
from ..repo.git import literal
from ..system.text import one_line, tail
from .folder import InPlace
from .state import Rung


def has_commits(run: Run) -> bool:
    return bool(run.project.git_dir and run.git.resolve("HEAD"))


def choose_rung(run: Run, wanted: str | None) -> Rung:
    """The highest rung that the folder allows."""
    if not run.project.git_dir:
        if wanted not in (None, Rung.INLINE):
            raise BucketError(f"the {wanted} rung needs a git repository. Run `git init` first.")
        return Rung.INLINE
    # Worktrees hold only what is committed.
    unseen = not has_commits(run) and any(p.name not in (".git", "bucket.toml") for p in run.config.root.iterdir())
    if earlier := run.journal.recall("ask-dirty"):  # the files of a project that began on the sequential rung
        unseen |= any(entry != "bucket.toml" and entry in earlier for entry in dirty_paths(run, "??"))
    if unseen and wanted == Rung.FULL:
        raise BucketError("the full rung works from commits, and some of your files are in none. Commit them first.")
    return Rung(wanted or (Rung.SEQUENTIAL if unseen else Rung.FULL))


def root_commit(run: Run) -> None:
    """A new repository needs a commit to branch from. It is empty, so nothing of the user's goes into it."""
    if not has_commits(run):
        run.git(
            "commit", "-q", "--allow-empty", "--only", "-m", "chore: start the project", timeout=run.ledger.base.timeout
        )


def commit_in_place(run: Run, workers: InPlace, job: Job, rung: Rung) -> Ending:
    """On the sequential rung, commit the files that the bucket's agents changed, and no others."""
    job.progress.passed = [check.run for check in commands_for(workers.shell, job.checks, job.detect)[1]]
    git, touched = run.git, set(workers.folder(job.task.id).touched())
    # The changes are in the user's folder already, so a person who then resumes has accepted them.
    seen = run.journal.record(job.task.id).pull_only
    if (why := gate.changes_rules(sorted(touched), gate.rule_paths(run.config, run.source.paths))) and why != seen:
        return Ending(job, End.PR, why)
    if rung is Rung.INLINE:
        return Ending(job, End.MERGED, "built in place")
    theirs = set(run.journal.recall("ask-dirty") or [])
    with run.ledger.base.writing():
        paths = [path for path in dirty_paths(run) if path in touched]
        if mixed := sorted(theirs.intersection(paths)):
            run.notice(f"{', '.join(mixed)} held your own uncommitted edits, so the agent's are left uncommitted too")
        paths = [path for path in paths if path not in theirs and path not in run.site.copies]
        if paths:
            git("add", "-A", "--", *literal(paths))
        message = f"feat: {one_line(job.task.title)}\n\n{TASK_TRAILER}: {job.task.id}\n"
        commit = ("commit", "-q", "--allow-empty", "--only", "-F-", "--", *literal(paths))
        if (result := git.run(*commit, stdin=message, timeout=run.ledger.base.timeout)).code:
            return Ending(job, End.FAILED, f"the commit was rejected: {tail(result.output)}")
        run.ledger.base.expect(tip := git("rev-parse", "HEAD"))
    return Ending(job, End.MERGED, f"committed as {tip[:10]}" + f", but for {', '.join(mixed)}" * bool(mixed))


def dirty_paths(run: Run, state: str = "") -> list[str]:
    entries = run.git("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all").split("\0")[:-1]
    return [entry[3:] for entry in entries if entry.startswith(state)]
