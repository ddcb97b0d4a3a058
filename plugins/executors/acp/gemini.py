"""Gemini CLI reads a project's settings only in a folder that the user trusts."""

from __future__ import annotations

import os
from pathlib import Path

from ..common import read_json

TRUST = "GEMINI_CLI_TRUST_WORKSPACE"


def trust_of(checkout: Path) -> dict[str, str]:
    """The variable that gives a worktree the trust that the checkout has. The longest rule that covers it decides."""
    home = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home())
    rules = read_json(Path(os.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or home / ".gemini/trustedFolders.json"))
    for path in sorted(rules, key=len, reverse=True) if TRUST not in os.environ else ():
        folder = Path(path).parent if rules[path] == "TRUST_PARENT" else Path(path)
        if checkout.resolve().is_relative_to(folder.resolve()):
            return {TRUST: "true" if rules[path] in ("TRUST_FOLDER", "TRUST_PARENT") else "false"}
    return {}
