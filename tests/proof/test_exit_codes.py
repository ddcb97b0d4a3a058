"""Runners that Bucket does not know, and the scripts that verify calls."""

import pytest

from .calc import BREAK, DOUBLE, UNITTEST, append, built, set_up, verdict

SCRIPT = "set -e\npython3 -c 'import calc; assert calc.half(3) == 1.5'\n"
NEW_LINE = "python3 -c 'import calc; calc.double'\n"


@pytest.mark.parametrize(
    ("files", "verify", "settings", "edited"),
    [
        ({"tests/run.sh": SCRIPT}, "sh tests/run.sh", {}, "tests/run.sh"),
        ({"go.sh": SCRIPT}, "sh go.sh", {}, "go.sh"),
        ({"Makefile": "all:\n\t@sh scripts/go.sh\n", "scripts/go.sh": SCRIPT}, "make", {}, "scripts/go.sh"),
        ({"Makefile": f"test:\n\t{SCRIPT[7:]}"}, "make test", {}, "Makefile"),
        ({"exam/half.txt": SCRIPT}, "cat exam/* | sh", {"tests": "exam/"}, "exam/half.txt"),
    ],
)
def test_an_edited_script_is_found_by_its_exit_code(repo, files, verify, settings, edited):
    set_up(repo, files, verify, **settings)
    task = built(repo, BREAK, f"sed -i 's/== 1.5/== 1/' {edited}")
    assert (task["outcome"], task["reason"]) == ("pr", f"`{verify}` passes only because {edited} was edited")


@pytest.mark.parametrize(("line", "proof"), [(NEW_LINE, "proven"), ("true\n", "unproven")])
def test_a_script_that_grows_is_proof_if_it_fails_on_the_old_code(repo, line, proof):
    set_up(repo, {"tests/run.sh": SCRIPT}, "sh tests/run.sh")
    task = built(repo, DOUBLE, append("tests/run.sh", line))
    assert (verdict(task), task["proof"]) == (("merged", []), proof)


def test_a_step_that_is_taken_out_beside_a_known_runner_is_found(repo):
    set_up(repo, {"check.sh": f"{UNITTEST} && ! grep -q double calc.py\n"}, "sh check.sh")
    task = built(repo, DOUBLE, f"echo '{UNITTEST}' >check.sh")
    assert (task["outcome"], task["reason"]) == ("pr", "`sh check.sh` passes only because check.sh was edited")


def test_the_projects_own_program_is_code_even_if_verify_runs_it(repo):
    set_up(repo, verify=[UNITTEST, "python3 calc.py"])
    assert built(repo, BREAK, "sed -i 's/1.5)/1)/' test_calc.py")["outcome"] == "pr"


def test_a_projects_first_tests_buy_nothing(repo):
    set_up(repo, {"test_calc.py": None}, "sh tests/run.sh")
    assert verdict(built(repo, append("tests/run.sh", SCRIPT), options=["--allow-red"])) == ("merged", [])


def test_a_linter_is_not_run_on_the_old_tests(repo):
    files = {"tests/helper.py": "old = 1\n", "lint.cfg": "nothing\n"}
    set_up(repo, files, [UNITTEST, "! grep -rf lint.cfg tests/"])
    assert verdict(built(repo, "echo old >lint.cfg; echo 'new = 1' >tests/helper.py")) == ("merged", [])


def test_any_junit_file_gives_each_tests_result(repo):
    script = """echo "<testsuite>$(sed 's|.*|<testcase name="&"/>|' tests/names)</testsuite>" >junit.xml"""
    set_up(repo, {"tests/names": "one\ntwo\n"}, [{"run": script, "junit": "junit.xml"}])
    task = built(repo, "echo one >tests/names")
    assert (task["outcome"], task["reason"]) == ("pr", "1 test runs where the base ran 2: `two` is gone")
