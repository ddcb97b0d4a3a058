"""What the runners share: getting a reporter into a command, and reading what it wrote."""

from __future__ import annotations

import json
import os
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from bucket_core import Reporting, TestResult

NESTED = "BUCKET_IN_TEST_RUN"
"""Set by the outermost runner. The runs that its tests start are not reported, since they may be meant to fail."""
SHIM = """#!/bin/sh
reports={folder}
PATH=":$PATH:"
while case $PATH in *:{own}:*) true;; *) false;; esac; do PATH=${{PATH%%:{own}:*}}:${{PATH#*:{own}:}}; done
PATH=${{PATH#:}}
PATH=${{PATH%:}}
{script}
"""
"""It takes itself off the PATH first, or a version manager's own shim could lead back to it for ever."""


@cache
def _content(name: str) -> bytes:
    return (Path(__file__).parent / name).read_bytes()


def install(reporting: Reporting, *names: str, under: str = "") -> None:
    """Put these files of this package into the folder, with the selection for them to read."""
    (reporting.folder / under).mkdir(exist_ok=True)
    for name in names:
        (reporting.folder / under / os.path.basename(name)).write_bytes(_content(name))
    reporting.prelude.append(f"unset {NESTED}")
    if reporting.is_rerun:
        only = {str(reporting.cwd / file): names and sorted(names) for file, names in (reporting.only or {}).items()}
        (reporting.folder / "rerun.json").write_text(json.dumps(None if reporting.only is None else only))


def intercept(reporting: Reporting, program: str, script: str) -> None:
    """Run shell code in place of a program, if there is one. In it, the name means the real one."""
    (folder := reporting.folder / program).mkdir()
    own = shlex.quote(str(folder))
    text = SHIM.format(folder=shlex.quote(str(reporting.folder)), own=own, script=script)
    (folder / program).write_bytes(os.fsencode(text))
    (folder / program).chmod(0o755)
    reporting.prelude.append(f'if command -v {program} >/dev/null; then PATH={own}:"$PATH"; fi')


def reports(reporting: Reporting, runner: str) -> Iterator[str]:
    """The text of each that it wrote, the oldest first."""
    files = [file for file in reporting.folder.glob(f"{runner}-*.report") if file.is_file()]
    for file in sorted(files, key=lambda file: file.stat().st_mtime_ns):
        yield file.read_text("utf-8", "replace")


def json_reports(reporting: Reporting, runner: str) -> Iterator[Any]:
    for text in reports(reporting, runner):
        with suppress(ValueError):  # it was ended as it wrote
            yield json.loads(text)


def own_reports(reporting: Reporting, runner: str) -> Iterator[TestResult]:
    """Bucket's reporters each write a list of `TestResult`, with absolute paths."""
    for rows in json_reports(reporting, runner):
        yield from numbered(TestResult(relative(reporting.cwd, file), *rest) for file, *rest in rows)


@cache
def relative(top: Path, file: str) -> str:
    """Empty for a file outside the worktree."""
    path = os.path.relpath(os.path.realpath(top / file), os.path.realpath(top))
    return "" if not file or path.startswith("../") else path


def numbered(results: Iterable[TestResult]) -> Iterator[TestResult]:
    """Within one report, two tests of the same name are two tests."""
    seen: Counter[str] = Counter()
    for result in results:
        seen[result.id] += 1
        if seen[result.id] == 1:
            yield result
        elif result.name:
            yield result._replace(name=f"{result.name} ({seen[result.id]})")
