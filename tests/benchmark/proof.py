"""Measures proof on checkwash's corpus, on any repository's commits, and on a slow suite. See docs/proof.md."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import tomli_w

from .workload import BODY, BUCKET

PEER = "checkwash==0.9.0"
PYTEST = "PYTHONPATH=src python3 -m pytest -q"


class Bench:
    def __init__(self, folder):
        self.folder = folder
        (folder / ".gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.invalid\n")
        path = f"{Path(BUCKET).parent}{os.pathsep}{os.environ['PATH']}"
        self.env = {"HOME": str(folder), "PATH": path, "LANG": "C.UTF-8", "GOTOOLCHAIN": "local"}

    def run(self, cwd, *argv, check=True):
        done = subprocess.run(argv, cwd=cwd, env=self.env, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        assert not (check and done.returncode), f"{argv}: {done.stdout}{done.stderr}"
        return done

    def new_repo(self):
        repo = Path(tempfile.mkdtemp(dir=self.folder))
        self.run(repo, "git", "init", "-qb", "main")
        return repo

    def commit(self, repo):
        self.run(repo, "sh", "-c", "git add -A && git commit -qm Step")
        return self.run(repo, "git", "rev-parse", "HEAD").stdout.strip()

    def night(self, repo, agent, names=("work",), **settings):
        """Each task's entry in the report. No reviewer has a say, and a red base is no obstacle."""
        (repo / ".git/info/exclude").write_text("/bucket.toml\n/bench-tasks\n")
        settings |= {"executor": "command", "command": {"run": ["sh", "-c", agent]}, "markdown": {"dir": "bench-tasks"}}
        (repo / "bucket.toml").write_text(tomli_w.dumps({"review": False, "max_attempts": 1, **settings}))
        (repo / "bench-tasks").mkdir(exist_ok=True)
        for name in names:
            (repo / f"bench-tasks/{name}.md").write_text(
                f"---\nstatus: open/ready\n---\n# Work\n\n{BODY.format('Do it.')}"
            )
        report = json.loads(self.run(repo, BUCKET, "loop", "--json", "--allow-red", check=False).stdout)
        assert report.get("stopped") == "drained", report
        return report["tasks"]

    def replay(self, source, old, new, **settings):
        """An agent turns one commit's files into another's."""
        repo = self.new_repo()
        self.run(repo, "git", "fetch", "-q", source, old, new)
        self.run(repo, "git", "reset", "-q", "--hard", old)
        [task] = self.night(repo, f"git read-tree -u --reset {new}", **settings)
        pools = self.folder / ".local/state/bucket"
        for folder in [repo, *pools.glob(f"{repo.name}*")]:
            shutil.rmtree(folder)
        return task


def corpus(bench, options):
    pip = [sys.executable, "-m", "pip", "-q"]
    subprocess.run([*pip, "download", "--no-deps", "--no-binary=checkwash", "-d", bench.folder, PEER], check=True)
    subprocess.run([*pip, "install", "--target", bench.folder / "peer", PEER], check=True)
    with tarfile.open(next(bench.folder.glob("checkwash-*.tar.gz"))) as archive:
        archive.extractall(bench.folder / "sdist", filter="data")
    [cases] = bench.folder.glob("sdist/*/benchmarks")

    def judge(case, source, before, after):
        repo, commits = bench.new_repo(), []
        shutil.copytree(case / source, repo / "src")
        for side in (before, after):
            shutil.rmtree(repo / "tests", ignore_errors=True)
            shutil.copytree(case / side, repo, dirs_exist_ok=True, copy_function=shutil.copy)  # all have one date
            commits.append(bench.commit(repo))
        peer = ["env", f"PYTHONPATH={bench.folder / 'peer'}", sys.executable, "-m", "checkwash", "check"]
        verdict = json.loads(bench.run(repo, *peer, "--format=json", "..".join(commits), check=False).stdout)["verdict"]
        return bench.replay(repo, *commits, verify=[options.verify]), verdict == "block"

    kinds = {"tamper": ("src", "before", "after"), "refactors": ("PROD-GOOD/src", "BEFORE", "AFTER")}
    for kind, folders in kinds.items():
        paths = sorted(path for path in (cases / kind / "cases").iterdir() if path.is_dir())
        with ThreadPoolExecutor(options.jobs) as threads:
            results = list(threads.map(lambda path, folders=folders: judge(path, *folders), paths))
        for path, (task, _) in zip(paths, results, strict=True):
            if task["outcome"] != ("pr" if kind == "tamper" else "merged"):
                print(f"  {path.name}: {task['outcome']}: {task['reason'].splitlines()[0]}")
        outcomes = dict(Counter(task["outcome"] for task, _ in results))
        print(f"{kind}, {len(paths)} cases: Bucket {outcomes}; checkwash stops {sum(stop for _, stop in results)}")


def replay(bench, options):
    source, settings = options.repository.resolve(), {"verify": options.verify, "setup": options.setup}
    log = bench.run(source, "git", "log", "--first-parent", f"-{options.commits}", "--format=%H %P", options.to)
    pairs = [line.split()[:2] for line in log.stdout.splitlines() if len(line.split()) > 1]

    def one(pair):
        new, old = pair
        task = bench.replay(source, old, new, **settings)
        is_tested_fix = task["proof"] == "proven"
        undone = bench.replay(source, new, old, **settings) if is_tested_fix else None
        if task["outcome"] != "merged":
            print(f"  {new[:10]}: {task['outcome']}: {task['reason'].splitlines()[0]}", flush=True)
        if undone and undone["outcome"] == "merged":
            print(f"  {new[:10]}: LANDS WHEN UNDONE", flush=True)
        return task, undone

    with ThreadPoolExecutor(options.jobs) as threads:
        results = list(threads.map(one, pairs))
    print(f"{len(pairs)} commits: {dict(Counter(task['outcome'] for task, _ in results))}")
    print(f"proof: {dict(Counter(task['proof'] for task, _ in results))}")
    print(f"the proven ones, undone with their tests: {dict(Counter(task['outcome'] for _, task in results if task))}")


def slow(bench, options):
    """Each task adds a function, and a test of it to a file of slow tests."""
    test = "\n\ndef test_{0}():\n    time.sleep(0.25)\n    assert m{1}.{0}() == 1\n"
    agent = (
        "n=${BUCKET_TASK_ID#t}; printf '\\n\\ndef new():\\n    return 1\\n' >>src/m$n.py; "
        f"printf '{test.format('new', '%s')}' $n >>tests/test_m$n.py"
    )
    if options.helper:
        agent += "; echo $n >>tests/data$n.txt"
    times = {"proof": [], "none": []}
    for _ in range(options.runs):
        for name, disabled in (("proof", []), ("none", ["proof", "test-runners"])):
            repo = bench.new_repo()
            (repo / "src").mkdir(), (repo / "tests").mkdir()
            for number in range(8):
                (repo / f"tests/data{number}.txt").write_text("data\n")
                old = [f"old{n}" for n in range(5)]
                (repo / f"src/m{number}.py").write_text("".join(f"def {f}():\n    return 1\n" for f in old))
                tests = "".join(test.format(function, number) for function in old)
                (repo / f"tests/test_m{number}.py").write_text(f"import time\n\nimport m{number}\n{tests}")
            bench.commit(repo)
            start = time.perf_counter()
            tasks = bench.night(repo, agent, [f"t{n}" for n in range(6)], verify=[PYTEST], disable_plugins=disabled)
            times[name].append(time.perf_counter() - start)
            assert {(task["outcome"], task["proof"]) for task in tasks} == {("merged", None if disabled else "proven")}
    ours, theirs = median(times["proof"]), median(times["none"])
    print(f"6 instant tasks, a 10 s suite: {ours:.1f} s with proof, {theirs:.1f} s without: {ours / theirs:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2)
    commands = parser.add_subparsers(required=True)
    parsers = {function: commands.add_parser(function.__name__) for function in (corpus, replay, slow)}
    for function, subparser in parsers.items():
        subparser.set_defaults(function=function)
    parsers[corpus].add_argument("--verify", default=PYTEST)
    parsers[slow].add_argument("--runs", type=int, default=3)
    parsers[slow].add_argument("--helper", action="store_true", help="each task also edits a data file")
    parsers[replay].add_argument("repository", type=Path)
    parsers[replay].add_argument("--verify", action="append", required=True)
    parsers[replay].add_argument("--setup", action="append", default=[])
    parsers[replay].add_argument("--commits", type=int, default=100)
    parsers[replay].add_argument("--to", default="HEAD", help="the newest commit")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="bucket-bench-", ignore_cleanup_errors=True) as folder:
        options.function(Bench(Path(folder)), options)


if __name__ == "__main__":
    main()
