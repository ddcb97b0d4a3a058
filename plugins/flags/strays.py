"""New files that look as if they were left behind by mistake."""

from __future__ import annotations

import posixpath
import re
from functools import cached_property

from bucket_core import Change, Config, Git, matches

FOLDERS_OF_TOOLS = re.compile(
    r"(?:^|/)(?:__pycache__|\.(?:pytest|mypy|ruff)_cache|\.ipynb_checkpoints|node_modules|\.venv|htmlcov|[^/]+\.egg-info)/"
)
SCRATCH_FOLDER = re.compile(r"\.?(?:tmp|temp|scratch|scratchpad|backups?)/", re.I)
LEFTOVER = re.compile(
    r".+(?:\.(?:bak\d*|backup|orig|rej|old|tmp|temp|sw[po]|save|pyc|log|pid)|~)|.+\.(?:bak|backup|orig|old)\.\w+"
    r"|#.+#|\.#.+|\.DS_Store|Thumbs\.db|nohup\.out|\.coverage|core\.\d+"
    r"|.+ \(\d\)\.\w+|nul|&[12]|=[\d.]+",
    re.I,
)
COPY = re.compile(r"(.+?)(?:[ _.-](?:old|bak|backup|copy|orig|original|fixed|tmp|temp)[ _-]?\d*)(\.\w+)", re.I)
VERSION = re.compile(r"(.+?)[_-]?(?:v?\d|new)(\.\w+)")
SCRATCH_AT_TOP = re.compile(
    r"_*(?:(?:debug|repro|reproduce|tmp|temp|quick_?test|try|fix(?=[_-])|test_(?:fix|debug|manual|quick))(?:[_-]\w+|\d*)"
    r"\.(?:py|[cm]?js|ts|sh|rb|txt|json|out)"
    r"|(?:test[_-])?(?:out|output|results?)\d*\.(?:txt|json|out)"
    r"|(?:[a-z]+_)*(?:implementation|changes|fix|fixes|task|work)_(?:summary|notes|plan|complete|report)\.md)",
    re.I,
)
SCRATCH_ANYWHERE = re.compile(r"_*(?:scratch|scratchpad|untitled|delete_?me)(?:[_-]\w+|\d*)\.\w+", re.I)
LINK_TO_A_MACHINE = re.compile(r"^new file mode 120000\n(?:.*\n){0,4}\+/(?!dev/)", re.M)
TEST_DATA = ("testdata", "test_data", "test-data", "*fixture*/", "__snapshots__", "snapshots", "golden", "examples")
MOST_LOOKED_AT = 200


def stray_files(config: Config, change: Change) -> list[str]:
    """A folder that a tool has made is named once."""
    added = [file.path for file in change.files if file.status == "added" and not matches(file.path, TEST_DATA)]
    with Git(config.root, hooks=False) as git:
        judge = _Judge(git, change)
        suspects = list(dict.fromkeys(filter(None, map(judge.suspect, added))))
        strays = [path for path in suspects[:MOST_LOOKED_AT] if not judge.is_meant(path)]
    return strays + [file.path for file in change.files if LINK_TO_A_MACHINE.search(file.patch[:2000])]


class _Judge:
    def __init__(self, git: Git, change: Change) -> None:
        self.git, self.change = git, change

    def suspect(self, path: str) -> str | None:
        """The file, or the folder above it, whose name makes it suspect."""
        folder, name = posixpath.split(path)
        if found := FOLDERS_OF_TOOLS.search(path) or SCRATCH_FOLDER.match(path):
            return None if name.startswith(".git") else path[: found.end()]
        if name in (".env", ".env.local") and "test" not in folder:
            return path
        if LEFTOVER.fullmatch(name) or SCRATCH_ANYWHERE.fullmatch(name) or SCRATCH_AT_TOP.fullmatch(path):
            return path
        if (copy := COPY.fullmatch(name)) and self._on_base(posixpath.join(folder, copy[1] + copy[2])):
            return path
        if (twin := VERSION.fullmatch(name)) and self._is_same(path, posixpath.join(folder, twin[1] + twin[2])):
            return path
        return None

    def _is_same(self, path: str, original: str) -> bool:
        new, old = f"{self.change.commit}:{path}", f"{self.change.commit}:{original}"
        return self._on_base(original) and self.git.resolve(new) == self.git.resolve(old) and self.git.size(new) > 200

    def is_meant(self, path: str) -> bool:
        """Whether the task asks for it, the project keeps its like, or the rest of the change uses it."""
        folder, name = posixpath.split(path.rstrip("/"))
        task = self.change.task
        if re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-])", f"{task.title}\n{task.body}"):
            return True
        if path.endswith("/"):
            return self._on_base(path)
        if name.startswith(".env"):  # code that loads it does not mean it to be committed
            return False
        stem, suffix = posixpath.splitext(name)
        if LEFTOVER.fullmatch(name):
            return (bool(folder) and self._has_others(folder, suffix)) or (
                suffix == ".log" and self._is_used(path, name)
            )
        return self._is_used(path, name) or self._is_used(path, stem, as_import=True)

    def _on_base(self, path: str) -> bool:
        return bool(self.git.resolve(f"{self.change.base}:{path}"))

    def _has_others(self, folder: str, suffix: str) -> bool:
        names = self.git.run("ls-tree", "-z", "--name-only", f"{self.change.base}:{folder}").text.split("\0")
        return bool(suffix) and any(name.endswith(suffix) for name in names)

    def _is_used(self, path: str, word: str, as_import: bool = False) -> bool:
        """A log at the top is written by the code that names it. One in a folder is more likely read."""
        if path.endswith(".log") and "/" not in path:
            return False
        return any(other != path for other in self._mentions.get((word, as_import), ()))

    @cached_property
    def _mentions(self) -> dict[tuple[str, bool], set[str]]:
        """For each word in the added lines, and whether its line imports something: the files that have it."""
        found: dict[tuple[str, bool], set[str]] = {}
        for file in self.change.files:
            if not file.is_generated and not file.path.endswith("ignore"):
                for line in re.findall(r"^\+(?!\+\+ )(.{1,1000})", file.patch, re.M):
                    imports = bool(re.search(r"\b(?:import|require|from|mod|use|source)\b", line))
                    for word in re.findall(r"[\w-]+(?:\.\w+)*", line):
                        found.setdefault((word, False), set()).add(file.path)
                    for word in re.findall(r"[\w-]+", line) if imports else ():
                        found.setdefault((word, True), set()).add(file.path)
        return found
