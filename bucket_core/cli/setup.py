"""Commands that set a project up and inspect it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from ..api.setup import create_preset, init_project
from ..model.task import Finding
from ..project.blame import is_wrapper
from ..project.load import installed_plugins, open_project
from ..project.locate import CONFIG, locate
from ..project.plugins import ALWAYS_LOADED, HOOKS, SEATS, entry_points
from ..project.presets import shipped
from ..system.errors import BucketError
from .options import json_option, show_report
from .output import say, say_json, table, warn


class Init(click.Command):
    """Plugins add options to it."""

    added: list[click.Parameter] | None = None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            self.added = installed_plugins(locate()[0]).gather("bucket_init_options", click.Option)
        except BucketError:
            if not set(args) & set(ctx.help_option_names):  # help must work even where a plugin does not
                raise
        return super().parse_args(ctx, args)

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        *own, help_option = super().get_params(ctx)
        return [*own, *(self.added or []), help_option]


@click.command(cls=Init)
@click.option("--preset", "presets", multiple=True, help="May be repeated. By default, those that fit.")
@click.option("--executor", help="An agent or an executor. By default, the first known agent that is installed.")
def init(presets: tuple[str, ...], executor: str | None, **options: Any) -> None:
    """Write bucket.toml from what this repository holds. Nothing is overwritten.

    Example: bucket init --preset python
    """
    root = locate()[0]
    written = init_project(root, presets=presets, executor=executor, say=warn, **options)
    for file in written:
        say(f"Wrote {file.relative_to(root)}")
    if root / CONFIG in written:
        say(f'\n{(root / CONFIG).read_text()}\nNext: bucket doctor, then bucket new "A title", then bucket loop')
    elif (root / CONFIG).exists():
        say(f"{CONFIG} exists already, and is left as it is.")


@click.command()
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(file_okay=False, path_type=Path))
@click.option("--executor", help="Use this real agent in place of the stand-in.")
@json_option
def demo(folder: Path | None, executor: str | None, as_json: bool) -> None:
    """Make a small repository and run the real loop on it, offline, with a scripted stand-in for the agent.

    Example: bucket demo
    """
    from ..api.running import run_loop
    from ..demo import make_demo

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
    """Check git, the config, the source, the agent's login and verify, and say how to fix each.

    Example: bucket doctor
    """
    from ..run.doctor import findings as diagnose

    def show(finding: Finding) -> Finding:
        if not as_json:
            remedy = f"\nTo fix it: {finding.fix}" if finding.fix and not finding.ok else ""
            label = "FAIL" if not finding.ok else "warn" if finding.announce else "ok  "
            say(f"{label}  " + f"{finding.what}{remedy}".replace("\n", "\n      "))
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
        "plugin": ALWAYS_LOADED,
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
    active |= {f"plugin:{name}" for name in entry_points(ALWAYS_LOADED) if project.plugins.manager.has_plugin(name)}
    installed = [
        {"kind": kind, "name": name, "from": origin, "active": f"{kind}:{name}" in active}
        for (kind, name), origin in sorted(origins.items())
    ]
    seat_hooks = {hook for _, hooks in SEATS.values() for hook in hooks}
    answering = {
        hook: [
            impl.plugin_name
            for impl in project.plugins.implementations(hook)
            if hook not in seat_hooks or impl.plugin_name in seated or is_wrapper(impl)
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
    folder = create_preset(name)
    say(f'Wrote {folder}. To use it, put preset = "{name}" in {CONFIG}.')
