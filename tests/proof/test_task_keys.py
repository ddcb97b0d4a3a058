"""`verify` and `changes_tests` on a task."""

import pytest

from bucket_core import create_task, view_task

from .calc import AGREE, BREAK, DOUBLE, TESTS, UNITTEST, append, built, set_up, verdict


def test_a_tasks_own_check_must_pass_and_is_its_proof(repo, agent):
    set_up(repo)
    agent.on(fix=DOUBLE)
    task = built(repo, "touch other.py", verify="grep -q double calc.py")
    assert (task["outcome"], agent.roles()) == ("merged", ["implement", "fix", "review"])
    assert task["proof_text"] == "its own check `grep -q double calc.py` fails without this change"


def test_an_own_check_that_passes_on_the_base_is_flagged(repo):
    set_up(repo)
    task = built(repo, DOUBLE, verify=["grep -q half calc.py"])
    assert (verdict(task), task["proof"]) == (("merged", ["check-passed-before"]), "unproven")


def test_an_own_check_that_was_edited_into_passing_is_a_trip(repo):
    set_up(repo, {"accept.sh": "grep -q triple calc.py\n"})
    assert built(repo, DOUBLE, "sed -i s/triple/double/ accept.sh", verify="sh accept.sh")["outcome"] == "pr"


@pytest.mark.slow
def test_a_persons_acceptance_test_is_weighed_even_after_a_stop(repo, agent):
    set_up(repo, {"exam.py": TESTS.replace("calc.half(3), 1.5", "calc.double(2), 4")})
    agent.on(
        review='test -e "$here/again" && echo "VERDICT: approve" || { touch "$here/again"; kill -TERM $PPID; sleep 60; }'
    )
    wrong = [DOUBLE.replace("2 * a", "3 * a"), "sed -i 's/(2), 4/(2), 6/' exam.py"]
    assert built(repo, *wrong, verify=f"grep -q double calc.py && {UNITTEST} exam")["outcome"] == "waiting"
    assert verdict(repo.loop()["a"]) == ("pr", ["test-edited"])


def test_an_own_check_may_ask_for_a_change_to_a_test_file(repo):
    set_up(repo)
    task = built(repo, append("tests/notes.txt", "hello"), verify="grep -q hello tests/notes.txt")
    assert verdict(task) == ("merged", [])


def test_an_agent_cannot_give_itself_leave(repo):
    set_up(repo)
    assert built(repo, BREAK, AGREE, "sed -i '1a changes_tests: true' tasks/a.md")["outcome"] == "pr"


def test_on_another_branch_the_stricter_keys_win(repo):
    repo.configure(base="main")
    repo.task("a", verify="base", changes_tests=True)
    repo.task("b")
    repo.commit()
    repo.git("switch", "-qc", "other")
    repo.task("a", verify="ours")
    repo.task("b", changes_tests=True)
    repo.commit()
    a, b = (view_task(repo.project(), name) for name in "ab")
    assert (a.verify, a.changes_tests, b.changes_tests) == (["base", "ours"], False, False)


def test_new_takes_verify_lines_as_they_are_typed(repo):
    lines = ['grep -q "a: b" x, y', "[ -f x ] && true"]
    made = repo.json("new", "Add x", *(f"--verify={line}" for line in lines))
    assert (made["verify"], made["status"]) == (lines, "open/ready")
    assert create_task(repo.project(), "Add y", verify="true").verify == ["true"]


@pytest.mark.parametrize(
    ("typed", "verify", "leave"),
    [
        ("verify: make a, b\nChanges-Tests: Yes", ["make a, b"], True),
        ("verify:\nchanges_tests: False", [], False),
        ("verify: |\n  a\n  b\nchanges_tests: tests/a.py, tests/b.py", ["a\nb"], ["tests/a.py", "tests/b.py"]),
        (
            "verify:\n- {type: bash, run: make, dir: my app}\n- {type: assert, check: Fine}",
            ["cd 'my app' && make"],
            False,
        ),
    ],
)
def test_the_keys_are_read_as_people_type_them(repo, typed, verify, leave):
    repo.write("tasks/a.md", f"---\n{typed}\n---\n")
    task = view_task(repo.project(), "a")
    assert (task.verify, task.changes_tests, task.extra) == (verify, leave, {})


def test_a_line_that_yaml_takes_for_a_table_is_refused_by_name(repo):
    repo.write("tasks/a.md", "---\nverify:\n- grep a: b\n---\n")
    assert "tasks/a.md:2: `verify`: each entry must be a shell line" in repo.bucket("check", code=None).stdout
