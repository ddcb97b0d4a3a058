"""What a person should look at in a change that may land all the same. Each class is a plugin of its own.

Every command loads this module, so the work is in modules that are imported only when there is a change to look at.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from bucket_core import hookimpl

if TYPE_CHECKING:
    from bucket_core import Change, Config, Objection, Setup


def _flag(kind: str, opening: str, found: list[str]) -> list[Objection]:
    from bucket_core import Objection, listing

    return [Objection("note", f"{opening} {listing(found, 10)}", kind)] if found else []


class FilesToTouch:
    @hookimpl
    def bucket_check_change(self, config: Config, change: Change) -> list[Objection]:
        from .unlisted import unlisted_files

        return _flag("outside-files", "it changes what `Files to touch` does not list:", unlisted_files(config, change))


class StrayFiles:
    @hookimpl
    def bucket_check_change(self, config: Config, change: Change) -> list[Objection]:
        from .strays import stray_files

        return _flag("stray-files", "it adds what looks like scratch or a backup:", stray_files(config, change))


class LargeChange:
    @hookimpl
    def bucket_check_change(self, config: Config, change: Change) -> list[Objection]:
        from .bulk import what_is_large

        return _flag("large-change", "it is very large:", what_is_large(config, change))


class NewDependencies:
    @hookimpl
    def bucket_check_change(self, config: Config, change: Change) -> list[Objection]:
        from .dependencies import new_dependencies

        return _flag("new-dependencies", "it adds a dependency on", new_dependencies(config, change))


class CiConfig:
    @hookimpl
    def bucket_check_change(self, change: Change) -> list[Objection]:
        from .ci import ci_files

        return _flag("ci-config", "it changes CI:", ci_files(change.paths))

    @hookimpl
    def bucket_init(self, setup: Setup) -> None:
        from .ci import ci_globs_in

        if setup.config and (globs := ci_globs_in(setup.root)):
            setup.settings["protected"] = [*setup.settings.get("protected", []), *globs]
            setup.say(f"CI is protected, so a change to it becomes a pull request: {', '.join(globs)}")
