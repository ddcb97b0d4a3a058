"""`cargo test`, through the line that it prints for each test. Stable Rust has no other report."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from typing import Any

from bucket_core import Reporting, TestResult, TestRunner, printable

from .common import NESTED, intercept, numbered, reports

SCRIPT = """
case " $* " in *" test "*|" t "*) [ -z "${nested}" ] || exec cargo "$@";; *) exec cargo "$@";; esac
case $1 in test|t|+*|-*) ;; *) exec cargo "$@";; esac
case " $* " in *" --message-format"*|*" --no-run "*|*" --list "*) exec cargo "$@";; esac
export {nested}=1 CARGO_TERM_QUIET=false
added={added}
for targets in --lib --doc --all --bin --test --workspace -p --package --manifest; do
  case " $* " in *" $targets"*) added=;; esac
done
case " $* " in *" --no-fail-fast "*) ;; *) added="$added {rerun}";; esac
for word; do
  shift
  case $word in
    -q|--quiet) ;;
    test|t) set -- "$@" "$word" $added; added=;;
    *) set -- "$@" "$word";;
  esac
done
report="$reports/cargo-$$.report"
pwd >"$report"
trap : TERM
cargo "$@" >>"$report" 2>&1
status=$?
tail -n +2 "$report"
exit $status
"""
"""Through a file, since a pipe would stay open for as long as any process that a test leaves behind."""
TARGET = re.compile(r"\s+(?:Running (?:unittests )?(\S+) \(.*/([^/]+)-[0-9a-f]+\)|Doc-tests (\S+))$")
STARTED = re.compile(r"test (.+?)(?: \(line \d+\))?(?: - (?:should panic|compile|compile fail))? \.\.\. (.*)")
RESULT = re.compile(r"(ok|FAILED|ignored)(?:,.*)?")
NOT_BUILT = re.compile(r'error: could not compile `.*` \((?:test "(.+)"|.* test)\)')
OUTCOMES: dict[str, Any] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}


class Cargo(TestRunner):
    def prepare(self, reporting: Reporting) -> None:
        found = [re.fullmatch(r"tests/([\w-]+)\.rs", file) for file in reporting.only or ()]
        names = [match[1] for match in found if match and reporting.read_file(match[0])]
        added = " ".join(f"--test {name}" for name in names) if len(names) == len(found) else ""
        rerun = "--no-fail-fast" if reporting.is_rerun else ""
        intercept(reporting, "cargo", SCRIPT.format(nested=NESTED, added=shlex.quote(added), rerun=rerun))

    def read(self, reporting: Reporting) -> Iterable[TestResult]:
        for text in reports(reporting, "cargo"):
            folder, *lines = printable(text).split("\n")
            yield from numbered(_tests_in(lines, os.path.relpath(folder, reporting.cwd), reporting))


def _found(path: str, reporting: Reporting) -> str:
    """In a workspace, Cargo's paths start at a member that it does not name."""
    return os.path.normpath(path) if reporting.read_file(path) else ""


def _tests_in(lines: list[str], folder: str, reporting: Reporting) -> Iterator[TestResult]:
    file, crate, inline, name, is_quoted = "", "", True, "", False
    for line in lines:
        if target := TARGET.match(line):
            file = _found(f"{folder}/{target[1]}", reporting)
            crate, inline, is_quoted = target[2] or target[3], not (target[1] or "").startswith("tests/"), False
        elif broken := NOT_BUILT.match(line):
            yield TestResult(_found(f"{folder}/tests/{broken[1]}.rs", reporting), "", "failed")
        elif line in ("failures:", "successes:"):  # what follows is the tests' own output
            is_quoted = True
        if not is_quoted and (started := STARTED.match(line)):
            name, line = started[1], started[2]
        # With `--nocapture`, a test's output may come between its name and its result.
        if name and (result := RESULT.fullmatch(line)):
            yield TestResult(file, name if file and not inline else f"{crate}::{name}", OUTCOMES[result[1]], inline)
            name = ""
