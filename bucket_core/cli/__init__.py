"""The command line. A command's module is imported only when it is run."""

from __future__ import annotations

import errno
from importlib import import_module
from typing import Any

import click

from ..system.errors import BucketError
from .output import JSON_STREAM, say_json, warn

MODULES = {
    "setup": "init demo doctor plugins preset",
    "backlog": "new list view close check plan",
    "readiness": "ensure-ready auto-define define",
    "running": "loop stop retry",
    "morning": "status logs diff report clean",
    "review": "review",
    "history": "land undo",
    "pr": "pr",
    "ask": "ask",
}
HOMES = {name: module for module, names in MODULES.items() for name in names.split()}


def _added_commands() -> dict[str, click.Command]:
    from ..project.load import installed_plugins, open_project
    from ..project.locate import locate

    try:
        plugins = open_project().plugins
    except BucketError:  # an installed plugin's command may be what repairs the config
        plugins = installed_plugins(locate()[0])
    return {command.name: command for command in plugins.gather("bucket_commands", click.Command)}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        try:
            return list(dict.fromkeys([*HOMES, *_added_commands()]))
        except BucketError as error:  # help must work even where a plugin does not
            warn(f"warning: {error}")
            return list(HOMES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in HOMES:
            return _added_commands().get(cmd_name)
        module = import_module(f".{HOMES[cmd_name]}", __name__)
        return next(c for c in vars(module).values() if isinstance(c, click.Command) and c.name == cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (KeyboardInterrupt, click.Abort):
            warn("interrupted")
            raise SystemExit(130) from None
        except BucketError as error:
            if JSON_STREAM in ctx.meta:
                say_json({"error": str(error)})
            raise

    def main(self, *args: Any, **options: Any) -> Any:
        try:
            return super().main(*args, **options)
        except BucketError as error:
            warn(f"error: {error}")
            raise SystemExit(error.exit_code) from None
        except OSError as error:
            warn(f"error: {error}")
            raise SystemExit(3 if error.errno == errno.ENOSPC else 2) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="bucket-core")
def bucket() -> None:
    """Work through a backlog with coding agents, and land only what is verified.

    Example: bucket init && bucket loop --until 07:00 --max-cost 40
    """
