"""Noticing what people have done with open pull requests, and following it up."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from enum import Enum, auto

from ..backlog.graph import Backlog, waves
from ..backlog.plan import Outcome
from ..errors import BucketError
from ..forge import PullState
from ..model import BLOCKED, DONE, READY, REVIEW, Task
from ..repo.branch import task_ref
from ..repo.git import Git, literal
from .pulls import Pulls
from .records import Phase, Progress, PullRequest


class Fate(Enum):
    OPEN = auto()
    MERGED = auto()
    UNPULLED = auto()
    """Merged on the forge, but not in the local base yet."""
    CLOSED = auto()
    """A person set its task to done, and git shows no merge."""
    REJECTED = auto()


def merged_into(git: Git, base: str, tip: str, since: str = "") -> bool:
    """Whether the base took a branch: by a merge, a rebase or a squash, whatever was changed afterwards."""
    if git.contains(base, tip):
        return True
    fork = git.run("merge-base", base, tip).text
    if not fork or not (paths := git.changed(fork, tip)):
        return False
    if not git("rev-list", "--cherry-pick", "--right-only", "--no-merges", f"{base}...{tip}"):
        return True
    known = [f"^{since}"] if since and git.resolve(f"{since}^{{commit}}") else []
    candidates = git.commits(base, f"^{fork}", *known, "--", *literal(p for p in paths if "\n" not in p))
    return any(git.merge_trees(commit, tip)[0] == git.tree(commit) for commit in reversed(candidates))


class Fates:
    def __init__(self, pulls: Pulls) -> None:
        self.pulls, self.ledger, self.git, self.journal = pulls, pulls.ledger, pulls.git, pulls.journal

    def of(self, name: str, task: Task | None, pull: PullRequest) -> tuple[Fate, str]:
        """With the forge's merge commit, or the reason for a rejection. Changes nothing."""
        base, state = self.pulls.base.tip(), PullState("open")
        if pull.url and "forge" in self.ledger.project.seats:
            try:
                state = self.ledger.project.ask("forge", "bucket_pull_state", PullState, url=pull.url)
            except BucketError as error:
                self.ledger.site.notice(f"cannot tell the state of {pull.url}: {error}")
        tips = dict.fromkeys([self.pulls.tip_of(pull), pull.tip])
        if any(merged_into(self.git, base, tip, pull.checked) for tip in tips):
            return Fate.MERGED, ""
        if commit := state.merge_commit or self.journal.record(name).unpulled:
            return Fate.MERGED if self.git.contains(base, commit) else Fate.UNPULLED, commit
        if task and task.status == DONE:
            return Fate.CLOSED, ""
        if state.state == "closed":
            return Fate.REJECTED, "it was closed on the forge without being merged"
        if task and task.closed:
            return Fate.REJECTED, f"its task was set to {task.status} without it being merged"
        if not pull.url and not self.git.resolve(f"refs/heads/{pull.branch}"):
            return Fate.REJECTED, f"its branch was deleted without being merged (it was at {pull.tip[:12]})"
        return Fate.OPEN, ""

    def follow_up(self, backlog: Backlog, busy: Collection[str]) -> Iterator[tuple[Task, Outcome, str]]:
        """Close what was merged, block what depended on a rejection, and yield each task that changed."""
        self._adopt(backlog)
        needed = {need for name in busy if (task := backlog.tasks.get(name)) for need in task.depends_on}
        for name, pull in self.pulls.all().items():
            if name not in busy and name not in needed and pull.base == self.pulls.base.name:
                yield from self._follow(backlog, name, pull)
        for name in (self.journal.records("merged_below").keys() & backlog.tasks.keys()) - set(busy):
            yield from self._restack(self.ledger.source.view(name) or backlog.tasks[name])

    def _follow(self, backlog: Backlog, name: str, pull: PullRequest) -> Iterator[tuple[Task, Outcome, str]]:
        task, base = backlog.tasks.get(name), self.pulls.base.tip()
        fate, detail = self.of(name, task, pull)
        with self.journal.editing(name) as record:
            record.unpulled = detail if fate is Fate.UNPULLED else ""
            if record.pull and fate is Fate.OPEN:
                record.pull.checked = base
        if fate is Fate.REJECTED:
            yield from self.reject(backlog, name, detail)
        if fate in (Fate.MERGED, Fate.UNPULLED) and task and not task.closed:
            self.ledger.close(task, f"Its pull request ({pull.url or pull.branch}) was merged by a person.")
            yield task, Outcome.MERGED, "a person merged its pull request"
        if fate is Fate.MERGED:
            for other, known in self.journal.records("pull", "progress", "failures").items():
                above = backlog.tasks.get(other)
                if known.pull_only and above and name in backlog.needs(above):
                    with self.journal.editing(other) as record:
                        record.merged_below.append(self.pulls.tip_of(pull))
            self.journal.write("DELETE FROM held WHERE task = ?", name)
        if fate in (Fate.MERGED, Fate.CLOSED):
            with self.journal.editing(name) as record:
                record.pull, record.pull_only, record.merged_below, record.landed = None, "", [], base

    def _adopt(self, backlog: Backlog) -> None:
        """A task in review whose record was lost with the journal is still a pull request."""
        for task in backlog.tasks.values():
            branch = self.ledger.branch_of(task.id) if task.status == REVIEW else None
            if not branch or self.journal.record(task.id).pull:
                continue
            if tip := self.git.resolve(f"refs/heads/{branch}") or self.git.resolve(task_ref("pin", task.id)):
                why = "it was in review when the journal was lost"
                onto = self.git("merge-base", self.pulls.base.tip(), tip)
                self.pulls.hold(task.id, tip)
                with self.journal.editing(task.id) as record:
                    record.pull_only = why
                    record.pull = PullRequest(
                        branch=branch,
                        base=self.pulls.base.name,
                        tip=tip,
                        onto=onto,
                        title=task.title,
                        description=why,
                        why=why,
                    )
                    record.pull.stacked_on = [
                        name for name in task.depends_on if (need := backlog.tasks.get(name)) and need.status == REVIEW
                    ]

    def reject(self, backlog: Backlog, name: str, why: str) -> Iterator[tuple[Task, Outcome, str]]:
        """Block the task, its dependents, and every pull request higher up its stack."""
        reason, pulls = f"the pull request of {name} was rejected: {why}", self.pulls.all()
        tainted = {name}
        for other in (other for wave in waves({n: pull.stacked_on for n, pull in pulls.items()}) for other in wave):
            tainted |= {other} if tainted.intersection(pulls[other].stacked_on) else set()
        for task in backlog.tasks.values():
            if (task.id in tainted or name in task.depends_on) and task.status in (READY, REVIEW):
                self.ledger.set_status(task, BLOCKED, reason)
                yield task, Outcome.BLOCKED, reason
        with self.journal.editing(name) as record:
            record.pull = None

    def _restack(self, task: Task) -> Iterator[tuple[Task, Outcome, str]]:
        """Merge the base into a stacked branch, and send it through the queue to be verified again."""
        git, branch, trunk = self.git, self.ledger.branch_of(task.id), self.pulls.trunk()
        if not (tip := git.resolve(f"refs/heads/{branch}")) or task.status not in (READY, REVIEW):
            return
        if branch in git.checkouts().values():
            self.ledger.site.notice(f"{branch} is checked out, so {self.pulls.base.name} is not merged into it yet")
            return
        # After a squash git sees no link between the two. This commit, with the base's files, supplies it.
        link = trunk
        if squashed := [old for old in self.journal.record(task.id).merged_below if not git.contains(trunk, old)]:
            link = git.commit_tree(git.tree(trunk), [trunk, *squashed], "Merge the pull requests beneath\n")
        if (tree := git.merge_trees(link, tip)[0]) and not git.contains(tip, trunk):
            merge = git.commit_tree(tree, [tip, trunk], f"Merge {self.pulls.base.name} into {branch}\n")
            git.set_ref(f"refs/heads/{branch}", merge, tip)
            tip = merge
        with self.journal.editing(task.id) as record:
            if task.status == REVIEW and (pull := record.pull):
                record.progress = Progress(phase=Phase.LAND, reviewed=True, verdict=pull.verdict, summary=pull.summary)
            progress = record.progress = record.progress or Progress()
            progress.tip, progress.link, record.merged_below = tip, "" if tree else link, []
            if not tree and progress.phase is Phase.LAND:
                progress.phase = Phase.RESOLVE
        if task.status == REVIEW:
            self.ledger.set_status(task, READY)
            yield task, Outcome.WAITING, "the pull request beneath it was merged, so it is verified again"
