"""What lands passes verify on a fresh clone, and the worktrees still stay warm."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.helpers import WRITE, files_on, fresh_clone_passes, in_queue, lines_in, outcomes, require, wait_for

TYPES = "Array<T> Boolean Function IArguments Number Object RegExp String"
"""All that tsc needs of its library, which is slow to load."""


def break_after(repo, agent, edit):
    """The task `first` warms the worktrees, and `breaks` then makes the edit."""
    repo.configure(jobs=1, max_attempts=1)
    repo.task("first")
    repo.task("breaks", depends_on="first")
    repo.commit()
    agent.on("breaks", implement=edit)
    assert outcomes(repo.loop(code=1)) == {"first": "merged", "breaks": "blocked"}


@pytest.mark.slow
def test_what_tsc_built_from_a_file_that_is_gone_proves_nothing(repo, agent):
    require("tsc")
    repo.write(".gitignore", "dist/\n")
    repo.write("src/util.ts", "const one = 1\n")
    repo.write("src/lib.d.ts", "".join(f"interface {name} {{}}\n" for name in TYPES.split()))
    repo.configure(verify=[in_queue("tsc --noLib --outDir dist src/*.ts && test -e dist/util.js")])
    break_after(repo, agent, "git mv src/util.ts src/helpers.ts")


@pytest.mark.parametrize("builder", ["setup", "verify"])
@pytest.mark.slow
def test_stale_output_in_a_folder_of_setups_proves_nothing(repo, agent, builder):
    lines = {"setup": ["mkdir -p dist"], "verify": ["test -e dist/util"]}
    lines[builder].insert(builder == "setup", "cp src/* dist/")
    repo.configure(**lines)
    repo.write(".gitignore", "dist/\n")
    repo.write("src/util", "x")
    break_after(repo, agent, "git mv src/util src/helpers")
    assert fresh_clone_passes(repo)


@pytest.mark.parametrize(
    "script", ["mkdir -p build; cp src/* build/", "mkdir -p dist; cat src/* >dist/main.js", "true"]
)
def test_what_setup_no_longer_builds_proves_nothing(repo, agent, script):
    old = "cat src/* >dist/app.js" if "main" in script else "cp src/* dist/"
    repo.configure(setup=["sh tools/*"], verify=["test -e dist/util.js -o -e dist/app.js"])
    repo.write("tools/make.sh", f"mkdir -p dist; {old}")
    repo.write("src/util.js", "x")
    break_after(repo, agent, f"echo '{script}' >tools/make.sh")
    assert "dist" not in repo.git("log", "--all", "--name-only", "--format=")


def test_keep_spares_no_source_file_of_another_task(repo, agent):
    repo.configure(jobs=1, keep="build")
    repo.write(".gitignore", "/build\n")
    repo.task("a", priority="high")
    repo.task("b")
    repo.commit()
    agent.on("a", implement="mkdir -p src/build; touch src/build/half.py; echo 'BLOCKED: How?'")

    assert repo.loop(code=1)["b"]["files"] == ["b.txt"]


def test_a_file_that_git_always_calls_changed_is_not_verifys_doing(repo):
    repo.write("old.bat", "one\r\n")
    repo.commit()
    repo.write(".gitattributes", "*.bat text\n")
    repo.git("add", ".gitattributes")
    repo.git("commit", "-qm", "Attributes")
    repo.configure(verify=["touch old.bat"])

    assert "verify passes" in repo.bucket("doctor").stdout


def test_a_link_into_the_worktree_goes_back_to_its_agent(repo, agent):
    repo.task("a")
    agent.on(implement=f'{WRITE}; ln -s "$PWD/a.txt" link; ln -s /dev/null quiet', fix="ln -sf a.txt link")

    repo.loop()

    assert os.readlink(repo.path / "link") == "a.txt"


@pytest.mark.parametrize("inputs", ["wanted", None])
def test_a_dependency_that_is_no_longer_asked_for_is_gone(repo, agent, inputs):
    repo.configure(
        setup=["mkdir -p deps; cd deps; xargs touch <../wanted"], setup_inputs=inputs, verify=["test -e deps/six"]
    )
    repo.write("wanted", "six ten\n")
    break_after(repo, agent, "echo ten >wanted")
    assert "deps" not in repo.git("log", "--all", "--name-only", "--format=")


@pytest.mark.slow
def test_verify_sees_a_tracked_file_as_setup_leaves_it_and_that_is_never_committed(repo, agent):
    repo.configure(setup=["cp schema generated; echo $BUCKET_SLOT >port"], setup_inputs="bucket.toml")
    repo.configure(verify=["grep -q name generated && grep -q $BUCKET_SLOT port"])
    for name in ("schema", "generated", "port"):
        repo.write(name, "name\n")
    break_after(repo, agent, "echo title >schema")
    assert repo.git("diff", "--name-only", "main...bucket/breaks") == "schema"
    assert repo.read("port") == "name\n"


def test_a_sparse_checkout_hides_no_test_and_a_new_folder_outside_it_lands(repo, agent):
    repo.configure(verify=['for t in */test.sh; do sh "$t" || exit 1; done'], max_attempts=1)
    repo.write("app/test.sh", "true")
    repo.write("lib/test.sh", "test ! -e bad.txt")
    repo.task("bad")
    repo.task("new")
    repo.commit()
    repo.git("sparse-checkout", "set", "app", "tasks")
    agent.on("new", implement="mkdir docs; touch docs/page")

    assert outcomes(repo.loop(code=1)) == {"bad": "blocked", "new": "merged"}
    assert "docs/page" in files_on(repo, "main")
    assert (repo.git("status", "--porcelain"), (repo.path / "lib").exists()) == ("", False)


@pytest.mark.slow
def test_setup_is_incremental_and_keep_holds_a_cache_but_nothing_else(repo, agent):
    install = f"test -e deps/lib || {{ mkdir -p deps; touch deps/lib; echo cold >>{agent.folder}/setups; }}"
    build = f"test -e target/cache || echo cold >>{agent.folder}/builds; mkdir -p target; touch target/cache"
    repo.configure(jobs=1, setup=[install], keep="/target", verify=[build, "mkdir deps/.cache out"])
    repo.write(".gitignore", "deps/\ntarget/\nout/\n")
    repo.write("old", "")
    repo.task("a")
    repo.task("b", depends_on="a")
    repo.task("c", depends_on="b")
    repo.commit()
    agent.on("b", implement="git mv old new")

    assert repo.json("loop")["notices"] == []

    assert repo.landed() == ["a", "b", "c"]
    assert len(lines_in(agent.folder / "setups")) == len(lines_in(agent.folder / "builds")) == 2, (
        "once in each worktree"
    )


def test_a_second_try_starts_from_the_same_files(repo, agent):
    seed = "test -e db || echo fresh >db"
    repo.configure(
        setup=[seed], verify=["test ! -e a.txt || grep -q used db || { echo used >db; false; }"], max_attempts=1
    )
    repo.write(".gitignore", "db\n")
    repo.task("a")
    repo.commit()

    assert repo.loop(code=1)["a"]["outcome"] == "blocked"


def test_what_an_agent_does_to_setups_files_does_not_reach_the_next_task(repo, agent):
    repo.configure(jobs=1, setup=["test -e deps || { mkdir deps; echo original >deps/six; }"])
    repo.write(".gitignore", "deps/\n")
    repo.task("a")
    repo.task("b", depends_on="a")
    repo.commit()
    agent.on("a", implement=f"echo patched | tee deps/six >deps/ten; {WRITE}")
    agent.on("b", implement="cat deps/* >b.txt")

    repo.loop()

    assert repo.read("b.txt") == "original\n"


def test_what_setup_makes_again_from_nothing_is_still_not_committed(repo):
    repo.configure(jobs=1, setup=["mkdir -p deps; cp lock deps/"], setup_inputs="lock")
    for name in "ab":
        repo.write("lock", name)
        repo.task(name)
        repo.commit()
        assert repo.loop()[name]["files"] == [f"{name}.txt"]


def test_a_file_beside_setups_output_lands_and_one_in_a_large_folder_of_it_is_reported(repo, agent):
    repo.configure(setup=["mkdir -p data/cache; touch data/stamp; cd data/cache; touch $(seq 300)"])
    repo.task("a")
    agent.on(implement="echo {} >data/seed.json; touch data/cache/mine; git add -A; git commit -qm Seed")

    report = repo.json("loop")

    assert report["tasks"][0]["files"] == ["data/seed.json"]
    assert "its agent wrote data/cache/mine" in report["notices"][0]


@pytest.mark.slow
def test_what_pre_commit_fixes_is_committed_and_reviewed_with_no_agent_call(repo, agent):
    require("pre-commit")
    strip = {"id": "strip", "name": "strip", "entry": "perl -pi -e 's/ +$//'", "language": "system", "files": "txt$"}
    repo.write(".pre-commit-config.yaml", json.dumps({"repos": [{"repo": "local", "hooks": [strip]}]}))
    repo.configure(verify=["pre-commit run --all-files"])
    repo.task("a")
    repo.commit()
    agent.on(implement="printf 'text  \\nend\\n' >a.txt")

    assert repo.json("loop")["notices"] == []

    assert (repo.read("a.txt"), agent.roles()) == ("text\nend\n", ["implement", "review"])
    assert "+text\n" in agent.calls(role="review")[0].prompt
    assert fresh_clone_passes(repo)


def test_what_verify_changes_only_in_the_merged_work_is_committed_with_no_agent_call(repo, agent):
    repo.configure(
        verify=["test ! -e a.txt || test ! -e b.txt || { ls | grep txt >.n; cat .n >index; rm .n; }"], review=False
    )
    repo.write("index", "")
    repo.task("a")
    repo.task("b")
    repo.commit()
    agent.on(implement=f'touch "$here/$BUCKET_TASK_ID"; {wait_for("a")}; {wait_for("b")}; {WRITE}')

    assert outcomes(repo.loop()) == {"a": "merged", "b": "merged"}

    assert (repo.read("index"), agent.roles()) == ("a.txt\nb.txt\n", ["implement", "implement"])


def test_a_protected_file_that_verify_changes_makes_a_pull_request(repo):
    repo.configure(verify=["test ! -e a.txt || echo new >rules"], protected="rules")
    repo.write("rules", "old\n")
    repo.task("a")
    repo.commit()

    assert repo.loop()["a"]["outcome"] == "pr"


@pytest.mark.slow
def test_changes_of_a_verify_that_stays_red_or_never_settles_are_not_committed(repo, agent):
    repo.configure(
        verify=["test ! -e red.txt || { echo junk >data; false; }", "test ! -e restless.txt || echo x >>data"]
    )
    repo.configure(max_attempts=1)
    repo.write("data", "")
    repo.task("red")
    repo.task("restless")
    repo.commit()

    tasks = repo.loop(code=1)

    assert "verify changes data each time" in tasks["restless"]["reason"]
    assert [tasks[name]["files"] for name in ("red", "restless")] == [["red.txt"], ["restless.txt"]]


def test_a_verify_that_changes_the_base_halts_before_any_agent(repo, agent):
    repo.configure(verify=["echo tidy >notes"])
    repo.write("notes", "untidy")
    repo.task("a")
    repo.commit()

    reason = repo.json("loop", code=3)["reason"]

    assert "not passed on these: notes" in reason and "commit what they change" in reason
    assert agent.calls() == []


@pytest.mark.parametrize("variable", ["PYTHONPATH", "PATH"])
@pytest.mark.slow
def test_a_path_into_the_checkout_through_a_link_leads_into_the_worktree(repo, agent, monkeypatch, variable):
    (repo.path.parent / "link").symlink_to(repo.path)
    monkeypatch.setenv(variable, str(repo.path.parent / "link/src"), prepend=":")
    repo.write("src/checked.py", "#!/usr/bin/env python\n", executable=True)
    repo.configure(verify=["python -c 'import checked'" if variable == "PYTHONPATH" else "checked.py"])
    break_after(repo, agent, "echo 'assert False' >>src/checked.py")


@pytest.fixture
def uv_project(repo, monkeypatch):
    """Its pytest is an empty wheel in an extra, so that no index is needed."""
    require("uv")
    for name in ("pytest", "six"):
        info = f"../wheels/{name}/{name}-1.dist-info"
        repo.write(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        repo.write(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        repo.write(f"{info}/RECORD", "")
        repo.write(
            f"../wheels/{name}/{name}-1.data/scripts/{name}", "#!/bin/sh\necho from the wheel\n", executable=True
        )
        wheel = repo.path.parent / f"wheels/{name}-1-py3-none-any.whl"
        os.rename(shutil.make_archive(str(wheel), "zip", wheel.with_name(name)), wheel)
    for name, value in {"OFFLINE": 1, "FIND_LINKS": wheel.parent, "PYTHON": os.path.realpath(sys.executable)}.items():
        monkeypatch.setenv(f"UV_{name}", str(value))
    project = '[project]\nname = "d"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = []\n'
    repo.write("pyproject.toml", f'{project}optional-dependencies.dev = ["pytest"]\n[tool.uv]\nno-index = true\n')
    repo.write(".gitignore", ".venv\n")
    subprocess.run(["uv", "lock", "-q"], cwd=repo.path, check=True)
    repo.configure(preset="python", verify=None)


@pytest.mark.slow
def test_a_stale_uv_lock_does_not_land_and_pytest_comes_from_its_extra(repo, agent, uv_project):
    break_after(repo, agent, """perl -pi -e 's/^dependencies = .*/dependencies = ["six"]/' pyproject.toml""")
    assert "from the wheel" in repo.bucket("logs", "queue").stdout


def test_an_ignored_uv_lock_is_not_demanded(repo, uv_project):
    repo.write(".gitignore", ".venv\nuv.lock\n")
    repo.task("a")
    repo.commit()
    assert repo.loop()["a"]["outcome"] == "merged"


@pytest.mark.parametrize(
    ("lock", "setup"),
    [("package-lock.json", "npm install --no-package-lock"), ("pnpm-lock.yaml", "pnpm install --no-frozen-lockfile")],
)
def test_an_ignored_node_lock_file_names_the_tool_but_is_not_demanded(repo, lock, setup):
    repo.write(".gitignore", lock)
    repo.write(lock, "")
    repo.configure(preset="node")
    assert repo.project().config.setup == [setup]
