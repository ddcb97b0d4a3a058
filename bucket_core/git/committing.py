"""Making a commit for the base: in the repository's style, with its hooks and signing, and never in the checkout."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property, partial
from pathlib import Path

from ..model.message import Message, Style
from ..model.task import Task
from ..rules.describing import of_step
from ..rules.messages import alternatives, opposite, style_of, written
from ..system.errors import Halt
from ..system.excerpt import excerpt
from ..system.files import admin_dir
from ..system.git import GitError, Result, literal
from .base import Base
from .merges import trial_merge
from .objects import read_commit
from .pool import Pool
from .transfer import Leak
from .worktree import Worktree, has_commit_hooks

ONLY_PRE_COMMIT = ("hook", "run", "--ignore-missing", "pre-commit")
MESSAGE_HOOKS = ("prepare-commit-msg", "commit-msg")
EXAMPLES = 50
Borrow = Callable[[], AbstractContextManager[Worktree]]


class HookRefusal(GitError):
    """A hook takes other commits, but not these files."""


class MessageRefused(Halt):
    """In every style that Bucket knows."""


class Committer:
    def __init__(self, base: Base, pool: Pool) -> None:
        self.base, self.pool, self.host, self.git = base, pool, pool.host, base.git
        self._passed: set[str] = set()

    @cached_property
    def usual_style(self) -> Style:
        options = (f"-{EXAMPLES}", "--no-merges", "--invert-grep", "--grep=^Bucket-", "--format=%s")
        subjects = self.git("rev-list", "--no-commit-header", *options, self.base.tip()).split("\n")
        return style_of(subjects, self.host.config.commit_message)

    def texts(self, task: Task, *messages: Message) -> list[str]:
        """Every way to say it, best first."""
        styles = alternatives(self.usual_style)
        texts = (written(message, style, task) for style in styles for message in messages)
        return list(dict.fromkeys(map(self.host.shown, texts)))

    def text_of_step(self, task: Task, step: str) -> str:
        """For a commit on the task's branch that no hook sees."""
        return self.texts(task, of_step(task, step))[0]

    def style_for(self, task: Task, message: Message, in_checkout: bool = False) -> Style:
        """The first in which the hooks take this message. Asked before an agent is paid."""
        styles = alternatives(self.usual_style)
        first = self.host.shown(written(message, styles[0], task))
        if first in self._passed or not self.git.has_hook(self.host.git_dir, MESSAGE_HOOKS):
            return styles[0]
        texts = [self.host.shown(written(message, style, task)) for style in styles]
        if in_checkout:
            run = partial(self.git.with_hooks({}).run, timeout=self.host.hook_timeout)
            text = self._first_to_pass(texts, run, admin_dir(self.host.config.root))
        else:
            with self.pool.for_hooks(self.base.tip()) as worktree:
                text = self._first_to_pass(texts, worktree.committing, worktree.private.folder)
        style = styles[texts.index(text)]
        if style.conventional != styles[0].conventional:  # the hook shows a convention that the log does not
            self.usual_style = opposite(styles[0])
        return style

    def commit(
        self, parent: str, tree: str, texts: Sequence[str], merging: str = "", borrow: Borrow | None = None
    ) -> str:
        """With the first of the texts that the hooks take. They may change its files. No ref moves."""
        parents = [parent, merging] if merging else [parent]
        if not has_commit_hooks(self.host):
            return self.git.commit_tree(tree, parents, texts[0], self.host.hook_timeout)
        with (borrow or self.pool.borrowed)() as worktree:
            worktree.prepare_for_hooks(parent if merging else trial_merge(self.git, tree, parent))

            def attempt(text: str) -> Result:
                return _merge(worktree, text, parents) if merging else _commit(worktree, _committing(text), parent)

            if (result := attempt(texts[0])).code and "timed out" not in result.errors:
                if (text := self._first_to_pass(texts, worktree.committing, worktree.private.folder)) != texts[0]:
                    result = attempt(text)
                if result.code and not merging:
                    self._refuse(worktree, parent, (*_committing(text), "--allow-empty"), result)
            if result.code:
                raise GitError(f"the commit was rejected: {self._said(result)}")
            return self._brought_back(worktree, tree, parents, result)

    def show_to_pre_commit(self, parent: str, tree: str, borrow: Borrow) -> None:
        """For a change whose own commits are kept. Its agent may have skipped the hook, as Gemini CLI always does."""
        if not self.git.has_hook(self.host.git_dir, ["pre-commit"]):
            return
        with borrow() as worktree:
            worktree.prepare_for_hooks(trial_merge(self.git, tree, parent))
            if (result := _commit(worktree, ONLY_PRE_COMMIT, parent)).code:
                self._refuse(worktree, parent, ONLY_PRE_COMMIT, result)

    def _first_to_pass(self, texts: Sequence[str], git: Callable[..., Result], git_dir: Path) -> str:
        refusals = []
        for text in dict.fromkeys(texts):
            if text in self._passed or not (result := _show_to_hooks(text, git, git_dir)).code:
                self._passed.add(text)
                return text
            refusals.append(result)
            if "timed out" in result.errors:
                break
        subject = texts[0].partition("\n")[0]
        raise MessageRefused(
            f"a git hook refuses Bucket's commit message `{subject}`:\n{self._said(refusals[0])}\n"
            'Tell Bucket what the hook wants in bucket.toml, as in: commit_message = "SHOP-1 {{ summary }}"\n'
            "If the hook could not run at all, have `setup` install what it needs."
        )

    def _refuse(self, worktree: Worktree, parent: str, arguments: Sequence[str], result: Result) -> None:
        """The files are blamed only if the hooks take a commit without them."""
        worktree.prepare_for_hooks(parent)
        if not worktree.committing(*arguments).code:
            raise HookRefusal(f"a commit hook refuses it: {self._said(result)}")

    def _said(self, result: Result) -> str:
        return excerpt(self.host.shown(result.output))

    def _brought_back(self, worktree: Worktree, tree: str, parents: list[str], result: Result) -> str:
        commit = worktree.head()
        try:
            worktree.bring_back(commit, parents)
        except Leak as leak:
            self.host.notice(f"what a commit hook added is left out, because {leak}")
            message = self.host.shown(read_commit(worktree.git, commit).message)
            return self.git.commit_tree(tree, parents, message, self.host.hook_timeout)
        if self.git.resolve(f"{commit}^") != parents[0]:
            raise Halt(f"a git hook made commits of its own, which Bucket cannot land. {self._said(result)}")
        return commit


def _committing(text: str) -> tuple[str, ...]:
    return "commit", "-q", "--cleanup=whitespace", "-m", text


def _commit(worktree: Worktree, arguments: Sequence[str], parent: str) -> Result:
    worktree.private.point_at(parent, None)
    result = worktree.committing(*arguments)
    if not result.code or "timed out" in result.errors:
        return result
    # A formatting hook fixes the files and fails the first time.
    git = worktree.git
    fixed = set(git("diff", "-z", "--name-only").split("\0")) & set(git.changed(parent, git("write-tree")))
    if fixed:
        git("add", "-u", "--", *literal(sorted(fixed)))
    return worktree.committing(*arguments) if fixed or git("write-tree") != git.tree(worktree.commit) else result


def _merge(worktree: Worktree, text: str, parents: list[str]) -> Result:
    worktree.git("reset", "-q", "--hard", parents[0])
    return worktree.committing("merge", "-q", "--no-ff", "--no-log", "-m", text, parents[1])


def _show_to_hooks(text: str, git: Callable[..., Result], git_dir: Path) -> Result:
    (file := git_dir / "COMMIT_EDITMSG").unlink(missing_ok=True)
    file.write_text(text, encoding="utf-8")
    run = ("hook", "run", "--ignore-missing")
    prepared = git(*run, "prepare-commit-msg", "--", str(file), "message")
    return prepared if prepared.code else git(*run, "commit-msg", "--", str(file))
