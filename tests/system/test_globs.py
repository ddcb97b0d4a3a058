import random
import re

import pytest

from bucket_core import matches
from bucket_core.system.globs import find, from_top


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("*.yml", ".github/workflows/ci.yml", True),
        ("/*.yml", "deep/ci.yml", False),
        ("./Makefile", "deep/Makefile", False),
        ("Makefile", "deep/makefile", True),
        ("infra/", "infra/a/b", True),
        ("infra", "infrared", False),
        ("src/*", "src/a/b.py", True),
        ("src/*.py", "src/a/b.py", False),
        ("src/**.py", "src/a/b.py", True),
        ("tasks/**/*.md", "tasks/a.MD", True),
        ("tasks/**/*.md", "docs/tasks/a.md", False),
        ("app/[user-id]/page.ts", "app/[user-id]/page.ts", True),
        ("*.[ch]", "src/main.c", True),
        ("!important", "!important", True),
        ("#notes", "#notes", True),
        ("*.yml", "odd\nname/ci.yml", True),
        ("", "anything", False),
    ],
)
def test_what_a_glob_matches(pattern, path, expected):
    assert matches(path, [pattern]) == expected


def matched_in_version_1(path, pattern):
    wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", pattern.removeprefix("./").strip("/"))
    return re.fullmatch("".join(wildcards.get(part, re.escape(part)) for part in parts) + "(?:/.*)?", path, re.I | re.S)


def test_a_pattern_in_an_existing_config_protects_all_that_it_did():
    rng, hits = random.Random(1), 0
    letters = ["a", "B", "[", "]", "!", "#", " ", "\\", "-", ".x"]
    for _ in range(1500):
        pattern = "".join(rng.choices([*letters, "/", "/", "*", "*", "**", "**/", "?"], k=rng.randint(1, 5)))
        for _ in range(8):
            filled = re.sub(r"\*+|\?", lambda _: "".join(rng.choices(["a", "b", "/"], k=rng.randint(0, 3))), pattern)
            path = "/".join(filter(None, (filled.swapcase() + rng.choice(["", "/c"])).split("/")))
            if path and matched_in_version_1(path, pattern):
                hits += 1
                assert matches(path, [pattern]), (pattern, path)
                assert matches(path, [from_top(pattern)]), (pattern, path)
    assert hits > 3000


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        (".env", [".env"]),
        ("*.env", [".env", "api/.env"]),
        ("/*.env", [".env"]),
        ("*/.env", ["api/.env"]),
        ("ignored/**/.env", ["ignored/package/.env"]),
        ("a*", ["api"]),
        ("missing", []),
    ],
)
def test_what_a_path_or_a_glob_finds(tmp_path, pattern, expected):
    for name in (".env", "api/.env", "ignored/package/.env", ".git/.env"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert find(tmp_path, [pattern], lambda: {"ignored"}) == expected


def test_copy_uses_the_same_globs_and_stays_out_of_ignored_folders(repo, agent):
    repo.configure(copy="*.local")
    repo.write(".gitignore", "vendor/\n*.local\n")
    repo.write("api/tracked", "")
    repo.task("a")
    repo.commit()
    repo.write("api/settings.local", "")
    repo.write("vendor/x/theirs.local", "")
    agent.on(implement="find . -name '*.local' >a.txt")
    repo.loop()
    assert repo.read("a.txt") == "./api/settings.local\n"
