"""No copied file and no secret reaches a ref, and correct code is left as it is."""

import base64
import json
import subprocess
import sys
from hashlib import sha256

import pytest

from bucket_core.system.secrets import Search, Secrets
from tests.support.helpers import COMMIT, WRITE, files_on, hook, in_history, outcomes, require

SECRET = "sk-live-7c1e90b3a2d54f68e0b1"
CHOSEN = "hunter2hunter2"
KEY_LINE = "MIIEvQIBADANBgkq9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7x3Jm0aZ5Lk2QpVn8"
PRIVATE_KEY = f"-----BEGIN PRIVATE KEY-----\n{KEY_LINE}\n-----END PRIVATE KEY-----\n"


def secrets_in(folder, name, text):
    (folder / name).write_text(text)
    secrets = Secrets({})
    secrets.learn(folder, [name])
    return secrets


@pytest.mark.parametrize(
    ("name", "text", "secret"),
    [
        (".env", f"\ufeffexport API_TOKEN={SECRET}\r\n", SECRET),
        (".env", f"DB_PASSWORD='{CHOSEN}' # local\n", CHOSEN),
        (".env", 'ADMIN_PASSWORD="correct horse battery staple"\n', "correct horse battery staple"),
        (".env", f"DATABASE_URL=postgres://app:{CHOSEN}@db/app\n", CHOSEN),
        (".env", f"SERVICE={SECRET}\n", SECRET),
        (".env", f"CONN=Server=db;Password={CHOSEN};Pooling=true\n", CHOSEN),
        (".env", "HOOK=https://hooks.example.invalid/T01/x9Fk2LmQ7pZr4TbW8sNc3VdY\n", "x9Fk2LmQ7pZr4TbW8sNc3VdY"),
        (".npmrc", f"//registry.example.invalid/:_authToken={SECRET}\n", SECRET),
        ("account.json", json.dumps({"type": "service_account", "private_key": PRIVATE_KEY}), KEY_LINE),
        ("app.json", json.dumps({"db": {"user": "app", "password": CHOSEN}}), CHOSEN),
        ("app.yml", f"db:\n  password: {CHOSEN}\n", CHOSEN),
        ("app.yml", f"- name: DB_PASSWORD\n  value: {CHOSEN}\n", CHOSEN),
        ("app.toml", f'[db]\nclientSecret = "{CHOSEN}"\n', CHOSEN),
        ("settings.xml", f"<server><password>{CHOSEN}</password></server>", CHOSEN),
        ("web.config", f'<add key="ApiKey" value="{CHOSEN}"/>', CHOSEN),
        ("config.php", f"define('DB_PASSWORD', '{CHOSEN}');", CHOSEN),
        (".netrc", f"machine example.invalid login me password {CHOSEN}\n", CHOSEN),
        (".pgpass", f"db:5432:app:me:{CHOSEN}\n", CHOSEN),
        ("db_password", f"{CHOSEN}\n", CHOSEN),
        ("keys.json", json.dumps({"apiKeys": ["other", SECRET]}), SECRET),
        (".env", "DB_PASSWORD='$ecret2025!x'\n", "$ecret2025!x"),
        (".env", f"DB_PASSWORD_PROD={CHOSEN}\n", CHOSEN),
        (".env", "\0".join(f"DB_PW={CHOSEN}\r\n"), CHOSEN),
        (".env", "URL=mysql://app:p%40ssw0rd%21xy@db\n", "p@ssw0rd!xy"),
        ("local.py", f'SECRET_KEY: str = "{CHOSEN}"\n', CHOSEN),
        ("app.yml", f"secret: >-\n  {CHOSEN}\n", CHOSEN),
        ("app.yml", "passwords:\n  ops: Winter2025!x\n", "Winter2025!x"),
        ("app.json", '{"password": "pass\\/word\\u00211"}', "pass/word!1"),
        ("db_password.txt", f"{CHOSEN}\n", CHOSEN),
        ("id_rsa", PRIVATE_KEY, KEY_LINE),
    ],
)
def test_a_secret_is_found_in_any_usual_format(tmp_path, name, text, secret):
    assert secrets_in(tmp_path, name, text).redact(f"<{secret}>") == "<[redacted]>"


@pytest.mark.parametrize(
    "line",
    [
        "TOKEN_ENCODING=cl100k_base",
        "TIKTOKEN=cl100k_base",
        "TOKENIZER=o200k_harmony",
        "DB_PASSWORD=postgres",
        "MAX_TOKENS=100000000",
        "CACHE_KEY=user_profile_cache_v2",
        "TOKEN_URL=https://example.invalid/oauth2/token",
        "MODEL=claude-sonnet-4-5-20250929",
        "EMBEDDINGS=sentence-transformers/all-MiniLM-L6-v2",
        "PASSWORD_HASHER=Argon2PasswordHasher",
        "API_KEY=your-api-key-goes-here",
        "SECRET_KEY=/run/secrets/session_key",
        "CLIENT_ID=3f2a9c1e7b5d4a6f8e0c2b4d",
        "STRIPE_PRICE_PRO=price_1MoBy5LkdIwHu7ixZhnattbh",
        "NEXT_PUBLIC_MAPS_KEY=Aq8xT3kLm9Pw2Vt7Rb4Ng",
        "PWD=/usr/jo@corp/work/app2",
        "TOKEN_HEADER=X-Api-Token-V2",
    ],
)
def test_an_ordinary_value_is_no_secret(tmp_path, line):
    name, _, value = line.partition("=")
    assert secrets_in(tmp_path, ".env", line).redact(value) == value
    assert Secrets({name: value}).redact(value) == value


@pytest.mark.parametrize(
    "unit",
    [
        "a",
        "a=",
        "a:",
        "0.25,",
        "a=[",
        "a: b ",
        "<a>",
        "://a:",
        "key ",
        '"',
        "1a",
        "PRIVATE KEY-----",
        "-",
        'a="',
        "://",
    ],
)
def test_a_file_of_one_long_line_is_read_in_good_time(tmp_path, unit):
    assert (
        secrets_in(tmp_path, "data", f"{unit * (400_000 // len(unit) - 99)}\nTOKEN={SECRET}").redact(SECRET) != SECRET
    )


@pytest.mark.parametrize("before", range(50, 53))
def test_a_secret_is_masked_in_base64_wherever_it_starts(tmp_path, before):
    encoded = base64.encodebytes(f"{'x' * before}{SECRET} and more".encode()).decode()
    assert secrets_in(tmp_path, ".env", f"TOKEN={SECRET}").redact(f"It is: {encoded}") == "It is: [redacted]\n"


def test_a_file_full_of_random_values_is_data_but_for_its_secrets(tmp_path):
    rows = [{"etag": sha256(bytes([number])).hexdigest()} for number in range(250)]
    secrets = secrets_in(tmp_path, "rows.json", json.dumps([*rows, {"token": SECRET}]))
    assert secrets.redact(f"{rows[0]['etag']} {SECRET}") == f"{rows[0]['etag']} [redacted]"


def test_a_secret_is_found_across_two_pieces():
    search = Search([b"secret"])
    for piece in (b"a se", b"c", b"ret"):
        search.feed(piece)
    assert search.found == {b"secret"}


@pytest.fixture
def copied(repo):
    repo.configure(copy=[".env", "secrets"], max_attempts=1)
    repo.write(".gitignore", ".env*\nsecrets/*\n!secrets/README\n")
    repo.write("secrets/README", "Put keys here.")
    repo.write("notes", "old\n")
    repo.commit()
    repo.write(".env", f"DB_PASSWORD={CHOSEN}\nTOKEN_ENCODING=cl100k_base\n")
    repo.write("secrets/deep/app.json", json.dumps({"api_key": SECRET}))
    repo.write("secrets/plain.ini", "mode = local")
    (repo.path / "secrets/store.p12").write_bytes(b"\0STORE" + bytes(range(11, 250)))


@pytest.mark.slow
def test_a_copied_file_or_a_passing_secret_is_left_out_and_the_rest_lands(repo, agent, copied):
    scripts = {
        "unignored": f"echo '!.env*' >>.gitignore; {WRITE}; {COMMIT}",
        "forced": f"{WRITE}; git add -f .env secrets; {COMMIT}",
        "plain": f"{WRITE}; git add -f secrets/plain.ini; {COMMIT}",
        "removed": f"cp secrets/deep/app.json removed.txt; {COMMIT}; {WRITE}; {COMMIT}",
        "message": f'{WRITE}; git add -A; git commit -qm "$(cat .env)"',
        "stashed": f"cat .env >notes; git stash -q; {WRITE}",
        "correct": "echo 'ENCODING = cl100k_base' >correct.txt",
    }
    for name, script in scripts.items():
        repo.task(name)
        agent.on(name, implement=script)

    assert set(outcomes(repo.loop()).values()) == {"merged"}

    assert not in_history(repo, SECRET) and not in_history(repo, CHOSEN) and not in_history(repo, "mode = local")
    assert repo.read("correct.txt") == "ENCODING = cl100k_base\n"
    assert agent.calls(role="fix") == []
    assert "work with a secret in it" in repo.bucket("clean").stdout


def test_a_change_that_holds_a_secret_goes_back_to_its_agent_untouched(repo, agent, copied):
    repo.task("a")
    agent.on(implement=f"{WRITE}; cp secrets/deep/app.json fixture.json; {COMMIT}; echo Built it")
    agent.on(fix='cp fixture.json "$here/seen"; echo {} >fixture.json')

    task = repo.loop()["a"]

    assert (task["files"], task["claimed"], agent.roles()) == (
        ["a.txt", "fixture.json"],
        "Built it",
        ["implement", "fix", "review"],
    )
    assert SECRET in (agent.folder / "seen").read_text()
    assert "fixture.json holds a secret: api_key in secrets/deep/app.json" in agent.calls(role="fix")[0].prompt
    assert not in_history(repo, SECRET)


@pytest.mark.slow
def test_a_secret_that_stays_reaches_no_ref_task_file_or_report_and_the_work_is_kept(repo, agent, copied, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", token := "tok-0123456789abcdef")
    scripts = {
        "variable": 'echo "$SERVICE_TOKEN" >conf; echo precious >work; echo "Used $SERVICE_TOKEN"',
        "binary": f"printf '\\0{SECRET}' >blob",
        "store": "cp secrets/store.p12 test.p12",
        "encoded": f"printf '%45s{SECRET}' | base64 >manifest",
        "name": f"touch {SECRET}",
        "rejected": "cat .env >lint-me",
        "tells": 'echo "BLOCKED: is $(head -1 .env) right?"',
    }
    hook(repo, "pre-commit", "! cat lint-me")
    for name, script in scripts.items():
        repo.task(name)
        agent.on(name, implement=script)

    done = repo.bucket("loop", code=1)

    assert repo.landed() == []
    shown = done.stdout + done.stderr + "".join(repo.read(f"tasks/{name}.md") for name in scripts)
    shown += "".join(log.read_text() for log in repo.path.glob(".git/bucket/logs/*"))
    assert not [leak for leak in (token, SECRET, CHOSEN, "STORE") if leak in shown or in_history(repo, leak)]
    assert repo.bucket("retry", "variable").stderr == ""
    agent.on("variable", implement="rm conf")
    assert repo.loop()["variable"]["files"] == ["work"]


@pytest.mark.slow
def test_a_secret_in_an_lfs_file_is_found(repo, agent, copied):
    require("git-lfs")
    repo.git("lfs", "install")
    repo.git("lfs", "track", "*.bin")
    repo.task("a")
    repo.commit()
    agent.on(implement="cp .env data.bin")

    assert "data.bin holds a secret" in repo.loop(code=1)["a"]["reason"]
    assert not [file for file in repo.path.glob(".git/lfs/objects/*/*/*") if CHOSEN in file.read_text()]


def test_a_value_that_the_repository_holds_already_may_be_used_again(repo, agent, copied):
    repo.write("compose.yml", f"password: {CHOSEN}\n")
    repo.task("a")
    repo.commit()
    agent.on(implement="(cat compose.yml; echo 'stage: test') >compose.test.yml")

    assert repo.loop()["a"]["outcome"] == "merged"


def test_a_secret_that_is_rotated_during_a_run_is_known(repo, agent, copied):
    rotated = "9d8c7b6a5f4e3d2c1b0a9f8e"
    repo.task("a")
    agent.on(implement=f"echo API_KEY={rotated} | tee {repo.path}/.env >a.txt")

    assert outcomes(repo.loop(code=1)) == {"a": "blocked"}
    assert not in_history(repo, rotated)


def test_a_hook_cannot_add_a_copied_file_to_a_commit_of_buckets(repo, agent, copied):
    repo.task("a")
    repo.commit()
    hook(repo, "pre-commit", "git add -f .env")
    agent.on(implement=f"{WRITE}; git add a.txt; git commit -qnm Work")

    repo.loop()

    assert "a.txt" in files_on(repo, "main")
    assert not in_history(repo, CHOSEN)


def peak_memory(argv, cwd):
    """In bytes. A small process starts the command, since on Linux a child inherits the peak of its parent."""
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    peak = int(subprocess.check_output([sys.executable, "-c", script, *argv], cwd=cwd))
    return peak if sys.platform == "darwin" else peak * 1024


@pytest.mark.slow
def test_memory_stays_flat_on_a_large_binary(repo, agent, copied):
    repo.task("a")
    agent.on(implement="head -c 110000000 /dev/zero >big.bin")

    peak = peak_memory([sys.executable, "-P", "-m", "bucket_core", "loop"], repo.path)

    assert (repo.path / "big.bin").stat().st_size == 110_000_000
    assert peak < 100e6, "Bucket and every git that it ran"
    for copy in repo.path.parent.rglob("big.bin"):
        copy.unlink()
