import json
import os
import random
import shutil
import signal

import pytest
from distributed import LocalCluster, Security

from bucket_core import Git
from bucket_plugins.dask.packs import pack, unpack
from tests.support.cluster import cluster
from tests.support.helpers import (
    COMMIT,
    CRITERIA,
    VAGUE,
    WRITE,
    add_preset,
    eventually,
    ever_on,
    outcomes,
    require,
    running,
)

pytestmark = pytest.mark.slow


def test_two_workers_land_a_graph_while_one_is_killed(repo, agent, tmp_path):
    require("bwrap")
    rng, names = random.Random(1), [f"t{number}" for number in range(30)]
    for index, name in enumerate(names):
        repo.task(name, depends_on=(needs := rng.sample(names[:index], min(index, rng.randint(0, 2)))))
        seen = "".join(f"test -e {need}.txt && " for need in needs)
        agent.on(
            name, implement=f'{seen}test ! -e {repo.path}/bucket.toml && test ! -e .env && {WRITE}; echo "in $HOME"'
        )
    add_preset(repo), repo.write("presets/team/rules.md", "The team's rule."), repo.commit(), repo.write(".env", "x")
    hidden = [
        "bwrap",
        "--dev-bind",
        "/",
        "/",
        "--tmpfs",
        str(repo.path),
        "--unshare-pid",
        "--proc",
        "/proc",
        "--die-with-parent",
    ]
    with cluster(tmp_path / "cluster", 2, threads=2, prefix=hidden) as (address, workers):
        repo.configure(workers="dask", dask={"address": address}, jobs=4, copy=[".env"])
        stuck = 'mkdir "$here/once" 2>/dev/null && echo $HOME >"$here/victim" && sleep 300'
        agent.on("t8", review=f"{stuck}; echo 'VERDICT: approve'")
        run = repo.start("loop", "--json")
        victim = eventually(lambda: (agent.folder / "victim").exists() and (agent.folder / "victim").read_text())
        workers[int(victim.strip()[-1])].kill()
        report = json.loads(run.communicate()[0])
    assert sorted(repo.landed()) == sorted(names) and {task["attempts"] for task in report["tasks"]} == {1}
    assert any("was lost" in notice for notice in report["notices"])
    assert agent.roles("t8") == ["implement", "review", "review"], "only the phase that was running is repeated"
    assert len({task["claimed"] for task in report["tasks"]}) == 2 and "The team's rule." in agent.calls()[0].prompt
    assert "VERDICT: approve" in repo.bucket("logs", "t1").stdout


def test_a_local_cluster_starts_by_itself_and_a_stop_brings_work_back(repo, agent):
    repo.configure(workers="dask", dask={"local_workers": 1, "send_copy": True}, copy=[".env"])
    repo.task("a"), repo.commit(), repo.write(".env", "sent")
    agent.on(implement='cp .env seen; echo $$ >"$here/pid"; echo at work; sleep 300')
    run = repo.start("loop")
    eventually(lambda: agent.calls() and [a for a in repo.json("status")["active"] if a["action"] == "at work"])
    os.killpg(run.pid, signal.SIGINT)
    eventually(lambda: "finishing running tasks" in run.stderr.readline())
    assert repo.json("status")["running"] and running((agent.folder / "pid").read_text())
    run.send_signal(signal.SIGTERM)
    assert (run.wait(), repo.git("show", "bucket/a:seen")) == (130, "sent")
    assert not running((agent.folder / "pid").read_text())


def test_a_scheduler_is_reached_over_tls_with_the_configured_files(repo):
    security = Security.temporary()
    files = {"ca_file": security.tls_ca_file, "cert": security.tls_client_cert, "key": security.tls_client_key}
    paths = {name: str(repo.write(f"../{name}.pem", text)) for name, text in files.items()}
    with LocalCluster(
        n_workers=1, processes=False, protocol="tls", host="127.0.0.1", security=security, dashboard_address=None
    ) as local:
        repo.configure(workers="dask", dask={"address": local.scheduler_address, "wait": 1}), repo.task("a")
        assert "cannot reach the Dask scheduler" in repo.json("loop", code=3)["reason"]
        repo.configure(dask={"address": local.scheduler_address, **paths})
        assert repo.loop()["a"]["outcome"] == "merged"


def test_a_plain_text_address_must_be_loopback(repo):
    repo.configure(workers="dask", dask={"address": "tcp://cluster.invalid:8786"})
    assert "use TLS" in repo.bucket("list", code=2).stderr


def test_a_tasks_own_commits_on_the_base_halt_the_run_and_a_spec_is_defined_on_a_worker(repo, agent):
    repo.configure(workers="dask", dask={"local_workers": 1})
    repo.task("a", VAGUE, autonomy="autonomous/pr")
    repo.commit()
    agent.replies(define=CRITERIA)
    agent.on(implement=f'{WRITE}; {COMMIT}; git -C {repo.path} pull -q --no-rebase --no-edit "$PWD" HEAD')
    assert "appeared on main" in repo.json("loop", code=3)["reason"]
    assert agent.roles() == ["define", "implement"]


def test_commits_arrive_while_a_worktree_is_half_made(repo):
    known = repo.git("rev-parse", "HEAD")
    repo.git("clone", "-q", ".", "../clone")
    repo.git("-C", "../clone", "worktree", "add", "-q", "--detach", "../half")
    repo.write("../clone/.git/worktrees/half/HEAD", "0" * 40 + "\n")
    repo.write("new", "text")
    repo.commit()
    wanted = repo.git("rev-parse", "HEAD")
    with Git(repo.path) as ours, Git(repo.path.parent / "clone") as theirs:
        assert pack(ours, [known], [wanted]) == b""
        unpack(theirs, pack(ours, [wanted], [known]))
        assert theirs.read(f"{wanted}:new") == b"text"


def test_a_shallow_sha256_repository_keeps_its_excludes_on_a_worker(repo, agent):
    shutil.rmtree(repo.path / ".git")
    repo.git("init", "-q", "-b", "main", "--object-format=sha256")
    repo.configure(workers="dask", dask={"local_workers": 1}, verify=["test ! -e bad"])
    repo.commit()
    repo.task("a")
    repo.commit()
    repo.git("clone", "-q", "--depth=1", f"file://{repo.path}", "../shallow")
    repo.path = repo.path.with_name("shallow")
    repo.write(".git/info/exclude", "*.tmp\n")
    agent.on(implement="echo $BUCKET_SLOT >slot; touch junk.tmp bad", fix="rm bad")

    assert repo.loop()["a"]["files"] == ["slot"]
    assert int(repo.read("slot")) > 3, "apart from those of the conductor, which may be the same machine"


def test_tasks_that_resume_at_verify_share_one_worker_thread(repo, agent, tmp_path):
    repo.configure(jobs=2, verify=[f"test ! -e {agent.folder}/down", "test ! -e a.txt"], timeout=1, max_attempts=1)
    repo.task("a")
    repo.task("b")
    repo.commit()
    agent.on(implement=f'{WRITE}; touch "$here/down"')
    repo.loop(code=3)
    (agent.folder / "down").unlink()

    with cluster(tmp_path / "cluster", 1) as (address, _):
        repo.configure(workers="dask", dask={"address": address}, timeout=None)
        assert outcomes(repo.loop(code=1)) == {"a": "blocked", "b": "merged"}


def test_a_worker_brings_no_dropped_commit_back(repo, agent):
    repo.configure(workers="dask", dask={"local_workers": 1}, verify=["test ! -e a.txt || test -e fixed"])
    repo.task("a")
    repo.commit()
    repo.write("creds", "hunter2\n")
    repo.commit()
    agent.on(implement=f"{WRITE}; git -C {repo.path} reset -q --hard HEAD^", fix="test ! -e creds && touch fixed")

    assert outcomes(repo.loop()) == {"a": "merged"}
    assert "creds" not in ever_on(repo, "main")
