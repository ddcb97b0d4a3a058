"""The test runners that Bucket knows. Each is one file, and `python/` and `node/` hold what runs inside them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bucket_core import hookimpl

if TYPE_CHECKING:
    from bucket_core import TestRunner


@hookimpl
def bucket_test_runners() -> list[TestRunner]:
    from .cargo import Cargo
    from .go import Go
    from .jest import Jest
    from .node_test import NodeTest
    from .python_tests import PytestAndUnittest
    from .vitest import Vitest

    return [PytestAndUnittest(), Jest(), Vitest(), NodeTest(), Go(), Cargo()]
