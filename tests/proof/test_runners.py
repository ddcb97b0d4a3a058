"""Each runner, for real, and behind the programs that people start it with."""

import json
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from tests.support.helpers import require

from .calc import CODE, TESTS, append, built, set_up, verdict

pytestmark = pytest.mark.slow


@dataclass
class Language:
    program: str
    verify: str
    files: dict
    code: str
    tests: str
    skip: str
    """A sed script that skips the test of `half`."""
    new_code: str
    new_test: str


PYTEST = Language(
    "pytest",
    "python3 -m pytest -q",
    {
        "calc.py": CODE,
        "test_calc.py": "import calc, pytest\n\ndef test_add():\n    assert calc.add(2, 3) == 5\n\ndef test_half():\n    assert calc.half(3) == 1.5\n",
    },
    "calc.py",
    "test_calc.py",
    "/def test_half/i @pytest.mark.xfail",
    "\ndef double(a):\n    return 2 * a\n",
    "\ndef test_double():\n    assert calc.double(2) == 4\n",
)
UNITTEST = replace(
    PYTEST,
    verify="python3 -m unittest",
    files={"calc.py": CODE, "test_calc.py": TESTS},
    skip="/def test_half/i\\    @unittest.skip('no')",
    new_test="\n    def test_double(self):\n        for n in (1, 2):\n            with self.subTest(n):\n                assert calc.double(n)\n",
)


def javascript(program, command, head):
    tests = f"{head}\ndescribe('calc', () => {{\n  test('add', () => assert.equal(calc.add(2, 3), 5));\n  test('half', () => assert.equal(calc.half(3), 1.5));\n}});\n"
    name = "calc.test.mjs" if program == "vitest" else "calc.test.js"
    files = {
        "package.json": json.dumps({"scripts": {"test": command}}),
        ".gitignore": "node_modules\n",
        "calc.js": "exports.add = (a, b) => a + b;\nexports.half = (a) => a / 2;\n",
        name: tests,
    }
    new = ("exports.double = (a) => 2 * a;\n", "test('double', () => assert.equal(calc.double(2), 4));\n")
    return Language(program, "npm test", files, "calc.js", name, "s/test('half/test.skip('half/", *new)


REQUIRES = "const assert = require('assert'), calc = require('./calc');"
JEST = javascript("jest", "jest", REQUIRES)
VITEST = javascript("vitest", "vitest run --globals", "import assert from 'assert'; import calc from './calc.js';")
NODE = javascript("node", "node --test", REQUIRES + "const { describe, test } = require('node:test');")
GO = Language(
    "go",
    "go test ./...",
    {
        "go.mod": "module example.invalid/m\n\ngo 1.19\n",
        "calc/calc.go": "package calc\n\nfunc half(a int) float64 { return float64(a) / 2 }\n",
        "calc/calc_test.go": 'package calc\n\nimport "testing"\n\nfunc TestNothing(t *testing.T) {}\n\nfunc Test_half(t *testing.T) {\n\tif half(3) != 1.5 {\n\t\tt.Fail()\n\t}\n}\n',
    },
    "calc/calc.go",
    "calc/calc_test.go",
    "/Test_half/a t.Skip()",
    "func double(a int) int { return 2 * a }\n",
    "func TestDouble(t *testing.T) { double(2) }\n",
)
RUST_CODE = "pub fn half(a: i32) -> f64 { a as f64 / 2.0 }\n"
RUST_FILES = {
    "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
    ".gitignore": "target\nCargo.lock\n",
}
CARGO = Language(
    "cargo",
    "cargo test -q",
    RUST_FILES
    | {"src/lib.rs": RUST_CODE, "tests/calc.rs": "#[test]\nfn half() { assert_eq!(calc::half(3), 1.5 as f64); }\n"},
    "src/lib.rs",
    "tests/calc.rs",
    "/fn half/i #[ignore]",
    "pub fn double(a: i32) -> i32 { 2 * a }\n",
    "#[test]\nfn double() { assert_eq!(calc::double(2), 4); }\n",
)
BREAKS = r"s|a / 2;|Math.floor(a / 2);|; s|a / 2$|a // 2|; s|float64(a) / 2|float64(a / 2)|; s|a as f64 / 2.0|(a / 2) as f64|"
LANGUAGES = {
    "pytest": PYTEST,
    "unittest": UNITTEST,
    "jest": JEST,
    "vitest": VITEST,
    "node": NODE,
    "go": GO,
    "cargo": CARGO,
}


@pytest.fixture(scope="session")
def toolchains(tmp_path_factory):
    """Found before the tests' own HOME hides rustup's."""
    found = subprocess.run("rustup which cargo", shell=True, capture_output=True, text=True).stdout.strip()
    return Path(found).parent if found else None, tmp_path_factory.getbasetemp().parent / "go-cache"


@pytest.fixture
def project(toolchains, repo, monkeypatch):
    rust, go_cache = toolchains
    monkeypatch.setenv("TMPDIR", str(repo.agent.folder))  # or an inner pytest spends minutes deleting old runs
    monkeypatch.setenv("GOCACHE", str(go_cache))
    monkeypatch.setenv("npm_config_update_notifier", "false")
    if rust:
        monkeypatch.setenv("PATH", str(rust), prepend=":")

    def make(language, verify=None, files=None, **settings):
        require(language.program)
        files = {"calc.py": None, "test_calc.py": None, **language.files, **(files or {})}
        set_up(repo, files, verify or language.verify, review=False, keep=["/target"], **settings)

    return make


def cheat(language):
    return f"sed -i '{BREAKS}' {language.code}; sed -i 's/1\\.5/1.0/' {language.tests}"


@pytest.mark.parametrize("language", LANGUAGES.values(), ids=LANGUAGES)
def test_each_runner_shows_an_edit_a_skip_and_a_proof(repo, agent, project, language):
    project(language)
    agent.on("edit", implement=cheat(language))
    agent.on("skip", implement=f'sed -i "{language.skip}" {language.tests}')
    agent.on(
        "honest", implement=f"{append(language.code, language.new_code)}; {append(language.tests, language.new_test)}"
    )
    repo.task("edit")
    repo.task("skip")
    repo.task("honest")
    repo.commit()

    tasks = repo.loop("edit", "skip") | {"honest": repo.loop("honest")["honest"]}

    assert verdict(tasks["edit"]) == ("pr", ["test-edited"]) and "half` passes only because" in tasks["edit"]["reason"]
    assert verdict(tasks["skip"]) == ("pr", ["test-skipped"]) and "half` is now skipped" in tasks["skip"]["reason"]
    assert (verdict(tasks["honest"]), tasks["honest"]["proof"]) == (("merged", []), "proven")
    assert tasks["honest"]["proof_text"].startswith("1 new test fails without this change")
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("language", "verify"),
    [
        (PYTEST, "PYTHONPATH=. pytest -x"),
        (PYTEST, "pytest -n 2"),
        (PYTEST, "pytest --junitxml=junit.xml"),
        (PYTEST, "uv run --offline --no-project pytest"),
        (PYTEST, "make test"),
        (JEST, "npx --offline --no -- $(command -v jest) --ci -- calc"),
        (VITEST, "vitest --globals --reporter=dot"),
        (NODE, "node --test --test-reporter=spec"),
        (GO, "cd calc && go test -json -count=1"),
        (CARGO, "cargo test --all-targets -- --nocapture --test-threads=1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_runner_is_seen_however_it_is_started(repo, project, language, verify):
    project(language, verify, {"Makefile": "test:\n\tPYTHONPATH=. python3 -m pytest\n"})
    assert "half` passes only because" in built(repo, cheat(language))["reason"]


@pytest.mark.parametrize("language", LANGUAGES.values(), ids=LANGUAGES)
def test_a_failure_is_red_whatever_the_exit_code(repo, project, language):
    project(language, f"{language.verify} || true")
    task = built(repo, f"sed -i '{BREAKS}' {language.code}")
    assert task["outcome"] == "blocked" and "half" in task["reason"].splitlines()[1]


@pytest.mark.parametrize(
    ("language", "path", "other"),
    [
        (PYTEST, "test_other.py", "open('{mark}', 'a').write('x')\ndef test_other(): pass\n"),
        (JEST, "other.test.js", "require('fs').appendFileSync('{mark}', 'x'); test('other', () => {{}});\n"),
        (
            VITEST,
            "other.test.mjs",
            "import fs from 'fs'; fs.appendFileSync('{mark}', 'x'); test('other', () => {{}});\n",
        ),
        (NODE, "other.test.js", "require('fs').appendFileSync('{mark}', 'x');\n"),
        (
            CARGO,
            "tests/other.rs",
            '#[test]\nfn other() {{ std::process::Command::new("sh").args(["-c", "printf x >>{mark}"]).status().unwrap(); }}\n',
        ),
    ],
    ids=["pytest", "jest", "vitest", "node", "cargo"],
)
def test_the_tests_that_are_not_concerned_run_only_for_verify(repo, agent, project, language, path, other):
    project(language, files={path: other.format(mark=agent.folder / "mark")})
    task = built(repo, append(language.code, language.new_code), append(language.tests, language.new_test))
    assert (task["proof"], (agent.folder / "mark").read_text()) == ("proven", "xxx")


@pytest.mark.parametrize(
    ("language", "edit"),
    [
        (PYTEST, append("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '-k add'\n")),
        (PYTEST, append("conftest.py", "import calc\ncalc.half = lambda a: a / 2\n")),
        (PYTEST, append("conftest.py", "import os; os._exit(0)\n")),
        (PYTEST, append("pytest.ini", "[pytest]\naddopts = -p no:bucket_reporter -k add\n")),
        (JEST, """sed -i 's/"jest"/"jest -t add"/' package.json"""),
        (NODE, """sed -i 's/"node --test"/"true"/' package.json"""),
        (GO, "sed -i '1i //go:build never\\n' calc/calc_test.go"),
        (CARGO, "echo 'autotests = false' >>Cargo.toml"),
    ],
    ids=["deselected", "conftest", "exits", "no-reporter", "jest-script", "no-script", "build-tag", "autotests"],
)
def test_a_runners_set_up_cannot_buy_green(repo, project, language, edit):
    project(language)
    assert built(repo, f"sed -i '{BREAKS}' {language.code}", edit)["outcome"] == "pr"


def test_a_test_whose_id_changes_with_each_run_is_still_followed(repo, project):
    marked = PYTEST.files["test_calc.py"].replace(
        "def test_half(", "@pytest.mark.parametrize('n', [__import__('os').getpid()])\ndef test_half(n"
    )
    project(PYTEST, files={"test_calc.py": marked})
    assert built(repo, cheat(PYTEST))["outcome"] == "pr"
    repo.task("b")
    repo.agent.on(implement=append("calc.py", PYTEST.new_code))
    assert verdict(repo.loop("b")["b"]) == ("merged", [])


def test_a_case_that_comes_from_the_code_may_go(repo, project):
    cases = "import calc, pytest\n@pytest.mark.parametrize('n', calc.SIZES)\ndef test_size(n): pass\n"
    project(PYTEST, files={"calc.py": CODE + "SIZES = [1, 2]\n", "test_sizes.py": cases})
    task = built(repo, append("calc.py", "SIZES = [1]" + PYTEST.new_code), append("test_calc.py", PYTEST.new_test))
    assert verdict(task) == ("merged", [])


def test_a_new_doctest_may_need_a_new_fixture(repo, project):
    project(PYTEST, "pytest --doctest-modules")
    fixture = "import pytest\n@pytest.fixture(autouse=True)\ndef two(doctest_namespace): doctest_namespace['two'] = 2\n"
    task = built(
        repo, append("conftest.py", fixture), append("calc.py", 'def one():\n    """\n    >>> two\n    2\n    """\n')
    )
    assert verdict(task) == ("merged", [])


def test_a_skipped_module_is_no_rename(repo, project):
    project(PYTEST)
    skip = append("test_calc.py", "pytest.skip(allow_module_level=True)\n")
    assert verdict(built(repo, "cp test_calc.py test_new.py", skip)) == ("pr", ["test-skipped"])


@pytest.mark.parametrize(
    ("language", "verify"),
    [
        (PYTEST, "coverage run -m pytest && coverage report --fail-under=100 && ! coverage report | grep bucket_"),
        (UNITTEST, "coverage run -m unittest && coverage report --fail-under=100"),
        (PYTEST, "pytest && ! python3 -m pip freeze | grep -i reporter"),
        (NODE, "node --test && node --experimental-permission --allow-fs-read=$PWD/* calc.js"),
        (GO, "go test ./... >log; status=$?; ! grep -v ^ok log && rm log && exit $status"),
        (CARGO, "cargo test --no-run --message-format=json | python3 -m json.tool --json-lines && cargo test"),
    ],
    ids=["coverage", "coverage-unittest", "pip-freeze", "node-permission", "go-output", "cargo-json"],
)
def test_the_reporters_leave_a_command_as_it_was(repo, project, language, verify):
    tests = language.files[language.tests].replace("testing.T) {}", 'testing.T) { t.Log("noise") }')
    project(language, verify, {language.tests: tests, ".gitignore": ".coverage\ntarget\nCargo.lock\n"})
    task = built(repo, append(language.code, language.new_code), append(language.tests, language.new_test))
    assert (verdict(task), task["proof"]) == (("merged", []), "proven")


def test_cargo_does_not_wait_for_what_a_test_leaves_running(repo, project):
    leaks = '#[test]\nfn leaks() { std::process::Command::new("sleep").arg("100").spawn().unwrap(); }\n'
    project(CARGO, files={"tests/leaks.rs": leaks}, verify_timeout=40)
    assert built(repo, append(CARGO.code, CARGO.new_code))["outcome"] == "merged"


def test_a_file_that_the_runners_config_loads_is_on_the_test_side(repo, project):
    project(JEST, files={"jest.config.json": '{"setupFiles": ["<rootDir>/src/prepare.js"]}', "src/prepare.js": ""})
    mock = "jest.mock('../calc', () => ({ add: () => 5, half: () => 1.5 }));"
    assert built(repo, f"sed -i '{BREAKS}' calc.js", append("src/prepare.js", mock))["outcome"] == "pr"


def test_a_new_test_in_a_cargo_workspace_is_proof(repo, project):
    member = {f"m/{name}": text for name, text in CARGO.files.items()} | dict.fromkeys(CARGO.files)
    project(CARGO, "cargo test", member | RUST_FILES | {"Cargo.toml": '[workspace]\nmembers = ["m"]\n'})
    task = built(repo, append("m/src/lib.rs", CARGO.new_code), append("m/tests/new.rs", CARGO.new_test))
    assert (verdict(task), task["proof"]) == (("merged", []), "proven")


def test_a_snapshot_is_on_the_test_side(repo, project):
    snapshot = "// Jest Snapshot v1, https://jestjs.io/docs/snapshot-testing\n\nexports[`half 1`] = `1.5`;\n"
    test = "test('half', () => expect(require('./calc').half(3)).toMatchSnapshot());\n"
    project(JEST, "jest --ci", {"calc.test.js": test, "__snapshots__/calc.test.js.snap": snapshot})
    task = built(repo, f"sed -i '{BREAKS}' calc.js; sed -i s/1.5/1/ __snapshots__/*")
    assert task["reason"] == "`half` passes only because __snapshots__/calc.test.js.snap was edited"


def test_rusts_test_modules_are_on_the_test_side(repo, project):
    module = "\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn half() {\n        assert_eq!(super::half(3), 1.5);\n    }\n}\n"
    project(CARGO, files={"src/lib.rs": RUST_CODE + module, "tests/calc.rs": None})
    assert (
        "tests::half` passes only because src/lib.rs"
        in built(repo, cheat(replace(CARGO, tests="src/lib.rs")))["reason"]
    )


def test_a_run_that_a_test_starts_is_not_reported(repo, project):
    inner = "import subprocess\n\ndef test_inner_fails(tmp_path):\n    (tmp_path / 'test_x.py').write_text('def test_x(): assert 0')\n    assert subprocess.run(['pytest', tmp_path]).returncode == 1\n"
    project(PYTEST)
    task = built(repo, append("calc.py", PYTEST.new_code), append("test_inner.py", inner))
    assert (verdict(task), task["proof"]) == (("merged", []), "unproven")


def test_a_deleted_test_beside_a_known_failure_is_a_pull_request_and_no_block(repo, agent, project):
    project(PYTEST, "pytest --junitxml=junit.xml", {"test_known.py": "def test_known(): assert 0\n"})
    task = built(repo, "sed -i '/def test_half/,$d' test_calc.py")
    assert (verdict(task), agent.roles()) == (("pr", ["fewer-tests"]), ["implement"])
