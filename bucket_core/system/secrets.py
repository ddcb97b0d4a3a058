"""Finding secret-looking values, to keep them out of commits, reports and pull requests."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|API_?KEY|(^|_)(KEY|PASS|PAT|DSN)$", re.I)
URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
ASSIGNMENT = re.compile(r"""^[ \t]*(?:export )?["']?([\w.-]+)["']?[ \t]*[=:][ \t]*["']?([^\s"']+)""", re.M)
BARE_TOKEN = re.compile(r"^[\w+/-]{16,}={0,2}$", re.M)
SHORTEST = 8
LARGEST_FILE = 64 * 1024
MASK = "[redacted]"


def _distinctive(value: str) -> bool:
    """A password such as `postgres` is also an ordinary word, and masking it would damage code and replies."""
    return not value.isdigit() and len(value) >= (SHORTEST if re.search(r"\d", value) else 2 * SHORTEST)


class Secrets:
    def __init__(self, environ: Mapping[str, str], files: Iterable[Path]) -> None:
        pairs = list(environ.items())
        for file in files:
            if file.is_file() and file.stat().st_size <= LARGEST_FILE:
                text = file.read_text(encoding="utf-8-sig", errors="replace")
                pairs += ASSIGNMENT.findall(text) + [("SECRET", token) for token in BARE_TOKEN.findall(text)]
        found = {value for name, value in pairs if SECRET_NAME.search(name) and not value.startswith(("/", "~"))}
        found.update(password for _, value in pairs for password in URL_PASSWORD.findall(value))
        # Longest first, so that a value that holds another is masked whole.
        self.values = sorted((v for v in found if _distinctive(v)), key=len, reverse=True)

    def redact(self, text: str, only: Iterable[str] | None = None) -> str:
        for value in self.values if only is None else only:
            text = text.replace(value, MASK)
        return text
