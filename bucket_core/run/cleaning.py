"""`bucket clean`: removing what holds no work."""

from __future__ import annotations

from ..git.pool import Pool
from ..git.shelf import task_ref, withheld_dir
from ..pulls.stack import Stacks
from ..system.errors import BucketError
from ..system.files import private_dir, try_lock


def remove_unneeded(stacks: Stacks, pool: Pool) -> dict[str, str | None]:
    """Everything that was looked at, with the reason for keeping it, or `None` if it was removed."""
    base, states = stacks.base, stacks.states
    git, config, tip = base.git, base.config, base.tip()
    if not (lock := try_lock(private_dir(config.state_dir) / "run.lock")):
        raise BucketError("a run is active. Clean when it has ended, or end it with `bucket stop`.")
    with lock:
        results = {str(path): why for path, why in pool.remove_unneeded("*").items()}
        in_use = set(git.checkouts().values())
        for name in dict.fromkeys([*stacks.source.landings.all(), *states.stages()]):
            branch = config.branch_of(name)
            commit = git.tip_of(branch)
            if not commit or branch == base.name:
                continue
            why = None
            if branch in in_use:
                why = "it is checked out"
            elif not stacks.starts.taken_by(name, tip, commit):
                why = f"it holds commits that {base.name} lacks"
            elif states.get(name).pull:
                why = "its pull request is merged, and the next run closes the task"
            else:
                refs = [f"refs/heads/{branch} {commit}", task_ref("pin", name), task_ref("start", name)]
                git("update-ref", "--stdin", stdin="".join(f"delete {ref}\n" for ref in refs))
            results[f"branch {branch}"] = why
        kinds = (f"refs/bucket/{kind}" for kind in ("rescued", "saved", "unresolved"))
        for ref in git("for-each-ref", "--format=%(refname)", *kinds).splitlines():
            results[ref] = "it holds work that is on no branch"
        for path in sorted(pool.home.glob("rescued/*")):
            results[str(path)] = "it holds work that your repository lacks"
        for path in sorted(withheld_dir(config).rglob("*.pack")):
            results[str(path)] = "it holds work with a secret in it"
    return results
