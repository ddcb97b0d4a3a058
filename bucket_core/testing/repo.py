"""A real repository and a scripted agent, for testing Bucket and its plugins."""

from __future__ import annotations

import json
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w

from ..project.load import Project, open_project

DRIVER = """\
here=$(dirname "$0")
PROMPT=$(mktemp "$here/prompts/XXXXXXXX") && cat >"$PROMPT"
printf '%s\\t%s\\t%s\\n' "$BUCKET_TASK_ID" "$BUCKET_ROLE" "$PROMPT" >>"$here/calls"
for script in "$here/$BUCKET_TASK_ID.$BUCKET_ROLE" "$here/any.$BUCKET_ROLE"; do
  [ -f "$script" ] && { . "$script"; exit; }
done
exit 0
"""
SPEC = "## Goal\n\nDo it.\n\n## Acceptance criteria\n\n- It is done.\n"


class Call(NamedTuple):
    task: str
    role: str
    prompt: str


class ScriptedAgent:
    """Runs shell code for each task and role. By default it writes `<id>.txt`, and approves."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        (folder / "prompts").mkdir(parents=True)
        (folder / "calls").touch()
        (folder / "agent.sh").write_text(DRIVER)
        self.argv = ["sh", str(folder / "agent.sh")]
        approve = "echo 'VERDICT: approve'"
        self.on(implement='echo "$BUCKET_TASK_ID" >"$BUCKET_TASK_ID.txt"', review=approve, judge=approve)

    def on(self, task: str = "any", **roles: str) -> None:
        """Set the shell code for roles. It runs in the worktree; `$PROMPT` is a file, and `$here` a scratch folder."""
        for role, code in roles.items():
            (self.folder / f"{task}.{role}").write_text(code + "\n")

    def replies(self, task: str = "any", **roles: str) -> None:
        """Set a fixed reply for roles."""
        self.on(task, **{role: f"printf '%s\\n' {shlex.quote(text)}" for role, text in roles.items()})

    def calls(self, task: str | None = None, role: str | None = None) -> list[Call]:
        rows = [line.split("\t") for line in (self.folder / "calls").read_text().splitlines()]
        return [Call(t, r, Path(file).read_text()) for t, r, file in rows if task in (None, t) and role in (None, r)]

    def roles(self, task: str | None = None) -> list[str]:
        return [call.role for call in self.calls(task)]


class Repo:
    def __init__(self, path: Path, agent: ScriptedAgent) -> None:
        self.path, self.agent = path, agent
        self.settings: dict[str, Any] = {"executor": "command", "verify": ["true"], "command": {"run": agent.argv}}
        self._started: list[subprocess.Popen[str]] = []
        (path / "tasks").mkdir(parents=True)
        self.git("init", "-q", "-b", "main")
        self.configure()
        self.commit()

    def configure(self, **settings: Any) -> None:
        """Add to `bucket.toml`. `None` removes a key."""
        self.settings = {key: value for key, value in (self.settings | settings).items() if value is not None}
        self.write("bucket.toml", tomli_w.dumps(self.settings))

    def write(self, name: str, text: str, executable: bool = False) -> Path:
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.encode())
        file.chmod(0o755 if executable else 0o644)
        return file

    def read(self, name: str) -> str:
        return (self.path / name).read_bytes().decode()

    def task(self, name: str, body: str = SPEC, status: str = "open/ready", **frontmatter: Any) -> Path:
        """Write a Markdown task, by default a ready one."""
        lines = "".join(f"{key}: {json.dumps(value)}\n" for key, value in frontmatter.items())
        return self.write(f"tasks/{name}.md", f"---\nstatus: {status}\n{lines}---\n# Task {name}\n\n{body}")

    def git(self, *args: str) -> str:
        done = subprocess.run(["git", *args], cwd=self.path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, message: str = "Prepare") -> None:
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)

    def project(self) -> Project:
        return open_project(self.path)

    def start(self, *args: str, **options: Any) -> subprocess.Popen[str]:
        """Start the real command in a process group of its own."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        options = {"cwd": self.path, **pipes, **options}
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "bucket_core", *args], text=True, start_new_session=True, **options
        )
        self._started.append(process)
        return process

    def bucket(
        self, *args: str, code: int | None = 0, stdin: str = "", **options: Any
    ) -> subprocess.CompletedProcess[str]:
        """Run the real command, and check its exit code."""
        done = self.complete(args, stdin, options)
        output = f"{done.stdout}\n{done.stderr}"
        assert "bucket_core/" not in output.partition("Traceback")[2], output
        assert code in (None, done.returncode), f"exit code {done.returncode}\n{output}"
        return done

    def complete(self, args: Sequence[str], stdin: str, options: dict[str, Any]) -> subprocess.CompletedProcess[str]:
        process = self.start(*args, **options)
        out, errors = process.communicate(stdin)
        return subprocess.CompletedProcess(args, process.returncode, out, errors)

    def json(self, *args: str, code: int | None = 0) -> Any:
        return json.loads(self.bucket(*args, "--json", code=code).stdout)

    def loop(self, *args: str, code: int | None = 0) -> dict[str, dict[str, Any]]:
        """Run the loop, and return each task's entry in its report."""
        return {task["id"]: task for task in self.json("loop", *args, code=code)["tasks"]}

    def status_of(self, name: str) -> str:
        from ..store.source import Source

        return Source(self.project()).find(name).status

    def landed(self, branch: str = "main") -> list[str]:
        """The ids in the branch's `Bucket-Task` trailers, oldest first."""
        return self.git(
            "log", "--reverse", "--topo-order", "--format=%(trailers:key=Bucket-Task,valueonly)", branch
        ).split()

    def close(self) -> None:
        for process in self._started:
            if process.poll() is None:
                process.terminate()
                process.communicate(timeout=30)
