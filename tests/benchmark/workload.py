"""A seeded repository with the same tasks in each contender's own format."""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import tomli_w

HERE = Path(__file__).parent
BUCKET = str(Path(sys.executable).with_name("bucket"))
BODY = "## Goal\n\n{}\n\n## Acceptance criteria\n\n- [ ] The output file exists.\n"


@dataclass
class Workload:
    seed: int
    tasks: int = 30
    files: int = 2000
    mean: float = 0
    """Task times are lognormal with this mean and `sigma`."""
    sigma: float = 1
    deps: int = 0
    closed: int = 0
    hot_files: int = 0
    declare_files: bool = False
    ignore_tasks: bool = False
    settings: dict = field(default_factory=dict)

    def __enter__(self):
        rng, count = random.Random(self.seed), self.tasks
        self.needs = [sorted(rng.sample(range(n), min(n, rng.randint(0, self.deps)))) for n in range(count)]
        self.seconds = [
            round(self.mean * rng.lognormvariate(-(self.sigma**2) / 2, self.sigma), 3) for _ in range(count)
        ]
        self.modes = [f"hot{rng.randrange(self.hot_files)}" if self.hot_files else "ok" for _ in range(count)]
        self.folder = Path(tempfile.mkdtemp(prefix="bucket-bench-"))
        self.repo, self.home = self.folder / "repo", self.folder / "home"
        tools = [HERE / "bin", Path(shutil.which("node") or "/usr/bin/node").parent, "/usr/bin", "/bin"]
        self.env = {"HOME": str(self.home), "PATH": os.pathsep.join(map(str, tools)), "DO_NOT_TRACK": "1"}
        self._write_all()
        self.run(["sh", "-c", "git init -qb main && git add -A && git commit -qm Start && git repack -adq"])
        os.sync()
        return self

    def __exit__(self, *_):
        shutil.rmtree(self.folder)

    def write(self, name, text):
        (self.repo / name).parent.mkdir(parents=True, exist_ok=True)
        (self.repo / name).write_text(text)

    def _write_all(self):
        self.write("../home/.gitconfig", "[user]\nname = Bench\nemail = bench@example.invalid\n[gc]\nauto = 0\n")
        self.write(".gitignore", ".sandcastle/\n.ralphy*/\n" + "tasks/\n" * self.ignore_tasks)
        self.write("bucket.toml", tomli_w.dumps({"executor": "claude", "verify": ["true"]} | self.settings))
        for number in range(self.files):
            self.write(f"src/d{number // 50}/f{number}.txt", f"line of file {number}\n" * 20)
        for number in range(self.closed):
            self.write(
                f"tasks/old-{number}.md", f"---\nstatus: closed/done\n---\n# Old {number}\n\n{BODY.format('Done.')}"
            )
        tasks = []
        for number, (needs, seconds, mode) in enumerate(zip(self.needs, self.seconds, self.modes, strict=True)):
            name, deps = f"T{number:03}", [f"T{need:03}" for need in needs]
            tasks.append({"id": name, "deps": deps, "prompt": f"FAKE:{name}:{seconds:g}:{mode}"})
            body = BODY.format(tasks[-1]["prompt"]) + f"\n## Files to touch\n\n- `{mode}.txt`\n" * self.declare_files
            self.write(f"tasks/{name}.md", f"---\nstatus: open/ready\ndepends_on: {deps}\n---\n# Task {name}\n\n{body}")
        self.write("../tasks.json", json.dumps(tasks))
        self.write("PRD.md", "".join(f"- [ ] {task['prompt']}\n" for task in tasks))
        self.write(
            "tasks.yaml", "tasks:\n" + "".join(f"  - title: {t['prompt']}\n    parallel_group: 1\n" for t in tasks)
        )

    def write_backlog_md(self):
        self.write(
            "backlog/config.yml", 'project_name: "Bench"\nstatuses: ["To Do", "Done"]\nremote_operations: false\n'
        )
        for number, needs in enumerate(self.needs):
            head = f"id: task-{number + 1}\ntitle: Task {number}\nstatus: To Do\ndependencies: {[f'task-{n + 1}' for n in needs]}"
            self.write(f"backlog/tasks/task-{number + 1} - Task.md", f"---\n{head}\n---\n{BODY.format('Do it.')}")

    def run(self, argv):
        """Seconds taken. The peak memory in MB and the output are left on the workload."""
        with tempfile.TemporaryFile("w+") as output:
            start = time.perf_counter()
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            _, status, usage = os.wait4(subprocess.Popen(argv, cwd=self.repo, env=self.env, **streams).pid, 0)
            seconds = time.perf_counter() - start
            output.seek(0)
            self.output, self.megabytes = output.read(), usage.ru_maxrss / 1024
            self.cpu = usage.ru_utime + usage.ru_stime
        assert not status, f"{argv} failed:\n{self.output[-3000:]}"
        return seconds

    def land(self, argv):
        """Seconds taken, provided that every task landed."""
        seconds = self.run(argv)
        files = subprocess.check_output(["git", "ls-tree", "--name-only", "main"], cwd=self.repo, text=True).split()
        assert sum(name.startswith("out-") for name in files) == self.tasks, (
            f"{argv} lost tasks:\n{self.output[-3000:]}"
        )
        self.calls = (self.home / "calls").read_text().split() if (self.home / "calls").exists() else []
        return seconds

    def lower_bound(self, jobs):
        ends = []
        for needs, seconds in zip(self.needs, self.seconds, strict=True):
            ends.append(seconds + max((ends[need] for need in needs), default=0))
        return max(*ends, sum(self.seconds) / jobs)
