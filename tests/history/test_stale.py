"""An open pull request is fresh, or says that it is not."""

import pytest

from tests.support.helpers import WRITE, outcomes, rebase_onto_a_colleagues_commit


@pytest.fixture(autouse=True)
def open_pull_request(repo, agent):
    repo.configure(verify=[f"echo run >>{agent.folder}/verifies; ! {{ test -e p.txt && test -e poison; }}"])
    repo.write("shared", "one\n")
    repo.commit()
    repo.write("shared", "two\n")
    repo.task("p", autonomy="autonomous/pr")
    repo.commit()
    agent.on(implement=f"{WRITE}; echo one >shared")
    repo.loop()


def stale(repo):
    return repo.json("pr", "list")[0]["stale"]


def test_it_is_stale_from_when_the_base_moves_until_a_run_verifies_it_again(repo, agent):
    assert stale(repo) == ""
    repo.write("harmless", "")
    repo.commit()
    assert "main has changed" in stale(repo) and "stale" in repo.bucket("pr", "list").stdout
    assert "Verified by Bucket" not in repo.bucket("pr", "show", "p").stdout
    assert [task["verified"] for task in repo.json("report")["tasks"]] == [[]]

    repo.loop()
    verifies = (agent.folder / "verifies").read_text()
    repo.loop()

    assert (stale(repo), len(agent.calls())) == ("", 2)
    assert (agent.folder / "verifies").read_text() == verifies


@pytest.mark.parametrize(
    ("file", "words", "role"),
    [("poison", "verify fails", "fix"), ("shared", "conflicts with main in shared", "resolve")],
)
@pytest.mark.slow
def test_one_that_no_longer_merges_well_says_why_and_can_be_sent_back(repo, agent, file, words, role):
    repo.write(file, "mine\n")
    repo.commit()

    task = repo.loop()["p"]

    assert (task["outcome"], [flag["kind"] for flag in task["flags"]], len(agent.calls())) == ("pr", ["stale"], 2)
    assert words in task["reason"] and words in stale(repo)
    agent.on(fix="rm poison", resolve="echo both >shared")
    repo.bucket("pr", "revise", "p")
    assert outcomes(repo.loop()) == {"p": "pr"}
    assert (stale(repo), agent.roles()[2:]) == ("", [role, "review"])


def test_a_red_base_is_not_laid_on_the_pull_request_and_halts_nothing(repo):
    repo.configure(verify=["false"])
    repo.commit()

    report = repo.json("loop")

    assert "the base is red" in report["notices"][0]
    assert "main has changed" in stale(repo)


def test_a_commit_on_its_branch_makes_it_stale_too(repo):
    repo.git("switch", "-q", "bucket/p")
    repo.write("poison", "")
    repo.commit()
    repo.git("switch", "-q", "main")

    assert "its branch has changed" in stale(repo)


def test_a_revision_that_changes_nothing_is_not_accepted(repo, agent):
    repo.write("harmless", "")
    repo.commit()
    repo.bucket("pr", "revise", "p", "Shorter")
    agent.replies(implement="It is short enough.")

    task = repo.loop(code=1)["p"]

    assert task["outcome"] == "blocked" and "It is short enough." in task["reason"]
    assert agent.roles()[2:] == ["implement"]


def test_its_merge_is_noticed_after_the_base_is_renamed(repo):
    repo.git("branch", "-m", "main", "trunk")
    repo.git("merge", "-q", "--no-edit", "bucket/p")

    assert outcomes(repo.loop()) == {"p": "merged"}


def test_a_rebased_commit_with_the_lines_that_it_puts_back_is_not_its_merge(repo):
    rebase_onto_a_colleagues_commit(repo, repo.git("rev-list", "--max-parents=0", "main"))
    repo.git("switch", "-q", "bucket/p")
    repo.git("rm", "-q", "p.txt")
    repo.commit()
    repo.git("switch", "-q", "main")

    assert outcomes(repo.loop()) == {"p": "pr"}


@pytest.mark.slow
def test_a_colleagues_commit_that_never_had_the_line_which_it_removes_is_not_its_merge(repo, agent):
    repo.write("settings", "a\n1\n2\n3\n4\n")
    repo.commit()
    repo.git("branch", "upstream")
    repo.write("settings", "a\n1\n2\n3\n4\ndebug\n")
    repo.task("q", autonomy="autonomous/pr")
    repo.commit()
    agent.on("q", implement="grep -v debug settings >new; mv new settings")
    repo.loop()
    repo.git("switch", "-q", "upstream")
    repo.write("settings", "theirs\n1\n2\n3\n4\n")
    repo.commit()
    repo.git("rebase", "-q", "upstream", "main")

    assert repo.loop()["q"]["outcome"] == "pr"
