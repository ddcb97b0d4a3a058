"""jest, through `--json`. `node/preload.cjs` adds that option, wherever jest is started."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import Any

from bucket_core import Reporting, TestResult, TestRunner

from .common import install, json_reports, numbered, relative


def preload(reporting: Reporting) -> None:
    """Under `node_modules`, so that no coverage tool counts it as the project's code."""
    if not (file := reporting.folder / "node_modules/preload.cjs").exists():
        install(reporting, "node/preload.cjs", "node/reporter.cjs", under="node_modules")
        reporting.prelude.append('export BUCKET_NODE_OPTIONS="$NODE_OPTIONS"')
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
