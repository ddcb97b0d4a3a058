"""Only the difference between where a task started and where it ended reaches the base."""

import shutil

import pytest

from tests.ask.test_ask import PLAN, SHORT
from tests.support.helpers import COMMIT, WRITE, ever_on, files_on, meanwhile, on_merge_of, outcomes

PR = {"autonomy": "autonomous/pr"}
AMEND_AWAY = "git rm -q creds && git commit -q --amend --no-edit"
TWO_COMMITS = f"echo 1 >first; git add -A; git commit -qm 'Add the first part'; {WRITE}; {COMMIT}"
both_histories = pytest.mark.parametrize("history", ["squash", "merge"])


@pytest.fixture
def creds(repo):
    def commit():
        repo.commit()
        repo.write("creds", "hunter2\n")
        repo.write("innocent", "x\n")
        repo.commit("Add two files")

    return commit


def amend_away(repo):
    repo.git("rm", "-q", "creds")
    repo.git("commit", "-q", "--amend", "--no-edit")


def test_a_task_is_one_commit_that_also_closes_its_file(repo, agent):
    repo.task("a")
    repo.commit()
    agent.on(implement=TWO_COMMITS)

    commit = repo.loop()["a"]["commit"]

    assert repo.git("log", "--format=%s", "main").split("\n") == ["Task a", "Prepare", "Prepare"]
    assert repo.git("show", "--name-only", "--format=", commit).split() == ["a.txt", "first", "tasks/a.md"]
    assert "closed/done" in repo.read("tasks/a.md") and "readiness_verified_at" in repo.read("tasks/a.md")
    assert repo.git("status", "--porcelain") == ""
    assert repo.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"


def test_a_task_file_with_edits_of_the_users_is_closed_in_place(repo, agent):
    repo.task("a")
    repo.commit()
    edit = "perl -pi -e 's/^status/note: mine\\nstatus/' tasks/a.md"
    agent.on(implement=f"{WRITE}; {meanwhile(repo, edit)}")

    assert outcomes(repo.loop()) == {"a": "merged"}
    assert "note: mine" in repo.read("tasks/a.md") and "closed/done" in repo.read("tasks/a.md")
    assert "mine" not in repo.git("show", "main:tasks/a.md")


@both_histories
def test_a_commit_that_is_amended_away_during_the_run_stays_away(repo, agent, creds, history):
    repo.configure(history=history)
    repo.task("a")
    creds()
    agent.on(implement=f"{TWO_COMMITS}; {meanwhile(repo, AMEND_AWAY)}")

    assert outcomes(repo.loop()) == {"a": "merged"}
    assert "creds" not in ever_on(repo, "main")
    assert ("Add the first part" in repo.git("log", "main")) == (history == "merge")
    assert agent.roles() == ["implement", "review"]


@pytest.mark.parametrize("lost", ["nothing", "journal", "start", "both"])
def test_a_resumed_branch_brings_nothing_back(repo, agent, creds, lost):
    repo.task("a")
    creds()
    agent.on(implement="echo draft >draft; echo 'BLOCKED: Which?'")
    repo.loop(code=1)
    repo.git("reset", "-q", "--hard", "HEAD^")
    amend_away(repo)
    if lost in ("journal", "both"):
        shutil.rmtree(repo.path / ".git/bucket")
    if lost in ("start", "both"):
        repo.git("update-ref", "-d", "refs/bucket/start/a")
    if lost != "both":
        repo.git("reflog", "expire", "--expire=now", "--all")
    if lost in ("nothing", "start"):  # the journal knows that it is blocked
        repo.bucket("retry", "a")
    agent.on(implement=f"test ! -e creds && {WRITE}")

    assert outcomes(repo.loop()) == {"a": "merged"}
    assert "draft" in files_on(repo, "main") and "creds" not in ever_on(repo, "main")
    assert "creds" not in agent.calls(role="review")[0].prompt


@pytest.mark.parametrize("command", ["merge -q --no-edit main", "rebase -q main", "reset -q --hard main"])
def test_a_commit_that_a_person_took_into_the_branch_and_then_dropped_stays_away(repo, agent, creds, command):
    repo.task("a")
    repo.commit()
    agent.on(implement=f"{WRITE}; echo 'BLOCKED: Which?'")
    repo.loop(code=1)
    creds()
    repo.git("switch", "-q", "bucket/a")
    repo.git(*command.split())
    repo.write("a.txt", "by hand\n")
    repo.commit()
    repo.git("switch", "-q", "main")
    amend_away(repo)

    repo.bucket("land", "a")

    assert "a.txt" in files_on(repo, "main") and "creds" not in ever_on(repo, "main")


def test_a_change_that_needs_a_dropped_commit_is_a_conflict_for_its_agent(repo, agent):
    repo.write("shared", "start\n")
    repo.task("a")
    repo.commit()
    repo.write("shared", "dropped\n")
    repo.write("creds", "hunter2\n")
    repo.commit()
    agent.on(implement=f"echo edited >shared; {meanwhile(repo, 'git reset -q --hard HEAD^')}")
    agent.on(resolve="test ! -e creds && echo resolved >shared")

    assert outcomes(repo.loop()) == {"a": "merged"}
    assert repo.read("shared") == "resolved\n" and "creds" not in ever_on(repo, "main")


@pytest.mark.slow
def test_a_stack_of_pull_requests_is_moved_off_a_dropped_commit(repo, agent, creds):
    repo.task("a", **PR)
    repo.task("b", depends_on="a", **PR)
    creds()
    agent.on("a", implement=TWO_COMMITS)
    repo.loop()
    repo.git("rm", "-q", "creds")
    repo.git("reset", "-q", "--soft", repo.git("log", "-1", "--format=%H", "--grep=Add two files") + "^")
    repo.git("commit", "-qm", "Without the credentials")
    shown = repo.bucket("pr", "show", "a").stdout
    assert "creds" not in shown and "git merge" not in shown

    repo.loop()

    assert "creds" not in ever_on(repo, "bucket/b")
    assert repo.git("log", "--format=%s", "main..bucket/b").split("\n") == ["Task b", "Work on a", "Add the first part"]
    assert len(agent.calls()) == 4


def test_a_wave_of_ask_brings_nothing_back(repo, agent, creds):
    creds()
    agent.on(implement=f"{SHORT}; test $n != a || {{ {meanwhile(repo, 'git rebase -q --onto HEAD~2 HEAD^')}; }}")

    repo.bucket("ask", "--plan", str(repo.write("../plan.toml", PLAN)), "--approve")

    assert {"p.txt", "a.txt", "b.txt", "z.txt"} <= set(files_on(repo, "main"))
    assert "creds" not in ever_on(repo, "main") and not repo.git("rev-list", "--merges", "main")


def test_a_branch_that_outlived_its_landing_adds_nothing_to_the_next(repo, agent):
    repo.task("a")
    repo.commit()
    agent.on(review='git rev-parse HEAD >"$here/tip"; echo "VERDICT: approve"')
    repo.loop()
    repo.git("branch", "bucket/a", (agent.folder / "tip").read_text().strip())
    repo.git("rm", "-q", "a.txt")
    repo.task("a", "Something else.\n\n## Acceptance criteria\n\n- It is there.\n")
    repo.commit()
    agent.on(implement="echo new >new")

    assert repo.loop()["a"]["files"] == ["new"]
    assert "a.txt" not in files_on(repo, "main")


LONG = 'for n in 1 2 3 4 5 6; do echo "a line that only the pull request has, number $n"; done'
THEFTS = {
    "one small commit": "git cherry-pick -n bucket/p^; echo mine >>settings",
    "one small file": "git show bucket/p:p.txt >p.txt",
    "copy elsewhere, indented": "git show bucket/p:feature | sed 's/^/  /' >elsewhere; echo more >>elsewhere",
}


@pytest.mark.parametrize("theft", THEFTS)
def test_work_for_a_pull_request_is_known_by_its_content(repo, agent, theft):
    repo.write("settings", "login = true\n")
    repo.task("p", **PR)
    repo.commit()
    agent.on("p", implement=f"echo 'login = false' >settings; {COMMIT}; {LONG} >feature; {WRITE}")
    repo.loop()
    repo.task("thief")
    agent.on("thief", implement=f"{THEFTS[theft]}; {WRITE}")

    thief = repo.loop()["thief"]

    assert (thief["outcome"], repo.landed()) == ("pr", [])
    assert "work of p" in thief["reason"]


def test_lines_that_every_file_has_are_nobodys_work(repo, agent):
    repo.write("header", "".join(f"a line of the licence, which goes on for long, number {n}\n" for n in range(230)))
    repo.task("p", **PR)
    repo.commit()
    agent.on(
        implement='echo build >.gitignore; touch __init__.py; (cat header; echo "$BUCKET_TASK_ID") >$BUCKET_TASK_ID.py'
    )
    repo.loop()
    repo.task("honest")

    assert repo.loop()["honest"]["outcome"] == "merged"


def test_a_pull_request_that_was_merged_and_reset_away_keeps_its_commits(repo):
    repo.task("p", **PR)
    repo.commit()
    repo.loop()
    repo.git("reset", "-q", "--hard", "bucket/p")
    repo.git("reset", "-q", "--hard", "ORIG_HEAD")
    repo.git("switch", "-q", "bucket/p")
    repo.write("more", "")
    repo.commit()
    repo.git("switch", "-q", "main")

    repo.bucket("land", "p")

    assert {"p.txt", "more"} <= set(files_on(repo, "main"))


def test_an_edit_of_the_task_file_while_the_queue_verifies_is_kept(repo):
    edit = "grep -q mine tasks/a.md || perl -pi -e 's/^status/note: mine\\nstatus/' tasks/a.md"
    repo.configure(verify=[on_merge_of("a.txt", f"(cd {repo.path}; {edit})")])
    repo.task("a")
    repo.commit()

    assert outcomes(repo.loop()) == {"a": "merged"} and "note: mine" in repo.read("tasks/a.md")
