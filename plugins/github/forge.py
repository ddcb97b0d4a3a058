"""Pull requests on GitHub. This pushes only `bucket/*` branches, never forces, and never merges."""

from __future__ import annotations

import shlex
from typing import Any
from urllib.parse import quote

from bucket_core import BucketError, Config, Git, Proposal, PullState, hookimpl

from . import api

PUSH_TIMEOUT = 600
RED = ("failure", "timed_out", "error")


bucket_config_tables, bucket_check = api.bucket_config_tables, api.bucket_check


@hookimpl
def bucket_published_commit(config: Config, branch: str) -> str | None:
    with Git(config.root) as git:
        return git.resolve(f"refs/remotes/{config.table(api.Settings).remote}/{branch}")


def _open_pull(config: Config, head: str) -> Any:
    return next(iter(api.call(config, f"/pulls?state=open&head={quote(head)}")), None)


def _push(config: Config, proposal: Proposal) -> None:
    refspec, remote = f"{proposal.commit}:refs/heads/{proposal.branch}", config.table(api.Settings).remote
    # Without a pre-push hook the checkout is the user's own, where no other hook may run.
    git = Git(proposal.checkout, hooks=proposal.checkout != config.root)
    git("push", "-q", "--no-follow-tags", "--recurse-submodules=no", remote, refspec, timeout=PUSH_TIMEOUT)
    Git(config.root, hooks=False).set_ref(f"refs/remotes/{remote}/{proposal.branch}", proposal.commit)


@hookimpl
def bucket_publish_pull(config: Config, proposal: Proposal) -> str:
    if not proposal.branch.startswith("bucket/"):
        raise BucketError(f"only bucket/* branches are pushed, not {proposal.branch}")
    _push(config, proposal)
    head = f"{api.pushed_to(config).partition('/')[0]}:{proposal.branch}"
    fields = {"title": proposal.title, "body": proposal.description, "base": proposal.target}
    if pull := _open_pull(config, head):
        return str(api.call(config, f"/pulls/{pull['number']}", "PATCH", **fields)["html_url"])
    try:
        pull = api.call(config, "/pulls", "POST", head=head, **fields)
    except BucketError:
        if not (pull := _open_pull(config, head)):  # GitHub may have made it and then failed
            raise
    return str(pull["html_url"])


@hookimpl
def bucket_pull_state(config: Config, url: str) -> PullState:
    pull = api.call(config, f"/pulls/{url.rpartition('/')[2]}")
    return PullState("merged", pull["merge_commit_sha"]) if pull["merged"] else PullState(pull["state"])


@hookimpl
def bucket_pull_feedback(config: Config, url: str) -> str:
    number = url.rpartition("/")[2]
    paths = (f"/pulls/{number}/reviews", f"/pulls/{number}/comments", f"/issues/{number}/comments")
    comments = [comment for path in paths for comment in api.pages(config, path) if comment["body"] and comment["user"]]
    trusted = {login for login in {comment["user"]["login"] for comment in comments} if _can_write(config, login)}
    lines = [
        f"{comment['user']['login']}{_place(comment)}: {comment['body']}"
        for comment in comments
        if comment["user"]["login"] in trusted and comment.get("state") not in ("DISMISSED", "PENDING")
    ]
    commit = f"/commits/{api.call(config, f'/pulls/{number}')['head']['sha']}"
    for run in api.pages(config, f"{commit}/check-runs", ".check_runs[]"):
        if run["conclusion"] in RED:
            lines.append(f"The check {run['name']} failed: {(run['output']['summary'] or '')[:2000]}")
    for status in api.pages(config, f"{commit}/status", ".statuses[]"):
        if status["state"] in RED:
            lines.append(f"The check {status['context']} failed: {status['description'] or ''}")
    return "\n\n".join(lines)


@hookimpl
def bucket_merge_command(url: str) -> str:
    return f"gh pr merge {shlex.quote(url)}"


def _place(comment: dict[str, Any]) -> str:
    return f" on {comment['path']}:{comment.get('line') or comment.get('original_line')}" if "path" in comment else ""


def _can_write(config: Config, login: str) -> bool:
    """`permission` gives the maintain role as write, and triage as read."""
    try:
        return api.call(config, f"/collaborators/{quote(login)}/permission")["permission"] in ("admin", "write")
    except BucketError as error:
        if api.missing(error):
            return False
        raise
