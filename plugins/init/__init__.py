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
    if setup.config and (why := _turn_sandbox_on(setup)):
        setup.say(f"Agents will run unconfined, with all your rights, because {why}")


def _turn_sandbox_on(setup: Setup) -> str:
    """Returns why it stays off."""
    from shutil import which

    from bucket_core import Git, abridged

    assert setup.config
    if setup.config.sandbox or setup.config.wrap:
        return ""
    if not setup.options["sandbox"]:
        return "of --no-sandbox."
    if not which("bwrap"):
        return "the sandbox needs Linux and bubblewrap, which is not installed."
    if setup.settings.get("executor") not in CONFINABLE:
        return 'Bucket cannot try this agent in the sandbox. To try it yourself, set sandbox = "bubblewrap".'
    if any(name.startswith("CLAUDE_CODE_USE_") for name in os.environ):
        return "the sandbox would hide your cloud provider's login."
    if Git(setup.root).signs:
        return "the sandbox would hide the key that signs your commits."
    setup.say("Trying setup and verify in the sandbox (--no-sandbox skips this)...")
    if fault := setup.fault_with({"sandbox": "bubblewrap"}):
        return "this went wrong in the sandbox:\n" + abridged(fault.partition("\n\nNo agent was called")[0])
    setup.settings["sandbox"] = "bubblewrap"
    return ""
