"""What `bucket init` knows of the other built-in plugins: the agents, the sandbox and Claude Code's slash commands."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from bucket_core import hookimpl

if TYPE_CHECKING:
    import click

    from bucket_core import KnownAgent, Setup

CONFINABLE = ("claude", "codex")


@hookimpl(trylast=True)
def bucket_agents() -> list[KnownAgent]:
    from bucket_core import KnownAgent

    any_program = {"executor": "command", "command": {"run": ["your-agent"]}}
    return [
        KnownAgent("claude", {"executor": "claude"}, "claude"),
        KnownAgent("codex", {"executor": "codex"}, "codex"),
        KnownAgent("opencode", {"executor": "acp", "acp": {"run": ["opencode", "acp"]}}, "opencode"),
        KnownAgent("gemini", {"executor": "acp", "acp": {"run": ["gemini", "--acp"]}}, "gemini"),
        KnownAgent("command", any_program, advice="Replace `your-agent` in bucket.toml with your program."),
    ]


@hookimpl
def bucket_init_options() -> list[click.Option]:
    from click import Option

    return [
        Option(["--sandbox/--no-sandbox"], default=True, help="Try bubblewrap, and turn it on if it works here."),
        Option(["--claude-code"], is_flag=True, help="Also install /bucket and /bucket-ask for Claude Code."),
    ]


@hookimpl
def bucket_init(setup: Setup) -> None:
    if setup.options["claude_code"]:
        for file in sorted(Path(__file__).with_name("claude_code").glob("*.md")):
            setup.write(f".claude/commands/{file.name}", file.read_text("utf-8"))
    executor = setup.settings.get("executor")
    if setup.options["sandbox"] and executor in CONFINABLE and _could_confine(setup.root):
        setup.say("Trying setup and verify in the sandbox (--no-sandbox skips this)...")
        if setup.works_with({"sandbox": "bubblewrap"}, executor):
            setup.settings["sandbox"] = "bubblewrap"


def _could_confine(root: Path) -> bool:
    """Signing keys and a cloud provider's login are hidden in the sandbox."""
    from shutil import which

    from bucket_core import Git

    cloud_login = any(name.startswith("CLAUDE_CODE_USE_") for name in os.environ)
    return bool(which("bwrap")) and not cloud_login and not Git(root).signs
