import ast
import subprocess
import sys

import pytest

import bucket_core
from tests.support.helpers import ROOT, add_preset, outcomes

SOURCE = """
done = set()
tasks = lambda: [Task(id=7, title="Seven", body="Do.\\n## Acceptance criteria\\n- X", status="closed/done" if done else "open/ready")]

@hookimpl
def bucket_list_tasks(config): return tasks()
@hookimpl
def bucket_view_task(config, task_id): return tasks()[0]
@hookimpl
def bucket_close_task(config, task, note): return done.add(task.id) or True
"""
EVERYTHING = """
import click

class Settings(Table):
    word: str

@hookimpl
def bucket_config_tables(): return {"team": Settings}
@hookimpl
def bucket_commands(): return [click.Command("hello", callback=lambda: print("Hello there"))]
@hookimpl
def bucket_prompt(config, role): return f"Say {config.table(Settings).word} in {role}."
@hookimpl
def bucket_readiness(task): return [Gap("Owner", "name one")] if task.id == "orphan" else []
@hookimpl
def bucket_verify_commands(task): return [f"test -e {task.id}.txt"]
@hookimpl
def bucket_event(event): raise RuntimeError("deaf")
"""


def install(repo, monkeypatch, group, code):
    repo.write("../site/extra.py", f"from bucket_core import *\n{code}")
    repo.write("../site/extra-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: extra\nVersion: 1\n")
    repo.write("../site/extra-1.dist-info/entry_points.txt", f"[{group}]\nextra = extra\n")
    monkeypatch.setenv("PYTHONPATH", str(repo.path.parent / "site"))


def test_a_preset_can_use_every_extension_point(repo, agent):
    add_preset(repo, EVERYTHING, toml='branch = "work/{id}"\njobs = 9\n[team]\nword = "please"')
    (
        repo.write("presets/team/rules.md", "No {{ tabs }}."),
        repo.write("presets/team/prompts/review.md", "Judge {{ task.id }}"),
    )
    (
        repo.configure(verify=None, jobs=2),
        repo.task("a"),
        repo.task("orphan"),
        repo.task("pull", autonomy="autonomous/pr"),
    )
    report = repo.json("loop")
    tasks = {task["id"]: task for task in report["tasks"]}
    assert (
        outcomes(tasks) == {"a": "merged", "orphan": "parked", "pull": "pr"} and tasks["pull"]["branch"] == "work/pull"
    )
    assert (
        tasks["a"]["verified"] == ["test -e a.txt"] and "`preset:team` failed in bucket_event" in report["notices"][0]
    )
    assert (
        agent.calls("a", "review")[0].prompt
        == "Judge a\n\n# Project rules\n\nNo {{ tabs }}.\n\nSay please in review.\n"
    )
    assert repo.bucket("hello").stdout == "Hello there\n" and repo.project().config.jobs == 2
    assert not list(repo.path.rglob("__pycache__"))


def test_later_presets_win_and_a_scaffold_works(repo):
    repo.bucket("preset", "new", "mine"), add_preset(repo, toml="jobs = 5\nreview = false")
    repo.write("presets/late/preset.toml", "jobs = 7"), repo.configure(preset=["sdlc", "team", "mine", "late"])
    config = repo.project().config
    assert (config.jobs, config.review, len(config.ready.sections)) == (7, False, 8)


def test_three_hooks_in_a_preset_replace_the_configured_source(repo):
    add_preset(repo, SOURCE), repo.task("ignored")
    assert outcomes(repo.loop()) == {"7": "merged"}
    assert repo.json("plugins")["hooks"]["bucket_list_tasks"] == ["preset:team"]


def test_an_installed_source_loads_only_when_it_is_named(repo, monkeypatch):
    install(repo, monkeypatch, "bucket.sources", "import no_such_module")
    assert repo.json("list") == []
    repo.configure(source="extra")
    assert "plugin `extra` (extra) failed to import" in repo.bucket("list", code=2).stderr


def test_an_always_loaded_plugin_never_displaces_a_configured_executor(repo, agent, monkeypatch):
    install(repo, monkeypatch, "bucket.plugins", "@hookimpl\ndef bucket_execute(): raise SystemError")
    repo.task("a")
    assert repo.loop()["a"]["outcome"] == "merged"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("@hookimpl\ndef bucket_list_task(): pass", "Did you mean `bucket_list_tasks`?"),
        ("def bucket_event(event): pass", "needs the @hookimpl"),
        ("@hookimpl\ndef bucket_event(evnt): pass", "evnt"),
        ("@hookimpl\ndef bucket_list_tasks(): return []", "must also implement bucket_view_task"),
        (SOURCE.replace("return tasks()\n", "return [{}]\n"), "a list with dict"),
        (SOURCE.replace("return tasks()\n", "return None\n"), "must return list"),
        ("@hookimpl\ndef bucket_execute(): return None", "must return AgentResult"),
    ],
    ids=range(7),
)
def test_a_faulty_plugin_is_named_and_nothing_falls_through(repo, agent, code, message):
    add_preset(repo, code), repo.task("a")
    done = repo.bucket("loop", code=None)
    assert done.returncode in (2, 3) and agent.calls() == []
    assert message in done.stdout + done.stderr and "preset:team" in done.stdout + done.stderr


def test_an_executor_that_prints_or_raises_spoils_neither_the_json_nor_the_run(repo):
    add_preset(repo, "@hookimpl\ndef bucket_execute():\n    print('debug')\n    raise KeyError(1)"), repo.task("a")
    assert "plugin.py:5): KeyError" in repo.loop(code=1)["a"]["reason"]


def test_a_broken_prompt_is_found_before_any_agent_runs(repo, agent):
    add_preset(repo), repo.write("presets/team/prompts/review.md", "Fine\n{% if %}"), repo.task("a")
    assert "review.md:2" in repo.json("loop", code=3)["reason"] and agent.calls() == []


def imports(folder):
    for file in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                yield from (
                    (file, f"{getattr(node, 'module', '') or ''}.{name.name}".strip(".")) for name in node.names
                )


@pytest.mark.slow
def test_built_ins_use_only_the_public_api_and_the_engine_imports_none_of_them():
    public = {f"bucket_core.{name}" for name in bucket_core.__all__}
    used = {name for folder in ("plugins", "presets") for _, name in imports(folder) if name.startswith("bucket_core")}
    assert used and used <= public and all(getattr(bucket_core, name) for name in bucket_core.__all__)
    assert not [found for found in imports("bucket_core") if found[1].startswith(("bucket_plugins", "bucket_presets"))]
    outside_cli = [
        found for found in imports("bucket_core") if "cli" not in found[0].parts and found[0].stem != "__main__"
    ]
    assert not [found for found in outside_cli if found[1].startswith("cli.")]


def test_list_does_not_pay_for_the_loop(repo):
    repo.task("a")
    argv = [sys.executable, "-X", "importtime", "-m", "bucket_core", "list"]
    loaded = {
        line.split()[-1]
        for line in subprocess.run(argv, cwd=repo.path, capture_output=True, text=True).stderr.splitlines()
    }
    assert "click" in loaded and not loaded & {"git", "networkx", "rich", "jinja2", "markdown_it", "psutil", "pathspec"}
