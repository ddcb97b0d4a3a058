import os
import random
import re
import time

import pytest
import yaml

from bucket_core import close_task
from bucket_core.store.source import Source
from bucket_plugins.sources.frontmatter import Unreadable, edited, parse

CLEAN = "---\nid: 007\nstatus: open/ready\nautonomy: human-only\ndepends_on: [b]\ncreated: 2026-01-02\n---\n# Title\n"


def read(repo):
    return Source(repo.project()).read()


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "\n\n" + CLEAN.replace("---\n", "--- \n\n"),
        CLEAN.replace("status: open/ready", "State: Open/Ready").replace("human-only", "'Human-Only'"),
        CLEAN.replace("[b]", "b").replace("2026-01-02", "2 Jan 26"),
        CLEAN.replace("depends_on: [b]", "depends-on: [[b]]"),
        CLEAN.replace("[b]", "\n- '[[tasks/B|label]]'  # why\n- b.md"),
    ],
)
def test_files_as_people_save_them_read_and_write_like_a_clean_one(repo, text):
    repo.task("b"), repo.write("tasks/sub/a.md", text)
    source = Source(project := repo.project())
    task = source.find("a")
    assert (task.id, task.title, task.status, task.autonomy, task.depends_on) == (
        "007",
        "Title",
        "open/ready",
        "human-only",
        ["b"],
    )
    close_task(project, task.id, "Done")
    after = re.sub(r"completion_note: Done\r?\n", "", repo.read("tasks/sub/a.md"))
    assert after == re.sub("(?i)open/ready", "closed/done", text)


@pytest.mark.parametrize(
    ("frontmatter", "message"),
    [
        ("status: open/ready\nowner: [@name]", ":3: not valid YAML"),
        ("status: open/ready\nstatus: closed/done", ":3: `status` is given twice"),
        ("status: open/ready\nstate: closed/done", "disagree"),
        ("status:open/ready", "a space after each colon"),
        ("autonmy: human-only", "Did you mean `autonomy`?"),
        ("x: " + "[" * 50_000, " nest"),
        ("a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "alias"),
        ("x: " + "y" * 300_000, "256 KiB"),
        ("---\n" + "y" * 5_000_000, "4 MiB"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_named_with_its_cause(repo, frontmatter, message):
    repo.write("tasks/bad.md", f"---\n{frontmatter}\n---\n"), repo.task("good")
    backlog = read(repo)
    assert list(backlog.tasks) == ["good"] and message in str(backlog.problems[0])


def test_the_cache_never_answers_for_an_edit_of_the_same_size_and_time(repo):
    file, source = repo.task("a", id="one"), Source(repo.project())
    for name in ("two", "six", "ten"):
        time.sleep(0.08 * (name != "ten"))
        source.read(), read(repo)
        before = file.stat()
        repo.task("a", id=name)
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert list(source.read().tasks) == list(read(repo).tasks) == [name]


ENTRIES = [
    "owner: me  # a comment",
    "# just a comment",
    "",
    "tags:\n- a\n# between\n- b",
    "map:\n  status: inner\n  deep: {a: [1, 2]}",
    "note: |\n  line one\n\n  status: not a key",
    "quoted: 'it''s\n  folded é 🙂'",
    "empty:",
]
OWN = [
    "status: open/ready",
    "status: 'x'  # kept",
    "status:",
    "status: >-\n  x",
    "status:\n  - a\n  - [b]",
    '"status": é🙂',
]


def test_the_writer_changes_only_its_own_key():
    rng = random.Random(1)
    letters = [
        "a",
        " ",
        "\n",
        "\r",
        ": ",
        "#",
        "'",
        '"',
        "\\",
        "---",
        "é",
        "🙂",
        "\x85",
        "\u2028",
        "\x00",
        "\x7f",
        "no",
        "1",
    ]
    for _ in range(1500):
        others, own = rng.sample(ENTRIES, rng.randrange(5)), rng.choice([*OWN, None])
        entries = list(others)
        entries.insert(rng.randint(0, len(others)), own) if own else None
        newline = rng.choice(["\n", "\r\n"])
        text = ("---\n" + "".join(f"{entry}\n" for entry in entries) + "---\nBody\n---\n").replace("\n", newline)
        value = rng.choice([None, "".join(rng.choices(letters, k=rng.randint(1, 6)))])
        result = edited(parse(text), {"status": value})
        lines = iter(result.text().split(newline))
        assert all(line in lines for entry in others for line in entry.split("\n")), text
        assert (yaml.safe_load(result.yaml) or {}).get("status") == value and result.body == parse(text).body
        assert value is None or text.count("# kept") == result.text().count("# kept")


def test_any_text_is_read_or_refused():
    rng = random.Random(2)
    pieces = [
        "---",
        "...",
        "\n",
        "\r",
        "a",
        "status",
        ": ",
        ":",
        " ",
        "- ",
        "[",
        "]",
        "{",
        "}",
        "&x ",
        "*x",
        "|",
        "? ",
        "'",
        "\t",
    ]
    pieces += ["!!x ", "<<", "\ufeff", "\x00", "#", "%", "\x85", "~"]
    written = 0
    for _ in range(6000):
        text = "---\n" + "".join(rng.choices(pieces, k=rng.randrange(9))) + rng.choice(["\n---\n", "\nb: 1\n---"])
        try:
            document = parse(text)
            assert document.text() == text
            assert edited(document, {"status": "x", "a": None}).get("status") == "x"
            written += 1
        except Unreadable:
            pass
    assert written > 500
