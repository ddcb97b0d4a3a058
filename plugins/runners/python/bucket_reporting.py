"""What the two reporters share."""

from __future__ import annotations

import json
import os
import tempfile

FOLDER = os.path.dirname(str(__spec__.origin))
NESTED = "BUCKET_IN_TEST_RUN"
RERUN = os.path.join(FOLDER, "rerun.json")
IS_RERUN = os.path.exists(RERUN)


def _selection() -> dict[str, list[str] | None] | None:
    with open(RERUN) as file:
        only = json.load(file)
    return None if only is None else {os.path.realpath(path): names for path, names in only.items()}


ONLY = _selection() if IS_RERUN else None


def wants(file: str, function: str | None = None) -> bool:
    if ONLY is None:
        return True
    names = ONLY.get(os.path.realpath(file), [])
    return names is None or (function in names if function else bool(names))


def begin() -> bool:
    """Whether this is the outermost run of tests."""
    if NESTED in os.environ:
        return False
    os.environ[NESTED] = "1"
    return True


def finish(rows: list[tuple[str, str, str, bool]]) -> None:
    os.environ.pop(NESTED, None)
    handle, _ = tempfile.mkstemp(prefix="python-", suffix=".report", dir=FOLDER)
    with os.fdopen(handle, "w") as file:
        json.dump(rows, file)
