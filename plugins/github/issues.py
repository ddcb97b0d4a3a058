"""GitHub issues that carry an opt-in label, as a work source."""

from __future__ import annotations

import re
from typing import Any
from urllib.parse import quote

from bucket_core import DONE, READY, BucketError, Config, Problem, Task, hookimpl

from ..sources.labels import autonomy_from
from ..sources.program import raising, task_or_problem
from . import api

REFERENCE = r"(?:[\w.-]+/[\w.-]+)?#\d+|https://\S+/issues/\d+"
BLOCKED_BY = re.compile(
    rf"(?:blocked[ -]by|depends[ -]on)((?:[\s,:*-]*(?:and\s+)?(?:\[[ x]\] *)?(?:{REFERENCE}))+)", re.I
)
INSIDERS = ("OWNER", "MEMBER", "COLLABORATOR")


def _task(config: Config, issue: dict[str, Any]) -> Task | Problem:
    labels = [label["name"].lower() for label in issue["labels"]]
    number, body = issue["number"], issue.get("body") or ""
    references = [name for clause in BLOCKED_BY.findall(body) for name in re.findall(REFERENCE, clause)]
    if (issue.get("issue_dependencies_summary") or {}).get("total_blocked_by") and issue["state"] == "open":
        blockers = api.pages(config, f"/issues/{number}/dependencies/blocked_by")
        references += [blocker["html_url"] for blocker in blockers if blocker["state"] == "open"]
    status = READY if config.table(api.Settings).label.lower() in labels else "planning/backlog"
    autonomy = autonomy_from(labels)
    # An outsider can rewrite their issue after it was labelled, so nobody has approved what it says now.
    if autonomy == "supervised" and issue.get("author_association") not in INSIDERS:
        autonomy = "autonomous/pr"
    priorities = (re.fullmatch(r"(?:priority: *)(critical|high|medium|low)|(p\d)", label) for label in labels)
    fields = {
        "id": str(number),
        "title": issue["title"],
        "body": body,
        "status": status if issue["state"] == "open" else DONE,
        "autonomy": autonomy,
        "depends_on": [_local(reference, issue["html_url"]) for reference in references],
        "priority": next((match[1] or match[2] for match in priorities if match), None),
        "aliases": [f"#{number}"],
        "extra": {"labels": labels},
    }
    return task_or_problem(f"issue {number}", fields)


def _local(reference: str, own_url: str) -> str:
    """The number of an issue in this repository. One elsewhere keeps its full name, and so stays unmet."""
    repo, _, number = re.sub(r"^https://[^/]+/(.+)/(?:issues|pull)/", r"\1#", reference).partition("#")
    return number if not repo or f"/{repo}/".lower() in own_url.lower() else f"{repo}#{number}"


bucket_config_tables, bucket_check = api.bucket_config_tables, api.bucket_check


@hookimpl
def bucket_list_tasks(config: Config) -> list[Task | Problem]:
    issues = api.pages(config, f"/issues?state=open&direction=asc&labels={quote(config.table(api.Settings).label)}")
    # The same endpoint lists pull requests, and an issue can slip onto two pages.
    return [_task(config, issue) for issue in {i["number"]: i for i in issues if "pull_request" not in i}.values()]


@hookimpl
def bucket_view_task(config: Config, task_id: str) -> Task | None:
    try:
        return raising(_task(config, api.call(config, f"/issues/{task_id}"))) if task_id.isdecimal() else None
    except BucketError as error:
        if api.missing(error):
            return None
        raise


@hookimpl
def bucket_close_task(config: Config, task: Task, note: str) -> bool:
    if all(comment["body"] != note for comment in api.pages(config, f"/issues/{task.id}/comments")):
        api.call(config, f"/issues/{task.id}/comments", "POST", body=note)
    api.call(config, f"/issues/{task.id}", "PATCH", state="closed", state_reason="completed")
    return True
