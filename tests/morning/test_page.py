"""The HTML report, in a real browser."""

import json
import os
import random
import re
import subprocess
from html import unescape
from html.parser import HTMLParser

import pytest

from bucket_core import Report, TaskReport
from bucket_core.rules.patches import files_in
from bucket_plugins.reports.html import render
from tests.support.helpers import require

FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
PROBE = """
<iframe srcdoc="{page}" style="width:360px;height:700px;border:0" onload="probe(this.contentWindow)"></iframe>
<script>
function probe(frame) {{
  const page = frame.document, style = (selector) => frame.getComputedStyle(page.querySelector(selector));
  const line = page.querySelector('.file ins'), isFolded = !line.checkVisibility();
  page.querySelectorAll('summary').forEach((summary) => summary.click());
  document.body.textContent = JSON.stringify({{
    unfolds: isFolded && line.checkVisibility(),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    background: style('body').backgroundColor,
    highlighted: style('.diff .k').color != style('.diff').color,
    selects: style('.commands code').userSelect,
    loaded: frame.performance.getEntriesByType('resource').length,
    counts: ['rect', 'path', '.bar.implement', 'script'].map((selector) => page.querySelectorAll(selector).length),
    text: page.body.innerText,
  }});
}}
</script>
"""
HOSTILE = """"'><script>alert(1)</script><img src=x onerror=y></pre></style>\x1b[2J{{ 7*7 }}"""


def in_chromium(page, folder, *options):
    """What the page is like on a phone, once every fold has been clicked."""
    (file := folder / "probe.html").write_text(PROBE.format(page=page.replace("&", "&amp;").replace('"', "&quot;")))
    argv = ["chromium", *FLAGS.split(), "--disable-component-update", f"--user-data-dir={folder}/profile", *options]
    argv += ["--no-sandbox"] if os.geteuid() == 0 else []
    dom = subprocess.check_output([*argv, "--dump-dom", file.as_uri()], text=True)
    return json.loads(unescape(re.search(r"<body>(.*)</body>", dom, re.S)[1]))


@pytest.mark.slow
def test_the_page_works_on_a_phone_in_light_and_dark_and_loads_nothing(repo, agent, night, tmp_path):
    require("chromium")
    repo.task("wide", title="W" * 150)
    agent.on("wide", implement=f"echo 'import {'x' * 300}' >{'w' * 100}.py")
    repo.loop()
    page = repo.bucket("report", "--format", "html").stdout

    light = in_chromium(page, tmp_path)
    dark = in_chromium(page, tmp_path, "--blink-settings=preferredColorScheme=0")

    assert (light["unfolds"], light["overflow"], light["highlighted"], light["selects"]) == (True, 0, True, "all")
    assert (light["loaded"], light["counts"]) == (0, [4, 2, 6, 0])
    assert (light["background"], dark["background"]) == ("rgb(246, 247, 249)", "rgb(16, 20, 24)")
    for text in (
        "<b>Bold</b>",
        "<i>Eh?",
        "+<script>alert(1)</script>",
        "+z-first",
        "I read the file",
        "bucket land z-first",
    ):
        assert text in light["text"]


def report_of(text, count, size):
    """With this text wherever a task or an agent can put any, and `size` entries in each list."""
    lines = "\n".join([text] * size)
    fields = {
        "files": [text] * size,
        "verified": [text],
        "setbacks": [f"{n}{text}" for n in range(size)],
        "asked": [text],
    }
    fields |= {"verdict": text, "claimed": text, "proof_text": text, "branch": text, "next": text[:200], "attempts": 1}
    fields["flags"] = [{"kind": text, "text": f"{text}\n{n}{lines}"} for n in range(size)]
    fields["criteria"] = [{"criterion": text, "met": True, "evidence": text}] * size
    fields["findings"] = [{"severity": "nit", "text": text}] * size
    ids = [f"{number}{text[:100]}" for number in range(count)]
    tasks = [
        TaskReport(name, text, ("merged", "pr", "blocked")[number % 3], lines, depends_on=ids[:number][-9:], **fields)
        for number, name in enumerate(ids)
    ]
    return Report(1, text, tasks=tasks, notices=[text], problems=[text], project=text)


def diff_with(name, lines):
    return files_in(f"diff --git a/{name} b/{name}\n@@ -0,0 +1 @@ {name}\n" + "".join(f"+{line}\n" for line in lines))


def test_no_text_of_a_task_or_an_agent_becomes_markup():
    class Tags(HTMLParser):
        def handle_starttag(self, tag, attrs):
            seen.update([tag, *(name for name, _ in attrs)])

    seen, page = set(), render(report_of(HOSTILE, 3, 2), lambda _: diff_with(f"{HOSTILE}.html", [HOSTILE]))
    Tags().feed(page)
    assert not seen & {"script", "img", "src", "href", "onerror"} and "\x1b" not in page and "{{ 7*7 }}" in page


@pytest.mark.slow
def test_200_tasks_with_the_most_of_everything_stay_under_5_mb():
    numbers = random.Random(1)
    code = [f"x{numbers.random()} = '<&>é'" for _ in range(1000)]
    files = [file for number in range(30) for file in diff_with(f"f{number}.txt", code)]

    page = render(report_of("<&é'" * 300, 200, 12), lambda _: files)

    assert len(page.encode()) < 5_000_000 and page.count("left out") >= 200


def test_a_long_diff_does_not_crowd_out_a_short_one():
    report = Report(1, tasks=[TaskReport(name, name, "merged", "") for name in "ab"])
    diffs = {
        "a": diff_with("long.txt", ["x" * 99] * 50_000) + diff_with("a.py", ["first"]),
        "b": diff_with("b.py", ["second"]),
    }
    page = render(report, lambda task: diffs[task.id])
    shown = page.count("<ins>+xxx")
    assert "+first" in page and "+second" in page and f"{50_000 - shown:,} more changed lines are left out" in page
