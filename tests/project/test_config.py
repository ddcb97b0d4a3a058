import pytest

from bucket_core import BucketError, open_project


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("max_atempts = 2", "Did you mean `max_attempts`?"),
        ("[markdown]\ndri = 'x'", "Did you mean `dir`?"),
        ("[markdown]\njobs = 2", "Move it above"),
        ("[markdwon]", "Did you mean `markdown`?"),
        ("jobs = 0", "`jobs`"),
        ("jobs = true", "`jobs`"),
        ("timeout = 'soon'", "not a duration"),
        ("copy = '../.env'", "inside the repository"),
        ("preset = 'pyhton'", "Did you mean `python`?"),
        ("executor = 'cloude'", "Did you mean `claude`?"),
        ("executor = 'command'", "`command.run` is required"),
        ("root = '/'", "unknown key `root`"),
        ("\njobs = ", "line 2"),
    ],
)
def test_a_bad_setting_is_named(repo, text, message):
    repo.write("bucket.toml", text + "\n")
    with pytest.raises(BucketError) as error:
        repo.project()
    assert message in str(error.value) and ("bucket.toml" in str(error.value) or "preset" in text)


def test_a_file_as_people_save_it(repo):
    repo.write(
        "bucket.toml", '\ufeffverify = "pytest --junitxml out.xml"\r\ntimeout = "1h 30 min"\r\ndeliver = "PR"\r\n'
    )
    config = repo.project().config
    assert ([check.junit for check in config.verify], config.timeout, config.deliver) == (["out.xml"], 5400, "pr")


def test_a_replaced_setting_takes_those_that_describe_it_along(repo):
    repo.configure(preset="node", model="opus")
    assert repo.project().config.setup_inputs
    repo.configure(setup=["npm ci", "npm run build"])
    config = open_project(repo.path, executor="codex").config
    assert (config.setup_inputs, config.model) == ([], None)
