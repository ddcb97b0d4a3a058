"""The settings of `bucket.toml`."""

from __future__ import annotations

import re
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from ..system.errors import BucketError, suggest
from ..system.text import safe_name
from ..system.times import seconds

Role = Literal["implement", "fix", "review", "resolve", "define", "interview", "plan", "judge"]
ROLES: tuple[str, ...] = get_args(Role)
Model = TypeVar("Model", bound=BaseModel)


def _listed(value: object) -> object:
    items = [value] if isinstance(value, str | dict | Path) else value
    if not isinstance(items, list | tuple):
        return items
    return [str(item) if isinstance(item, Path) else item for item in items]


def _words(value: object) -> object:
    import shlex

    return shlex.split(value) if isinstance(value, str) else value


def _folded(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _inside(paths: list[str]) -> list[str]:
    for path in paths:
        if Path(path).is_absolute() or ".." in Path(path).parts or not Path(path).parts:
            raise ValueError(f"`{path}` is not a path inside the repository")
    return paths


Duration = Annotated[float, BeforeValidator(seconds), Field(gt=0)]
Lines = Annotated[list[str], BeforeValidator(_listed)]
Argv = Annotated[list[str], BeforeValidator(_words)]
Count = Annotated[int, Field(ge=1, strict=True)]
Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Table(BaseModel):
    """A base for config tables, in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Check(Table):
    """One verify command."""

    run: str = Field(min_length=1)
    junit: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_line(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        named = re.search(r"""--junit-?(?:xml|file)[= ]+(?:"([^"$]+)"|'([^']+)'|([^\s;&|$]+)(?![^\s;&|]))""", value)
        return {"run": value, "junit": next(filter(None, named.groups())) if named else None}


class Agent(Table):
    """An executor, and the model that it should use."""

    executor: str | None = None
    model: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: object) -> object:
        return {"executor": value} if isinstance(value, str) else value


class Readiness(Table):
    checks: Annotated[list[Literal["goal", "criteria", "placeholders", "files"]], BeforeValidator(_listed)] = [
        "goal",
        "criteria",
        "placeholders",
        "files",
    ]
    sections: Lines = []


class Config(Table):
    """`docs/config.md` describes each setting."""

    preset: Lines = []
    source: str = "markdown"
    executor: str | None = None
    model: str | None = None
    fallback: str | None = None
    escalate: Lines = []
    roles: dict[Role, Agent] = {}
    agents: dict[str, Agent] = {}
    base: str | None = None
    fetch: bool = False
    branch: str = Field("bucket/{id}", pattern=r"^[\w./-]*\{id\}[\w./-]*$")
    verify: Annotated[list[Check], BeforeValidator(_listed)] | None = None
    setup: Lines = []
    setup_inputs: Lines = []
    copy_files: Annotated[Lines, AfterValidator(_inside)] = Field([], alias="copy")
    keep: Lines = []
    jobs: Annotated[Count, Field(le=256)] = 3
    review: bool = True
    deliver: Annotated[Literal["merge", "pr"], BeforeValidator(_folded)] = "merge"
    history: Annotated[Literal["squash", "merge"], BeforeValidator(_folded)] = "squash"
    commit_message: str | None = Field(None, min_length=1)
    protected: Lines = []
    tests: Lines = []
    require_proof: bool = False
    ready: Readiness = Field(default_factory=Readiness)
    infer_dependencies: bool = False
    max_attempts: Count = 3
    max_passes: Count = 50
    max_batch: Count = 16
    max_cost: Dollars | None = None
    max_task_cost: Dollars | None = None
    max_tokens: Count | None = None
    timeout: Duration = 3600
    idle_timeout: Duration = 1200
    verify_timeout: Duration | None = None
    forge: str | None = None
    sandbox: str | None = None
    wrap: Argv = []
    workers: str | None = None
    disable_plugins: Lines = []

    root: Path = Field(exclude=True)
    """The user's checkout."""
    state_dir: Path = Field(exclude=True)
    """Where the journal, logs and caches live. It may not exist yet."""
    preset_dirs: list[Path] = Field([], exclude=True)
    tables: dict[str, Any] = Field({}, exclude=True)
    """The plugins' tables, as written."""

    @cached_property
    def checked(self) -> dict[type[BaseModel], BaseModel]:
        return {}

    def table(self, model: type[Model]) -> Model:
        """The table that a plugin claimed with this model in `bucket_config_tables`."""
        found = self.checked[model]
        assert isinstance(found, model)
        return found

    def branch_of(self, task_id: str) -> str:
        return self.branch.replace("{id}", safe_name(task_id))

    def agent_names(self) -> set[str]:
        """What a task's `executor` may say."""
        in_roles = (agent.executor for agent in self.roles.values())
        return {name for name in (self.executor, self.fallback, *self.escalate, *self.agents, *in_roles) if name}

    def agent(self, name: str | None) -> Agent:
        """An entry of `[agents]`, or a plain executor."""
        entry = self.agents.get(name or "", Agent(executor=name))
        executor = entry.executor or self.executor
        return Agent(executor=executor, model=entry.model or (self.model if executor == self.executor else None))

    def agent_for(self, role: str, chosen: str | None = None) -> Agent:
        """A task chooses who builds it, but never who judges it."""
        if chosen and role in ("implement", "fix", "resolve"):
            return self.agent(chosen)
        roles: dict[Any, Agent] = self.roles
        entry = roles.get(role) or (roles.get("implement") if role in ("fix", "resolve") else None) or Agent()
        agent = self.agent(entry.executor or self.executor)
        return Agent(executor=agent.executor, model=entry.model or agent.model)


INTERNAL = {name for name, field in Config.model_fields.items() if field.exclude}
KEYS = {field.alias or name for name, field in Config.model_fields.items()} - INTERNAL


def validated(model: type[Model], data: object, where: str, prefix: str = "") -> Model:
    """Validate, or raise an error that names each bad key."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise BucketError("\n".join(f"{where}: {line}" for line in complaints(error, model, prefix))) from None


def complaints(error: ValidationError, model: type[BaseModel], prefix: str = "") -> list[str]:
    known = {*model.model_fields, *Check.model_fields, *Agent.model_fields, *Readiness.model_fields}
    lines = []
    for item in error.errors():
        key = prefix + ".".join(str(part) for part in item["loc"] if part != "[key]")
        if item["type"] == "extra_forbidden":
            lines.append(f"unknown key `{key}`.{suggest(str(item['loc'][-1]), known)}")
        elif item["type"] == "missing":
            lines.append(f"`{key}` is required")
        else:
            lines.append((f"`{key}`: " if key else "") + item["msg"].removeprefix("Value error, "))
    return lines
