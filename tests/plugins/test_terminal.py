import os
import re
import sys

import pexpect
import pytest

from tests.support.helpers import WRITE, wait_for


@pytest.mark.parametrize("color", [True, False])
@pytest.mark.slow
def test_a_terminal_gets_the_live_view(repo, agent, color):
    repo.task("first"), repo.task("second", depends_on="first")
    agent.on(implement=f"echo Reading the code; {wait_for('go')}; {WRITE}")
    env = os.environ | {"TERM": "xterm"} | ({} if color else {"NO_COLOR": "1"})
    terminal = pexpect.spawn(sys.executable, ["-m", "bucket_core", "loop"], cwd=repo.path, env=env, dimensions=(24, 80))
    terminal.expect(r"first.*implement.*Reading the code.*0/2 tasks")
    (agent.folder / "go").touch()
    rest = terminal.read().decode()
    assert terminal.wait() == 0 and "2 landed" in rest and bool(re.search(r"\x1b\[3\dm", rest)) == color
