import threading
from argparse import Namespace
from http.server import ThreadingHTTPServer

import pytest

from tests.support import forking, github, model_server

pytest_plugins = ["bucket_core.testing"]


@pytest.fixture(autouse=True)
def quick_commands(monkeypatch):
    from bucket_core.testing import Repo

    monkeypatch.setattr(Repo, "complete", forking.forked(Repo.complete))


@pytest.fixture
def serve():
    servers = []

    def start(handler):
        server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        servers.append(server)
        return f"http://127.0.0.1:{server.server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def model(repo, serve, monkeypatch):
    """The scripted model server, with the environment that points Claude Code at it and nowhere else."""
    options = Namespace(run=None, say="Done.", fail=None, retry_after=None, stall_seconds=60)
    options.log = repo.agent.folder / "requests.jsonl"
    quiet = {"options": options, "log_message": lambda *_: None}
    options.url = serve(type("Handler", (model_server.Handler,), quiet))
    monkeypatch.setenv("ANTHROPIC_BASE_URL", options.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    monkeypatch.setenv("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
    return options


@pytest.fixture
def hub(repo, serve, monkeypatch):
    return github.connect(repo, serve, monkeypatch)
