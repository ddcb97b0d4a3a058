"""What an unattended night needs: the newest base, warnings, a word when it halts, and a way to start it."""

import configparser
import re
import shlex
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from bucket_core import Unavailable, hookimpl, open_project, run_loop, stop_run
from bucket_core.run import loop
from tests.support.helpers import ROOT, WRITE, eventually, hook, lines_in, require


@pytest.fixture
def push(repo, tmp_path):
    """Gives the base an upstream, and returns a function with which a colleague pushes files to it."""
    remote, theirs = tmp_path / "remote.git", tmp_path / "theirs"
    repo.write("tasks/.gitkeep", "")
    repo.commit()
    repo.git("clone", "-q", "--bare", ".", str(remote))
    repo.git("remote", "add", "origin", str(remote))
    repo.git("push", "-qu", "origin", "main")
    repo.git("clone", "-q", str(remote), str(theirs))

    def colleague(files):
        for name, text in files.items():
            (theirs / name).parent.mkdir(parents=True, exist_ok=True)
            (theirs / name).write_text(text)
        for command in (["add", "-A"], ["commit", "-qm", "Theirs"], ["push", "-q"]):
            repo.git("-C", str(theirs), *command)

    return colleague


TASK = "---\nstatus: open/ready\n---\n# Theirs\n\nDo it.\n\n## Acceptance criteria\n\n- Done.\n"


def test_fetch_brings_new_tasks_and_settings_and_runs_no_hook_in_the_checkout(repo, agent, push):
    for name in ("post-merge", "reference-transaction"):
        hook(repo, name, f'test "$PWD" != {repo.path} || touch {agent.folder}/hook-ran')
    push({"tasks/a.md": TASK, "bucket.toml": "review = false\n" + repo.read("bucket.toml")})
    assert run_loop(repo.project()).tasks == []

    report = run_loop(open_project(repo.path, fetch=True))

    assert (repo.landed(), agent.roles()) == (["a"], ["implement"]) and not (agent.folder / "hook-ran").exists()
    assert len(report.notices) == 1 and "fast-forwarded to origin/main" in report.notices[0]
    assert repo.git("rev-parse", "main^") == repo.git("ls-remote", "origin", "main").split()[0]


@pytest.mark.parametrize(
    ("trouble", "notice"),
    [
        (
            "git commit -q --allow-empty -m Mine",
            "1 commit.s. behind origin/main.*commits of its own.*git pull --rebase",
        ),
        ("git commit -q --allow-empty -m Mine; git switch -qc other", "commits of its own"),
        ("echo mine >theirs.txt", "was not moved to origin/main.*theirs.txt"),
        ("git config merge.verifySignatures true", "lacks the good signature"),
        ("git remote set-url origin ../gone", "could not be fetched"),
        ("git branch --unset-upstream", "has no upstream"),
    ],
)
def test_a_base_that_cannot_be_fast_forwarded_is_left_alone_and_the_night_goes_on(repo, push, trouble, notice):
    push({"theirs.txt": "theirs\n"})
    subprocess.run(trouble, shell=True, cwd=repo.path, check=True)
    before = repo.git("rev-parse", "main")
    repo.task("a")

    report = run_loop(open_project(repo.path, fetch=True, base="main"))

    assert re.search(notice, "\n".join(report.notices), re.S) and repo.git("rev-parse", "main^") == before


@pytest.mark.parametrize("name", ["bucket.toml", "presets/team/plugin.py"])
def test_settings_that_would_stop_every_night_are_not_taken_until_they_are_fixed(repo, push, name):
    good = {"bucket.toml": 'preset = "team"\n' + repo.read("bucket.toml"), "presets/team/plugin.py": ""}
    push(good | {name: f"bogus = {'1' if name == 'bucket.toml' else ''}\n{good[name]}", "tasks/a.md": TASK})
    assert "could not run with its settings" in run_loop(open_project(repo.path, fetch=True)).notices[0]
    push(good)
    run_loop(open_project(repo.path, fetch=True))
    assert repo.landed() == ["a"]


def test_a_fast_forward_that_git_refuses_leaves_the_checkout_as_it_was(repo, push, tmp_path):
    push({"d/x": "", "gone": "1"})
    repo.git("pull", "-q")
    shutil.rmtree(tmp_path / "theirs/d")
    push({"d": "now a file", "gone": "2"})
    repo.write("d/mine", "")
    (repo.path / "gone").unlink()
    before = repo.git("status", "--porcelain")
    assert "was not moved" in run_loop(open_project(repo.path, fetch=True)).notices[0]
    assert repo.git("status", "--porcelain") == before


def test_a_run_that_watches_fetches_again_and_verifies_what_came(repo, agent, push, monkeypatch):
    monkeypatch.setattr(loop, "CHORES_EVERY", 0.1)
    project = open_project(repo.path, fetch=True, verify=["test ! -e broken"])
    repo.task("a", autonomy="autonomous/pr")

    def meanwhile():
        try:
            eventually(lambda: agent.calls(role="review"))
            push({"tasks/b.md": TASK, "broken": ""})
            eventually(lambda: is_over.is_set())
        finally:
            stop_run(project)

    is_over = threading.Event()
    (thread := threading.Thread(target=meanwhile)).start()
    report = run_loop(project, watch=True)
    is_over.set()
    thread.join()

    assert "the base is red" in report.reason and not agent.calls("b") and (repo.path / "tasks/b.md").exists()


def test_doctor_a_dry_run_and_the_run_warn_of_a_base_that_is_behind(repo, push):
    assert "behind" not in repo.bucket("doctor").stdout
    push({"theirs.txt": ""})
    repo.git("fetch", "-q")
    warning = "main is 1 commit(s) behind origin/main"
    assert f"warn  {warning}" in repo.bucket("doctor").stdout
    assert warning in repo.bucket("loop", "--dry-run").stderr and warning in repo.json("loop")["notices"][0]


def test_they_warn_of_cited_files_that_worktrees_will_not_have(repo):
    repo.configure(copy=[".env"])
    repo.write(".gitignore", ".env\ndata.csv\ndist\nnode_modules\n")
    for name in ("src/there.py", "src/edited.py"):
        repo.write(name, "")
    (repo.path / "linked").symlink_to("src")
    repo.commit()
    for name in ("docs/my design.md", "mock.png", "data.csv", ".env", "dist/x", "node_modules/a/b.js", "src/edited.py"):
        repo.write(name, "text")
    cited = f"See [this](../docs/my%20design.md#top), {repo.path}/mock.png and `data.csv`. Use src/there.py:3, linked/there.py, src/edited.py,"
    repo.task(
        "a", f"{cited} .env, dist/, node_modules/a/b.js, new.py and tasks/a.md.\n\n## Acceptance criteria\n\n- Done.\n"
    )

    [warning] = repo.json("loop", "--dry-run")["notices"]

    missing, edited = re.findall(r"a cites (.*?), wh", warning)
    assert (sorted(missing.split(", ")), edited) == (["data.csv", "docs/my design.md", "mock.png"], "src/edited.py")
    assert f"warn  {warning}" in repo.bucket("doctor").stdout and repo.json("loop")["notices"] == [warning]


def test_a_halt_notifies_as_needing_a_person(repo, tmp_path):
    repo.configure(verify=["false"], notify=f'echo "$BUCKET_NOTIFY $(head -1)" >>{tmp_path}/told')
    repo.task("a")
    repo.loop(code=3)
    first, second = lines_in(tmp_path / "told")
    assert first.startswith("needs-you The run halted: the base is red") and second.startswith("finished Run 1 HALTED")


def test_so_does_a_halt_before_any_task_has_been_read(repo, tmp_path):
    class Down:
        @hookimpl(wrapper=True)
        def bucket_list_tasks(self):
            raise Unavailable("the tracker is down", retry_after=0.01)
            yield

    notify = f'echo "$BUCKET_NOTIFY" >>{tmp_path}/told'
    with pytest.raises(Unavailable):
        run_loop(open_project(repo.path, plugins=Down(), notify=notify, timeout=0.2))
    assert lines_in(tmp_path / "told") == ["needs-you", "finished"]
    assert "the tracker is down" in repo.bucket("report").stdout


@pytest.mark.parametrize("fetch", [False, True])
def test_and_so_does_a_usage_error_unless_a_person_named_the_tasks(repo, tmp_path, fetch):
    repo.configure(fetch=fetch, notify=f'echo "$BUCKET_NOTIFY $(head -1)" >>{tmp_path}/told')
    repo.bucket("loop", "typo", code=2)
    repo.git("switch", "-q", "--detach")
    assert "HEAD is detached" in repo.bucket("loop", code=2).stderr
    assert lines_in(tmp_path / "told")[0].startswith("needs-you The run halted: HEAD is detached")


def recipes(language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs/overnight.md").read_text(), re.M | re.S)


@pytest.fixture
def home(repo, agent):
    """As the recipes expect it: the project in `shop`, and `bucket` in `.local/bin`."""
    home = Path.home()
    (home / ".local/bin").mkdir(parents=True)
    (home / ".local/bin/bucket").symlink_to(Path(sys.executable).with_name("bucket"))
    (home / "shop").symlink_to(repo.path)
    repo.git("config", "user.name", "Me")
    repo.git("config", "user.email", "me@example.invalid")
    repo.task("a")
    repo.task("b")
    agent.on("b", implement=f"{WRITE}; echo 'BLOCKED: Why?'")
    return home


def test_the_cron_recipe_runs_in_crons_environment(repo, home):
    path, entry = recipes("crontab")[0].replace("/home/me", str(home)).splitlines()
    assert "%" not in entry  # cron would end the command there
    env = {"HOME": str(home), "SHELL": "/bin/sh", "PATH": path.removeprefix("PATH=")}
    subprocess.run(["/bin/sh", "-c", entry.split(None, 5)[5]], cwd=home, env=env, stdin=subprocess.DEVNULL)
    assert repo.landed() == ["a"] and "1 landed, 1 for you" in (home / "shop.log").read_text()
    assert repo.json("report", "--peek")["since"] == 0


def test_the_systemd_recipe_is_valid_and_runs_in_its_environment(repo, home, tmp_path):
    require("systemd-analyze")
    units = [tmp_path / "bucket.service", tmp_path / "bucket.timer"]
    for file, text in zip(units, recipes("ini"), strict=True):
        file.write_text(text)
    checked = subprocess.run(["systemd-analyze", "verify", "--man=no", *units], capture_output=True, text=True)
    assert (checked.returncode, [line for line in checked.stderr.splitlines() if "bucket." in line]) == (0, [])

    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(units[0].read_text().replace("%h", str(home)))
    service = parser["Service"]
    env = dict([("HOME", str(home)), service["Environment"].split("=", 1)])
    done = subprocess.run(
        shlex.split(service["ExecStart"]), cwd=service["WorkingDirectory"], env=env, capture_output=True
    )
    assert repo.landed() == ["a"] and str(done.returncode) in service["SuccessExitStatus"].split()
