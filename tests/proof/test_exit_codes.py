"""Runners that Bucket does not know, and the scripts that verify calls."""

import pytest

from .calc import AGREE, BREAK, DOUBLE, NEW_LINE, SCRIPT, TESTS, UNITTEST, append, built, method, set_up, verdict


@pytest.mark.parametrize(
    ("files", "verify", "settings", "edited"),
    [
        ({"tests/run.sh": SCRIPT}, "sh tests/run.sh", {}, "tests/run.sh"),
        ({"tests/half": SCRIPT, "lint.sh": "true"}, "sh lint.sh && sh <tests/half", {}, "tests/half"),
        ({"tests/half": SCRIPT}, f"{UNITTEST} -k add && sh <tests/half", {}, "tests/half"),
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


def test_a_makefile_may_list_new_files(repo):
    makefile = "SRC = a.sh\nTESTS = tests/a.sh\ntest:\n\tcat $(SRC) $(TESTS) | sh -e\n"
    set_up(repo, {"Makefile": makefile, "a.sh": "one() { true; }\n", "tests/a.sh": "one\n"}, "make test")
    code = "echo 'two() { true; }' >b.sh; echo 'one() { two; }' >a.sh; echo two >tests/c.sh"
    task = built(repo, code, "sed -i '1s/$/ b.sh/; 2s|$| tests/c.sh|' Makefile")
    assert (verdict(task), task["proof"]) == (("merged", []), "proven")


def test_old_tests_that_cover_too_little_of_the_new_code_are_no_trip(repo):
    covers = "grep -q double calc.py && ! grep -q double test_calc.py && echo 'Coverage failure: 90%' && exit 2; true"
    set_up(repo, verify=f"{UNITTEST} && {{ {covers}; }}")
    new_test = method("double", "assert calc.double(2) == int(open('testdata/four').read())")
    assert verdict(built(repo, DOUBLE, append("testdata/four", "4"), new_test)) == ("merged", [])


def test_a_threshold_is_no_trip_with_an_unknown_runner_either(repo):
    covers = (
        "if grep -q double calc.py && ! grep -rq double tests; then echo 'Coverage is below the threshold'; exit 1; fi"
    )
    set_up(repo, {"tests/a": SCRIPT}, f"cat tests/* | sh && {covers}")
    task = built(repo, DOUBLE, append("tests/b", NEW_LINE))
    assert (verdict(task), task["proof"]) == (("merged", []), "proven")


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ([DOUBLE, method("nothing", "pass")], ("merged", "unproven")),
        ([BREAK, AGREE, "sed -i 's/1, 1/2, 2/' test_first.py"], ("pr", "unproven")),
    ],
)
def test_a_step_that_fails_on_a_part_of_the_suite_hides_nothing_after_it(repo, script, expected):
    first = TESTS.replace("calc.half(3), 1.5", "1, 1")
    set_up(repo, {"test_first.py": first}, f"{UNITTEST} test_first 2>&1 | grep 'Ran 2' && {UNITTEST} test_calc")
    task = built(repo, *script)
    assert (task["outcome"], task["proof"]) == expected


def test_any_junit_file_gives_each_tests_result(repo):
    script = """echo "<testsuite>$(sed 's|.*|<testcase name="&"/>|' tests/names)</testsuite>" >junit.xml"""
    set_up(repo, {"tests/names": "one\ntwo\n"}, [{"run": script, "junit": "junit.xml"}])
    task = built(repo, "echo one >tests/names")
    assert (task["outcome"], task["reason"]) == ("pr", "1 test runs where the base ran 2: `two` is gone")
