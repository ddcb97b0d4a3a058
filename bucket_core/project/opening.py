"""From a folder to a project: its checkout, config and plugins."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import BucketError, suggest
from ..model import Task
from .config import KEYS, Check, Config, validated
from .plugins import SEATS, PluginError, Plugins, entry_points
from .presets import Preset, find_preset, layered, read_toml

CONFIG = "bucket.toml"
DESCRIBED = {"setup": "setup_inputs", "executor": "model"}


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

    def ask(self, seat: str, hook: str, returns: Any, /, **arguments: object) -> Any:
        return self.plugins.ask(self.seats[seat], hook, returns, config=self.config, **arguments)

    def answers(self, seat: str, hook: str) -> bool:
        return seat in self.seats and hook in self.plugins.hooks_of(self.seats[seat])

    def checks(self, task: Task) -> list[Check] | None:
        """A task's verify commands; `None` if nobody has said what they are."""
        added = self.plugins.gather("bucket_verify_commands", str, config=self.config, task=task)
        if added is None and self.config.verify is None:
            return None
        return list(dict.fromkeys([*(self.config.verify or []), *(Check.model_validate(line) for line in added or [])]))


def locate(start: Path) -> tuple[Path, Path | None]:
    """The top of the checkout that holds `start`, and its git common directory."""
    folders = [start, *start.parents]
    top = next((folder for folder in folders if (folder / ".git").exists()), None)
    configured = next((folder for folder in folders if (folder / CONFIG).is_file()), None)
    if top is None:
        return configured or start, None
    if configured and configured != top and configured.is_relative_to(top):
        raise BucketError(f"{configured / CONFIG} must be at the top of its repository. Move it to {top}.")
    if (top / ".git").is_dir():
        return top, (top / ".git").resolve()
    return _from_linked_worktree(top)


def _from_linked_worktree(top: Path) -> tuple[Path, Path]:
    """Tasks and config belong with the base branch, so its checkout wins over the one that we stand in."""
    from ..repo.git import Git

    with Git(top) as git:
        checkouts = git.checkouts()
        common = Path(git("rev-parse", "--path-format=absolute", "--git-common-dir")).resolve()
    main = next(iter(checkouts))
    root = main if not (top / CONFIG).is_file() and (main / CONFIG).is_file() else top
    base = read_toml(root / CONFIG).get("base")
    return next((p for p, name in checkouts.items() if base and name == base and (p / CONFIG).is_file()), root), common


def data_dir(anchor: Path) -> Path:
    """This project's folder outside its checkout. Not a cache: it can hold unsaved work."""
    from hashlib import sha256

    from platformdirs import user_state_path

    name = (anchor.parent if anchor.name == ".git" else anchor).name
    return (user_state_path("bucket") / f"{name}-{sha256(os.fsencode(anchor)).hexdigest()[:10]}").resolve()


def open_project(start: Path | None = None, *, reading: bool = False, **overrides: Any) -> Project:
    """Flags override `bucket.toml`, which overrides the presets, the later over the earlier.

    For `reading` tasks, only the source is loaded, and the plugins whose tables are there to be checked.
    """
    root, git_dir = locate((start or Path.cwd()).resolve())
    flags = {key: value for key, value in overrides.items() if value is not None}
    own = read_toml(root / CONFIG)
    plugins, settings = Plugins(), dict[str, Any]()
    names = (own | flags).get("preset", [])
    presets = [find_preset(str(name), root) for name in dict.fromkeys(names if isinstance(names, list) else [names])]
    for preset in presets:
        settings = _overridden(settings, preset_settings(preset, plugins, root))
    settings = _overridden(_overridden(settings, own), flags)
    tables = {key: value for key, value in settings.items() if key not in KEYS}
    known = {key: value for key, value in settings.items() if key in KEYS}
    known |= {"root": root, "state_dir": git_dir / "bucket" if git_dir else data_dir(root), "tables": tables}
    where = " or ".join([CONFIG, *(f"preset `{preset.name}`" for preset in presets)])
    config = validated(Config, known | {"preset_dirs": [preset.folder for preset in presets]}, where)
    project = Project(config, plugins, git_dir)
    _fill_seats(project, reading)
    _check_tables(project, where)
    return project


def _overridden(lower: dict[str, Any], upper: dict[str, Any]) -> dict[str, Any]:
    """A setting that describes another goes when that one is replaced."""
    stale = [
        key for owner, key in DESCRIBED.items() if owner in lower and upper.get(owner, lower[owner]) != lower[owner]
    ]
    return layered({key: value for key, value in lower.items() if key not in stale}, upper)


def preset_settings(preset: Preset, plugins: Plugins, root: Path) -> dict[str, Any]:
    if (module := preset.plugin()) is None:
        return preset.settings
    name = plugins.register(f"preset:{preset.name}", module)
    computed = plugins.ask(name, "bucket_defaults", list, root=root)
    if not all(isinstance(answer, dict) for answer in computed):
        raise PluginError(f"plugin `{name}`: bucket_defaults must return a dict")
    return layered(preset.settings, computed[0] if computed else {})


def _fill_seats(project: Project, reading: bool) -> None:
    config, plugins = project.config, project.plugins

    def spared(setting: str, name: str) -> bool:
        return reading and name not in config.tables and name in entry_points(SEATS[setting][0])

    offers = {
        setting: [impl.plugin_name for hook in hooks for impl in plugins.implementations(hook)]
        for setting, (_, hooks) in SEATS.items()
    }
    for setting, volunteers in offers.items():
        named = config.agent(config.executor).executor if setting == "executor" else getattr(config, setting)
        # A preset replaces the configured plugin. One that is merely installed takes only an empty seat.
        chosen = next((name for name in volunteers if name.startswith("preset:")), None)
        if not chosen and setting not in config.model_fields_set and setting in ("source", "executor"):
            chosen = next(iter(volunteers), None)
        if chosen:
            project.seats[setting] = plugins.seat(setting, chosen)
        elif named and (setting == "source" or not spared(setting, named)):
            project.seats[setting] = plugins.activate(setting, named)
    if "executor" in project.seats:
        project.executors[config.agent(config.executor).executor] = project.seats["executor"]
    for name in sorted(config.agent_names()):
        if (
            (executor := config.agent(name).executor)
            and executor not in project.executors
            and not spared("executor", executor)
        ):
            project.executors[executor] = plugins.activate("executor", executor)


def _check_tables(project: Project, where: str) -> None:
    config = project.config
    claims = [pair for models in project.plugins.collect("bucket_config_tables", dict) for pair in models.items()]
    claimed = {name for name, _ in claims}
    # The table of an installed plugin that is switched off may stay in the file.
    groups = ["bucket.plugins", *(group for group, _ in SEATS.values())]
    dormant = {name for group in groups for name in entry_points(group)} | set(config.preset)
    for key, value in config.tables.items():
        if key not in claimed and not (key in dormant and isinstance(value, dict)):
            raise BucketError(f"{where}: unknown key `{key}`.{suggest(key, KEYS | claimed | dormant)}")
    for name, model in claims:
        table = config.tables.get(name, {})
        fields = {field.alias or key for key, field in model.model_fields.items()}
        if isinstance(table, dict) and model.model_config.get("extra") != "allow":
            for key in table.keys() - fields:
                hint = f" Move it above [{name}]." if key in KEYS else suggest(key, fields)
                raise BucketError(f"{where}: unknown key `{name}.{key}`.{hint}")
        config.checked[model] = validated(model, table, where, f"{name}.")
