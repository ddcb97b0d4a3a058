"""What proof reads rather than runs: scripts, files with a part on each side, and edits of Python tests."""

import json
import tomllib

import pytest

from bucket_plugins.proof.parts import parts_of
from bucket_plugins.proof.python_edits import compare
from bucket_plugins.runners.scripts import follow

FILES = {
    "Makefile": "test:\n\t@./ci/a.sh\n",
    "ci/a.sh": '#!/bin/sh\n. "$(dirname "$0")/b.sh"\n./ci/a.sh\n',
    "ci/b.sh": "grep -q x app.py\n",
    "web/package.json": json.dumps({"scripts": {"pretest": "node gen.js", "test": "jest", "start": "node app.js"}}),
    **dict.fromkeys(["app.py", "run.py", "web/gen.js", "web/app.js"], "code"),
}


@pytest.mark.parametrize(
    ("command", "programs"),
    [
        ("make -j2 test", {"ci/a.sh", "ci/b.sh"}),
        ("cd web && CI=true npm t", {"web/gen.js"}),
        ("(cd ci && true) && (cd web && npm test)", {"web/gen.js"}),
        ("npm --prefix web test", {"web/gen.js"}),
        ("A=1 timeout 60 uv run python -W run.py", {"run.py"}),
        ("bash -c 'sh ci/b.sh'", {"ci/b.sh"}),
        ("ruff check app.py; python -m py_compile app.py; /bin/true", set()),
    ],
)
def test_a_command_is_followed_into_what_it_runs(command, programs):
    assert follow(command, lambda path: FILES.get(path, "")).programs == programs


def test_nothing_outside_the_repository_is_read_and_a_named_config_is_found():
    asked = []
    calls = follow(
        "pytest -c ci/unit.ini; cd ..; make test; npm test; sh /etc/x.sh", lambda path: asked.append(path) or ""
    )
    assert (asked, calls.configs) == ([], {"ci/unit.ini"})


def with_old_tests(path, old, new):
    old, new = (parts_of(path)(text, {"test"}) for text in (old, new))
    return new.with_tests(old.tests)


def test_the_old_test_settings_get_the_new_dependencies():
    text = with_old_tests(
        "pyproject.toml", "[project]\nv = 1", "[project]\nv = 2\n[tool.pytest]\naddopts = ['-k', 'x']"
    )
    assert tomllib.loads(text) == {"project": {"v": 2}, "tool": {}}
    text = with_old_tests("setup.cfg", "[tool:pytest]\na = 1%", "[options]\nv = 2\n[tool:pytest]\na = 2")
    assert text.split() == ["[options]", "v", "=", "2", "[tool:pytest]", "a", "=", "1%"]
    text = with_old_tests(
        "Cargo.toml", "[package]\nv = 1", "[package]\nv = 2\nautotests = false\n[[test]]\ntest = false"
    )
    assert tomllib.loads(text) == {"package": {"v": 2}}
    old, new = ({"v": n, "jest": n, "scripts": {"test": n, "test:unit": n, "start": n}} for n in (1, 2))
    text = with_old_tests("web/package.json", json.dumps(old), json.dumps(new))
    assert json.loads(text) == {"v": 2, "jest": 1, "scripts": {"test": 1, "test:unit": 1, "start": 2}}
    old, new = (f"export default {{ test: {{ a: {{ b: {n} }} }}, alias: {n} }}" for n in (1, 2))
    assert with_old_tests("vite.config.js", old, new) == "export default { test: { a: { b: 1 } }, alias: 2 }"


OLD = """\
from calc import add
LIMIT = 1
def check(x): assert x
def test_a(): check(add(1, 1))
class TestB:
    def test_b(self): check(LIMIT)
"""


@pytest.mark.parametrize(
    ("new", "old_tests", "new_tests"),
    [
        (OLD + "# a comment\n", set(), set()),
        (OLD.replace("import add", "import add, sub") + "def test_c(): sub()\n", set(), {"test_c"}),
        (OLD + "    def test_c(self): pass\n", set(), {"test_c"}),
        (OLD + "class TestC:\n    def setup_method(self): pass\n    def test_c(self): pass\n", set(), {"test_c"}),
        (OLD + "class TestC(TestB): pass\n", set(), None),
        (OLD.replace("1, 1", "1, 2"), {"test_a"}, {"test_a"}),
        (OLD + "def test_a(): pass\n", {"test_a"}, {"test_a"}),
        (OLD.replace("def test_a", "def test_z"), {"test_a"}, {"test_z"}),
        (OLD.replace("LIMIT = 1", "LIMIT = 2"), None, None),
        (OLD.replace("def test_a(): check(add(1, 1))\n", "") + "def test_a(): check(add(1, 1))\n", None, None),
        (OLD + "def check(x): pass\n", None, None),
        (OLD + "LIMIT = 1\n", None, None),
        (OLD + "from other import *\n", None, None),
        (OLD + "pytestmark = 1\n", None, None),
        (OLD + "@fixture(autouse=True)\ndef test_prepare(): pass\n", None, None),
        (OLD + "    def run(self): pass\n", None, None),
        (OLD.replace("class TestB", "@skip\nclass TestB"), None, None),
    ],
)
def test_an_edit_concerns_only_the_tests_that_it_can_reach(new, old_tests, new_tests):
    edit = compare(OLD, new)
    assert (edit.old_tests, edit.new_tests, edit.reaches_out) == (old_tests, new_tests, False)


def test_a_test_that_another_calls_concerns_the_whole_file():
    old = "def test_cases(): return [1]\ndef test_all(): assert test_cases()\n"
    assert compare(old, old.replace("[1]", "[2]")).old_tests is None


@pytest.mark.parametrize(
    ("added", "reaches_out"),
    [
        ("calc.half = abs", True),
        ("patch('calc.half').start()", True),
        ("def test_x(): calc.RATES['a'] = 1", True),
        ("def test_x(): calc.RATES.update(a=1)", True),
        ("def test_x():\n    module = calc\n    module.half = abs", True),
        ("def test_x(): setattr(calc, 'half', abs)", True),
        ("pytest_plugins = ['other']", True),
        ("def broken(:", True),
        ("def test_x(monkeypatch): monkeypatch.setattr(calc, 'half', abs)", False),
        ("def test_x():\n    cart = calc.Cart()\n    cart.total = calc.add(1, 2)", False),
        ("sys.path.insert(0, '.')\nif __name__ == '__main__':\n    unittest.main()", False),
    ],
)
def test_a_new_file_that_may_alter_shared_state_concerns_every_test(added, reaches_out):
    assert compare("", f"import calc, sys\n{added}\n").reaches_out == reaches_out
