"""Commands for a Node project, by its lock file and scripts."""

import json
from pathlib import Path

from bucket_core import hookimpl, is_ignored

INSTALLS = {
    "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
    "yarn.lock": "yarn install --frozen-lockfile",
    "bun.lock": "bun install --frozen-lockfile",
    "bun.lockb": "bun install --frozen-lockfile",
    "package-lock.json": "npm ci",
    "npm-shrinkwrap.json": "npm ci",
}
UNLOCKED = {
    "pnpm": "pnpm install --no-frozen-lockfile",
    "yarn": "YARN_ENABLE_IMMUTABLE_INSTALLS=false yarn install",
    "bun": "bun install",
    "npm": "npm install --no-package-lock",
}


def _install(root: Path) -> str:
    locks = [lock for lock in INSTALLS if (root / lock).exists()]
    committed = [lock for lock in locks if not is_ignored(root, lock)]
    if not committed:  # an ignored lock file still says which tool it is, but a worktree will not have it
        return UNLOCKED[INSTALLS[locks[0]].split()[0] if locks else "npm"]
    if committed[0] == "yarn.lock" and (root / ".yarnrc.yml").exists():  # Yarn 2 renamed the flag
        return "yarn install --immutable"
    return INSTALLS[committed[0]]


@hookimpl
def bucket_defaults(root: Path) -> dict[str, list[str]]:
    install = _install(root)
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
    tool = next(word for word in install.split() if word in UNLOCKED)
    verify = [f"CI=true {tool} run {name}" for name in names]
    return {"setup": [install], "setup_inputs": inputs} | ({"verify": verify} if verify else {})
