import pytest

from .test_ask import PLAN, SHORT


@pytest.fixture
def build(repo, agent):
    agent.on(implement=SHORT)
    file = repo.write("../plan.toml", PLAN)
    return lambda *args, code=0: repo.json("ask", "--plan", str(file), "--approve", *args, code=code)["ask"]
