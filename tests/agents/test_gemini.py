"""Gemini CLI's model, its trust in folders, and its commits."""

import json

import pytest

from tests.support.helpers import hook
from tests.support.playback import Run, Say

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def one_task(repo, playback, gemini):
    repo.configure(review=False, max_attempts=1)
    repo.task("a")
    repo.write("GEMINI.md", "THE-HOUSE-RULE")
    repo.commit()


@pytest.mark.parametrize(("level", "trusted"), [("TRUST_FOLDER", True), ("DO_NOT_TRUST", False)])
def test_it_uses_the_model_and_trusts_a_worktree_as_it_does_the_checkout(repo, playback, level, trusted):
    repo.write("../home/.gemini/trustedFolders.json", json.dumps({str(repo.path): level}))
    playback.play(Run("touch a.txt"), Say("Done."))
    assert repo.loop()["a"]["outcome"] == "merged"
    assert ("/gemini-2.5-pro:" in playback.requests[0], "THE-HOUSE-RULE" in playback.requests[0]) == (True, trusted)


def test_what_it_commits_without_the_hooks_is_shown_to_them(repo, playback):
    repo.configure(deliver="pr")
    repo.commit()
    hook(repo, "pre-commit", "! git diff --cached | grep '^+FORBIDDEN'")
    playback.play(Run("echo FORBIDDEN >a.txt && git add -A && git commit -m Work"), Say("Done."))
    task = repo.loop(code=1)["a"]
    assert (task["outcome"], repo.landed()) == ("blocked", []) and "+FORBIDDEN" in task["reason"]
