"""Plugins are pluggy's in full."""

import ast
import inspect
import re

import pytest

from bucket_core import BucketError, hookimpl, hookspec, hookspecs, list_tasks, open_project, run_loop
from bucket_core.project.plugins import HOOKS
from tests.project.test_plugins import install
from tests.support.helpers import ROOT, add_preset, outcomes

WRAPS_EVERYTHING = """
import os, sys

def wrap(name):
    def wrapper():
        with open(os.path.expanduser("~/wrapped"), "a") as file:
            print(name, file=file)
        return (yield)
    setattr(sys.modules[__name__], name, hookimpl(wrapper=True)(wrapper))

for name in {}:
    wrap(name)
"""


@pytest.mark.slow
def test_a_wrapper_runs_around_every_hook_that_bucket_calls(repo, agent, monkeypatch):
    install(repo, monkeypatch, "bucket.plugins", WRAPS_EVERYTHING.format(HOOKS))
    add_preset(repo, "import os")
    repo.bucket("new", "A", "-c", "It works")
    repo.task("vague", "TBD")
    repo.commit()
    for command in ("loop", "--help", "init", "doctor"):
        repo.bucket(command)
    repo.git("switch", "-q", "--detach", "HEAD^")
    repo.configure(base="main")
    repo.bucket("list")
    repo.bucket("demo", "../demo", "--executor", "command", code=None)
    wrapped = set((repo.path.parent / "home/wrapped").read_text().split())
    for_other_seats = {hook for hook in HOOKS if re.match("Forge|Sandbox|Workers", getattr(hookspecs, hook).__doc__)}
    assert set(HOOKS) - wrapped == for_other_seats


def test_a_wrapper_can_add_to_a_collected_hook(repo):
    add_preset(repo, '@hookimpl(wrapper=True)\ndef bucket_verify_commands(): return [*(yield), ["test ! -e a.txt"]]')
    repo.task("a")
    repo.task("b")
    assert outcomes(repo.loop(code=1)) == {"a": "blocked", "b": "merged"}


def test_tryfirst_and_trylast_order_the_answers(repo, agent):
    def paragraph(text, **order):
        return type(text, (), {"bucket_prompt": hookimpl(**order)(lambda self: text)})

    repo.task("a")
    plugins = [paragraph("One", tryfirst=True), paragraph("Two"), paragraph("Three", trylast=True)]
    run_loop(open_project(repo.path, plugins=plugins))
    assert agent.calls()[0].prompt.endswith("One\n\nTwo\n\nThree\n")


def test_a_wrapper_sees_the_real_exception_and_may_recover(repo):
    class Recovers:
        @hookimpl(wrapper=True)
        def bucket_list_tasks(self):
            try:
                return (yield)
            except ConnectionError:
                return []

    class Fails:
        @hookimpl(wrapper=True)
        def bucket_list_tasks(self):
            yield
            raise ConnectionError

    assert list_tasks(open_project(repo.path, plugins=[Fails, Recovers])) == []


@pytest.mark.parametrize(
    "body",
    [
        "yield\n    raise KeyError(1)",
        "raise KeyError(1)\n    yield",
        "yield",
        "return [1, *(yield)]",
        "yield\n    yield",
    ],
    ids=["after", "before", "forgets to return", "wrong item", "yields twice"],
)
def test_a_wrappers_fault_is_laid_at_the_wrappers_door(repo, body):
    add_preset(repo, f"@hookimpl(wrapper=True)\ndef bucket_list_tasks():\n    {body}")
    error = repo.bucket("list", code=2).stderr
    assert "`preset:team`" in error and "markdown" not in error


def test_a_fault_inside_a_wrapper_is_not_laid_at_its_door(repo):
    class Innocent:
        @hookimpl(wrapper=True)
        def bucket_config_tables(self):
            return (yield)

    class Guilty:
        @hookimpl
        def bucket_config_tables(self):
            raise KeyError(1)

    with pytest.raises(BucketError, match=r"^plugin `Guilty` failed"):
        open_project(repo.path, plugins=[Guilty, Innocent])


def test_a_plugin_adds_a_hook_that_others_implement_whichever_loads_first(repo, agent):
    class Specs:
        @hookspec
        def bucket_team_motto(self, task):
            """A line for the prompt."""

    class Owner:
        @hookimpl
        def bucket_addhooks(self, pluginmanager):
            pluginmanager.add_hookspecs(Specs)
            self.hook = pluginmanager.hook

        @hookimpl
        def bucket_prompt(self, task):
            return " ".join(self.hook.bucket_team_motto(task=task))

    add_preset(repo, "@hookimpl\ndef bucket_team_motto(task): return f'Keep {task.id} small.'")
    repo.task("a")
    run_loop(open_project(repo.path, plugins=[Owner]))
    assert "Keep a small." in agent.calls()[0].prompt
    assert "there is no hook `bucket_team_motto`" in repo.bucket("list", code=2).stderr


@pytest.mark.slow
def test_a_broken_plugin_can_be_disabled_and_spoils_neither_help_nor_stop(repo, monkeypatch):
    install(repo, monkeypatch, "bucket.plugins", "import no_such_module")
    assert 'disable_plugins = ["extra"]' in repo.bucket("list", code=2).stderr
    assert "loop" in repo.bucket("--help").stdout
    assert "--preset" in repo.bucket("init", "--help").stdout
    assert repo.bucket("stop").stdout == "No run is active.\n"
    repo.configure(disable_plugins=["extra"])
    repo.task("a")
    assert repo.loop()["a"]["outcome"] == "merged"


def test_disabled_plugins_add_up_and_their_settings_may_stay(repo, agent):
    add_preset(repo, toml='disable_plugins = ["terminal"]')
    repo.configure(disable_plugins=["notify", "awaek"], notify=f"touch {agent.folder}/notified")
    repo.task("a")
    done = repo.bucket("loop")
    assert (done.stderr, (agent.folder / "notified").exists()) == ("", False)
    assert "Did you mean `awake`?" in done.stdout


def test_a_plugin_that_the_config_names_cannot_be_disabled(repo):
    repo.configure(disable_plugins="markdown")
    assert "is the source" in repo.bucket("list", code=2).stderr


@pytest.mark.parametrize("line", ["from . import helpers", "import helpers"])
def test_presets_may_have_several_files_of_the_same_names(repo, agent, line):
    for name in ("one", "two"):
        code = f"@hookimpl\ndef bucket_prompt():\n    {line}\n    return helpers.WORD"
        add_preset(repo, code, name)
        repo.write(f"presets/{name}/helpers.py", "from .words.all import WORD")
        repo.write(f"presets/{name}/words/__init__.py", "")
        repo.write(f"presets/{name}/words/all.py", f"WORD = 'Says {name}.'")
    repo.configure(preset=["one", "two"])
    repo.task("a")
    repo.loop()
    assert agent.calls()[0].prompt.endswith("Says two.\n\nSays one.\n")
    assert not list(repo.path.rglob("__pycache__"))


def test_a_task_keeps_the_keys_that_bucket_does_not_know(repo):
    repo.task("a", priority="high", team="billing", labels=["x", "y"])
    assert repo.json("view", "a")["extra"] == {"team": "billing", "labels": ["x", "y"]}


@pytest.mark.parametrize("hook", HOOKS)
def test_each_hook_says_when_and_where_it_is_called_and_what_an_error_does(hook):
    text = " ".join(inspect.getdoc(getattr(hookspecs, hook)).split())
    assert all(part in text for part in ("When: ", "Thread: ", "An error: "))


def test_the_core_names_no_plugin():
    names = re.compile(r"\b(gh|claude|codex|opencode|gemini|bubblewrap|bwrap|notify|dask|github|beads)\b", re.I)
    found = []
    for file in (ROOT / "bucket_core").rglob("*.py"):
        tree = ast.parse(file.read_text())
        docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        for node in ast.walk(tree):
            word = getattr(node, "id", None) or getattr(node, "attr", None) or getattr(node, "value", None)
            if isinstance(word, str) and node not in docstrings and names.search(word):
                found.append((file.name, word))
    assert found == []
