"""Files that a task's `Files to touch` does not cover."""

from __future__ import annotations

import re
from collections.abc import Iterator

from bucket_core import Change, Config, Spec, matches

from ..proof.sides import CONVENTIONS, LOADED_WITH_TESTS

MOST_SPELLINGS = 200


def unlisted_files(config: Config, change: Change) -> list[str]:
    """People seldom list a change's tests, or the files that are generated from it, so those do not count."""
    if "touch" not in change.task.body.lower() or not (entries := Spec(change.task.body).files):
        return []
    listed = [glob for path, _ in entries for glob in _globs(path)]
    if any(path.strip("/") in ("", ".") for path, _ in entries):
        return []
    generated = {file.path for file in change.files if file.is_generated}
    # A file that is listed may move, and one may move to where the list says.
    moved = [{file.path, file.old_path} for file in change.files if file.status == "renamed"]
    excused = generated.union(*(names for names in moved if any(matches(name, listed) for name in names)))

    def is_a_test(path: str) -> bool:
        return matches(path, config.tests or CONVENTIONS) and not matches(path, LOADED_WITH_TESTS)

    return [path for path in change.paths if not (path in excused or matches(path, listed) or is_a_test(path))]


def _globs(entry: str) -> Iterator[str]:
    """`src/{a,b}.py` is two, and `docs/<name>.md` stands for any name."""
    spellings = [re.sub(r"<[^>]*>|\{[^,}]*\}|\.\.\.|…", "*", entry)]
    for _ in range(MOST_SPELLINGS):
        if not spellings:
            return
        text = spellings.pop()
        if choice := re.search(r"\{([^{}]*)\}", text):
            spellings += [text.replace(choice[0], word.strip(), 1) for word in choice[1].split(",")]
        else:
            yield text
