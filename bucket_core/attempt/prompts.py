"""Prompts: a template per role, which a preset may replace. Task text is only ever a value in them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from ..model.config import ROLES, Config
from ..model.task import Finding, Task
from ..project.blame import Returns
from ..project.load import Project
from ..project.settings import read_text
from ..system.errors import BucketError, suggest
from ..system.text import fenced

if TYPE_CHECKING:
    import jinja2

SHIPPED = Path(__file__).with_name("prompts")


def quoted(text: str) -> str:
    """For what another agent said, so that none of its tagged lines can pass for the reader's own."""
    return "\n".join(f"> {line}".rstrip() for line in text.strip().splitlines())


@cache
def _templates(presets: tuple[Path, ...]) -> jinja2.Environment:
    import jinja2

    shipped = jinja2.FileSystemLoader(SHIPPED)
    own = jinja2.FileSystemLoader([folder / "prompts" for folder in reversed(presets)], encoding="utf-8-sig")
    loader = jinja2.ChoiceLoader([own, shipped, jinja2.PrefixLoader({"bucket": shipped})])
    environment = jinja2.Environment(loader=loader, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters.update(fenced=fenced, quoted=quoted)
    return environment


def template_findings(config: Config) -> Iterator[Finding]:
    """Faults in the presets' prompts, found before an agent is paid rather than when a role comes up."""
    for file in (file for folder in config.preset_dirs for file in sorted(folder.glob("prompts/[!_]*.md"))):
        import jinja2

        if not (SHIPPED / file.name).exists():
            yield Finding(True, f"{file} is not the prompt of any role.{suggest(file.stem, ROLES)}", announce=True)
        try:
            jinja2.Environment().parse(read_text(file))
        except jinja2.TemplateSyntaxError as error:
            yield Finding(False, f"{file}:{error.lineno}: {error.message}", "correct the template")


def render(project: Project, role: str, task: Task, **values: object) -> str:
    import jinja2

    config = project.config
    name = f"{values.get('template', role)}.md"
    try:
        prompt = _templates(tuple(config.preset_dirs)).get_template(name).render(role=role, task=task, **values)
    except jinja2.TemplateError as error:
        line = f" line {error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else ""
        raise BucketError(f"prompt template prompts/{name}{line}: {error}") from None
    rules = [read_text(file) for folder in config.preset_dirs if (file := folder / "rules.md").is_file()]
    added = project.plugins.collect("bucket_prompt", Returns(str), config=config, role=role, task=task)
    extra = "\n\n".join(text.strip() for text in [*rules, *added] if text.strip())
    return prompt.strip() + (f"\n\n# Project rules\n\n{extra}" if extra else "") + "\n"
