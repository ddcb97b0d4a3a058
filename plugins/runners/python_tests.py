"""pytest, through a plugin, and unittest, through its result object. Both get in through `PYTHONPATH`.

A command that loses that path only goes unreported, whereas a plugin named in `PYTEST_ADDOPTS` would make it fail.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable

from bucket_core import Reporting, TestResult, TestRunner

from .common import install, intercept, own_reports
from .scripts import follow

FILES = ("bucket_start.py", "bucket_reporting.py", "bucket_pytest.py", "bucket_unittest.py")
START = """\
with open({folder!a} + "/bucket_start.py", "rb") as file:
    exec(compile(file.read() + b"start(folder)", "<bucket_start>", "exec"), {{"folder": {folder!a}}})
"""
LAUNCHERS = ("python", "python3", "pytest", "coverage", "uv", "poetry")


class PytestAndUnittest(TestRunner):
    def prepare(self, reporting: Reporting) -> None:
        install(reporting, *(f"python/{name}" for name in FILES))
        (reporting.folder / "sitecustomize.py").write_text(START.format(folder=str(reporting.folder)))
        (package := reporting.folder / "plugin/bucket_reporter-1.dist-info").mkdir(parents=True)
        (package / "METADATA").write_text("Metadata-Version: 2.1\nName: bucket-reporter\nVersion: 1\n")
        (package / "entry_points.txt").write_text("[pytest11]\nbucket_reporter = bucket_pytest\n")
        reporting.prepend("PYTHONPATH", reporting.folder)
        if any("PYTHONPATH" in text for text in follow(reporting.command, reporting.read_file).texts):
            self._outlast_an_override(reporting)

    def _outlast_an_override(self, reporting: Reporting) -> None:
        kept = f"PYTHONPATH={shlex.quote(str(reporting.folder))}:"
        reporting.command = re.sub(r"(?<![^\s;&|(])PYTHONPATH=(?=\S)", lambda _: kept, reporting.command)
        for program in LAUNCHERS:
            intercept(
                reporting, program, f'export PYTHONPATH="$reports${{PYTHONPATH:+:$PYTHONPATH}}"; exec {program} "$@"'
            )

    def read(self, reporting: Reporting) -> Iterable[TestResult]:
        return own_reports(reporting, "python")
