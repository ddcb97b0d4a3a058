"""A pytest plugin that writes each test's result for Bucket, and runs only those that Bucket asks for."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from . import bucket_reporting as reporting
else:
    import bucket_reporting as reporting

WORSE = ("passed", "skipped", "failed")


def pytest_configure(config: pytest.Config) -> None:
    is_worker = hasattr(config, "workerinput")  # of pytest-xdist, which collects there and reports to the controller
    if not is_worker and not reporting.begin():
        return
    if not is_worker:
        config.pluginmanager.register(Reporter(config))
    if reporting.IS_RERUN:
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True
    if reporting.ONLY is not None:
        config.pluginmanager.register(Selector())


class Reporter:
    def __init__(self, config: pytest.Config) -> None:
        self.root = str(getattr(config, "rootpath", None) or vars(config)["rootdir"])
        self.outcomes: dict[str, str] = {}
        self.doctests: set[str] = set()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.outcomes[report.nodeid.partition("::")[0]] = "failed"
        elif report.skipped:
            self.outcomes[report.nodeid.partition("::")[0] + "::all its tests"] = "skipped"

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        outcome: str = "skipped" if hasattr(report, "wasxfail") and not report.failed else report.outcome
        is_subtest = hasattr(report, "context")
        if outcome not in WORSE or (outcome == "passed" and report.when != "call"):
            return
        if is_subtest and outcome != "failed":
            return
        self.outcomes[report.nodeid] = max(outcome, self.outcomes.get(report.nodeid, outcome), key=WORSE.index)
        if str(report.location[2]).startswith("[doctest]"):
            self.doctests.add(report.nodeid)

    def pytest_unconfigure(self) -> None:
        rows = []
        for test, outcome in self.outcomes.items():
            file, _, name = test.partition("::")
            if name or outcome == "failed":
                # A doctest, or the test that a plugin such as pytest-mypy makes of each source file.
                inline = "test" not in name.lower() or test in self.doctests
                rows.append((os.path.join(self.root, file), name, outcome, inline))
        reporting.finish(rows)


class Selector:
    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> pytest.CollectReport | None:
        """So that the other files are not even imported."""
        if isinstance(collector, pytest.Package) or not isinstance(collector, pytest.File):
            return None
        if reporting.wants(_path_of(collector)):
            return None
        return pytest.CollectReport(collector.nodeid, "passed", None, [])

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if reporting.wants(_path_of(item), item.name.partition("[")[0])]

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """A part of the suite may be empty, or cover too little. The commands after it must still run."""
        session.exitstatus = 0


def _path_of(node: Any) -> str:
    return str(getattr(node, "path", None) or node.fspath)
