"""Importing this does the work that every command would otherwise repeat as it starts."""

import gc
from importlib import import_module

import pydantic

from bucket_core.store import states

LIBRARIES = ["difflib", "jinja2", "markdown_it", "networkx", "pathspec", "platformdirs", "yaml"]
CORE = [
    "api.history",
    "api.running",
    "api.runs",
    "api.tasks",
    "cli.backlog",
    "cli.running",
    "store.landings",
    "store.base_tasks",
]
PLUGINS = [
    "agent_files",
    "awake",
    "checks",
    "executors.command",
    "init",
    "notify",
    "reports",
    "sources.frontmatter",
    "sources.markdown",
    "terminal.lines",
    "venv",
]


def build_schemas(model):
    for child in model.__subclasses__():
        if child.__module__.startswith("bucket_"):
            child.model_rebuild()
        build_schemas(child)


for name in [*LIBRARIES, *(f"bucket_core.{name}" for name in CORE), *(f"bucket_plugins.{name}" for name in PLUGINS)]:
    import_module(name)
build_schemas(pydantic.BaseModel)
states._adapter()
gc.freeze()  # a collection in a fork would copy every page
