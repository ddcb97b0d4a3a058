"""Where the known agents look for a project's settings. People often leave these files uncommitted."""

from __future__ import annotations

from bucket_core import hookimpl

FILES = {
    ".claude": "settings.json settings.local.json CLAUDE.md agents commands hooks rules skills",
    ".codex": "config.toml hooks.json rules skills",
    ".gemini": "settings.json commands policies skills",
    ".opencode": "opencode.json opencode.jsonc agent agents command commands skill skills",
    ".agents": "skills",
    ".": "CLAUDE.md CLAUDE.local.md .mcp.json AGENTS.md AGENTS.override.md GEMINI.md opencode.json opencode.jsonc",
}


@hookimpl
def bucket_agent_files() -> list[str]:
    return [f"{folder}/{name}".removeprefix("./") for folder, names in FILES.items() for name in names.split()]
