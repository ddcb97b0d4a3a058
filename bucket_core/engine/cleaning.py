"""`bucket clean`: removing what holds no work."""

from __future__ import annotations

from ..errors import BucketError
from ..repo.branch import task_ref
from ..repo.pool import Pool
from ..system.files import private_dir, try_lock
from .ledger import Ledger
from .pull_fates import merged_into


def clean_up(ledger: Ledger) -> dict[str, str | None]:
    """Everything that was looked at, with the reason for keeping it, or `None` if it was removed."""
    git, tip = ledger.git, ledger.base.tip()
    if not (lock := try_lock(private_dir(ledger.config.state_dir) / "run.lock")):
        raise BucketError("a run is active. Clean when it has ended, or end it with `bucket stop`.")
    with lock:
        results = {str(path): why for path, why in Pool(ledger.site).remove_unneeded("*").items()}
        in_use = set(git.checkouts().values())
        branches = set(git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").split("\n"))
        for name in dict.fromkeys([*ledger.base.landings(), *ledger.journal.records("id")]):
            if (branch := ledger.branch_of(name)) not in branches or branch == ledger.base.name:
                continue
            commit, why = git.resolve(f"refs/heads/{branch}") or "", None
            if branch in in_use:
                why = "it is checked out"
            elif not merged_into(git, tip, commit):
                why = f"it holds commits that {ledger.base.name} lacks"
            elif ledger.journal.record(name).pull:
                why = "its pull request is merged, and the next run closes the task"
            else:
                git(
                    "update-ref",
                    "--stdin",
                    stdin=f"delete refs/heads/{branch} {commit}\ndelete {task_ref('pin', name)}\n",
                )
            results[f"branch {branch}"] = why
        for ref in git("for-each-ref", "--format=%(refname)", "refs/bucket/rescued", "refs/bucket/saved").splitlines():
            results[ref] = "it holds work that is on no branch"
    return results
