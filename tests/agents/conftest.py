"""The real agent CLIs, each pointed at a scripted server and nowhere else."""

import json

import pytest

from tests.support.helpers import require
from tests.support.playback import Playback

CODEX = """
model_provider = "mock"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel = {{ exporter = "none", metrics_exporter = "none" }}
features = {{ plugins = false, apps = false }}
sandbox_workspace_write.exclude_slash_tmp = true  # this home is under /tmp, and a user's is not
model_providers.mock = {{ name = "mock", base_url = "{}/v1", env_key = "MOCK_KEY", wire_api = "responses", request_max_retries = 0, stream_max_retries = 0 }}
"""
GEMINI = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False, "maxAttempts": 1},
}


@pytest.fixture
def playback(model, serve, monkeypatch):
    """Takes the place of `model`, so name it before the agent."""
    server = Playback()
    model.url = serve(server.handler())
    monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
    monkeypatch.setenv("CLAUDE_CODE_MAX_RETRIES", "0")
    yield server
    server.ended.set()


@pytest.fixture
def claude(repo, model):
    require("claude")
    repo.configure(executor="claude")


@pytest.fixture
def codex(repo, model, monkeypatch):
    require("codex")
    repo.write("../home/.codex/config.toml", CODEX.format(model.url))
    monkeypatch.setenv("MOCK_KEY", "dummy")
    repo.configure(executor="codex")


@pytest.fixture
def opencode(repo, model, monkeypatch):
    require("opencode")
    provider = {"anthropic": {"options": {"baseURL": f"{model.url}/v1"}}}
    settings = {"model": "anthropic/claude-sonnet-4-5", "provider": provider, "autoupdate": False, "share": "disabled"}
    monkeypatch.setenv("OPENCODE_CONFIG_CONTENT", json.dumps(settings))
    monkeypatch.setenv("npm_config_offline", "true")
    for name in ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"):
        monkeypatch.setenv(f"OPENCODE_DISABLE_{name}", "1")
    repo.configure(executor="acp", acp={"run": ["opencode", "acp"]})


@pytest.fixture
def gemini(repo, model, monkeypatch):
    require("gemini")
    repo.write("../home/.gemini/settings.json", json.dumps(GEMINI))
    monkeypatch.setenv("GEMINI_API_KEY", "dummy")
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", model.url)
    monkeypatch.setenv("METADATA_SERVER_DETECTION", "none")
    repo.configure(executor="acp", acp={"run": ["gemini", "--acp"]}, model="gemini-2.5-pro")


@pytest.fixture(params=["claude", "codex", "opencode", "gemini"])
def any_agent(playback, request):
    request.getfixturevalue(request.param)
    return request.param
