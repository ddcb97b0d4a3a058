"""Commands that set a project up and inspect it."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

import click

from ..errors import BucketError
from ..model import Finding
from ..project import scaffold
from ..project.opening import CONFIG, locate, open_project
from ..project.plugins import HOOKS, SEATS, entry_points
from ..project.presets import shipped
from ..system.text import safe_name
from .options import json_option, show_report
from .output import say, say_json, table, warn


@click.command()
@click.option("--preset", "presets", multiple=True, help="May be repeated. By default, those that fit.")
@click.option("--executor", help="claude, codex, opencode, gemini or command. By default, the first that is installed.")
@click.option("--sandbox/--no-sandbox", default=True, help="Try bubblewrap, and turn it on if it works here.")
@click.option("--claude-code", is_flag=True, help="Also install /bucket and /bucket-ask for Claude Code.")
def init(presets: tuple[str, ...], executor: str | None, sandbox: bool, claude_code: bool) -> None:
    """Write bucket.toml from what this repository holds. Nothing is overwritten.

    Example: bucket init --preset python --executor claude
    """
    root, git_dir = locate(Path.cwd().resolve())
    for file in scaffold.write_new(root, scaffold.slash_commands() if claude_code else {}):
        say(f"Wrote {file.relative_to(root)}")
    if (root / CONFIG).exists():
        return say(f"{CONFIG} exists already, and is left as it is.")
    if not git_dir:
        if claude_code:
            return
        raise BucketError(f"{root} is not in a git repository. Run `git init` first.")
    settings = scaffold.first_settings(root, presets, executor)
    if sandbox and shutil.which("bwrap") and settings.get("executor") in ("claude", "codex"):
        settings |= _sandbox_settings(root, settings)
    scaffold.write_config(root, settings)
    project = open_project(root)
    if project.config.source == "markdown":
        folder = root / project.config.tables.get("markdown", {}).get("dir", "tasks")
        scaffold.write_new(folder, {} if folder.exists() else {".gitkeep": ""})
    say(f"Wrote {CONFIG}:\n\n{(root / CONFIG).read_text()}")
    if executor == "command":
        warn(f"Replace `your-agent` in {CONFIG} with your program and its arguments.")
    elif "executor" not in project.seats:
        warn(f'Name your agent in {CONFIG}: executor = "claude", or any program as `run` under [command].')
    if project.config.verify is None:
        warn(f'No tests were found. Add to the top of {CONFIG}: verify = ["your test command"]')
    say('Next: bucket doctor, then bucket new "A title", then bucket loop')


def _sandbox_settings(root: Path, settings: dict[str, Any]) -> dict[str, Any]:
    from ..engine.doctor import works_confined

    confined: dict[str, Any] = {"sandbox": "bubblewrap"}
    warn("Trying setup and verify in the sandbox (--no-sandbox skips this)...")
    return confined if works_confined(open_project(root, **settings, **confined), str(settings["executor"])) else {}


@click.command()
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(file_okay=False, path_type=Path))
@click.option("--executor", help="Use a real agent, such as claude, in place of the stand-in.")
@json_option
def demo(folder: Path | None, executor: str | None, as_json: bool) -> None:
    """Make a small repository and run the real loop on it, offline, with a scripted stand-in for the agent.

    Example: bucket demo
    """
    from ..demo import make_demo
    from ..engine.loop import run_loop

    root = make_demo(folder, executor)
    agent = (
        f"The agent is {executor}." if executor else "The agent is a scripted stand-in, not a model; all else is real."
    )
    warn(f"Demo repository: {root}\n{agent}")
    report = run_loop(project := open_project(root))
    show_report(project, report, as_json)
    warn(f"\nLook around: cd {root} && git log --graph --oneline && bucket list --all")
    raise SystemExit(report.exit_code)


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check git, the config, the source, the agent's login and verify, and say how to mend each.

    Example: bucket doctor
    """
    from ..engine.doctor import diagnose

    def show(finding: Finding) -> Finding:
        if not as_json:
            remedy = f"\nTo mend it: {finding.fix}" if finding.fix and not finding.ok else ""
            say(f"{'ok  ' if finding.ok else 'FAIL'}  " + f"{finding.what}{remedy}".replace("\n", "\n      "))
        return finding

    try:
        project = open_project()
    except BucketError as error:
        findings, code = [show(Finding(False, str(error)))], 2
    else:
        present = (project.config.root / CONFIG).exists()
        findings = [show(Finding(present, f"{CONFIG} is {'valid' if present else 'missing'}", "bucket init"))]
        findings += map(show, diagnose(project))
        code = 0 if all(finding.ok for finding in findings) else 1
    if as_json:
        say_json([finding._asdict() for finding in findings])
    raise SystemExit(code)


@click.command()
@json_option
def plugins(as_json: bool) -> None:
    """Show what is installed, what is active, and which plugin answers each hook.

    Example: bucket plugins
    """
    project = open_project()
    groups = {
        "plugin": "bucket.plugins",
        **{kind: group for kind, (group, _) in SEATS.items()},
        "preset": "bucket.presets",
    }
    origins = {
        (kind, name): entry.value for kind, group in groups.items() for name, entry in entry_points(group).items()
    }
    origins = {("preset", name): "shipped" for name in shipped()} | origins
    origins |= {
        ("preset", n): str(folder) for n, folder in zip(project.config.preset, project.config.preset_dirs, strict=False)
    }
    seated = {*project.seats.values(), *project.executors.values()}
    active = seated | {f"preset:{name}" for name in project.config.preset}
    installed = [
        {"kind": kind, "name": name, "from": origin, "active": kind == "plugin" or f"{kind}:{name}" in active}
        for (kind, name), origin in sorted(origins.items())
    ]
    seat_hooks = {hook for _, hooks in SEATS.values() for hook in hooks}
    answering = {
        hook: [
            i.plugin_name
            for i in project.plugins.implementations(hook)
            if hook not in seat_hooks or i.plugin_name in seated
        ]
        for hook in HOOKS
    }
    if as_json:
        return say_json({"installed": installed, "hooks": answering})
    say(table((str(p["kind"]), str(p["name"]), "active" if p["active"] else "-", str(p["from"])) for p in installed))
    say("\n" + table((hook, ", ".join(names) or "-") for hook, names in answering.items()))


@click.group()
def preset() -> None:
    """Work with presets.

    Example: bucket preset new team
    """


@preset.command("new")
@click.argument("name")
def new_preset(name: str) -> None:
    """Scaffold a working preset in presets/NAME.

    Example: bucket preset new team
    """
    folder = locate(Path.cwd().resolve())[0] / "presets" / name
    if safe_name(name) != name:
        raise BucketError(f"`{name}` cannot name a preset. Use letters, digits and dashes.")
    if name in shipped():
        raise BucketError(f"`{name}` is a shipped preset. Pick another name, and list both in {CONFIG}.")
    if folder.exists():
        raise BucketError(f"{folder} exists already")
    scaffold.write_new(folder, scaffold.PRESET)
    say(f'Wrote {folder}. To use it, put preset = "{name}" in {CONFIG}.')
