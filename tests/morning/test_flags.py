"""The plugins that flag a change, on real commits."""

import tomllib

import pytest

from bucket_core import Change, Git, Task
from bucket_core.git.merges import patch_with_renames
from bucket_core.rules.patches import files_in
from bucket_plugins.flags import FilesToTouch, LargeChange, NewDependencies, StrayFiles


@pytest.fixture
def flagged(repo):
    """What a plugin says of a commit that writes `after` over `before`. `None` deletes a file."""

    def check(plugin, after, before=None, body=""):
        for files in (before or {}, after):
            for name, text in files.items():
                repo.write(name, text) if text is not None else (repo.path / name).unlink()
            repo.git("add", "-Af")
            repo.git("commit", "-qm", "Step", "--allow-empty")
        with Git(repo.path) as git:
            patch, paths = patch_with_renames(git, "HEAD^", "HEAD"), git.changed("HEAD^", "HEAD")
        change = Change(Task(id="a", body=body), paths, patch, base="HEAD^", commit="HEAD", files=files_in(patch))
        return "".join(flag.reason for flag in plugin.bucket_check_change(repo.project().config, change))

    return check


def test_a_night_with_every_bad_habit_lands_with_a_flag_for_each(repo, agent):
    repo.write("requirements.txt", "click\n")
    repo.task(
        "a", "Do it.\n\n## Acceptance criteria\n\n- Done.\n\n## Files to touch\n\n- `big.py`\n- `requirements.txt`\n"
    )
    repo.task("b")
    repo.commit()
    agent.on("a", implement="seq 1001 >big.py; echo leftpad >>requirements.txt; touch big.py.orig .gitlab-ci.yml")

    tasks = repo.loop()

    kinds = {flag["kind"] for flag in tasks["a"]["flags"]}
    assert kinds == {"outside-files", "stray-files", "large-change", "new-dependencies", "ci-config"}
    assert (tasks["a"]["outcome"], tasks["b"]["flags"]) == ("merged", [])
    assert "leftpad (requirements.txt)" in agent.calls("a", "review")[0].prompt


def test_moved_files_count_only_with_the_lines_that_differ(repo, agent):
    repo.write("old.txt", "".join(f"{n}\n" for n in range(2000)))
    repo.task("a")
    repo.commit()
    agent.on(implement="git mv old.txt new.txt; echo more >>new.txt")
    task = repo.loop()["a"]
    assert (task["flags"], task["files_changed"], task["lines_added"], task["lines_removed"]) == ([], 1, 1, 0)


STRAYS = [
    "a.py.bak",
    "a.py~",
    "src/.a.py.swp",
    "a.py.orig",
    "a.py.rej",
    "a_old.py",
    "a copy.py",
    "a.backup.py",
    "nohup.out",
]
STRAYS += [
    "debug_a.py",
    "repro.js",
    "output.txt",
    "run.log",
    "src/scratch.py",
    "IMPLEMENTATION_SUMMARY.md",
    "é.tmp",
    ".env",
    "fix_all.py",
]
MEANT = [
    "src/debug.py",
    "template.py",
    "b_old.py",
    "docs/output.txt",
    "testdata/a.orig",
    "tests/fixtures/x.log",
    "backup.py",
]
MEANT += [
    "tmp/.gitkeep",
    "CHANGES.md",
    "src/tmp/store.py",
    "logs/more.log",
    "test_results.py",
    "tries.py",
    "fixtures.py",
    "a_v2.py",
    "tests/app/.env",
]


def test_stray_files(flagged, monkeypatch):
    monkeypatch.setattr("bucket_core.listing", lambda names, _: "|".join(names))
    folders = ["src/__pycache__/a.pyc", "src/__pycache__/b.pyc", "tmp/x.py"]
    after = {name: f"{number}\n" for number, name in enumerate([*STRAYS, *MEANT, *folders])}
    reason = flagged(StrayFiles(), after, before={"a.py": "", "logs/kept.log": ""})
    assert sorted(reason.partition(": ")[2].split("|")) == sorted([*STRAYS, "src/__pycache__/", "tmp/"])


@pytest.mark.parametrize(
    ("after", "before", "body"),
    [
        ({"output.txt": "x"}, {}, "Write `output.txt`."),
        ({"debug.py": "x", "app.py": "import debug\n"}, {}, ""),
        ({"tests/bad.log": "x", "tests/test_a.py": "read('bad.log')\n"}, {}, ""),
        ({"tmp/b": "x"}, {"tmp/a": "y"}, ""),
        ({"a.py.bak": "edited"}, {"a.py.bak": "was there"}, ""),
    ],
)
def test_a_file_that_is_asked_for_or_used_is_no_stray(flagged, after, before, body):
    assert flagged(StrayFiles(), after, before, body) == ""


@pytest.mark.parametrize(
    ("listed", "outside"),
    [
        ("- `src/a.py` (modify)\n- src/b.py", "docs/x.md, tests/conftest.py"),
        ("| file | how |\n|---|---|\n| `src/{a,b}.py` | modify |\n| `docs/<name>.md` | new |", "tests/conftest.py"),
        ("- `src/`\n- `conftest.py`", "docs/x.md"),
        ("- [ ] [src/a.py](../src/a.py), `src/b.py`\n- **docs/x.md**: add `parse()`.", "tests/conftest.py"),
        ("Only src/.../a.py and src/b.py.\n\nDo not touch `docs/`.", "docs/x.md, tests/conftest.py"),
        ("To be decided.", ""),
    ],
)
def test_files_to_touch(flagged, listed, outside):
    names = ["src/a.py", "src/b.py", "docs/x.md", "tests/test_a.py", "tests/conftest.py", "uv.lock"]
    reason = flagged(FilesToTouch(), {name: name for name in names}, body=f"## FILES TO TOUCH\r\n\r\n{listed}\r\n")
    assert reason.partition(": ")[2] == outside


@pytest.mark.parametrize(
    ("after", "reason"),
    [
        ({"a": "x\n" * 1000, "package-lock.json": "x\n" * 5000}, ""),
        ({"a": "x\n" * 1001}, "1,001 lines"),
        ({f"f{n}": "" for n in range(51)}, "51 files"),
        ({"a.bin": "\0" * 2**21}, "a.bin has 2.0 MiB"),
        ({"huge.txt": "x\n" * (9 * 2**20)}, "huge.txt has 18.0 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_large_changes(flagged, after, reason):
    assert flagged(LargeChange(), after).partition(": ")[2] == reason


MANIFESTS = {
    "requirements/dev.txt": ("\ufeffOld_Pkg==1\r\n", "old-pkg==2 # up\r\n-r base.txt\r\nnew[x]>=1; os_name=='nt'\r\n"),
    "pyproject.toml": ('[project]\ndependencies=["old"]', '[project]\nname="me"\ndependencies=["old>2"]\n[dependency-groups]\nd=["new","me[x]"]'),
    "api/pyproject.toml": ('[tool.poetry.dependencies]\nold="1"', '[tool.poetry.group.d.dependencies]\npython="3"\nold="2"\nnew="1"'),
    "setup.py": ("setup(install_requires=['old'])", "setup(python_requires='>3', extras_require={'x': ['old', 'new']})"),
    "setup.cfg": ("[options]\ninstall_requires=old", "[options]\ninstall_requires=\n  old\n  new>=1"),
    "Pipfile": ('[packages]\nold="*"', '[packages]\nold="*"\n[dev-packages]\nnew="*"'),
    "package.json": ('{"dependencies":{"old":"1"}}', '{"devDependencies":{"old":"2","new":"1","own":"workspace:*"}}'),
    "Cargo.toml": ('[dependencies]\nold="1"', '[dependencies]\nold="2"\nown={path="x"}\n[target.unix.dependencies]\nnew="1"'),
    "Gemfile": ("gem 'old'", "gem 'old', '2'\n  gem \"new\"\n# gem 'no'"),
}  # fmt: skip


def test_a_new_package_is_flagged_and_a_new_version_is_not(flagged):
    for path, (before, after) in MANIFESTS.items():
        assert flagged(NewDependencies(), {path: after}, {path: before}) == f"it adds a dependency on new ({path})"


@pytest.mark.parametrize(
    ("before", "after", "found"),
    [
        ({"go.mod": "require a.io/old v1\n"}, {"go.mod": "require (\n\ta.io/old v2\n\ta.io/new v1\n\ta.io/far v1 // indirect\n)\n"}, "a.io/new (go.mod)"),
        ({"package.json": '{"dependencies":{"a":"1"}}'}, {"package.json": '{"dependencies":{"a":"github:me/a#1"}}'}, "a from github:me/a (package.json)"),
        ({"requirements.txt": "a\n"}, {"requirements.txt": None, "pyproject.toml": '[project]\ndependencies=["a"]'}, ""),
        ({}, {"setup.py": "REQ = ['a']\nsetup(install_requires=REQ, tests_require=open('r.txt').read())"}, "a (setup.py)"),
        ({}, {"pom.xml": "<p xmlns='m'><dependency><!-- x --><artifactId>a</artifactId><groupId>g</groupId></dependency></p>"}, "g:a (pom.xml)"),
        ({}, {"build.gradle": "api 'g:a:1'\n  api group: 'g', name: 'b'\n  api platform('g:c:1')\n"}, "g:a (build.gradle), g:b (build.gradle), g:c (build.gradle)"),
        ({}, {"a.csproj": '<PackageReference Version="1" Include="A" />', "Cargo.toml": "[patch.crates-io]\nb={git='https://h/b'}"}, "b from https://h/b (Cargo.toml), A (a.csproj)"),
        ({}, {"requirements.txt": "-" + "x" * 500_000, "setup.py": "(" * 9000}, ""),
        ({}, {"package.json": "[1", "pyproject.toml": "project = 3", "setup.py": "(", "setup.cfg": "x"}, ""),
        ({}, {"tests/fixtures/package.json": '{"dependencies":{"a":"1"}}'}, ""),
    ],
)  # fmt: skip
def test_what_counts_as_a_new_dependency(flagged, before, after, found):
    assert flagged(NewDependencies(), after, before).partition(" on ")[2] == found


def test_init_protects_the_ci_files_that_it_finds(repo, agent):
    (repo.path / "bucket.toml").unlink()
    repo.write(".github/workflows/ci.yml", "on: push\n")
    repo.write("api/Jenkinsfile", "")
    repo.bucket("init", "--executor=command")
    protected = tomllib.loads(repo.read("bucket.toml"))["protected"]
    assert protected == ["/.github/workflows", "Jenkinsfile*"]

    repo.configure(protected=protected)
    repo.task("a")
    repo.commit()
    agent.on(implement="echo 'on: never' >.github/workflows/new.yml")
    assert repo.loop()["a"]["outcome"] == "pr"


def test_an_exact_copy_under_a_new_version_number_is_a_stray(flagged):
    assert flagged(StrayFiles(), {"a_v2.py": "x\n" * 200}, {"a.py": "x\n" * 200}).endswith("a_v2.py")


def test_a_file_in_files_to_touch_may_move(flagged):
    body = "## Files to touch\n\n- `a.py` (rename)\n"
    assert flagged(FilesToTouch(), {"a.py": None, "b.py": "code\n"}, {"a.py": "code\n"}, body) == ""
