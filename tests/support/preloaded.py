"""Importing this does the work that every command would otherwise repeat as it starts."""

import gc
import pkgutil
from importlib import import_module

import pydantic

from bucket_core.store import states

LIBRARIES = ["difflib", "jinja2", "markdown_it", "networkx", "pathspec", "platformdirs", "yaml"]
SELDOM_USED = ("dask", "acp", "github", "bubblewrap", "core.testing", "runners.python.", "__main__", "live", "html")


def modules_of(package):
    for module in pkgutil.iter_modules(import_module(package).__path__, f"{package}."):
        if not any(word in module.name for word in SELDOM_USED):
            yield module.name
            yield from modules_of(module.name) if module.ispkg else ()


def build_schemas(model):
    for child in model.__subclasses__():
        if child.__module__.startswith("bucket_"):
            child.model_rebuild()
        build_schemas(child)


for name in [*LIBRARIES, *modules_of("bucket_core"), *modules_of("bucket_plugins")]:
    import_module(name)
build_schemas(pydantic.BaseModel)
states._adapter()
gc.freeze()  # a collection in a fork would copy every page
