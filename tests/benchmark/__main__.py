"""Times Bucket beside its peers with a fake agent, and prints the ratios. See docs/performance.md."""

import argparse
import os
import shutil
import sys
from pathlib import Path
from statistics import median

from .workload import BUCKET, HERE, Workload

LOOP = [BUCKET, "loop", "--max-passes=1000"]
PYTHON = [sys.executable, "-c", "from bucket_core import open_project, run_loop; run_loop(open_project())"]


def show(work, ours, theirs, against, target, unit="s"):
    ratio = ours / theirs
    verdict = "" if target is None else f"{target}, {'met' if ratio <= target else 'MISSED'}"
    print(f"| {work} | {ours:.2f} {unit} | {against} {theirs:.2f} {unit} | {ratio:.2f} | {verdict} |", flush=True)


def _by_hand(workload):
    def command(*words):
        return workload.run([BUCKET, *words])

    def python(function, name):
        return workload.run(
            [sys.executable, "-c", f"import bucket_core as b; b.{function}(b.open_project(), {name!r})"]
        )

    names = [f"T{number:03}" for number in range(6)]
    yield "`undo`", median(command("undo", name) for name in names[:3])
    yield "`undo_task`", median(python("undo_task", name) for name in names[3:])
    command("retry", "--all")
    workload.run(["sh", "-c", """echo 'deliver = "pr"' >>bucket.toml && git commit -qam 'Ask first'"""])
    command("loop")
    yield "`land`", median(command("land", name) for name in names[:3])
    yield "`land_task`", median(python("land_task", name) for name in names[3:])
    workload.run(["sh", "-c", "git switch -q start && git commit -qm Theirs --allow-empty && git rebase -q start main"])
    yield "`list` after a rebase", command("list")
    workload.run(["sh", "-c", "git reset -q --soft start && git commit -qm Everything"])
    yield "`list` after a squash", command("list")
    assert "blocked" not in workload.output


class Benchmark:
    def __init__(self, peers, seeds):
        self.seeds, self.modules = seeds, peers / "node_modules"
        self.peers = {"Sandcastle": None, "ralphy": None}
        if self.modules.is_dir():
            ralphy = [self.modules / ".bin/ralphy", "--parallel", "--max-parallel", "3", "--no-browser"]
            self.peers["ralphy"] = [*ralphy, "--yaml", "tasks.yaml"]
            self.peers["Sandcastle"] = ["node", shutil.copy(HERE / "sandcastle.mjs", peers), "3"]
        else:
            print(f"No peers in {peers}. Comparing with the bare-git baseline, which has no target.\n")

    def race(self, contenders, **shape):
        """The median time of each. They take turns on each seed, so that drift in the machine hits all alike."""
        times = {name: [] for name in contenders}
        for seed in self.seeds:
            for name, (argv, changes) in contenders.items():
                if argv:
                    with Workload(seed, **shape | changes) as workload:
                        times[name].append(workload.land(argv))
                        if argv is LOOP:
                            assert set(workload.calls) <= {"implement", "review"}, (
                                "a model call for planning or merging"
                            )
        return {name: median(values) for name, values in times.items() if values}

    def _instant(self, files, **more):
        peers = {name: (argv, {}) for name, argv in self.peers.items()}
        return self.race({"Bucket": (LOOP, {}), **more, "bare git": ([HERE / "floor.sh"], {}), **peers}, files=files)

    def instant(self):
        times = self._instant(2000, unreviewed=(LOOP, {"settings": {"review": False}}), python=(PYTHON, {}))
        if "ralphy" in times:
            show("30 instant tasks, 2,000 files", times["Bucket"], times["Sandcastle"], "Sandcastle", 0.33)
            show("the same, `review = false`", times["unreviewed"], times["ralphy"], "ralphy", 0.5)
        show("30 instant tasks, 2,000 files", times["Bucket"], times["bare git"], "bare git", None)
        show("the same, from Python", times["python"], times["Bucket"], "the CLI", None)

    def large(self):
        times = self._instant(20_000)
        if "ralphy" in times:
            faster = min(self.peers, key=times.get)
            show("30 instant tasks, 20,000 files", times["Bucket"], times[faster], faster, 0.33)
        show("30 instant tasks, 20,000 files", times["Bucket"], times["bare git"], "bare git", None)

    def graph(self):
        times = self.race({"Bucket": (LOOP, {}), "peer": (self.peers["Sandcastle"], {})}, tasks=24, deps=2, mean=1)
        if "peer" in times:
            show("24-task graph, heavy-tailed, 3 jobs", times["Bucket"], times["peer"], "Sandcastle", 0.5)

    def bound(self):
        for jobs, target in ((3, 1.1), (8, 1.25)):
            pairs = []
            for seed in self.seeds:
                with Workload(seed, tasks=200, deps=2, mean=2, settings={"jobs": jobs}) as workload:
                    pairs.append((workload.land(LOOP), workload.lower_bound(jobs)))
            middle = sorted(pairs, key=lambda pair: pair[0] / pair[1])[len(pairs) // 2]
            show(f"200-task graph, 2 s tasks, {jobs} jobs", *middle, "lower bound", target)

    def batching(self):
        settings = {"jobs": 8, "verify": ["sleep 2"]}
        contenders = {
            "batched": (LOOP, {"settings": settings}),
            "single": (LOOP, {"settings": settings | {"max_batch": 1}}),
        }
        times = self.race(contenders, tasks=40, mean=4, sigma=0.5)
        show("40 tasks of 4 s, 8 jobs, 2 s verify", times["batched"], times["single"], "`max_batch = 1`", 0.5)

    def listing(self):
        native = next(self.modules.glob("backlog.md-*/backlog"), None)
        for count, target in ((100, 0.67), (1000, 0.5), (10_000, 0.1)):
            with Workload(self.seeds[0], tasks=count, files=0, deps=2) as workload:
                workload.write_backlog_md()
                cold, ours, theirs = workload.run([BUCKET, "list"]), [], []
                for _ in range(max(5, len(self.seeds))):
                    ours.append(workload.run([BUCKET, "list"]))
                    assert workload.output.count("open/ready") == count
                    theirs += [workload.run([native, "task", "list", "--plain"])] if native else []
                if native:
                    show(f"`list`, {count:,} tasks", median(ours), median(theirs), "Backlog.md", target)
                    show("the same, first time (no cache)", cold, median(theirs), "Backlog.md", None)
                for command in ("view T001", "plan", "check", "status", "report") if count == 10_000 else ():
                    seconds = median(workload.run([BUCKET, *command.split()]) for _ in ours)
                    show(
                        f"`{command.split()[0]}`, 10,000 tasks, {workload.megabytes:.0f} MB",
                        seconds,
                        median(ours),
                        "`list`",
                        3,
                    )

    def closed(self):
        """The cost of one more task: the time for 90, less the time for 30."""
        shapes = {"none": {}, "tracked": {"closed": 10_000}, "git-ignored": {"closed": 10_000, "ignore_tasks": True}}
        few, many = (self.race({name: (LOOP, shape) for name, shape in shapes.items()}, tasks=n) for n in (30, 90))
        cost = {name: (many[name] - few[name]) / 60 * 1000 for name in shapes}
        for name in ("tracked", "git-ignored"):
            show(f"cost per task, 10,000 closed tasks {name}", cost[name], cost["none"], "none closed", 1.5, "ms")

    def history(self):
        """Each against `list`, which is little more than the cost of starting."""
        for tasks, files in ((30, 2000), (300, 20_000)):
            with Workload(self.seeds[0], tasks=tasks, files=files) as workload:
                workload.run(["git", "branch", "start"])
                workload.land(LOOP)
                listing = median(workload.run([BUCKET, "list"]) for _ in range(5))
                for work, seconds in _by_hand(workload):
                    show(f"{work}, {tasks} landed tasks, {files:,} files", seconds, listing, "`list`", None)

    def overlap(self):
        conflicts = {True: [], False: []}
        for seed in self.seeds:
            for declared, counts in conflicts.items():
                with Workload(seed, files=0, mean=0.3, hot_files=6, declare_files=declared) as workload:
                    workload.land(LOOP)
                    counts.append(workload.calls.count("resolve"))
        ours, theirs = median(conflicts[True]), median(conflicts[False])
        show("30 tasks on 6 files, with `Files to touch`", ours, theirs, "without", None, "conflicts")

    def rough(self):
        from .rough_night import TASKS, rough_night

        nights = [rough_night(seed) for seed in self.seeds]
        calls, refused = (max(night[name] for night in nights) for name in ("calls", "refused"))
        show(f"rough night, {TASKS} tasks, the worst seed", calls / TASKS, 2, "the floor", 1.05, "calls a task")
        print(f"| calls refused by the outage, at most | {refused} | | | |")
        print(f"| its length | {median(night['seconds'] for night in nights):.1f} s | | | |")

    def cluster(self):
        from tests.support.cluster import cluster

        def seconds(workers, **shape):
            with Workload(self.seeds[0], **shape) as workload:
                os.environ.update(workload.env | {"PATH": f"{Path(BUCKET).parent}:{workload.env['PATH']}"})
                with cluster(workload.folder / "cluster", workers) as (address, _):
                    with (workload.repo / "bucket.toml").open("a") as config:
                        config.write(f'jobs = {workers}\nworkers = "dask"\ndask.address = "{address}"\n')
                    return workload.land(LOOP), workload.cpu

        shape = {"tasks": 24, "mean": 3, "sigma": 0}
        (four, _), (one, _) = seconds(4, **shape), seconds(1, **shape)
        show("24 tasks of 3 s, 4 Dask workers", four, one, "1 worker", 0.33)
        cost = (seconds(2, tasks=90)[1] - seconds(2, tasks=30)[1]) / 60
        print(f"| the conductor's processor time per landing, git included | {cost * 1000:.0f} ms | | | |")


def main():
    names = [
        "instant",
        "large",
        "graph",
        "bound",
        "batching",
        "listing",
        "closed",
        "history",
        "overlap",
        "rough",
        "cluster",
    ]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"by default all of: {' '.join(names)}")
    parser.add_argument("--peers", type=Path, default=Path(".tools/peers"), help="where npm installed the peers")
    parser.add_argument("--seed", type=int, default=101)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    benchmark = Benchmark(options.peers.resolve(), range(options.seed, options.seed + options.runs))
    print("| work | Bucket | against | ratio | target |\n|---|---|---|---|---|")
    for name in options.parts or names:
        getattr(benchmark, name)()


main()
