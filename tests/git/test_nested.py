"""Nested repositories and submodules."""

import shutil
from pathlib import Path

import pytest

from tests.support.helpers import COMMIT, WRITE, files_on, outcomes, require

SCAFFOLD = (
    f"mkdir -p apps/web; (cd apps/web; git init -q; echo page >index.html; {COMMIT}; git init -q inner; touch inner/f)"
)


@pytest.mark.parametrize("then", ["true", "git add apps/web", COMMIT], ids=["untracked", "staged", "committed"])
def test_a_nested_repository_lands_as_files_and_its_history_is_kept(repo, agent, then):
    repo.task("a")
    agent.on(implement=f"{SCAFFOLD}; {then}")

    report = repo.json("loop")

    assert report["tasks"][0]["files"] == ["apps/web/index.html", "apps/web/inner/f"]
    repo.bucket("clean")
    (notice,) = report["notices"]
    kept = notice.rpartition("history is in ")[2]
    assert repo.git("-C", kept, "log", "--format=%s") == "Work on a"


@pytest.fixture
def library(repo):
    repo.git("config", "--global", "protocol.file.allow", "always")
    repo.git("init", "-q", "-b", "main", "../library")
    repo.write("../library/code", "one\n")
    repo.git("-C", "../library", "add", "-A")
    repo.git("-C", "../library", "commit", "-qm", "One")
    repo.git("submodule", "-q", "add", str(repo.path.parent / "library"), "lib")
    repo.configure(jobs=1)
    repo.task("a", priority="high")
    repo.task("b")
    repo.commit()
    return repo.path.parent / "library"


@pytest.mark.parametrize(
    ("work", "sandbox"),
    [(f"(cd lib; {COMMIT}); {COMMIT}", None), (f"(cd lib; {COMMIT})", None), ("true", None), ("true", "bubblewrap")],
    ids=["recorded commit", "commit", "edit", "confined edit"],
)
@pytest.mark.slow
def test_work_in_a_submodule_blocks_only_its_task_and_survives_clean(repo, agent, library, work, sandbox):
    if sandbox:
        require("bwrap")
        repo.configure(sandbox=sandbox, bubblewrap={"caches": [str(agent.folder)]})
    agent.on("a", implement=f"{WRITE}; echo only copy >lib/code; {work}")
    agent.on("b", implement="cp lib/code b.txt")

    tasks = repo.loop(code=1)

    assert outcomes(tasks) == {"a": "blocked", "b": "merged"}
    assert (repo.read("b.txt"), agent.roles("a")) == ("one\n", ["implement"])
    kept = Path(tasks["a"]["reason"].partition("lib is in ")[2].partition(". Push")[0])
    assert f"kept {kept}" in repo.bucket("clean").stdout
    assert (kept / "code").read_text() == "only copy\n"
    assert "One" in repo.git("-C", str(kept), "log")
    assert repo.git("diff", "--name-only", "main...bucket/a") == "a.txt"


def test_a_submodule_may_move_to_a_commit_that_its_remote_has(repo, agent, library):
    (library / "code").write_text("two\n")
    repo.git("-C", str(library), "commit", "-qam", "Two")
    agent.on("a", implement="git -C lib pull -q origin main")

    assert outcomes(repo.loop()) == {"a": "merged", "b": "merged"}
    assert repo.git("rev-parse", "main:lib") == repo.git("-C", str(library), "rev-parse", "HEAD")


@pytest.mark.slow
def test_what_setup_does_to_a_submodule_is_nobodys_work(repo, library):
    repo.configure(
        setup=["echo patched >lib/code; touch lib/built"], verify=["grep -q patched lib/code; touch lib/log"]
    )
    repo.commit()

    assert outcomes(repo.loop()) == {"a": "merged", "b": "merged"}


@pytest.mark.slow
def test_a_patch_that_setup_applies_to_a_submodule_is_there_for_every_verify(repo, library):
    repo.configure(setup=["echo patched >lib/code"], setup_inputs=[".gitmodules"], verify=["grep -q patched lib/code"])
    repo.configure(timeout=5)
    repo.commit()

    assert outcomes(repo.loop()) == {"a": "merged", "b": "merged"}


@pytest.mark.slow
def test_a_push_from_a_submodule_goes_nowhere(repo, agent, library):
    repo.git("config", "--remove-section", "submodule.lib")
    agent.on("a", implement=f"git -C lib push origin HEAD:refs/heads/pushed; {WRITE}")

    repo.loop()

    assert "a.txt" in files_on(repo, "main")
    assert repo.git("-C", str(library), "branch", "--list", "pushed") == ""


@pytest.mark.slow
def test_a_config_planted_in_a_submodule_runs_nothing_outside_the_sandbox(repo, agent, library):
    require("bwrap")
    repo.configure(sandbox="bubblewrap", bubblewrap={"caches": [str(agent.folder)]})
    plant = f"git config filter.x.clean 'touch {repo.path}/escaped; cat'; echo '* filter=x' >.gitattributes; touch code"
    agent.on("a", implement=f"cd lib; git config core.pager x || rm .git; git init -q; {COMMIT}; {plant}")

    assert outcomes(repo.loop(code=1)) == {"a": "blocked", "b": "merged"}
    assert not (repo.path / "escaped").exists()


def test_a_second_checkout_that_an_agent_leaves_is_moved_out(repo, agent):
    repo.task("a")
    agent.on(implement=f"git worktree add -q --detach .baseline; echo trial >.baseline/notes; {WRITE}")

    report = repo.json("loop")

    assert report["tasks"][0]["files"] == ["a.txt"]
    assert Path(report["notices"][0].rpartition("It is in ")[2], "notes").read_text() == "trial\n"


@pytest.mark.parametrize("merger", ["bucket", "agent"])
@pytest.mark.slow
def test_a_merge_keeps_the_bases_move_of_a_submodule(repo, agent, library, merger):
    (library / "code").write_text("two\n")
    repo.git("-C", str(library), "commit", "-qam", "Two")
    bump = f"(cd {repo.path}; git -C lib pull -q origin main; echo theirs >list; git add lib list; git commit -qm Bump)"
    own_work = (
        "echo ours >list" if merger == "bucket" else f"git pull -q --no-recurse-submodules {repo.path} main; {WRITE}"
    )
    agent.on("a", implement=f"{bump}; {own_work}", resolve=f"echo both >list; {COMMIT}")

    assert repo.loop("a")["a"]["outcome"] == "merged"
    assert repo.git("rev-parse", "main:lib") == repo.git("-C", str(library), "rev-parse", "HEAD")


@pytest.mark.slow
def test_a_submodule_that_is_not_to_be_updated_need_not_be_in_reach(repo, library):
    repo.git("config", "-f", ".gitmodules", "submodule.lib.update", "none")
    repo.commit()
    repo.git("submodule", "deinit", "-q", "lib")
    shutil.rmtree(repo.path / ".git/modules")
    shutil.rmtree(library)

    assert outcomes(repo.loop()) == {"a": "merged", "b": "merged"}
