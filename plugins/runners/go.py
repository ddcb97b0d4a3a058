"""`go test`, through `-v`. With `-json`, whatever reads its output after it would be upset."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from bucket_core import Reporting, TestResult, TestRunner

from .common import NESTED, intercept, reports

SCRIPT = """
[ "$1" = test ] && [ -z "${nested}" ] || exec go "$@"
shift
export {nested}=1
shown() {{
  awk '/^ *(=== (RUN|PAUSE|CONT|NAME) |--- (PASS|SKIP): )|^PASS$/ {{ next }}
    /^ok  \\t/ {{ held = 0 }}
    {{ lines[held++] = $0 }}
    /^(ok  |FAIL|[?]   )\\t|^\\t.*coverage: / {{ for (n = 0; n < held; n++) print lines[n]; held = 0 }}
    END {{ for (n = 0; n < held; n++) print lines[n] }}'
}}
case " $* $GOFLAGS " in
  *" -C"*|*" -c "*|*" -list"*|*" -bench"*|*" -fuzz"*) exec go test "$@";;
  *" -json"*|*" -v "*|*" -v="*) shown() {{ cat; }};;
  *) set -- -v "$@";;
esac
{{ go test {selection} "$@"; echo $? >"$reports/go-$$.status"; }} | tee "$reports/go-$$.report" | shown
exit "$(cat "$reports/go-$$.status")"
"""
"""What it shows is what `go test` would have without `-v`: of a package that passes, only the last line."""
FUNCTION = re.compile(r"^func ((?:Test|Example|Fuzz)\w*)\(", re.M)
RESULT = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$")
PACKAGE = re.compile(r"(ok  |FAIL)\t(\S+)")
OUTCOMES: dict[str, Any] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}


class Go(TestRunner):
    def prepare(self, reporting: Reporting) -> None:
        names = [name for file in reporting.only or () for name in FUNCTION.findall(reporting.read_file(file))]
        selection = "" if reporting.only is None else shlex.quote(f"-run=^({'|'.join(names)})$")
        intercept(reporting, "go", SCRIPT.format(nested=NESTED, selection=selection))

    def read(self, reporting: Reporting) -> Iterable[TestResult]:
        texts = list(reports(reporting, "go"))
        files = _test_files(reporting) if texts else {}
        for package, found, has_failed in (package for text in texts for package in _packages(text)):
            homes = files.get(package, {})
            for word, name in found:
                file = homes.get(name.partition("/")[0], "")
                yield TestResult(file, name if file else f"{package}.{name}", OUTCOMES[word])
            if has_failed and not any(word == "FAIL" for word, _ in found):  # it did not build, or it crashed
                yield from (TestResult(file, "", "failed") for file in set(homes.values()) or [package])


def _packages(text: str) -> Iterator[tuple[str, list[tuple[str, str]], bool]]:
    found: list[tuple[str, str]] = []
    for line in _lines(text):
        if result := RESULT.search(line):
            found.append((result[1], result[2]))
        elif ending := PACKAGE.match(line):
            yield ending[2], found, ending[1] == "FAIL"
            found = []


def _lines(text: str) -> list[str]:
    """With `-json` the same lines come wrapped, and those of several packages mixed."""
    if not text.startswith("{"):
        return text.split("\n")
    outputs: dict[str, list[str]] = defaultdict(list)
    for line in text.split("\n"):
        with suppress(ValueError, KeyError, TypeError):
            event = json.loads(line)
            outputs[event["Package"]].append(event["Output"])
    return "".join(piece for pieces in outputs.values() for piece in pieces).split("\n")


def _test_files(reporting: Reporting) -> dict[str, dict[str, str]]:
    """The file of each test function, by its package."""
    files: dict[str, dict[str, str]] = {}
    packages = {str(reporting.cwd.parent): ""}
    for folder, subfolders, names in os.walk(reporting.cwd):
        subfolders[:] = [name for name in subfolders if name[0] not in "._" and name not in ("vendor", "node_modules")]
        here = Path(folder).relative_to(reporting.cwd)
        module = re.search(r'^module\s+"?([^\s"]+)', reporting.read_file(str(here / "go.mod")), re.M)
        above = packages[os.path.dirname(folder)]
        packages[folder] = module[1] if module else f"{above}/{here.name}".strip("/")
        tests = sorted(str(here / name) for name in names if name.endswith("_test.go"))
        files[packages[folder]] = {name: file for file in tests for name in FUNCTION.findall(reporting.read_file(file))}
        files[f"_{folder}"] = files[packages[folder]]  # its name outside any module
    return files
