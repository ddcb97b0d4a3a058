"""The user's secrets: which values those are, and finding them again in text and in commits."""

from __future__ import annotations

import base64
import os
import re
import threading
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path

MASK = "[redacted]"
SHORTEST = 8
LONG = 16
LONGEST = 16_384
LARGEST_FILE = 2**20
MOST_FILES = 2000
DEPENDENCIES = {".git", "node_modules", "site-packages", "vendor", "__pycache__"}
"""Other people's code, whose `token` and `key` are nobody's secret."""

PAIR = re.compile(r"""(?<![\w.-])([\w.-]++)["'\]]*+[ \t]*+(?:=>|[=:])[ \t]*+("[^"\n]*+"|'[^'\n]*+'|[^\s"']++)""")
"""As in dotenv, INI, YAML, TOML, JSON and source code."""
INNER_PAIR = re.compile(r"""(?<![\w.-])([\w.-]++)=(?=([^\s"';&=]++={0,2}))""")
"""As in a connection string or a URL."""
ARGUMENTS = re.compile(r"""\(\s*+["'](\w++)["'],\s*+["']([^"'\n]++)""")
XML_PAIR = re.compile(r"<([\w.-]++)>\s*+([^<\n]++)<")
NAME_AND_VALUE = re.compile(r"""\b(?:key|name)\W{1,5}([\w.-]++)\W{1,40}value["']?[ \t]*[=:][ \t]*["']?([^\s"']+)""")
SPACED_PAIR = re.compile(r"""\b(password|requirepass|Bearer|Basic)[ \t]++([^\s"']++)""")
OTHER_PAIRS = (INNER_PAIR, ARGUMENTS, XML_PAIR, NAME_AND_VALUE, SPACED_PAIR)
URL_PASSWORD = re.compile(r"://[^/\s:@]*+:([^/\s@]++)@")
PGPASS = re.compile(r"^[^:\s]++:(?:\d++|\*):[^:\s]++:[^:\s]++:(\S++)$", re.M)
PUBLIC_BLOCK = re.compile(r"-----BEGIN (?:CERTIFICATE|PUBLIC KEY)-----[^-]*+")
PRIVATE_BLOCK = re.compile(r"PRIVATE KEY(?: BLOCK)?-----(?:\s*+[\w-]++: [^\n]*+)*+([^-]*+)")
WORD = re.compile(r"[\w+/-]{16,}+={0,2}")
PLACEHOLDER = re.compile(r"your[-_ ]|change[-_ ]?me|placeholder|^[<$%{]|^[/~.][\w./ -]*$|^\w+://", re.I)
IDENTIFIER = re.compile(r"[a-z][a-z0-9]{0,11}(?:[_.:/-][a-z0-9]{1,12})+", re.I)

CHOSEN = ("password", "passwd", "pass", "pwd", "passphrase", "secret", "requirepass")
"""People choose these, so they may be short and read like words."""
ISSUED = ("token", "apikey", "credential", "credentials", "pat", "auth", "authorization", "bearer", "basic", "salt")
KEY_OF = {"api", "secret", "access", "private", "master", "signing", "encryption", "license", "auth"}
PUBLIC = {"id", "ids", "sha", "hash", "commit", "version", "public", "publishable", "integrity", "checksum", "digest"}


def looks_random(value: str) -> bool:
    """Whether it has a long run that keeps changing between digits, small letters and capitals."""
    for run in re.findall(r"[A-Za-z0-9]{12,}", value):
        changes = len(re.findall(r"\d(?=\D)|\D(?=\d)|[a-z](?=[A-Z][A-Z])|[A-Z][a-z]?(?=[A-Z][a-z])", run))
        if changes >= max(4, len(run) // 6):
            return True
    return False


def is_secret(name: str, value: str, in_file: bool) -> bool:
    """A password such as `postgres` is also an ordinary word, so a value must stand out to count."""
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)] or [""]
    if not SHORTEST <= len(value) <= LONGEST or value.isdigit():
        return False
    named = bool({*words} & {*CHOSEN, *ISSUED, "key", "dsn"}) or words[-1].endswith(("password", "token", "secret"))
    if looks_random(value) and not value.startswith("~") and not os.path.isdir(os.path.dirname(value).rstrip("/")):
        return named or (in_file and not {*words} & PUBLIC and "://" not in value)
    if PLACEHOLDER.search(value) or not named or (len(value) < LONG and not re.search(r"[\d!#$%&*@?]", value)):
        return False
    if words[-1] in CHOSEN or words[-1].endswith(("password", "secret")):
        return True
    if words[-1] == "key" and not {*words} & KEY_OF:
        return not IDENTIFIER.fullmatch(value) and bool(re.search(r"\d", value))
    issued = words[-1] in (*ISSUED, "key") or words[-1].endswith("token")
    return issued and (len(value) >= LONG or not IDENTIFIER.fullmatch(value))


def _in_text(name: str, text: str) -> Iterator[str]:
    text = PUBLIC_BLOCK.sub("", text.replace("\\n", "\n").replace("\r\n", "\n"))
    pairs = [(name, text.strip())] if len(text.split()) == 1 and "=" not in text.strip().rstrip("=") else []
    pairs += [(key, _bare(value)) for key, value in PAIR.findall(text)]
    pairs += [(key, value.strip()) for pattern in OTHER_PAIRS for key, value in pattern.findall(text)]
    pairs += [("password", found) for pattern in (URL_PASSWORD, PGPASS) for found in pattern.findall(text)]
    pairs += [("", line.strip(" \t-\"',")) for line in text.split("\n") if WORD.fullmatch(line.strip(" \t-\"',"))]
    pairs += [("", part) for url in re.findall(r"://(\S++)", text) for part in re.findall(r"[\w-]{20,}+", url)]
    yield from (value for key, value in pairs if is_secret(key, value, in_file=True))
    for block in PRIVATE_BLOCK.findall(text):
        yield from filter(looks_random, WORD.findall(block))


def _bare(value: str) -> str:
    return value[1:-1] if value[0] in "\"'" else re.split(r"[;,}]$|[;&]\w++=", value, maxsplit=1)[0]


def _files_under(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for folder, subfolders, names in os.walk(path) if path.name not in DEPENDENCIES else ():
        subfolders[:] = sorted(set(subfolders) - DEPENDENCIES)
        yield from (file for name in sorted(names) if (file := Path(folder, name)).is_file())


class Secrets:
    """It forgets nothing, since a value that has been rotated may still be valid."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self.needles: dict[bytes, str] = {}
        """What to look for, each with the variable or the file that it comes from."""
        self._values: list[str] = []
        self._read: dict[Path, tuple[int, int]] = {}
        self._lock = threading.Lock()
        for name, value in environ.items():
            pairs = [(name, value), *(("password", found) for found in URL_PASSWORD.findall(value))]
            self._add(f"${name}", [value for key, value in pairs if is_secret(key, value, in_file=False)])

    def learn(self, root: Path, names: Iterable[str]) -> None:
        """Read these files and folders, as far as they have changed since the last time."""
        with self._lock:
            for file in (file for name in names for file in islice(_files_under(root / name), MOST_FILES)):
                status = file.stat()
                if self._read.get(file) != (status.st_ctime_ns, status.st_size) and status.st_size <= LARGEST_FILE:
                    self._learn_file(str(file.relative_to(root)), file.read_bytes())
                self._read[file] = (status.st_ctime_ns, status.st_size)

    def _learn_file(self, name: str, data: bytes) -> None:
        self._add(name, list(_in_text(Path(name).name, data.decode("utf-8-sig", errors="replace"))))
        sample = data[len(data) // 2 :][:64] if len(data) > 128 else data
        if re.search(rb"[\x00-\x08]", data) and len(set(sample)) >= LONG:  # a key store, say: only a copy has this
            self.needles = self.needles | {sample: name}

    def _add(self, origin: str, values: list[str]) -> None:
        if not values:
            return
        lines = [max(os.fsencode(value).split(b"\n"), key=len) for value in values]
        encoded = [base64.b64encode(line[: len(line) // 3 * 3]) for line in lines if len(line) >= 12]
        self.needles = dict.fromkeys([*lines, *encoded], origin) | self.needles
        # Longest first, so that a value that holds another is masked whole.
        self._values = sorted({*self._values, *values, *map(os.fsdecode, [*lines, *encoded])}, key=len, reverse=True)

    def redact(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, MASK)
        return text


class Search:
    """Looks for needles in data that arrives piece by piece."""

    def __init__(self, needles: Iterable[bytes]) -> None:
        self.needles, self.found = list(needles), set[bytes]()
        self._overlap = max(map(len, self.needles), default=1)
        self._end = b""

    def feed(self, piece: bytes) -> None:
        data = self._end + piece
        self.found.update(needle for needle in self.needles if needle in data)
        self._end = data[-self._overlap :]
