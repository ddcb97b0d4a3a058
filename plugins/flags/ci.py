"""Where CI services look for their configuration."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from bucket_core import Git, matches

GLOBS = (
    *("/.github/workflows", "/.github/actions", "/.gitea/workflows", "/.forgejo/workflows"),
    *("*.gitlab-ci.yml", "/.gitlab/ci", "/.circleci", "/.travis.yml", "Jenkinsfile*", "/.buildkite"),
    *("azure-pipelines*.y*ml", "/.azure-pipelines", "/bitbucket-pipelines.yml", "/.drone.y*ml", "/.woodpecker*"),
    *("/appveyor.yml", "/.appveyor.yml", "/.cirrus.yml", "/.semaphore", "/.teamcity", "/.builds", "/.build.yml"),
    *("/cloudbuild.y*ml", "/buildspec.y*ml", "/codemagic.yaml", "/.ci", "/ci/*.sh", "/ci/*.y*ml"),
)


def ci_files(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if matches(path, GLOBS)]


def ci_globs_in(root: Path) -> list[str]:
    """Those that match a file which is committed, or is about to be."""
    paths = ci_files(Git(root)("ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0"))
    return [glob for glob in GLOBS if any(matches(path, [glob]) for path in paths)]
