"""Known failures hide nothing else."""

import json
import shutil
from pathlib import Path

import pytest

from bucket_core import Completed
from bucket_core.model.config import Check
from bucket_core.verify.junit import cases_in
from bucket_core.verify.known import read_tests
from tests.support.helpers import outcomes, require

REPORT = "<testsuite><testcase name='known'>{}</testcase><testcase name='fine'/></testsuite>"
FAILING = REPORT.format("<failure/>")


@pytest.mark.slow
def test_a_jest_suite_that_does_not_load_is_a_new_failure_and_a_noisy_new_test_is_not(repo, agent):
    require("jest")
    reporter = Path(shutil.which("jest")).parents[1] / "jest-junit"
    repo.configure(verify=[{"run": f"jest -i --reporters=default --reporters={reporter}", "junit": "junit.xml"}])
    repo.configure(max_attempts=1)
    repo.write(".gitignore", "junit.xml\n")
    repo.write("package.json", "{}")
    repo.write("old.test.js", "test('known', () => expect(1).toBe(2)); test('fine', () => {})")
    repo.task("broken")
    repo.task("noisy")
    repo.commit()
    agent.on("broken", implement="echo 'this is ( no script' >new.test.js", fix="echo 'BLOCKED: Why?'")
    agent.on(
        "noisy", implement="""echo "test('a failed login', () => console.error('Error: failed'))" >error.test.js"""
    )

    assert outcomes(repo.loop(code=1)) == {"broken": "blocked", "noisy": "merged"}
    assert "belong to no test: FAIL ./new.test.js" in agent.calls("broken", "fix")[0].prompt


@pytest.mark.parametrize("stops", [False, True])
def test_pytests_known_failures_are_tolerated_unless_its_settings_make_it_stop(repo, agent, stops):
    repo.configure(
        verify=["PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -p no:cacheprovider -v --junitxml=out.xml"]
    )
    repo.write(".gitignore", "out.xml\n")
    repo.write("pytest.ini", f"[pytest]\naddopts = {'-x' if stops else ''}\n")
    repo.write("test_it.py", "def test_fine(): pass\ndef test_known(): raise OSError(f'failed at {object()}')\n")
    repo.task("a")
    repo.commit()
    rename = "perl -pi -e s/test_fine/test_renamed/ test_it.py"
    agent.on(implement=f"{rename}; echo 'def test_failure_is_handled(): pass' >test_error.py")

    report = repo.json("loop", code=3 if stops else 0)

    assert repo.landed() == ([] if stops else ["a"])
    assert ("may stop at its first failure" in report["reason"]) == stops


@pytest.mark.parametrize(
    ("more", "reason"),
    [("exit 2", "exits with code 2"), ("echo 'Required test coverage not reached: FAIL'", "belong to no test")],
)
def test_a_failure_outside_the_report_is_not_hidden(repo, agent, more, reason):
    repo.configure(verify=["sh suite.sh --junitxml=out.xml"], max_attempts=1)
    repo.write(
        "suite.sh", f'echo "{FAILING}" >out.xml; echo "Run $$ failed"; if test -e bad.txt; then {more}; fi; exit 1'
    )
    repo.task("bad")
    repo.task("good")
    repo.commit()

    tasks = repo.loop(code=1)

    assert outcomes(tasks) == {"bad": "blocked", "good": "merged"}
    assert reason in tasks["bad"]["reason"]


def test_a_test_that_failed_only_once_on_the_base_is_not_tolerated(repo, agent):
    report = "<testsuite><testcase name='known'><failure/></testcase><testcase name='flaky'>$f</testcase></testsuite>"
    flake = f'if test -e a.txt || mkdir {agent.folder}/flaked; then f="<failure/>"; fi'
    repo.configure(verify=["sh suite.sh --junitxml=out.xml"], max_attempts=1)
    repo.write("suite.sh", f'{flake} 2>/dev/null; echo "{report}" >out.xml; exit 1')
    repo.task("a")
    repo.commit()

    assert "has new failures: ::flaky" in repo.loop(code=1)["a"]["reason"]


@pytest.mark.parametrize(
    ("line", "files", "output", "stops"),
    [
        ("cd api && pytest --junitxml=j.xml", {}, "", False),
        ("pytest --junitxml=j.xml && ruff check", {}, "", True),
        ("pytest -qx --junitxml=j.xml", {}, "", True),
        ("pytest --maxfail=0 --junitxml=j.xml", {}, "", False),
        ("gotestsum --junitfile j.xml -- -failfast", {}, "", True),
        ("cargo nextest run", {}, "", True),
        ("cargo nextest run --no-fail-fast", {}, "", False),
        ("cargo nextest run", {".config/nextest.toml": "[profile.default]\nfail-fast = false"}, "", False),
        ("make test", {}, "warning: 5/8 tests were not run due to test failure", True),
        ("npm test", {"package.json": json.dumps({"scripts": {"test": "tsc && jest"}})}, "", False),
        ("npm test", {"package.json": json.dumps({"scripts": {"test": "jest && tsc"}})}, "", True),
        ("npm test", {"package.json": json.dumps({"scripts": {"test": "jest --bail"}})}, "", True),
        ("npx jest", {"jest.config.js": "module.exports = { bail: 1 }"}, "", True),
        ("npx jest", {"jest.config.js": "module.exports = { bail: 0 }"}, "", False),
        ("rspec", {".rspec": "--color\n--fail-fast\n"}, "", True),
    ],
)
def test_a_command_that_may_stop_early_is_recognised(tmp_path, line, files, output, stops):
    for name, text in {"j.xml": FAILING, **files}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    tests = read_tests(cases_in(tmp_path / "j.xml"), Check(run=line, junit="j.xml"), Completed(1, output, ""), tmp_path)
    assert tests.stopped_early == stops
