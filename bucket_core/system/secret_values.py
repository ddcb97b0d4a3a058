"""Which values in the environment and in a settings file of any format are secrets."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

SHORTEST = 8
LONG = 16
LONGEST = 16_384

NAME = r"""(?<![\w.-])([\w.-]++)["'\]]*+[ \t]*+"""
QUOTED = r""""(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'"""
PAIR = re.compile(rf"""{NAME}(?::[ \t]*+\w++[ \t]++=|=>|[=:])[ \t]*+(?:[|>][+-]?\n[ \t]*+)?({QUOTED}|[^\s"']++)""")
"""As in dotenv, INI, YAML, TOML, JSON and source code."""
LIST = re.compile(rf"{NAME}[=:]\s*+\[([^\[\]{{}}]*+)\]")
OTHER_PAIRS = (
    re.compile(r"""(?<![\w.-])([\w.-]++)=(?=([^\s"';&=]++={0,2}))"""),  # inside a connection string or a URL
    re.compile(r"""\(\s*+["'](\w++)["'],\s*+["']([^"'\n]++)"""),  # define("name", "value")
    re.compile(r"<([\w.-]++)>\s*+([^<\n]++)<"),
    re.compile(r"""\b(?:key|name)\W{1,5}([\w.-]++)\W{1,40}value["']?[ \t]*[=:][ \t]*["']?([^\s"']+)"""),
    re.compile(r"""\b(password|requirepass|Bearer|Basic)[ \t]++([^\s"']++)"""),
)
URL_PASSWORD = re.compile(r"://[^/\s:@]*+:([^/\s@]++)@")
PGPASS = re.compile(r"^[^:\s]++:(?:\d++|\*):[^:\s]++:[^:\s]++:(\S++)$", re.M)
PUBLIC_BLOCK = re.compile(r"-----BEGIN (?:CERTIFICATE|PUBLIC KEY)-----[^-]*+")
PRIVATE_BLOCK = re.compile(r"PRIVATE KEY(?: BLOCK)?-----(?:\s*+[\w-]++: [^\n]*+)*+([^-]*+)")
WORD = re.compile(r"[\w+/-]{16,}+={0,2}")

PLACEHOLDER = re.compile(r"(?i:your[-_ ]|change[-_ ]?me|placeholder)|^(<|\$[{(A-Z]|%|\{|[/~.][\w./ -]*$|\w+://)")
IDENTIFIER = re.compile(r"[a-z][a-z0-9]{0,11}(?:[_.:/-][a-z0-9]{1,12})+", re.I)
PASSWORD_SHAPE = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)(?=.*[!#$&*])[\w!#$%&*@.+-]{8,64}")

CHOSEN = {"password", "passwd", "pass", "pwd", "pw", "passphrase", "secret", "requirepass"}
"""People choose these, so they may be short and read like words."""
ISSUED = {"token", "apikey", "credential", "pat", "auth", "authorization", "bearer", "basic", "salt", "dsn", "key"}
KEY_OF = {"api", "secret", "access", "private", "master", "signing", "encryption", "license", "auth"}
"""What makes a `key` more than an index, as a `CACHE_KEY` is."""
STAGES = {"prod", "production", "staging", "dev", "development", "test", "local", "live", "old", "new", "admin"}
PUBLISHED = {"public", "publishable"}
NAMES_A_THING = {"id", "uuid", "sha", "hash", "commit", "version", "integrity", "checksum", "digest", "fingerprint"}
NAMES_A_THING |= {"price", "product", "plan", "address", "arn", "tenant", "project", "account", "bucket", "model"}


class Found(NamedTuple):
    name: str
    value: str
    is_named: bool
    """Its name says that it is a secret. Otherwise only its looks do."""


def looks_random(value: str) -> bool:
    """Whether it has a long run that keeps changing between digits, small letters and capitals."""
    for run in re.findall(r"[A-Za-z0-9]{12,}", value):
        changes = len(re.findall(r"\d(?=\D)|\D(?=\d)|[a-z](?=[A-Z][A-Z])|[A-Z][a-z]?(?=[A-Z][a-z])", run))
        if changes >= max(4, len(run) // 6):
            return True
    return False


def _words(name: str) -> list[str]:
    """In the singular, and without an ending such as `_PROD`."""
    words = [re.sub(r"(?<!s)s$", "", word.lower()) for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    while words and words[-1] in STAGES:
        words.pop()
    return [re.sub(r"\w+(?=(password|secret|token)$)", "", word) for word in words] or [""]


def _judge(name: str, value: str) -> Found | None:
    """A password such as `postgres` is also an ordinary word, so a value must stand out to count."""
    if not SHORTEST <= len(value) <= LONGEST or value.isdigit() or _is_a_path(value):
        return None
    words = _words(name)
    is_named = not (CHOSEN | ISSUED).isdisjoint(words)
    if PUBLISHED.intersection(words) and CHOSEN.isdisjoint(words):
        return None
    if looks_random(value) or (PASSWORD_SHAPE.fullmatch(value) and not PLACEHOLDER.search(value)):
        counts = is_named or (NAMES_A_THING.isdisjoint(words) and "://" not in value)
    else:
        counts = is_named and not PLACEHOLDER.search(value) and _fits_its_name(words, value)
    return Found(name, value, is_named) if counts else None


def _is_a_path(value: str) -> bool:
    return value.startswith("~/") or (value.startswith("/") and os.path.isdir("/".join(value.split("/")[:2])))


def _fits_its_name(words: list[str], value: str) -> bool:
    if len(value) < LONG and not re.search(r"[\d!#$%&*@?]", value):
        return False
    if words[-1] in CHOSEN:
        return True
    if words[-1] == "key" and KEY_OF.isdisjoint(words):
        return not IDENTIFIER.fullmatch(value) and bool(re.search(r"\d", value))
    return words[-1] in ISSUED and (len(value) >= LONG or not IDENTIFIER.fullmatch(value))


def in_variable(name: str, value: str) -> list[Found]:
    """The environment is full of ids and paths, so there the name must say that it is one."""
    pairs = [(name, value), *_url_passwords(value)]
    return [found for pair in pairs if (found := _judge(*pair)) and found.is_named]


def in_file(name: str, text: str) -> Iterator[Found]:
    text = text.replace("\0", "").replace("\r\n", "\n")  # without the zeros, UTF-16 reads as any other text
    lines = PUBLIC_BLOCK.sub("", text.replace("\\n", "\n"))
    yield from filter(None, (_judge(*pair) for pair in dict.fromkeys(_pairs(name, text, lines))))
    for block in PRIVATE_BLOCK.findall(lines):
        yield from (Found("a private key", line, True) for line in WORD.findall(block) if looks_random(line))


def _pairs(file_name: str, text: str, lines: str) -> Iterator[tuple[str, str]]:
    if len(text.split()) == 1 and "=" not in text.strip().rstrip("="):
        yield file_name.lstrip(".").partition(".")[0], text.strip()
    for name, value in PAIR.findall(text):
        if "-----BEGIN" not in value:
            yield from ((name, spelling) for spelling in _spellings(value))
    for name, items in LIST.findall(text):
        yield from ((name, spelling) for item in re.findall(QUOTED, items) for spelling in _spellings(item))
    for pattern in OTHER_PAIRS:
        yield from ((name, value.strip()) for name, value in pattern.findall(lines))
    yield from _url_passwords(text)
    yield from (("password", found) for found in PGPASS.findall(text))
    yield from (("", line) for raw in lines.split("\n") if WORD.fullmatch(line := raw.strip(" \t-\"',")))
    yield from (("", part) for url in re.findall(r"://(\S++)", lines) for part in re.findall(r"[\w-]{20,}+", url))


def _url_passwords(text: str) -> list[tuple[str, str]]:
    return [("password", spelling) for found in URL_PASSWORD.findall(text) for spelling in (found, unquote(found))]


def _spellings(value: str) -> list[str]:
    """As it is written, and as a program reads it."""
    if value[0] not in "\"'":
        return [re.split(r"[;,}]$|[;&]\w++=", value, maxsplit=1)[0]]
    unescaped = re.sub(r"\\u([0-9a-fA-F]{4})", lambda code: chr(int(code[1], 16)), value[1:-1])
    return [value[1:-1], re.sub(r"\\(\W)", r"\1", unescaped)]
