"""Which of a change's files are on the test side, and which are code."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import cached_property, partial

from bucket_core import Config, Reruns, matches

from ..runners.scripts import Calls, follow
from .file_lists import only_lists, without
from .named_files import SetUpFiles
from .parts import Parts, parts_of
from .versions import Versions

FOLDERS = ("test", "tests", "__tests__", "testdata", "test_data", "testutil", "testutils", "e2e")
FOLDERS_AT_TOP = ("spec", "testing", "fixtures", "snapshots", "golden")
CONVENTIONS = (
    *FOLDERS,
    *(f"/{folder}" for folder in FOLDERS_AT_TOP),
    *("__snapshots__", "__mocks__", "__fixtures__", "*.snap", "*.snapshot", "*.golden"),
    *("test_*", "test-*", "*_test.*", "*_tests.*", "*-test.*", "*.test.*", "test.*", "tests.*", "testutil*.*"),
    *("*.spec.[cm]?s", "*.spec.[jt]s", "*.spec.[jt]sx", "*_spec.rb", "setupTests.*", "*.setup.[jt]s", "*.setup.[cm]?s"),
)
LOADED_WITH_TESTS = ("conftest.py", "sitecustomize.py", "jest.setup.*", "vitest.setup.*")
RUNNER_CONFIG = (
    *("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "tox.toml", "noxfile.py", ".coveragerc"),
    *("jest.config.*", "vitest.config.*", "vitest.workspace.*", "playwright.config.*", ".mocharc*"),
    *(".rspec", "phpunit.xml*", "nextest.toml", "**/.cargo/config.toml"),
)
PROSE = (
    *("*.md", "*.mdx", "*.rst", "*.adoc", "/docs/**/*.txt", "/doc/**/*.txt", "/.github", ".gitignore", ".mailmap"),
    *(
        f"{name}{ending}"
        for name in ("README", "LICENSE", "CHANGELOG", "CHANGES", "AUTHORS")
        for ending in ("", ".txt")
    ),
    *("/docs/**/*.png", "/docs/**/*.svg", "/docs/**/*.jpg"),
)
NAMED_AS_A_CHECK = re.compile(r"(^|[/_.-])(run)?(tests?|checks?|verify|ci|lint|specs?|smoke|e2e|accept\w*)([/_.-]|$)")
LIKELY_A_TOOL = re.compile(r"sh$|^(scripts?|tools|hack)/")


class Sides:
    def __init__(self, config: Config, versions: Versions, reruns: Reruns, test_files: Collection[str]) -> None:
        self.versions, self.reruns, self.test_files = versions, reruns, test_files
        self.globs = (*(config.tests or CONVENTIONS), *LOADED_WITH_TESTS)
        self.tests: list[str] = []
        """The changed files that are on the test side, as a whole or in part."""
        self.set_up: list[str] = []
        """Those that say how the tests are run, and the changed programs that may do so."""
        self.code: list[str] = []
        """The others, but for prose. A file with a part on each side is in both lists."""
        self._parts: dict[str, tuple[Parts, Parts]] = {}
        self._set_up_files = SetUpFiles(partial(versions.text, versions.new))
        self._file_lists: list[str] = []
        moved = self._moved_tests()
        for path in versions.paths:
            if path not in moved:
                self._sort(path)

    def _moved_tests(self) -> set[str]:
        """Both names of each test file that is unchanged and still runs. It may have moved with its code."""
        versions, resolve = self.versions, self.versions.git.resolve
        paths = [path for path in versions.paths if path in self.test_files]
        deleted = {resolve(f"{versions.old}:{path}"): path for path in paths if not versions.has(versions.new, path)}
        added = {resolve(f"{versions.new}:{path}"): path for path in paths if not versions.has(versions.old, path)}
        return {names[blob] for blob in deleted.keys() & added.keys() for names in (deleted, added)}

    def _sort(self, path: str) -> None:
        is_called = any(path in calls.programs for calls in self._calls.values())
        is_recipe = any(path in calls.recipes for calls in self._calls.values())
        is_config = not parts_of(path) and any(path in calls.configs for calls in self._calls.values())
        if is_recipe and self._only_lists_files(path):
            self._file_lists.append(path)
        elif is_recipe or is_config or matches(path, RUNNER_CONFIG) or (is_called and self._is_check(path)):
            self.tests.append(path)
            self.set_up.append(path)
        elif self.is_test(path) or path in self._set_up_files:
            self.tests.append(path)
        elif parts := self._split(path):
            self._sort_parts(path, *parts)
        elif not matches(path, PROSE):
            self.code.append(path)
            if is_called and self._may_be_a_check(path):
                self.set_up.append(path)

    def _sort_parts(self, path: str, old: Parts, new: Parts) -> None:
        self._parts[path] = (old, new)
        if old.code != new.code:
            self.code.append(path)
        if old.tests != new.tests:
            self.tests.append(path)
            if not path.endswith(".rs"):
                self.set_up.append(path)

    @cached_property
    def _added(self) -> list[str]:
        return [path for path in self.versions.paths if not self.versions.has(self.versions.old, path)]

    def _only_lists_files(self, path: str) -> bool:
        versions = self.versions
        deleted = [path for path in versions.paths if not versions.has(versions.new, path) and not self.is_test(path)]
        return only_lists(versions.text(versions.old, path), versions.text(versions.new, path), self._added, deleted)

    def _listing_none_of(self, paths: Collection[str]) -> dict[str, str | None]:
        """The lists of files, for a mixture that lacks those of these that are new."""
        absent, versions = set(self._added).intersection(paths), self.versions
        return {path: without(versions.text(versions.new, path), absent) for path in self._file_lists}

    def is_test(self, path: str) -> bool:
        return path in self.test_files or matches(path, self.globs)

    def is_run_by_verify(self, path: str) -> bool:
        return self.is_test(path) or any(path in calls.programs | calls.recipes for calls in self._calls.values())

    def is_loaded_unasked(self, path: str) -> bool:
        """Whether a runner may read it although no file names it."""
        is_listed = any("*" in command for command in self._calls)
        return is_listed or path in self.set_up or matches(path, [*LOADED_WITH_TESTS, ".*", "__*", "*.go", "*.rs"])

    def _is_check(self, program: str) -> bool:
        return self.is_test(program) or bool(NAMED_AS_A_CHECK.search(program.lower()))

    def _may_be_a_check(self, program: str) -> bool:
        """It may also be the project's own program, so it counts as code too."""
        callers = [command for command in self.reruns.commands if program in self._calls[command].programs]
        texts = [text for command in callers for text in self._calls[command].texts if "\n" not in text]
        return bool(callers and LIKELY_A_TOOL.search(program)) or any(program in text for text in texts)

    def calls_a_check(self, command: str) -> bool:
        """Whether it runs a test script that the base has."""
        old = self.versions.old
        return any(self._is_check(path) and self.versions.has(old, path) for path in self._calls[command].programs)

    @cached_property
    def _calls(self) -> dict[str, Calls]:
        versions, changed = self.versions, set(self.versions.paths)

        def read(path: str) -> str:
            old = versions.text(versions.old, path) if path in changed else ""
            return old or versions.text(versions.new, path)

        return {command: follow(command, read) for command in [*self.reruns.commands, *self.reruns.own_commands]}

    def _split(self, path: str) -> tuple[Parts, Parts] | None:
        if not (split := parts_of(path)):
            return None
        scripts = {name for calls in self._calls.values() for name in calls.package_scripts}
        old, new = (split(self.versions.text(c, path), scripts) for c in (self.versions.old, self.versions.new))
        return (old, new) if old and new else None

    def with_old(self, paths: Collection[str]) -> str:
        """A commit with the new code, and the test side of these files as it was."""
        files = {path: self._joined(path, new_code=True) for path in sorted(paths)}
        if paths:
            files |= self._listing_none_of(paths)
        return self.versions.mixed(self.versions.new, self.versions.old, files)

    def old_code_with_new_tests(self) -> str:
        files = {path: self._joined(path, new_code=False) for path in self.tests} | self._listing_none_of(self.code)
        return self.versions.mixed(self.versions.old, self.versions.new, files)

    def _joined(self, path: str, new_code: bool) -> str | None:
        """`None` where the other version will do as it is."""
        if path not in self._parts or path not in self.code:
            return None
        old, new = self._parts[path]
        return new.with_tests(old.tests) if new_code else old.with_tests(new.tests)

    @property
    def project_has_tests(self) -> bool:
        """By a quick look, for a project whose runner is not known."""
        at_top = any(self.versions.has(self.versions.new, folder) for folder in (*FOLDERS, *FOLDERS_AT_TOP))
        called = any(self.is_test(path) for command in self.reruns.commands for path in self._calls[command].programs)
        return bool(self.test_files or self.tests or at_top or called)

    @cached_property
    def base_had_tests(self) -> bool:
        paths = self.versions.git("ls-tree", "-r", "-z", "--name-only", self.versions.old).split("\0")[:-1]
        return any(map(self.is_test, paths)) or any(map(self.calls_a_check, self._calls))
