"""How Claude Code will be paid for, as far as its variables and files tell."""

from __future__ import annotations

import os
from pathlib import Path

from ..common import Json, read_json

KEY, TOKEN = "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"
TOKEN_FOR_BUCKET = "BUCKET_CLAUDE_TOKEN"
"""Claude Code keeps its token from the commands that it runs. With this, a user hands it to `/bucket` on purpose."""
METERED = ("ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY")
MANAGED = ("/etc/claude-code/managed-settings.json", "/Library/Application Support/ClaudeCode/managed-settings.json")


def config_dir() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def own_settings() -> Json:
    """What Claude Code itself writes: its login, and what it knows of each project."""
    return read_json(Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json")


def _is_set(value: object) -> bool:
    return str(value or "").lower() not in ("", "0", "false")


def metered_login(root: Path) -> str:
    """What makes it bill by the token, other than the key in the environment."""
    for name in METERED:
        if _is_set(os.environ.get(name)):
            return name
    in_project = [root / ".claude/settings.local.json", root / ".claude/settings.json"]
    for file in [*map(Path, MANAGED), *in_project, config_dir() / "settings.json"]:
        settings = read_json(file)
        variables = [name for name in (KEY, *METERED) if _is_set((settings.get("env") or {}).get(name))]
        if variables or settings.get("apiKeyHelper"):
            return f"{next(iter(variables), 'apiKeyHelper')} from {file}"
    return "a Console login" if own_settings().get("primaryApiKey") else ""


def advice_when_refused() -> str:
    if not os.environ.get("CLAUDECODE") or any(os.environ.get(name) for name in (KEY, TOKEN, TOKEN_FOR_BUCKET)):
        return ""
    return (
        f"\nBucket was started inside Claude Code, which does not pass {TOKEN} on. If that is how you log in, export "
        f"the same token as {TOKEN_FOR_BUCKET} before you start Claude Code, or run Bucket from your own shell."
    )
