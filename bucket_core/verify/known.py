"""Known failures: what a JUnit file says, and what else in a command's result must not hide behind them."""

from __future__ import annotations

import json
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from ..model.agent import Completed
from ..model.config import Check
from ..model.job import Tests
from ..system.text import listing, printable
from .junit import has_failed, name_of

STOPS_IN_A_LINE = re.compile(r"\s(-\w*x\w*\b|--?(maxfail(?![= ]0)|exitfirst|bail|fail-?fast|stop-on-))")
STOPS_BY_DEFAULT = re.compile(r"\bcargo (nextest|test)\b(?!.*--no-fail-fast)")
STOPS_IN_SETTINGS = re.compile(
    r"""\b(bail|maxFailures)["']?\s*[:=]\s*(true|[1-9])|^\s*--(bail|fail-fast)|stopOn(Failure|Error|Defect)="true""",
    re.M,
)
SETTINGS = (
    "package.json",
    "jest.config.*",
    "vite*.config.*",
    "playwright.config.*",
    ".mocharc*",
    ".rspec",
    "phpunit.xml*",
)
SAYS_IT_STOPPED = re.compile(
    r"stopping after \d+ failures|!+ .*Interrupted|tests? (were|was) not run|Cancell?ing due to|\. SKIPPED$", re.M
)
COMPLAINT = re.compile(
    r"^ ?(?=\S).*?(\bfail(ed|ure|s)?\b|\bthreshold\b|: error\b)|^(?:[^\w\s]+ ?)?(error|fatal|panic|unhandled)\b", re.I
)
TALLY = re.compile(r"\b\d+ (passed|failed|passing|failing|tests?|errors?)\b|^\W*(pass(ed)?|ok)\b", re.I)
NUMBER = re.compile(r"0x[0-9a-f]+|\d[\d.]*")
DURATION = re.compile(r" \([\d.]+ ?m?s\)")
"""Jest gives it only for a file that was slow this time."""
LONGEST_LINE = 500


def read_tests(cases: list[ElementTree.Element], check: Check, done: Completed, folder: Path) -> Tests | None:
    # Pytest stops at a collection error, so such a file says nothing about the other tests.
    if any(error.get("message") == "collection failure" for case in cases for error in case.iter("error")):
        return None
    ran = frozenset(name_of(case) for case in cases if case.find("skipped") is None)
    failures = [case for case in cases if has_failed(case)]
    if not failures:
        return Tests(ran)
    output = printable(done.stdout)
    stopped = bool(SAYS_IT_STOPPED.search(output)) or _may_stop_early(check, folder)
    complaints = _complaints(output.replace(str(folder), ""), cases, failures)
    return Tests(ran, frozenset(map(name_of, failures)), frozenset([done.code]), complaints, stopped)


def _may_stop_early(check: Check, folder: Path) -> bool:
    """Whether a failing test could keep other tests or commands from running."""
    rest = check.run.partition(check.junit)[2] if check.junit and check.junit in check.run else check.run
    scripts = _package_scripts(check.run, folder)
    if any(re.search(r"&&|;|\n", text.strip()) for text in [rest, *scripts]):
        return True
    if any(STOPS_IN_A_LINE.search(text) for text in [check.run, *scripts]):
        return True
    if STOPS_BY_DEFAULT.search(check.run):
        return "nextest" not in check.run or not re.search(
            r"fail-fast\s*=\s*false", _text(folder, ".config/nextest.toml")
        )
    return any(STOPS_IN_SETTINGS.search(_text(folder, pattern)) for pattern in SETTINGS)


def _package_scripts(line: str, folder: Path) -> list[str]:
    """What follows the test runner in the scripts of `package.json` that the line runs."""
    names = re.findall(r"\b(?:npm|pnpm|yarn|bun) (?:run )?([\w:-]+)", line)
    with suppress(ValueError, KeyError, TypeError):
        scripts = json.loads(_text(folder, "package.json"))["scripts"]
        return [
            re.split(r"\b(?:jest|vitest|mocha)\b", scripts[name], maxsplit=1)[-1] for name in names if name in scripts
        ]
    return []


def _text(folder: Path, pattern: str) -> str:
    return "\n".join(file.read_text("utf-8-sig", "replace") for file in folder.glob(pattern) if file.is_file())


def _complaints(output: str, cases: list[ElementTree.Element], failures: list[ElementTree.Element]) -> frozenset[str]:
    lines = {line.rstrip()[:LONGEST_LINE] for line in output.split("\n")}
    suspects = [line for line in lines if COMPLAINT.search(line) and not TALLY.search(line)]
    told = printable("\n".join(text for case in failures for text in case.itertext()))
    failed = {case.get("name", "") for case in failures}
    # A test's name may hold the word too. A short one, such as `a`, says nothing about a line.
    names = [name for case in cases if (name := case.get("name", "")) and (name in failed or COMPLAINT.search(name))]
    named = [re.compile(rf"(?<!\w){re.escape(name)}(?!\w)") for name in names if len(name) > 2]
    unexplained = [line for line in suspects if line.strip() not in told and not any(n.search(line) for n in named)]
    return frozenset(NUMBER.sub("N", DURATION.sub("", line.strip())) for line in unexplained)


def beyond_known_failures(tests: Tests, known: Tests, all_loaded: bool = False) -> str:
    """What is wrong that is not wrong on the base too.

    A JUnit file may leave out the tests of a file that did not load. If `all_loaded`, missing tests were taken out.
    """
    if not all_loaded and (vanished := _vanished(tests, known)):
        return f"no longer runs these tests of the base: {listing(vanished, 20)}"
    if new := sorted(tests.failed - known.failed):
        return f"has new failures: {listing(new, 20)}"
    if tests.stopped_early:
        return "may stop at its first failure, so it cannot show that only known failures remain"
    if not tests.exit_codes <= known.exit_codes:
        return f"exits with code {max(tests.exit_codes)}, which its known failures do not explain"
    if complaints := sorted(tests.complaints - known.complaints):
        return f"reports failures that belong to no test: {listing(complaints)}"
    return ""


def _vanished(tests: Tests, known: Tests) -> list[str]:
    """A passing test may be renamed, as long as its class or file has no fewer than it had."""
    now, before = (Counter(name.partition("::")[0] for name in run.ran) for run in (tests, known))
    thinned = before - now
    return sorted(name for name in known.ran - tests.ran if name in known.failed or name.partition("::")[0] in thinned)


def in_both(first: Tests, second: Tests) -> Tests:
    """Only a test that failed both times is a known failure."""
    codes, complaints = first.exit_codes | second.exit_codes, first.complaints | second.complaints
    return Tests(first.ran & second.ran, first.failed & second.failed, codes, complaints)


def in_either(first: Tests, second: Tests) -> Tests:
    """For a slot, whose branch may predate some of the base's tests and some of its fixes."""
    return in_both(first, second)._replace(ran=frozenset(), failed=first.failed | second.failed)
