"""Loading plugins and calling their hooks. Pluggy does the calling."""

from __future__ import annotations

from collections.abc import Collection
from functools import cache, partial
from importlib import metadata
from typing import Any

import pluggy

from .. import hookspecs
from ..system.errors import BucketError, suggest
from .blame import LEFT_OUT, PluginError, Returns, blaming, is_wrapper, watch

HOOKS = [name for name in vars(hookspecs) if name.startswith("bucket_")]
ALWAYS_LOADED = "bucket.plugins"
SEATS = {
    "source": ("bucket.sources", ("bucket_list_tasks", "bucket_view_task", "bucket_close_task")),
    "executor": ("bucket.executors", ("bucket_execute",)),
    "forge": ("bucket.forges", ("bucket_publish_pull", "bucket_pull_state", "bucket_published_commit")),
    "sandbox": ("bucket.sandboxes", ("bucket_confine",)),
    "workers": ("bucket.workers", ("bucket_workers",)),
}
"""For each setting that names a plugin: its entry-point group, and the hooks that the plugin must have."""


@cache
def _scan() -> list[metadata.EntryPoint]:
    entries = (entry for dist in metadata.distributions() for entry in dist.entry_points)
    return [entry for entry in entries if entry.group.startswith("bucket.")]


def entry_points(group: str) -> dict[str, metadata.EntryPoint]:
    return {entry.name: entry for entry in reversed(_scan()) if entry.group == group}


def load_entry(entry: metadata.EntryPoint) -> object:
    try:
        return entry.load()
    except (Exception, SystemExit) as error:
        advice = f"Fix or uninstall `{entry.dist.name}`" if entry.dist else "Check its name"
        if entry.group == ALWAYS_LOADED:
            advice += f', or put disable_plugins = ["{entry.name}"] in bucket.toml'
        raise PluginError(f"plugin `{entry.name}` ({entry.value}) failed to import: {error!r}. {advice}.") from error


class Plugins:
    def __init__(self, disabled: Collection[str] = ()) -> None:
        self.manager = pluggy.PluginManager("bucket")
        self.manager.add_hookspecs(hookspecs)
        self.disabled = disabled
        self._returns: dict[str, Returns] = {}
        """What Bucket expects of each hook that it has called."""

    # Loading.

    def load_installed(self) -> None:
        for name, entry in sorted(entry_points(ALWAYS_LOADED).items()):
            if name not in self.disabled:
                self.register(name, load_entry(entry))

    def register(self, name: str, plugin: object) -> str:
        """Add a module, an object or a class to instantiate, and return the name under which it is registered."""
        if known := self.manager.get_name(plugin):
            return known
        with blaming("__init__", name):
            plugin = plugin() if isinstance(plugin, type) else plugin
        try:
            self.manager.register(plugin, name)
        except pluggy.PluginValidationError as error:
            raise PluginError(f"plugin `{name}`: {error}") from error
        callers = self.manager.get_hookcallers(plugin) or []
        for caller in dict.fromkeys(callers):
            for impl in caller.get_hookimpls():
                if impl.plugin is plugin:
                    watch(impl, caller.name, partial(self._fault, caller, is_wrapper(impl)))
        for hook in set(HOOKS) - {caller.name for caller in callers}:
            if callable(getattr(plugin, hook, None)):
                raise PluginError(f"plugin `{name}`: `{hook}` needs the @hookimpl decorator")
        return name

    def activate(self, setting: str, name: str) -> str:
        """Load the plugin that a setting names."""
        group, hooks = SEATS[setting]
        installed = entry_points(group)
        if name in self.disabled or f"{setting}:{name}" in self.disabled:
            raise BucketError(f"bucket.toml: `{name}` is the {setting}, so it cannot be in `disable_plugins`")
        if name in installed:
            return self.seat(setting, self.register(f"{setting}:{name}", load_entry(installed[name])))
        for loaded in (name, f"preset:{name}"):
            if loaded in self.answering(hooks[0]):
                return self.seat(setting, loaded)
        choices = ", ".join(sorted(installed))
        raise BucketError(f"bucket.toml: no {setting} `{name}`.{suggest(name, installed)} Installed: {choices}.")

    def seat(self, setting: str, name: str) -> str:
        if missing := [hook for hook in SEATS[setting][1] if name not in self.answering(hook)]:
            raise PluginError(f"plugin `{name}` is the {setting}, so it must also implement {', '.join(missing)}")
        return name

    def add_hooks(self) -> None:
        """Once all are loaded, so that the order in which plugins load does not matter."""
        self.collect("bucket_addhooks", Returns(), pluginmanager=self.manager)

    def unknown_hook(self) -> PluginError | None:
        callers: dict[str, pluggy.HookCaller] = vars(self.manager.hook)
        known = [hook for hook, caller in callers.items() if caller.has_spec()]
        for hook in callers.keys() - known:
            for impl in callers[hook].get_hookimpls():
                if not impl.optionalhook:
                    return PluginError(f"plugin `{impl.plugin_name}`: there is no hook `{hook}`.{suggest(hook, known)}")
        return None

    # Calling.

    def implementations(self, hook: str) -> list[pluggy.HookImpl]:
        """In calling order, wrappers included."""
        caller: pluggy.HookCaller = getattr(self.manager.hook, hook)
        return caller.get_hookimpls()[::-1]

    def answering(self, hook: str) -> list[str]:
        """The plugins that answer a hook rather than wrap it, in calling order."""
        return [impl.plugin_name for impl in self.implementations(hook) if not is_wrapper(impl)]

    def ask(self, name: str, hook: str, returns: Returns, /, **arguments: object) -> Any:
        """Call one plugin's hook, inside any wrappers that others have for it."""
        rivals = [self.manager.get_plugin(other) for other in self.answering(hook) if other != name]
        return self._call(self.manager.subset_hook_caller(hook, rivals), returns, arguments)

    def collect(self, hook: str, returns: Returns, /, **arguments: object) -> list[Any]:
        """Every plugin's answer, in calling order, leaving out `None`."""
        answers = self._call(getattr(self.manager.hook, hook), returns, arguments)
        return [answer for answer in answers if answer is not None]

    def gather(self, hook: str, item: Any, but: Collection[pluggy.HookImpl] = (), /, **arguments: object) -> list[Any]:
        """The items of every plugin's list, `but` for these implementations."""
        earlier = LEFT_OUT.set(but)
        try:
            return [entry for answer in self.collect(hook, Returns(list, item), **arguments) for entry in answer]
        finally:
            LEFT_OUT.reset(earlier)

    def first(self, hook: str, returns: Returns, /, **arguments: object) -> Any:
        """The first answer that is not `None`."""
        return self._call(getattr(self.manager.hook, hook), returns, arguments)

    def _call(self, caller: pluggy.HookCaller, returns: Returns, arguments: dict[str, object]) -> Any:
        self._returns[caller.name] = returns
        impls = caller.get_hookimpls()
        wrappers = [impl for impl in impls if is_wrapper(impl)]
        suspects = "` or `".join(impl.plugin_name for impl in wrappers or impls)
        with blaming(caller.name, suspects):
            answer = caller(**arguments)
        # An old-style wrapper changes the result without returning it.
        if any(impl.hookwrapper for impl in wrappers) and (fault := self._fault(caller, True, answer)):
            raise PluginError(f"plugin `{suspects}`: {caller.name} {fault}")
        return answer

    def _fault(self, caller: pluggy.HookCaller, from_wrapper: bool, answer: object) -> str:
        if caller.name not in self._returns or not caller.spec:
            return ""
        returns = self._returns[caller.name]
        if caller.spec.opts["firstresult"]:
            return returns.fault(answer)
        return returns.fault_among(answer if from_wrapper else [answer])
