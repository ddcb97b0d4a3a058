"""From a folder to a project: its checkout, config and plugins."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.metadata import EntryPoint
from pathlib import Path
from typing import Any

from pydantic import BaseModel, RootModel

from ..model.config import KEYS, Check, Config, validated
from ..model.task import Task
from ..system.errors import BucketError, suggest
from .blame import Returns
from .locate import CONFIG, locate, state_dir
from .plugins import ALWAYS_LOADED, SEATS, Plugins, entry_points, load_entry
from .presets import Preset, find_preset
from .rule_files import Settings, as_written, find_rules, in_checkout, with_stricter_rules
from .settings import layered, listed, overridden, read_toml


@dataclass
class Project:
    config: Config
    plugins: Plugins
    git_dir: Path | None
    """The git common directory; `None` outside a repository."""
    seats: dict[str, str] = field(default_factory=dict)
    """The plugin that answers for each of source, executor, forge, sandbox and workers."""
    executors: dict[str | None, str] = field(default_factory=dict)
    """The plugin behind each executor that the config names."""
    overrides: Settings = field(default_factory=dict)
    written: Settings | None = None
    """What the checkout's files said as it was opened, so that a run can tell what has changed since."""
    handed: list[object] = field(default_factory=list)
    """The plugins that `open_project` was given."""

    def reopened(self) -> Project:
        """With the config and presets as they are now."""
        return open_project(self.config.root, plugins=self.handed, **self.overrides)

    @property
    def confined(self) -> bool:
        return "sandbox" in self.seats

    def ask(self, seat: str, hook: str, returns: Returns, /, **arguments: object) -> Any:
        return self.plugins.ask(self.seats[seat], hook, returns, config=self.config, **arguments)

    def answers(self, seat: str, hook: str) -> bool:
        return self.seats.get(seat) in self.plugins.answering(hook)

    def checks(self, task: Task) -> tuple[Check, ...] | None:
        """A task's verify commands; `None` if nobody has said what they are."""
        answers = self.plugins.collect("bucket_verify_commands", Returns(list, str), config=self.config, task=task)
        if not answers and self.config.verify is None and not task.verify:
            return None
        added = [Check.model_validate(line) for lines in [*answers, task.verify] for line in lines]
        return tuple(dict.fromkeys([*(self.config.verify or []), *added]))


def open_project(
    start: str | os.PathLike[str] | None = None,
    *,
    plugins: object = (),
    reading: bool = False,
    **overrides: Any,
) -> Project:
    """Open the project that holds `start`, by default the current folder.

    `overrides` are keys of `bucket.toml`. They override that file, which overrides the presets. `plugins` is one or a
    list of modules, their names, classes or objects, which act as a last preset would. For `reading` tasks, only the
    source is loaded, and the plugins whose tables are there to be checked.
    """
    root, git_dir = locate(start)
    flags = {key: value for key, value in overrides.items() if value is not None}
    files = find_rules(root, git_dir, flags)
    own = overridden(files.own, flags)
    presets = [find_preset(name, files.preset_roots.get(name, root)) for name in dict.fromkeys(listed(own, "preset"))]
    disabled = [name for layer in [*(p.settings for p in presets), own] for name in listed(layer, "disable_plugins")]
    loaded = Plugins(disabled)
    loaded.load_installed()
    settings: dict[str, Any] = {}
    for preset in presets:
        settings = overridden(settings, preset_settings(preset, loaded, root))
    given = list(_handed(plugins))
    handed = [loaded.register(_name_for(plugin, loaded), plugin) for plugin in given]
    for name in handed:
        if not loaded.manager.get_hookcallers(loaded.manager.get_plugin(name)):
            raise BucketError(f"`{name}` is not a plugin: it has no function marked @hookimpl")
        settings = overridden(settings, _defaults(loaded, name, root))
    settings = overridden(settings, own)

    where = " or ".join([CONFIG, *(f"preset `{preset.name}`" for preset in presets)])
    if flags:
        where += f" or the override of {', '.join(flags)}"
    values = {key: value for key, value in settings.items() if key in KEYS}
    values["tables"] = {key: value for key, value in settings.items() if key not in KEYS}
    values |= {"root": root, "state_dir": state_dir(root, git_dir), "preset_dirs": [p.folder for p in presets]}
    config = validated(Config, values, where)
    if files.versions:
        config = with_stricter_rules(config, files.versions)
    project = Project(
        config, loaded, git_dir, overrides=flags, written=as_written(in_checkout(root), flags), handed=given
    )
    # A plugin that reading would spare may be the one that adds a hook.
    _fill_seats(project, handed, reading and not loaded.unknown_hook())
    loaded.add_hooks()
    if error := loaded.unknown_hook():
        raise error
    _check_tables(project, where)
    return project


def installed_plugins(root: Path) -> Plugins:
    """Only those that are always loaded, for a command that needs no valid config."""
    plugins = Plugins(listed(read_toml(root / CONFIG), "disable_plugins"))
    plugins.load_installed()
    return plugins


def _handed(plugins: object) -> Iterator[object]:
    several = plugins if isinstance(plugins, list | tuple | set | Iterator) else [plugins]
    for plugin in several:
        if isinstance(plugin, str):
            yield load_entry(EntryPoint(plugin, plugin, group=""))
        elif plugin is not None:
            yield plugin


def _name_for(plugin: object, loaded: Plugins) -> str:
    name = str(getattr(plugin, "__name__", type(plugin).__name__))
    return f"{name}-{id(plugin)}" if loaded.manager.has_plugin(name) else name


def preset_settings(preset: Preset, plugins: Plugins, root: Path) -> dict[str, Any]:
    name = f"preset:{preset.name}"
    if name in plugins.disabled or preset.name in plugins.disabled or not (module := preset.plugin()):
        return preset.settings
    return layered(preset.settings, _defaults(plugins, plugins.register(name, module), root))


def _defaults(plugins: Plugins, name: str, root: Path) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for answer in plugins.ask(name, "bucket_defaults", Returns(dict), root=root):
        settings = layered(settings, answer or {})
    return settings


def _fill_seats(project: Project, handed: list[str], reading: bool) -> None:
    config, plugins = project.config, project.plugins
    default_executor = config.agent(config.executor).executor

    def spared(setting: str, name: str) -> bool:
        installed = name in entry_points(SEATS[setting][0])
        return reading and installed and setting != "source" and name not in config.tables

    offers = {setting: [n for hook in hooks for n in plugins.answering(hook)] for setting, (_, hooks) in SEATS.items()}
    for setting, volunteers in offers.items():
        named = default_executor if setting == "executor" else getattr(config, setting)
        # A preset replaces the configured plugin. One that is merely installed takes only an empty seat.
        chosen = [name for name in volunteers if name in handed or name.startswith("preset:")]
        if not chosen and setting in ("source", "executor") and setting not in config.model_fields_set:
            chosen = volunteers
        if chosen:
            project.seats[setting] = plugins.seat(setting, chosen[0])
        elif named and not spared(setting, named):
            project.seats[setting] = plugins.activate(setting, named)
    if "executor" in project.seats:
        project.executors[default_executor] = project.seats["executor"]
    for name in sorted(config.agent_names()):
        executor = config.agent(name).executor
        if executor and executor not in project.executors and not spared("executor", executor):
            project.executors[executor] = plugins.activate("executor", executor)


def _check_tables(project: Project, where: str) -> None:
    config = project.config
    answers = project.plugins.collect("bucket_config_tables", Returns(dict))
    claims = [claim for models in answers for claim in models.items()]
    claimed = {name for name, _ in claims}
    # The settings of an installed plugin that is switched off may stay in the file.
    groups = [ALWAYS_LOADED, *(group for group, _ in SEATS.values())]
    dormant = {name for group in groups for name in entry_points(group)} | set(config.preset)
    for key, value in config.tables.items():
        if (
            key not in claimed
            and key not in config.disable_plugins
            and not (key in dormant and isinstance(value, dict))
        ):
            raise BucketError(f"{where}: unknown key `{key}`.{suggest(key, KEYS | claimed | dormant)}")
    for name, model in claims:
        config.checked[model] = _checked_table(config, name, model, where)


def _checked_table(config: Config, name: str, model: type[BaseModel], where: str) -> BaseModel:
    if issubclass(model, RootModel):
        return validated(model, config.tables.get(name), where, name)
    table = config.tables.get(name, {})
    fields = {field.alias or key for key, field in model.model_fields.items()}
    if isinstance(table, dict) and model.model_config.get("extra") != "allow":
        for key in table.keys() - fields:
            hint = f" Move it above [{name}]." if key in KEYS else suggest(key, fields)
            raise BucketError(f"{where}: unknown key `{name}.{key}`.{hint}")
    return validated(model, table, where, f"{name}.")
