import subprocess
import sys

import pytest

from bucket_core import diff_task
from tests.support.helpers import COMMIT, WRITE, rebase_onto_a_colleagues_commit, revert


def paths(repo, name):
    return [file.path for file in diff_task(repo.project(), name).files]


@pytest.mark.parametrize("history", ["squash", "merge"])
def test_landed_work_shows_without_its_task_file_or_its_neighbours(repo, history):
    repo.configure(history=history)
    repo.task("a")
    repo.task("b")
    repo.commit()
    commit = repo.loop()["a"]["commit"]

    text = repo.bucket("diff", "a").stdout

    assert text.startswith(f"a: landed as {commit[:10]}\n") and "\n+a\n" in text
    assert (paths(repo, "a"), paths(repo, "b")) == (["a.txt"], ["b.txt"])
    assert "+++" not in repo.bucket("diff", "a", "--stat").stdout


@pytest.mark.slow
def test_a_branch_shows_only_what_it_adds_to_the_work_beneath_it(repo, night):
    assert (paths(repo, "z-first"), paths(repo, "a-second")) == (["z-first.txt"], ["a-second.txt"])
    assert repo.json("diff", "a-second")["where"] == "on bucket/a-second"
    assert "has changed nothing" in repo.bucket("diff", "asks", code=2).stderr
    repo.git("merge", "-q", "--no-edit", "bucket/z-first")
    assert paths(repo, "z-first") == ["z-first.txt"]
    repo.loop(code=None)
    assert paths(repo, "z-first") == ["z-first.txt"]


def test_it_follows_a_rebase_an_amend_and_a_revert(repo):
    repo.task("a")
    repo.commit()
    start = repo.git("rev-parse", "HEAD")
    repo.loop()
    repo.write("mine.txt", "mine\n")
    repo.git("add", "-A")
    repo.git("commit", "-q", "--amend", "--no-edit")
    rebase_onto_a_colleagues_commit(repo, start)
    assert paths(repo, "a") == ["a.txt"]
    revert(repo)
    assert paths(repo, "a") == ["a.txt"] and "reverted" in repo.json("diff", "a")["where"]


def test_a_task_that_is_built_again_shows_its_new_work(repo, agent):
    repo.task("a")
    repo.loop()
    repo.bucket("retry", "a")
    agent.on(implement="echo x >new.txt; echo 'BLOCKED: And now?'")
    repo.loop(code=1)
    assert paths(repo, "a") == ["new.txt"]


def test_odd_names_and_contents_are_shown_as_text_and_the_patch_applies(repo, agent):
    repo.write("old name.txt", "".join(f"{n}\n" for n in range(20)))
    repo.task("a", autonomy="autonomous/pr")
    repo.task("b", autonomy="autonomous/pr")
    repo.commit()
    agent.on("a", implement=r"""git mv 'old name.txt' 'é "new" b'; printf 'x\r\n++ y\r\n' >crlf; echo z >'b b'""")
    agent.on("b", implement=r"""printf '\033[2Jhidden\342\200\256\n' >"$(printf 'e\033[31m\n.txt')" """)
    repo.loop()

    files = {file.path: (file.status, file.added) for file in diff_task(repo.project(), "a").files}
    assert files == {'é "new" b': ("renamed", 0), "crlf": ("added", 2), "b b": ("added", 1)}
    piped = subprocess.run(
        [sys.executable, "-m", "bucket_core", "diff", "a"], cwd=repo.path, capture_output=True
    ).stdout
    subprocess.run(["git", "apply", "--index"], cwd=repo.path, input=piped, check=True)
    assert repo.read("crlf") == "x\r\n++ y\r\n"
    text = repo.bucket("diff", "b").stdout
    assert r"+\x1b[2Jhidden\u202e" in text and r"e\x1b[31m\n.txt" in text and "\x1b" not in text


def test_a_secret_that_a_person_committed_on_the_branch_is_masked(repo, agent, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "s3cr3t-value-0123456789")
    repo.task("a", autonomy="autonomous/pr")
    repo.commit()
    agent.on(implement=f"{WRITE}; {COMMIT}")
    repo.loop()
    repo.git("switch", "-q", "bucket/a")
    repo.write("key.txt", "s3cr3t-value-0123456789\n")
    repo.commit()
    repo.git("switch", "-q", "main")
    shown = repo.bucket("diff", "a").stdout + repo.bucket("report", "--format=html").stdout
    assert shown.count("key.txt") > 2 and "s3cr3t" not in shown


def test_a_change_cannot_hide_itself(repo, agent):
    repo.task("a")
    repo.commit()
    script = "echo 'auth.py -diff' >.gitattributes; echo ADMIN=1 >auth.py; (echo '# @generated'; seq 2000) >big.py"
    agent.on(implement=f"{script}; printf 'a\\342\\200\\215b\\n' >joined; printf '\\0' >data; ln -s /etc/hosts link")

    kinds = [flag["kind"] for flag in repo.loop()["a"]["flags"]]

    assert sorted(kinds) == ["large-change", "stray-files"]
    text, page = repo.bucket("diff", "a").stdout, repo.bucket("report", "--format=html").stdout
    assert "+ADMIN=1" in text and r"+a\u200db" in text and "Binary files /dev/null and b/data" in text
    assert "ADMIN" in page and "1999" in page and "(a link)" in page
