"""Runs the phases of attempts on a Dask cluster whose workers share no files with this machine."""

from __future__ import annotations

from collections.abc import Callable
from importlib.util import find_spec
from ipaddress import ip_address
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from bucket_core import Config, Duration, Finding, Table, hookimpl

if TYPE_CHECKING:
    from bucket_core import Event, Workers


class Settings(Table):
    address: str | None = None
    ca_file: str | None = None
    cert: str | None = None
    key: str | None = None
    local_workers: int = Field(2, ge=1)
    send_copy: bool = False
    wait: Duration = 300

    @field_validator("address")
    @classmethod
    def _encrypted_or_loopback(cls, address: str | None) -> str | None:
        parts = urlsplit(address if not address or "://" in address else f"tcp://{address}")
        if address and parts.scheme not in ("tls", "wss") and not _loopback(str(parts.hostname)):
            raise ValueError(f"`{address}` is neither tls:// nor loopback. Dask runs whatever it is sent, so use TLS.")
        return address


def _loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


@hookimpl
def bucket_config_tables() -> dict[str, type[Table]]:
    return {"dask": Settings}


@hookimpl
def bucket_check(config: Config) -> list[Finding]:
    present = bool(find_spec("distributed"))
    findings = [
        Finding(present, f"Dask is {'installed' if present else 'missing'}", "install Bucket with its [dask] extra")
    ]
    if config.copy_files and not config.table(Settings).send_copy:
        findings.append(
            Finding(True, "`copy` files are not sent to workers without dask.send_copy = true", announce=True)
        )
    return findings


@hookimpl
def bucket_workers(config: Config, emit: Callable[[Event], None]) -> Workers:
    from .conductor import Cluster

    return Cluster(config, config.table(Settings), emit)
