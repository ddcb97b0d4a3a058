"""Structured replies: the schema of a dataclass, and filling one in from what an agent gave."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from pydantic import TypeAdapter, ValidationError

from ...model.agent import AgentResult
from .text import blocks_in

Form = TypeVar("Form")


@cache
def schema_of(kind: Any) -> dict[str, Any]:
    """Strict, as OpenAI demands: every field is required, and no other is allowed."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return schema_of(arguments[0]) | {"description": arguments[1]}
    if origin is Literal:
        return {"type": "string", "enum": list(arguments)}
    if origin is tuple:
        return {"type": "array", "items": schema_of(arguments[0])}
    if not is_dataclass(kind):
        return {"type": {str: "string", bool: "boolean"}[kind]}
    properties = {name: schema_of(hint) for name, hint in get_type_hints(kind, include_extras=True).items()}
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


@cache
def _adapter(form: Any) -> TypeAdapter[Any]:
    return TypeAdapter(form)


def documents_in(text: str) -> list[str]:
    """The text itself, and then each fenced block from the last to the first."""
    lines = text.splitlines()
    return [text, *reversed(["\n".join(lines[block.start + 1 : block.end]) for block in blocks_in(lines)])]


def objects_in(result: AgentResult) -> Iterator[dict[str, Any]]:
    """Codex gives its structured output as text. JSON in the middle of a reply may be a quotation, and is not read."""
    if result.data is not None:
        yield result.data
    text = result.text.strip()
    only_a_block = text.startswith("```") and text.endswith("```")
    documents = documents_in(text) if only_a_block else [text]
    if len(documents) <= 2 and documents[-1].lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):
            yield json.loads(documents[-1])


def filled(form: type[Form], result: AgentResult) -> tuple[Form | None, str]:
    """The form if the reply fits it, and whatever else the agent said."""
    assert is_dataclass(form)
    key = next(field.name for field in fields(form) if field.default is MISSING)
    for data in objects_in(result):
        if isinstance(data.get(key), str):
            data = data | {key: data[key].strip().lower()}
        with suppress(ValidationError):
            return _adapter(form).validate_python(data), result.text if data is result.data or result.data else ""
    return None, f"{result.text}\n{json.dumps(result.data, ensure_ascii=False)}".strip() if result.data else result.text
