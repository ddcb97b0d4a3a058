"""Files that a task names, which the user's checkout has and a worktree would not."""

from __future__ import annotations

import os
import posixpath
import re
from urllib.parse import unquote

from ..model.task import Task
from ..system.git import literal
from ..system.globs import matches
from ..system.text import listing
from .host import Host

WORD = re.compile(r"""[^\s`'"<>()\[\]{}|*,;=]*[./][^\s`'"<>()\[\]{}|*,;=]*""")
QUOTED = re.compile(r"`([^`\n]{1,300})`")
MADE_BY_SETUP = (".git", ".venv", "venv", "node_modules", "__pycache__")
MOST_NAMES = 2000


def absent_from_worktrees(host: Host, task: Task, commit: str, task_paths: list[str]) -> str:
    """A warning, or nothing. `commit` is the one that the task would start from."""
    git, root = host.git, host.config.root
    cited = [path for path in _cited(task, str(root)) if path != task.path and os.path.lexists(f"{root}/{path}")]
    committed = {path for path in cited if git.resolve(f"{commit}:{path}")}
    missing = [path for path in cited if path not in committed and not _is_provided(host, path, commit)]
    files = [path for path in committed if (root / path).is_file() and not matches(path, task_paths)]
    edited = git.run("diff", "-z", "--name-only", "HEAD", "--", *literal(files)).text.split("\0")[:-1] if files else []
    warnings = []
    if missing:
        advice = "Commit what it needs, or name that under `copy` in bucket.toml."
        warnings.append(f"{task.id} cites {listing(missing)}, which worktrees will not have. {advice}")
    if edited:
        warnings.append(f"{task.id} cites {listing(edited)}, whose uncommitted edits worktrees will not have.")
    return " ".join(warnings)


def _cited(task: Task, root: str) -> list[str]:
    """Whatever could be a path, from the top of the repository or from the task's own folder."""
    text = "\n".join([task.title, task.body, *task.verify])
    words = [
        *QUOTED.findall(text),
        *(word for token in text.split() if len(token) < 500 for word in WORD.findall(token)),
    ]
    paths: dict[str, None] = {}
    for word in list(dict.fromkeys(words))[:MOST_NAMES]:
        name = unquote(re.sub(r"#.*|::.*|:\d[\d:,-]*$", "", word.rstrip(".:!?"))).removeprefix(f"{root}/").lstrip("@")
        for folder in ("", posixpath.dirname(task.path or "")):
            path = posixpath.normpath(posixpath.join(folder, name))
            if name and path != "." and path.isprintable() and not path.startswith(("/", "..")):
                paths[path] = None
    return list(paths)


def _is_provided(host: Host, path: str, commit: str) -> bool:
    """Or else it is in a submodule, behind a link, or an ignored folder, which is most likely a build's output."""
    git, config = host.git, host.config
    if matches(path, [*MADE_BY_SETUP, *config.keep]):
        return True
    if any(f"{path}/".startswith(f"{given}/") for group in host.provided() for given in group):
        return True
    if (config.root / path).is_dir() and not git.run("check-ignore", "-q", "--", path).code:
        return True
    above = ["/".join(path.split("/")[:depth]) for depth in range(1, path.count("/") + 1)]
    entries = git("ls-tree", "-z", commit, "--", *above).split("\0") if above else []
    return any(entry.startswith(("160000", "120000")) for entry in entries)
