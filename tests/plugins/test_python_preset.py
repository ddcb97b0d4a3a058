import subprocess
import sys

import pytest

from bucket_core.project.detect import detect_commands
from tests.support.helpers import outcomes


@pytest.mark.parametrize("preset", ["python", None])
@pytest.mark.slow
def test_verify_tests_the_worktree_and_the_users_editable_venv_is_untouched(repo, agent, monkeypatch, preset):
    venv = repo.path.parent / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    site = next(venv.glob("lib/*/site-packages"))
    (site / "__editable__.app-1.pth").write_text(f"{repo.path}/src\n")
    (site / "a-hook.pth").write_text("import dependency\n")
    (site / "dependency.py").write_text("")
    repo.write("../venv/bin/check", f"#!{venv}/bin/python\nimport app, dependency\nassert app.OK\n", executable=True)
    install = "import sysconfig; open(sysconfig.get_path('purelib') + '/installed.py', 'w')"
    repo.write("../venv/bin/pip", f"#!{venv}/bin/python\n{install}\n", executable=True)
    monkeypatch.setenv("VIRTUAL_ENV", str(venv)), monkeypatch.setenv("PATH", str(venv / "bin"), prepend=":")
    repo.write("src/app.py", "OK = True\n")
    repo.configure(preset=preset, setup=["pip install -e ."], verify=["check"], max_attempts=1)
    for name, edit in {
        "breaks": "echo OK = 0 >src/app.py",
        "deletes": "rm src/app.py",
        "fine": "echo >>src/app.py",
    }.items():
        repo.task(name), agent.on(name, implement=edit)
    repo.commit()
    before = sorted(venv.rglob("*"))
    assert outcomes(repo.loop(code=1)) == {"breaks": "blocked", "deletes": "blocked", "fine": "merged"}
    assert sorted(venv.rglob("*")) == before and "Error processing" not in repo.bucket("logs", "fine").stdout


@pytest.mark.parametrize(
    ("files", "setup", "verify"),
    [
        ("package.json pnpm-lock.yaml", ["pnpm install --frozen-lockfile"], ["CI=true pnpm run test"]),
        ("package.json yarn.lock .yarnrc.yml", ["yarn install --immutable"], ["CI=true yarn run test"]),
        ("package.json bun.lock", ["bun install --frozen-lockfile"], ["CI=true bun run test"]),
        ("package.json package-lock.json go.mod", ["npm ci"], ["CI=true npm run test", "go test ./..."]),
        ("pyproject.toml uv.lock", ["uv sync --locked --inexact"], ["uv run --no-sync pytest -q"]),
        ("tests/unit/test_a.py", [], ["python3 -m pytest -q"]),
        ("Cargo.toml", [], ["cargo test"]),
        ("pyproject.toml", [], []),
    ],
)
def test_commands_follow_the_lock_file(tmp_path, files, setup, verify):
    for name in files.split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text('{"scripts": {"test": "node --test"}}')
    assert detect_commands(tmp_path) == {"setup": setup, "verify": verify}
