"""GitHub's REST API through `gh`, which holds the login."""

from __future__ import annotations

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

from bucket_core import BucketError, Config, Finding, Git, Table, hookimpl

from ..sources.program import parse_json, run_program


class Settings(Table):
    repo: str | None = None
    remote: str = "origin"
    label: str = "bucket"


def pushed_to(config: Config) -> str:
    """`owner/name` of the remote. Left to itself, `gh` would prefer a fork's upstream."""
    settings = config.table(Settings)
    if not (repo := _named_in_url(config.root, settings.remote) or settings.repo):
        raise BucketError(
            f'the remote `{settings.remote}` names no repository on GitHub. Set repo = "owner/name" under [github].'
        )
    return repo


@cache
def _named_in_url(root: Path, remote: str) -> str | None:
    url = Git(root).run("config", f"remote.{remote}.url").text
    found = re.fullmatch(r"(?:(?:https?|ssh|git)://[^/]+/|[^/:]+:)([\w.-]+/[\w.-]+?)(?:\.git)?/?", url)
    return found[1] if found else None


def _endpoint(config: Config, path: str) -> str:
    return f"repos/{config.table(Settings).repo or pushed_to(config)}{path}"


def call(config: Config, path: str, method: str = "GET", **fields: object) -> Any:
    argv = ["gh", "api", "--method", method, _endpoint(config, path), *(["--input", "-"] if fields else [])]
    return parse_json(run_program(config, argv, json.dumps(fields)), "gh")


def pages(config: Config, path: str, items: str = ".[]") -> list[Any]:
    """Every item of a list, however many pages it takes."""
    endpoint = _endpoint(config, f"{path}{'&' if '?' in path else '?'}per_page=100")
    lines = run_program(config, ["gh", "api", "--paginate", "--jq", f"{items} | tojson", endpoint]).split("\n")
    return [parse_json(line, "gh") for line in lines if line]


def missing(error: BucketError) -> bool:
    return "HTTP 404" in str(error) or "HTTP 410" in str(error)


@hookimpl
def bucket_config_tables() -> dict[str, type[Table]]:
    return {"github": Settings}


@hookimpl
def bucket_check(config: Config, thorough: bool) -> list[Finding]:
    try:
        return [Finding(True, f"gh reaches {call(config, '')['full_name']}")] if thorough else []
    except BucketError as error:
        return [Finding(False, str(error), "install gh, run `gh auth login`, or set `repo` under [github]")]
