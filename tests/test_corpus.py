"""Bucket on folders of task files as projects really keep them.

Each test runs on the small fictional corpus in `tests/corpus`, and on the corpus of real task files where that exists.
"""

import re
import shutil
import subprocess
from collections import Counter

import pytest
import yaml

from bucket_core import Spec
from bucket_core.model.config import Readiness
from bucket_core.project.settings import read_toml
from bucket_core.rules.readiness import find_gaps
from tests.support.helpers import ROOT, outcomes, require

OWN = ROOT / "tests" / "corpus"
REAL = ROOT.parent / "shared" / "corpus"
PLACEHOLDER_SECTION = re.compile(r"^## (.+)\n+(?:_TBD.*|<[^!][^>]*>)\n+(?=##|\Z)", re.M)


@pytest.fixture(params=[OWN, REAL], ids=["own", "real"])
def corpus(request):
    if request.param == REAL and not REAL.is_dir():
        pytest.skip("the corpus of real task files is not here")
    return request.param


def frontmatter_of(file):
    return yaml.safe_load(file.read_text().split("\n---\n", 1)[0])


def body_of(file):
    return file.read_text().split("\n---\n", 1)[1]


def made_ready(file):
    return re.sub(r"(?m)^(status|state): .*", r"\1: open/ready", file.read_text(), count=1)


def status_in_the_backlog_cli(repo, name):
    shown = subprocess.check_output(["backlog", "task", name, "--plain"], cwd=repo.path, text=True)
    return next(line for line in shown.splitlines() if line.startswith("Status:"))


def test_the_sdlc_corpus_lists_with_the_right_status_and_dependencies(repo, corpus):
    shutil.copytree(corpus / "sdlc", repo.path / "tasks", dirs_exist_ok=True)
    files = {file.stem: frontmatter_of(file) for file in repo.path.glob("tasks/*.md")}

    listed = {task["id"]: task for task in repo.json("list", "--all")}

    assert len(listed) == len(files)
    for fields in files.values():
        task = listed[fields["id"]]
        links = [link.strip("[]") for link in fields.get("depends_on") or []]
        assert task["status"] == fields.get("status", fields.get("state"))
        assert task["depends_on"] == [files[link]["id"] if link in files else link for link in links]
    if corpus == OWN:
        assert Counter(task["status"] for task in listed.values()) == {
            "open/ready": 6,
            "closed/done": 3,
            "planning/draft": 2,
            "planning/needs-definition": 1,
            "in-progress": 1,
            "closed/superseded": 1,
        }
        assert listed["T-SURG"]["depends_on"] == ["T-WTHR-fetch-forecasts", "T-9KEY", "T-2FIT"]
    else:
        assert len(listed) > 50


def test_the_sdlc_corpus_has_gaps_exactly_where_it_has_placeholders(corpus):
    rules = Readiness(sections=read_toml(ROOT / "presets/sdlc/preset.toml")["ready"]["sections"])
    gap_counts = {}

    for file in (corpus / "sdlc").glob("*.md"):
        body = body_of(file)
        sections = {gap.section for gap in find_gaps(Spec(body), rules, lambda path: True)}
        assert sections == set(PLACEHOLDER_SECTION.findall(body)), file.name
        if sections:
            gap_counts[frontmatter_of(file)["id"]] = len(sections)

    if corpus == OWN:
        assert gap_counts == {"T-PLOT": 5, "T-FEET": 3, "T-LEAP": 1, "T-LUNA": 1}
    else:
        assert len(gap_counts) >= 5


@pytest.mark.slow
def test_the_sdlc_corpus_runs_in_dependency_order(repo, corpus):
    for file in (corpus / "sdlc").glob("*.md"):
        repo.write(f"tasks/{file.name}", made_ready(file))
    repo.configure(ready={"checks": []})  # the files that these specs name belong to another repository
    repo.commit()
    listed = {task["id"]: task for task in repo.json("list")}

    tasks = repo.loop()

    landed = repo.landed()
    assert set(tasks) == set(listed)
    for name, task in listed.items():
        outcome = tasks[name]["outcome"]
        if name in landed:
            assert task["autonomy"] == "supervised"
            assert set(task["depends_on"]) <= set(landed[: landed.index(name)])
        elif set(task["depends_on"]) - set(listed):
            assert outcome == "skipped" or "unknown dependency" in tasks[name]["reason"]
        elif outcome == "pr":
            assert task["autonomy"] == "autonomous/pr" or "AUTO-DEFINED:" in repo.read(task["path"])
        else:
            assert outcome in ("waiting", "skipped")
    if corpus == OWN:
        assert set(landed) == {"T-7GAU", "T-2FIT", "T-ZONE", "T-0TAB", "T-PLOT", "T-FEET", "T-LEAP", "T-LUNA"}
        assert {name: outcome for name, outcome in outcomes(tasks).items() if name not in landed} == {
            "T-CSVX": "pr",  # autonomous/pr
            "T-DATM": "pr",  # auto-defined
            "T-ICAL": "waiting",  # for the pull request of T-CSVX
            "T-SURG": "waiting",  # for tasks that are not in the folder
            "T-MAIL": "waiting",  # for T-SURG
            "T-SIGN": "skipped",  # human-only
        }
    else:
        assert len(landed) > 10


@pytest.mark.slow
def test_the_real_backlog_cli_sees_a_task_that_bucket_closed(repo, corpus):
    require("backlog")
    shutil.copytree(corpus / "backlog-md/backlog", repo.path / "backlog")
    repo.configure(preset="backlog-md")
    repo.commit()
    waves = repo.json("plan")["waves"]
    name = waves[0][0]
    assert "To Do" in status_in_the_backlog_cli(repo, name)

    assert repo.loop(name)[name]["outcome"] == "merged"

    assert "Done" in status_in_the_backlog_cli(repo, name)
    if corpus == OWN:
        assert name == "TIDE-9"  # the only task of high priority that can start
        assert [set(wave) for wave in waves] == [
            {"TIDE-9", "TIDE-4", "TIDE-7.02", "TIDE-18", "TIDE-22"},
            {"TIDE-7.10"},
        ]
