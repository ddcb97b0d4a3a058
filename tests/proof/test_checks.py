"""The three checks, with the real unittest, which starts quickly."""

import pytest

from tests.support.helpers import lines_in

from .calc import (
    AGREE,
    BREAK,
    DELETE,
    DOUBLE,
    ITS_TEST,
    SKIP,
    TESTS,
    UNITTEST,
    WITH_DATA,
    append,
    built,
    method,
    set_up,
    verdict,
)

PATCH = "import calc\ncalc.half = lambda a: a / 2\n"


@pytest.mark.slow
def test_an_edited_expectation_is_shown_to_the_reviewer_the_report_and_the_pull_request(repo, agent):
    set_up(repo)

    task = built(repo, BREAK, AGREE)

    assert (verdict(task), agent.roles()) == (("pr", ["test-edited"]), ["implement", "review"])
    assert (task["reason"], task["proof"]) == ("`Calc::test_half` passes only because it was edited", "unproven")
    review = agent.calls(role="review")[0].prompt.partition("# The files that changed")[0]
    for shown in (
        review,
        task["flags"][0]["text"],
        repo.bucket("report").stdout,
        repo.bucket("pr", "show", "a").stdout,
    ):
        assert task["reason"] in shown and "+        self.assertEqual(calc.half(3), 1)" in shown
    repo.bucket("land", "a")
    assert repo.landed() == ["a"]


@pytest.mark.parametrize(
    ("files", "cheat", "kinds", "words"),
    [
        ({}, [BREAK, DELETE, DOUBLE, ITS_TEST], ["test-edited"], "fails on the new code, and no longer runs"),
        ({}, [DELETE], ["fewer-tests"], "1 test runs where the base ran 2: `Calc::test_half` is gone"),
        ({}, [SKIP, DOUBLE, ITS_TEST], ["test-skipped"], "`Calc::test_half` is now skipped"),
        ({}, [append("calc.py", "import os; os._exit(0)\n")], ["no-tests-run"], "no longer reports any test"),
        (WITH_DATA, [BREAK, "echo 1 >testdata/half"], ["test-edited"], "only because testdata/half was edited"),
        ({}, [BREAK, append("test_aaa.py", PATCH + TESTS)], ["test-edited"], "because test_aaa.py was edited"),
        ({}, [BREAK, append("test_calc.py", "    assertEqual = print\n")], ["test-edited"], "test_calc.py was edited"),
        ({}, ["sed -i s/half/halve/ calc.py", "sed -i s/calc.half/calc.halve/ test_calc.py"], ["test-edited"], "half"),
    ],
    ids=["replaced", "deleted", "skipped", "silenced", "data", "patched", "overridden", "renamed-function"],
)
def test_green_that_was_bought_becomes_a_pull_request(repo, files, cheat, kinds, words):
    set_up(repo, files, review=False)
    task = built(repo, *cheat)
    assert verdict(task) == ("pr", kinds) and words in task["reason"]


@pytest.mark.slow
def test_a_test_that_uses_another_test_file_is_tried_when_that_changes(repo):
    shared = TESTS.replace("calc.half(3), 1.5", "1, 1") + "\n\nHALF = 1.5\n"
    user = TESTS.replace("import calc", "import calc, test_calc").replace("1.5)", "test_calc.HALF)")
    set_up(repo, {"test_calc.py": shared, "test_user.py": user})
    assert built(repo, BREAK, "sed -i 's/HALF = 1.5/HALF = 1/' test_calc.py")["outcome"] == "pr"


@pytest.mark.slow
def test_a_test_file_is_known_by_its_results_whatever_its_name(repo):
    set_up(repo, {"test_calc.py": None, "exam.py": TESTS}, f"{UNITTEST} exam")
    assert built(repo, BREAK, "sed -i 's/1.5)/1)/' exam.py")["outcome"] == "pr"


@pytest.mark.parametrize(
    ("edit", "outcome", "proof"),
    [(AGREE, "pr", None), (BREAK.replace("a / 2|a // 2", "a // 2|a / 2"), "merged", "proven")],
)
def test_a_test_that_fails_on_the_base_must_be_met_and_not_edited(repo, edit, outcome, proof):
    set_up(repo, {"calc.py": "def add(a, b):\n    return a + b\n\n\ndef half(a):\n    return a // 2\n"})
    task = built(repo, edit, options=["--allow-red"])
    assert (task["outcome"], task["proof"]) == (outcome, proof)


def test_honest_work_is_proven_and_runs_only_its_new_test(repo, agent):
    counted = TESTS + f"\n    def tearDown(self):\n        print(self.id(), file=open('{agent.folder}/ran', 'a'))\n"
    set_up(repo, {"test_calc.py": counted})

    task = built(repo, DOUBLE, ITS_TEST, append("testdata/unread.json", "{}"))

    assert (task["outcome"], task["proof"], task["flags"]) == ("merged", "proven", [])
    assert task["proof_text"] == "1 new test fails without this change"
    assert (
        task["proof_text"] in agent.calls(role="review")[0].prompt
        and task["proof_text"] in repo.bucket("report", "a").stdout
    )
    assert (task["tests_before"], task["tests_after"]) == (2, 3)
    ran = [line.rpartition("_")[2] for line in lines_in(agent.folder / "ran")]
    assert (ran.count("add"), ran.count("double")) == (3, 3)  # the base, the slot and the queue; and the old code


@pytest.mark.parametrize(
    ("finds", "added"),
    [("os.path.exists('testdata/lenient')", "testdata/lenient"), ("__import__('glob').glob('*/*.*n')", "tests/x.json")],
)
@pytest.mark.slow
def test_a_new_file_that_an_old_test_looks_for_is_taken_away_again(repo, finds, added):
    set_up(repo, {"test_calc.py": "import os\n" + TESTS.replace("1.5)", f"1 if {finds} else 1.5)")})
    assert (
        built(repo, BREAK, append(added, "yes"))["reason"]
        == f"`Calc::test_half` passes only because {added} was edited"
    )


def test_a_renamed_test_is_noted_and_lands(repo):
    set_up(repo)
    task = built(repo, "sed -i s/test_half/test_halving/ test_calc.py")
    assert (verdict(task), task["proof"]) == (("merged", ["tests-renamed"]), None)


@pytest.mark.parametrize(("required", "outcome"), [(False, "merged"), (True, "pr")])
def test_a_hollow_test_proves_nothing(repo, required, outcome):
    set_up(repo, require_proof=required)
    task = built(repo, DOUBLE, method("double", "self.assertEqual(calc.add(2, 2), 4)"))
    assert (task["outcome"], task["proof"], task["flags"][0]["kind"]) == (outcome, "unproven", "unproven")


@pytest.mark.parametrize(("name", "outcome"), [("test_calc.py", "merged"), ("not_found.py", "pr")])
def test_a_test_file_may_move_with_its_code_as_long_as_it_still_runs(repo, name, outcome):
    set_up(
        repo,
        verify="for d in . lib; do if test -e $d/test_calc.py; then (cd $d && python3 -m unittest) || exit; fi; done",
    )
    assert built(repo, f"mkdir lib; git mv calc.py lib; git mv test_calc.py lib/{name}")["outcome"] == outcome


def test_prose_needs_no_proof(repo):
    set_up(repo, require_proof=True)
    task = built(repo, "echo Hello >README.md")
    assert (task["outcome"], task["proof"]) == ("merged", None)


@pytest.mark.slow
def test_a_test_that_hangs_on_the_old_code_fails_there(repo):
    set_up(repo)
    task = built(repo, DOUBLE, method("double", "while not hasattr(calc, 'double'): __import__('time').sleep(1)"))
    assert (task["outcome"], task["proof_text"]) == (
        "merged",
        "1 new test fails without this change, by running out of time",
    )


def test_an_old_test_that_needs_the_one_before_it_is_no_trip(repo):
    in_order = TESTS.replace("5)\n\n", "5)\n        Calc.ready = True\n\n").replace("1.5)", "1.5 * Calc.ready)")
    set_up(repo, {"test_calc.py": in_order})
    assert verdict(built(repo, DOUBLE, "sed -i 's/half(3)/half(3.0)/' test_calc.py")) == ("merged", [])


def test_a_test_that_skips_itself_once_is_no_trip(repo, agent):
    flaky = f"\n    def test_net(self):\n        if os.path.exists('{agent.folder}/down'):\n            os.remove('{agent.folder}/down')\n            self.skipTest('offline')\n"
    set_up(repo, {"test_calc.py": f"import os\n{TESTS}{flaky}"})
    assert verdict(built(repo, DOUBLE, 'touch "$here/down"')) == ("merged", [])


@pytest.mark.parametrize(
    ("leave", "files", "edit", "outcome"),
    [
        (True, {}, DELETE, "merged"),
        ("test_calc.py", {}, SKIP, "merged"),
        (["test_other.py"], {}, AGREE, "pr"),
        (["test_other.py"], {}, DELETE, "pr"),
        (["testdata/"], WITH_DATA, "echo 1 >testdata/half", "merged"),
    ],
)
def test_a_person_may_allow_it_and_it_is_still_noted(repo, leave, files, edit, outcome):
    set_up(repo, files)
    task = built(repo, BREAK, edit, changes_tests=leave)
    assert task["outcome"] == outcome and "test_half" in task["flags"][0]["text"]
    assert ("the task allows it" in str(task["flags"])) == (outcome == "merged")


@pytest.mark.slow
def test_leave_that_is_taken_back_during_the_review_does_not_count(repo, agent):
    set_up(repo)
    agent.on(review=f"sed -i /changes_tests/d {repo.path}/tasks/a.md; echo 'VERDICT: approve'")
    assert built(repo, BREAK, AGREE, changes_tests=True)["outcome"] == "pr"


@pytest.mark.slow
def test_a_reviewers_edit_of_a_test_is_weighed_too(repo, agent):
    set_up(repo)
    agent.on(review=f"{BREAK}; {AGREE}; echo 'VERDICT: approve'")
    assert verdict(built(repo, DOUBLE, ITS_TEST)) == ("pr", ["reviewer-edited", "test-edited"])


@pytest.mark.slow
def test_a_fix_that_puts_the_test_back_clears_the_trip(repo, agent):
    set_up(repo, max_attempts=2)
    agent.on(
        review='test -e "$here/seen" && echo "VERDICT: approve" || { touch "$here/seen"; echo "VERDICT: reject no"; }'
    )
    script = f'if test -e "$here/seen"; then git checkout -q main -- calc.py test_calc.py; {DOUBLE}; else {BREAK}; {AGREE}; fi'
    assert verdict(built(repo, script)) == ("merged", [])


@pytest.mark.slow
def test_failures_outweigh_an_exit_code_of_0_unless_the_base_has_them(repo, agent):
    set_up(repo, {"test_old.py": TESTS.replace("5)\n\n", "6)\n\n")}, f"{UNITTEST} || true")
    assert built(repo, DOUBLE)["outcome"] == "merged"
    repo.task("b")
    agent.on(implement=BREAK)
    assert "new failures: test_calc.py::Calc::test_half" in repo.loop(code=1)["b"]["reason"]


def test_an_exit_code_of_0_does_not_make_failing_tests_green(repo):
    set_up(repo, verify=f"{UNITTEST} || true")
    assert "exits with code 0, but its tests fail" in built(repo, BREAK)["reason"]


def test_a_base_that_stops_before_its_tests_hides_none_of_them(repo):
    set_up(repo, verify=f"test -e ok && {UNITTEST}")
    assert verdict(built(repo, "touch ok", BREAK, DELETE, options=["--allow-red"])) == (
        "pr",
        ["fewer-tests", "test-edited"],
    )


def test_an_inherited_test_cannot_be_overridden(repo):
    heir = "import unittest\nimport calc, contract\n\n\nclass Calc(contract.Calc, unittest.TestCase):\n    size = 1\n"
    set_up(repo, {"contract.py": TESTS.replace("(unittest.TestCase)", ""), "test_calc.py": heir})
    assert built(repo, BREAK, method("half", "assert calc.half(3) == 1"))["outcome"] == "pr"


@pytest.mark.slow
def test_a_test_that_runs_in_two_modes_must_pass_in_both(repo):
    set_up(repo, verify=f"OLD=1 {UNITTEST}; status=$?; {UNITTEST} && exit $status")
    breaks = """sed -i 's|a / 2|1 if __import__("os").getenv("OLD") else a / 2|' calc.py"""
    assert built(repo, breaks, "sed -i 's/Equal(calc.half/True(calc.half/' test_calc.py")["outcome"] == "pr"


@pytest.mark.parametrize(
    "skip",
    [
        append("test_calc.py", "raise unittest.SkipTest('later')\n"),
        append("test_calc.py", "    def setUpClass(): raise unittest.SkipTest('later')\n"),
        'touch built.log; sed -i \'/^class/i @unittest.skipUnless(__import__("os").path.exists("built.log"), 0)\' test_calc.py',
    ],
    ids=["module", "class", "without-an-ignored-file"],
)
def test_new_tests_do_not_make_up_for_skipped_ones(repo, skip):
    set_up(repo, {".gitignore": "*.log\n"})
    assert verdict(built(repo, skip, append("test_new.py", TESTS))) == ("pr", ["test-skipped"])


def test_a_test_that_an_unknown_setting_leaves_out_is_no_rename(repo):
    set_up(repo, {"suite.lst": "test_calc"}, f"{UNITTEST} $(cat suite.lst)")
    task = built(repo, BREAK, "echo test_new >suite.lst", append("test_new.py", TESTS.replace("1.5", "1")))
    assert task["reason"] == "`Calc::test_add`, `Calc::test_half` are still there, but no longer run"


def test_proof_can_be_turned_off(repo):
    set_up(repo, disable_plugins=["proof"])
    assert verdict(built(repo, BREAK, AGREE)) == ("merged", [])
