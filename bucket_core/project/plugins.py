"""Loading plugins, and calling them so that a faulty one is named."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cache
from importlib import metadata
from typing import Any

import pluggy

from .. import hookspecs
from ..errors import BucketError, Interrupted, suggest

HOOKS = [name for name in vars(hookspecs) if name.startswith("bucket_")]
SEATS = {
    "source": ("bucket.sources", ("bucket_list_tasks", "bucket_view_task", "bucket_close_task")),
    "executor": ("bucket.executors", ("bucket_execute",)),
    "forge": ("bucket.forges", ("bucket_publish_pull", "bucket_pull_state", "bucket_published_commit")),
    "sandbox": ("bucket.sandboxes", ("bucket_confine",)),
    "workers": ("bucket.workers", ("bucket_workers",)),
}
"""For each setting that names a plugin: its entry-point group, and the hooks that the plugin must have."""


class PluginError(BucketError):
    pass


@cache
def _scan() -> list[metadata.EntryPoint]:
    return [entry for dist in metadata.distributions() for entry in dist.entry_points if entry.group[:7] == "bucket."]


def entry_points(group: str) -> dict[str, metadata.EntryPoint]:
    return {entry.name: entry for entry in reversed(_scan()) if entry.group == group}


def load_entry(entry: metadata.EntryPoint) -> object:
    try:
        return entry.load()
    except Exception as error:
        owner = f"Mend or uninstall `{entry.dist.name}`." if entry.dist else ""
        raise PluginError(f"plugin `{entry.name}` ({entry.value}) failed to import: {error!r}. {owner}") from error


class Plugins:
    def __init__(self) -> None:
        self.manager = pluggy.PluginManager("bucket")
        self.manager.add_hookspecs(hookspecs)
        self._seats: dict[tuple[str, str], pluggy.HookCaller] = {}
        for name, entry in sorted(entry_points("bucket.plugins").items()):
            self.register(name, load_entry(entry))

    def register(self, name: str, plugin: object) -> str:
        """Add a plugin, and return the name under which it is registered."""
        if known := self.manager.get_name(plugin):
            return known
        try:
            self.manager.register(plugin() if isinstance(plugin, type) else plugin, name)
        except pluggy.PluginValidationError as error:
            raise PluginError(f"plugin `{name}`: {error}") from error
        hooks = self.hooks_of(name)
        for hook in hooks:
            if hook not in HOOKS and not all(impl.optionalhook for impl in self.implementations(hook)):
                raise PluginError(f"plugin `{name}`: there is no hook `{hook}`.{suggest(hook, HOOKS)}")
        for hook in HOOKS:
            if hook not in hooks and callable(getattr(plugin, hook, None)):
                raise PluginError(f"plugin `{name}`: `{hook}` needs the @hookimpl decorator")
        return name

    def hooks_of(self, name: str) -> list[str]:
        return [caller.name for caller in self.manager.get_hookcallers(self.manager.get_plugin(name)) or []]

    def implementations(self, hook: str) -> list[pluggy.HookImpl]:
        """In calling order: the last one registered comes first."""
        caller: pluggy.HookCaller = getattr(self.manager.hook, hook)
        return [impl for impl in reversed(caller.get_hookimpls()) if not (impl.wrapper or impl.hookwrapper)]

    def activate(self, setting: str, name: str) -> str:
        """Load the plugin that a setting names."""
        group, hooks = SEATS[setting]
        installed = entry_points(group)
        if name in installed:
            return self.seat(setting, self.register(f"{setting}:{name}", load_entry(installed[name])))
        for loaded in (name, f"preset:{name}"):
            if self.manager.has_plugin(loaded) and hooks[0] in self.hooks_of(loaded):
                return self.seat(setting, loaded)
        choices = ", ".join(sorted(installed))
        raise BucketError(f"bucket.toml: no {setting} `{name}`.{suggest(name, installed)} Installed: {choices}.")

    def seat(self, setting: str, name: str) -> str:
        if missing := [hook for hook in SEATS[setting][1] if hook not in self.hooks_of(name)]:
            raise PluginError(f"plugin `{name}` is the {setting}, so it must also implement {', '.join(missing)}")
        return name

    def ask(self, name: str, hook: str, returns: Any, /, **arguments: object) -> Any:
        """Call one plugin's hook, inside any wrappers that others have for it."""
        if (name, hook) not in self._seats:
            rivals = [impl.plugin for impl in self.implementations(hook) if impl.plugin_name != name]
            self._seats[name, hook] = self.manager.subset_hook_caller(hook, rivals)
        return _guarded(name, hook, returns, lambda: self._seats[name, hook](**arguments))

    def collect(self, hook: str, returns: Any, /, **arguments: object) -> Iterator[Any]:
        """Every plugin's answer, in calling order, leaving out `None`."""
        for impl in self.implementations(hook):
            if (answer := self.call(impl, hook, returns, arguments)) is not None:
                yield answer

    def gather(self, hook: str, item: Any, /, **arguments: object) -> list[Any] | None:
        """The items of every plugin's list, or `None` if no plugin gave one."""
        lists = [
            each_is(answer, item, hook, impl.plugin_name)
            for impl in self.implementations(hook)
            if (answer := self.call(impl, hook, list, arguments)) is not None
        ]
        return [entry for answer in lists for entry in answer] if lists else None

    @staticmethod
    def call(impl: pluggy.HookImpl, hook: str, returns: Any, arguments: Mapping[str, object]) -> Any:
        values = [arguments[name] for name in impl.argnames]
        return _guarded(impl.plugin_name, hook, returns | None, lambda: impl.function(*values))


def _guarded(name: str, hook: str, returns: Any, call: Any) -> Any:
    try:
        answer = call()
    except (BucketError, Interrupted):
        raise
    except Exception as error:
        from traceback import extract_tb

        frames = [frame for frame in extract_tb(error.__traceback__) if frame.name == hook] or extract_tb(
            error.__traceback__
        )
        raise PluginError(
            f"plugin `{name}` failed in {hook} ({frames[-1].filename}:{frames[-1].lineno}): {error!r}"
        ) from error
    if not isinstance(answer, returns):
        wanted = getattr(returns, "__name__", returns)
        raise PluginError(f"plugin `{name}`: {hook} returned {type(answer).__name__}, but must return {wanted}")
    return answer


def each_is(items: list[Any], kind: Any, hook: str, name: str) -> list[Any]:
    """Check the items of a list that a hook returned."""
    for item in items:
        if not isinstance(item, kind):
            wanted = getattr(kind, "__name__", kind)
            raise PluginError(f"plugin `{name}`: {hook} returned a list with {type(item).__name__}, not {wanted}")
    return items
