"""vitest, through its `json` reporter, which writes what jest's does. `node/preload.cjs` turns it on."""

from __future__ import annotations

from bucket_core import Reporting

from .jest import Jest, preload


class Vitest(Jest):
    name = "vitest"

    def prepare(self, reporting: Reporting) -> None:
        preload(reporting)
        if reporting.junit:
            (reporting.folder / "junit-expected").touch()
