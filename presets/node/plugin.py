"""Commands for a Node project, by its lock file and scripts."""

import json
from pathlib import Path

from bucket_core import hookimpl

INSTALLS = {
    "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
    "yarn.lock": "yarn install --frozen-lockfile",
    "bun.lock": "bun install --frozen-lockfile",
    "bun.lockb": "bun install --frozen-lockfile",
    "package-lock.json": "npm ci",
    "npm-shrinkwrap.json": "npm ci",
}


@hookimpl
def bucket_defaults(root: Path) -> dict[str, list[str]]:
    install = next((line for lock, line in INSTALLS.items() if (root / lock).exists()), "npm install --no-package-lock")
    if install.startswith("yarn") and (root / ".yarnrc.yml").exists():  # Yarn 2 renamed the flag
        install = "yarn install --immutable"
    try:
        scripts = json.loads((root / "package.json").read_bytes()).get("scripts", {})
    except (OSError, ValueError):  # the install command says what is wrong, in its own words
        scripts = {}
    names = [
        name
        for name in ("typecheck", "lint", "test")
        if "no test specified" not in scripts.get(name, "no test specified")
    ]
    inputs = [*INSTALLS, "package.json", "packages/*/package.json", "apps/*/package.json", ".npmrc"]
    verify = [f"CI=true {install.split()[0]} run {name}" for name in names]
    return {"setup": [install], "setup_inputs": inputs} | ({"verify": verify} if verify else {})
