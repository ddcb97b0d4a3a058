"""Files that a task's `Files to touch` does not cover."""

from __future__ import annotations

import re
from collections.abc import Iterator

from bucket_core import Change, Config, Spec, matches

from ..proof.sides import CONVENTIONS, LOADED_WITH_TESTS

MOST_SPELLINGS, MOST_NAMES, LONGEST_NAME = 200, 1000, 300
OPENING = re.compile(r"^\W*(?:\d+[.)]\s+)?(?:\[?[xX]\]\s+)?")
FORBIDS = re.compile(r"(?:but )?(?:not|do not|don.t|never|leave|except)\b", re.I)


def unlisted_files(config: Config, change: Change) -> list[str]:
    """People seldom list a change's tests, or the files that are generated from it, so those do not count."""
    section = Spec(change.task.body).find("Files to touch") if "touch" in change.task.body.lower() else None
    names = list(dict.fromkeys(_names_in(section.text, change.paths)))[:MOST_NAMES] if section else []
    if not names or {".", "./", "/"}.intersection(names):
        return []
    listed = [glob for name in names for glob in _globs(name)]
    generated = {file.path for file in change.files if file.is_generated}
    # A file that is listed may move, and one may move to where the list says.
    moved = [{file.path, file.old_path} for file in change.files if file.status == "renamed"]
    excused = generated.union(*(pair for pair in moved if any(matches(path, listed) for path in pair)))

    def is_a_test(path: str) -> bool:
        return matches(path, config.tests or CONVENTIONS) and not matches(path, LOADED_WITH_TESTS)

    return [path for path in change.paths if not (path in excused or matches(path, listed) or is_a_test(path))]


def _names_in(text: str, changed: list[str]) -> Iterator[str]:
    """All that could be a path, in a list, a table or a sentence. A plain word is one only if a file has that name."""
    file_names = {path.rpartition("/")[2] for path in changed}
    for line in text.splitlines():
        if FORBIDS.match(OPENING.sub("", line)):
            continue
        quoted = re.findall(r"`([^`]+)`", line)
        words = re.findall(r"(?:\{[^{}]{0,300}\}|[^\s`|()\[\],;\"'])+", re.sub(r"`[^`]*`", " ", line))
        words = [re.sub(r"^\*\*(?=\w)|(?<=\w):?\*\*:?$", "", word).rstrip(".:") for word in words]
        paths = [word for word in words if word in file_names or re.search(r"\w/|\.[A-Za-z*]", word)]
        for name in [*quoted, *paths]:
            if len(name) <= LONGEST_NAME:
                yield re.sub(r"#.*|::.*|:\d[\d,-]*$", "", name).strip()


def _globs(name: str) -> Iterator[str]:
    """`src/{a,b}.py` is two, `docs/<name>.md` stands for any name, and `src/.../a.py` for any folders."""
    spellings = [re.sub(r"\.\.\.|…", "**", re.sub(r"<[^>]*>|\{[^,}]*\}", "*", name), count=3)]
    for _ in range(MOST_SPELLINGS):
        if not spellings:
            return
        text = spellings.pop()
        if choice := re.search(r"\{([^{}]*)\}", text):
            spellings += [text.replace(choice[0], word.strip(), 1) for word in choice[1].split(",")]
        elif text.count("**") <= 4:
            yield text
