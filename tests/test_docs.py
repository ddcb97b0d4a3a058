"""The docs' examples run, and their references match the code."""

import inspect
import os
import re
import shutil
import subprocess
import sys
import tomllib

import click
import pytest

import bucket_core
from bucket_core import hookspecs, open_project
from bucket_core.ask.plan import Plan
from bucket_core.cli import HOMES, bucket
from bucket_core.model.config import KEYS
from bucket_core.project.blame import Returns
from bucket_core.project.plugins import HOOKS, SEATS, Plugins, entry_points, load_entry
from bucket_core.store.source import Source
from tests.support.helpers import ROOT

PAGES = {file.name: file.read_text() for file in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.M | re.S)


def test_the_config_reference_has_exactly_the_keys_of_the_code():
    plugins = Plugins()
    plugins.load_installed()
    for group, _ in SEATS.values():
        for name, entry in entry_points(group).items():
            if entry.value.startswith("bucket_plugins"):
                plugins.register(f"{group}:{name}", load_entry(entry))
    tables = [pair for claim in plugins.collect("bucket_config_tables", Returns(dict)) for pair in claim.items()]
    documented = {
        key for cell in re.findall(r"^\| (`.*?) \|", PAGES["config.md"], re.M) for key in re.findall("`(.*?)`", cell)
    }
    claimed = {f"{name}.{key}".removesuffix(".root") for name, model in tables for key in model.model_fields}
    assert documented == KEYS | claimed


def test_the_hook_and_api_references_match_the_code():
    signatures = [f"{hook}({', '.join(inspect.signature(getattr(hookspecs, hook)).parameters)})" for hook in HOOKS]
    assert re.findall(r"^\| `(bucket_.*?)`", PAGES["plugins.md"], re.M) == signatures
    functions, _, others = PAGES["plugins.md"].partition("| command | function |")[2].partition("| for | names |")
    cells = re.findall(r"^\| `.*? \| (.*)", functions, re.M)
    assert sorted(re.findall(r"`(\w+)[`(]", " ".join([*cells, others]))) == bucket_core.__all__


def test_the_command_reference_names_every_command_and_only_real_flags():
    rows = dict(re.findall(r"^\| `bucket ([\w-]+)(.*)", PAGES["commands.md"], re.M))
    assert set(rows) == set(HOMES)
    for name, row in rows.items():
        command = bucket.get_command(click.Context(bucket), name)
        parameters = command.get_params(command.make_context(name, [], resilient_parsing=True))
        flags = {flag for parameter in parameters for flag in parameter.opts + parameter.secondary_opts}
        assert set(re.findall(r"`(--?[a-z-]+)", row)) <= flags


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for target in re.findall(r"\]\(([^)#]+)", text):
            assert (ROOT / ("" if page == "README.md" else "docs") / target).exists(), (page, target)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "toml")])
def test_toml_examples_are_valid(repo, page):
    for text in blocks(page, "toml"):
        repo.write("bucket.toml", text)
        assert Plan.parse(text, page) if "[anchor]" in text else repo.project()


@pytest.mark.slow
def test_the_readmes_task_lands_through_the_guides_preset_and_python_example(repo):
    plugin, _, script = blocks("plugins.md", "python")
    repo.write("presets/team/plugin.py", plugin), repo.configure(preset="team")
    repo.write("presets/team/prompts/review.md", '{% include "bucket/review.md" %}\nBe strict.')
    repo.write("tasks/csv-export.md", blocks("README.md", "markdown")[0])
    program = repo.write("../bin/my-agent", "#!/bin/sh\ntouch $1; echo 'VERDICT: approve'\n", executable=True)
    env = os.environ | {"PATH": f"{program.parent}:{os.environ['PATH']}"}
    assert (
        subprocess.check_output([sys.executable, "-c", script], cwd=repo.path, env=env, text=True)
        == "csv-export merged\n"
    )


def test_the_guides_test_runner_shows_a_skipped_test(repo, agent):
    repo.write("presets/team/plugin.py", blocks("plugins.md", "python")[1])
    repo.configure(preset="team", verify=["cat results"])
    repo.write("results", "ok 1 - adds\n")
    repo.task("a")
    repo.commit()
    agent.on(implement="echo 'ok 1 - adds # SKIP later' >results")
    assert repo.loop()["a"]["reason"] == "`adds` is now skipped, or allowed to fail"


def test_the_todotxt_example_passes_its_own_tests(repo, tmp_path):
    example = shutil.copytree(ROOT / "docs/todotxt", tmp_path / "todotxt")
    points = tomllib.loads((example / "pyproject.toml").read_text())["project"]["entry-points"]
    text = "".join(f"[{group}]\n{name} = {value}\n" for group in points for name, value in points[group].items())
    repo.write("../site/example-1.dist-info/entry_points.txt", text)
    env = os.environ | {"PYTHONPATH": f"{example}:{tmp_path / 'site'}"}
    # In the usual place, it would spend its time deleting the folders of earlier runs.
    argv = [sys.executable, "-m", "pytest", "-q", f"--basetemp={tmp_path / 'inner'}"]
    done = subprocess.run(argv, cwd=example, env=env, capture_output=True, text=True)
    assert done.returncode == 0 and " passed" in done.stdout, done.stdout


def test_buckets_own_backlog_is_sound():
    source = Source(open_project(ROOT))
    assert source.problems(source.read()) == []
