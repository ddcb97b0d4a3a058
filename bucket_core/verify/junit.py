"""Reading a JUnit file."""

from __future__ import annotations

from pathlib import Path
from xml.etree import ElementTree


def cases_in(file: Path) -> list[ElementTree.Element] | None:
    try:
        return list(ElementTree.parse(file).iter("testcase"))
    except (OSError, ElementTree.ParseError):
        return None


def name_of(case: ElementTree.Element) -> str:
    return f"{case.get('classname', '')}::{case.get('name', '')}"


def has_failed(case: ElementTree.Element) -> bool:
    return case.find("failure") is not None or case.find("error") is not None
