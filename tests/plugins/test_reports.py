import os
import re
import subprocess
import sys

import pexpect
import pytest
from markdown_it import MarkdownIt

from tests.support.helpers import WRITE, require, wait_for


@pytest.fixture
def night(repo, agent):
    repo.task("done", title="<b>Bold</b> [link](x)"), repo.task("asks"), repo.task("vague", "TBD", depends_on="done")
    (
        repo.task("z-first", autonomy="autonomous/pr"),
        repo.task("a-second", autonomy="autonomous/pr", depends_on="z-first"),
    )
    (
        agent.on("done", implement=f"{WRITE}; echo All tests pass, honest"),
        agent.replies("asks", implement="BLOCKED: <i>Eh?"),
    )
    return repo.json("loop", code=1)


def test_the_report_leads_with_what_needs_a_person(repo, night):
    text = repo.bucket("report").stdout
    order = ["bucket retry asks", "bucket define vague", "bucket pr show z-first", "bucket pr show a-second", "Landed"]
    assert re.findall("|".join(order), text) == order
    assert "Bucket verified: true" in text and "The agent said: All tests pass, honest" in text
    assert repo.json("report")["tasks"] == night["tasks"]
    html = MarkdownIt().render(repo.bucket("report", "--format", "markdown").stdout)
    assert "&lt;b&gt;Bold" in html and "&lt;i&gt;Eh?" in html and "<a " not in html
    repo.loop()
    assert "bucket retry asks" in repo.bucket("report").stdout and "Landed" in repo.bucket("report", "--run=1").stdout


def test_the_html_page_stands_alone_in_a_real_browser(repo, night, tmp_path):
    require("chromium")
    repo.bucket("report", "--format", "html", "-o", str(page := tmp_path / "report.html"))
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    argv = ["chromium", *flags.split(), "--disable-component-update", *["--no-sandbox"] * (os.geteuid() == 0)]
    dom = subprocess.check_output(
        [*argv, f"--user-data-dir={tmp_path}/profile", "--dump-dom", page.as_uri()], text=True
    )
    assert (dom.count("<rect"), dom.count("<path"), dom.count('class="bar implement"')) == (5, 2, 4)
    assert "&lt;b&gt;Bold" in dom and not re.search(r"<script|<i>|src=|href=", dom)


@pytest.mark.parametrize("color", [True, False])
def test_a_terminal_gets_the_live_view(repo, agent, color):
    repo.task("first"), repo.task("second", depends_on="first")
    agent.on(implement=f"echo Reading the code; {wait_for('go')}; {WRITE}")
    env = os.environ | {"TERM": "xterm"} | ({} if color else {"NO_COLOR": "1"})
    terminal = pexpect.spawn(sys.executable, ["-m", "bucket_core", "loop"], cwd=repo.path, env=env, dimensions=(24, 80))
    terminal.expect(r"first.*implement.*Reading the code.*0/2 tasks")
    (agent.folder / "go").touch()
    rest = terminal.read().decode()
    assert terminal.wait() == 0 and "2 landed" in rest and bool(re.search(r"\x1b\[3\dm", rest)) == color
