"""jest, through `--json`. `node/preload.cjs` adds that option, wherever jest is started."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import Any

from bucket_core import Reporting, TestResult, TestRunner

from .common import install, json_reports, numbered, relative


def preload(reporting: Reporting) -> None:
    if not (file := reporting.folder / "preload.cjs").exists():
        install(reporting, "node/preload.cjs")
        reporting.prepend("NODE_OPTIONS", f"--require {json.dumps(str(file), ensure_ascii=False)}", " ")


class Jest(TestRunner):
    name = "jest"

    def prepare(self, reporting: Reporting) -> None:
        preload(reporting)

    def read(self, reporting: Reporting) -> Iterable[TestResult]:
        for report in json_reports(reporting, self.name):
            yield from numbered(test for suite in report["testResults"] for test in _tests_of(suite, reporting))


def _tests_of(suite: dict[str, Any], reporting: Reporting) -> Iterator[TestResult]:
    file, tests = relative(reporting.cwd, suite["name"]), suite["assertionResults"]
    for test in tests:
        name = " > ".join(filter(None, [*test["ancestorTitles"], test["title"]])) or "unnamed"
        counts = test["status"] in ("passed", "failed") and not test.get("failing")
        yield TestResult(file, name, test["status"] if counts else "skipped")
    if suite["status"] == "failed" and not any(test["status"] == "failed" for test in tests):
        yield TestResult(file, "", "failed")
