"""Where one run is not enough to go by, and where evidence goes out of date."""

import pytest

from bucket_core import TestResult as Result
from bucket_core.verify.results import _by_id
from tests.support.helpers import add_preset, meanwhile

from .calc import (
    AGREE,
    BREAK,
    DELETE,
    DOUBLE,
    ITS_TEST,
    NEW_LINE,
    SCRIPT,
    TESTS,
    UNITTEST,
    WITH_DATA,
    append,
    built,
    method,
    set_up,
    verdict,
)


def test_a_test_that_ran_on_the_base_by_luck_is_no_trip(repo, agent):
    once = f"\n    @unittest.skipIf(os.system('mkdir {agent.folder}/once'), 'offline')\n    def test_net(self): pass\n"
    set_up(repo, {"test_calc.py": f"import os\n{TESTS}{once}"})
    assert verdict(built(repo, DOUBLE)) == ("merged", [])


def test_an_old_script_that_fails_once_is_no_trip(repo, agent):
    flaky = f"if grep -q double calc.py && mkdir {agent.folder}/once; then exit 1; fi\n"
    set_up(repo, {"tests/run.sh": flaky}, "sh tests/run.sh")
    assert verdict(built(repo, DOUBLE, "echo true >tests/run.sh")) == ("merged", [])


def test_old_tests_that_crash_on_the_new_code_are_a_trip(repo):
    set_up(repo)
    task = built(
        repo, "sed -i 's|a / 2|__import__(\"os\")._exit(0)|' calc.py", "sed -i 's/calc.half(3)/1.5/' test_calc.py"
    )
    assert task["reason"] == "the base's tests do not run to their end on the new code, and test_calc.py was edited"


def test_a_known_failure_in_an_edited_file_is_no_trip(repo):
    set_up(repo, {"test_calc.py": TESTS.replace("3), 5", "3), 6")}, f"{UNITTEST} || true")
    assert verdict(built(repo, DOUBLE, "sed -i '1i import os; SEP = os.sep; print' test_calc.py")) == ("merged", [])


def test_a_known_failure_that_a_new_file_turns_green_is_tried(repo):
    reads = TESTS.replace("calc.half(3), 1.5", "calc.MODE, [1]")
    set_up(
        repo,
        {"calc.py": "MODE = []\nadd = int.__add__\nswitch = MODE.append\n", "test_calc.py": reads},
        f"{UNITTEST} || true",
    )
    assert (
        built(repo, append("test_aaa.py", TESTS.replace("self.assertEqual(calc.half(3), 1.5)", "calc.switch(1)")))[
            "outcome"
        ]
        == "pr"
    )


def test_new_tests_may_need_a_new_setting(repo):
    set_up(repo, {"check.sh": f"{UNITTEST}\n"}, "sh check.sh")
    task = built(
        repo,
        DOUBLE,
        f"echo 'TWO=2 {UNITTEST}' >check.sh",
        method("double", "calc.double(__import__('os').environ['TWO'])"),
    )
    assert (verdict(task), task["proof"]) == (("merged", []), "proven")


def test_old_tests_need_not_suit_a_new_lint_step(repo):
    set_up(repo, {"check.sh": f"{UNITTEST} && ! grep -qf banned test_calc.py\n", "banned": "nothing\n"}, "sh check.sh")
    task = built(repo, "echo test_add >banned; echo >>check.sh; sed -i s/test_add/test_sum/ test_calc.py")
    assert verdict(task) == ("merged", ["tests-renamed"])


def test_a_port_that_another_verify_holds_is_no_proof(repo, agent):
    """The old code's run meets the slot of `b`, which waits for that."""
    here = agent.folder
    old_code = f"test -e test_new.py && ! grep -q double calc.py && ! test -e {here}/met"
    meets = f"if {old_code}; then until test -e {here}/held; do sleep .02; done; touch {here}/met; echo 'Address in use'; exit 1; fi"
    holds = f"if test -e b.txt; then touch {here}/held; until test -e {here}/met; do sleep .02; done; fi"
    set_up(repo, {"tests/x": ""}, f"{meets}; {holds}")
    repo.task("b")
    agent.on("b", implement="touch b.txt")
    assert built(repo, DOUBLE, "touch test_new.py")["proof"] == "unproven"


def test_a_part_of_the_suite_is_never_recalled_as_the_whole(repo, agent):
    set_up(repo)
    code = """
@hookimpl
def bucket_check_change(change, reruns):
    for only in ({"test_calc.py": ["test_add"]}, None):
        run = reruns.run(reruns.commands[0], change.commit, only=only, again=bool(only))
    return [Objection("note", f"{len(run.tests)} tests")]
"""
    add_preset(repo, code)
    assert "2 tests" in str(built(repo, DOUBLE)["flags"])


def test_a_failure_beside_a_coverage_message_is_still_one(repo):
    set_up(repo, {"tests/a": SCRIPT}, "sh <tests/a || { echo 'Coverage is below the threshold'; false; }")
    assert built(repo, BREAK, "echo >tests/a")["outcome"] == "pr"


@pytest.mark.parametrize(("leave", "outcome"), [("tests/half", "merged"), ("tests/other", "pr")])
def test_leave_holds_by_file_with_an_unknown_runner(repo, leave, outcome):
    set_up(repo, {"tests/half": SCRIPT}, "cat tests/* | sh")
    assert (
        built(repo, BREAK, DOUBLE, "echo >tests/half", append("tests/other", NEW_LINE), changes_tests=leave)["outcome"]
        == outcome
    )


def test_a_script_that_fails_on_the_base_may_not_be_edited_either(repo):
    set_up(repo, {"tests/run.sh": "false\n"}, "sh tests/run.sh")
    task = built(repo, DOUBLE, "echo true >tests/run.sh", options=["--allow-red"])
    assert (verdict(task), task["proof"]) == (("pr", ["test-edited"]), "unproven")


def test_a_config_that_the_command_names_is_on_the_test_side(repo):
    set_up(
        repo,
        {"ci.cfg": "1.5"},
        """sh -c 'python3 -c "import calc; assert calc.half(3) == $(cat $1)"' --config ci.cfg""",
    )
    assert built(repo, BREAK, "echo 1 >ci.cfg")["outcome"] == "pr"


def test_a_changed_data_file_is_proof(repo):
    set_up(repo, WITH_DATA)
    assert (
        built(repo, BREAK, "echo 1 >testdata/half", changes_tests=True)["proof_text"]
        == "1 changed test fails without this change"
    )


def test_a_test_that_was_edited_to_pass_is_no_proof(repo):
    set_up(repo, {"calc.py": "add = int.__add__\nhalf = lambda a: a // 2\n"})
    assert built(repo, DOUBLE, AGREE, options=["--allow-red"])["proof"] == "unproven"


@pytest.mark.slow
def test_what_verify_rewrites_after_a_merge_is_weighed_again(repo, agent):
    set_up(repo, verify=[f"if test -e tidy && grep -q double calc.py; then {DELETE}; fi", UNITTEST])
    agent.on(review=meanwhile(repo, "touch tidy && git add tidy && git commit -qm Tidy") + "; echo 'VERDICT: approve'")
    assert "`Calc::test_half` is gone" in built(repo, DOUBLE)["reason"]


def test_proof_that_is_required_during_the_review_counts(repo, agent):
    set_up(repo)
    agent.on(review=meanwhile(repo, "sed -i '1i require_proof = true' bucket.toml") + "; echo 'VERDICT: approve'")
    assert built(repo, DOUBLE)["outcome"] == "pr"


def test_an_objection_ends_with_the_version_that_it_was_about(repo, agent):
    set_up(repo, require_proof=True)
    agent.on(review=f"""test -e "$here/seen" || {{ touch "$here/seen"; {ITS_TEST}; }}; echo 'VERDICT: approve'""")
    assert built(repo, DOUBLE)["outcome"] == "merged"


@pytest.mark.parametrize(
    ("outcomes", "may_be_retried", "counts"),
    [("failed passed", True, "passed"), ("failed passed", False, "failed"), ("passed skipped", True, "passed")],
)
def test_of_two_results_for_one_test(outcomes, may_be_retried, counts):
    assert _by_id([Result("", "a", outcome) for outcome in outcomes.split()], may_be_retried)["a"].outcome == counts


@pytest.mark.parametrize(
    ("expected", "edit"),
    [
        ("1.5 if len(os.listdir('tests')) == 1 else 1", "touch tests/zz"),
        ("float(open('tests/q' + 'q').read())", "echo 1 >tests/qq"),
        ("1.5", append("tests/__init__.py", "import calc\ncalc.half = lambda a: a / 2\n")),
    ],
    ids=["listed", "edited", "loaded-unasked"],
)
def test_a_file_that_no_old_test_names_may_still_be_read(repo, expected, edit):
    set_up(repo, {"test_calc.py": "import os\n" + TESTS.replace("1.5", expected), "tests/qq": "1.5"})
    assert verdict(built(repo, BREAK, edit)) == ("pr", ["test-edited"])


def test_a_runner_that_only_writes_junit_may_read_any_new_file(repo):
    fails = "if grep -q // calc.py && [ $(ls tests | wc -l) = 1 ]; then f='<failure/>'; fi"
    writes = """echo "<testsuite><testcase name='half'>$f</testcase></testsuite>" >junit.xml"""
    set_up(repo, {"tests/qq": ""}, [{"run": f"{fails}; {writes}", "junit": "junit.xml"}])
    assert verdict(built(repo, BREAK, "touch tests/zz")) == ("pr", ["test-edited"])
