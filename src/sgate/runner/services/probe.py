"""The node task that checks, on a service's node, whether its port or URL answers. Exits with 0 if so."""

from __future__ import annotations

import contextlib
import sys
from pathlib import Path

from sgate.protocol.work import Ready
from sgate.runner import node_task

_LISTENING = "0A"
_HTTP_TIMEOUT_S = 5


def probe() -> int:
    ready = node_task.request(Ready)
    error = _port_error(int(ready.port)) if ready.port else _http_error(ready.http or "")
    if error:
        sys.stdout.write(error)
    return 1 if error else 0


def _port_error(port: int) -> str | None:
    """An error unless something listens on the port.

    It reads /proc and does not connect: a server such as ucx_perftest would take that for its one client.
    """
    for table in ("tcp", "tcp6"):
        with contextlib.suppress(FileNotFoundError):
            rows = (line.split() for line in Path("/proc/net", table).read_text().splitlines())
            if any(row[1].endswith(f":{port:04X}") and row[3] == _LISTENING for row in rows):
                return None
    return f"nothing listens on port {port}"


def _http_error(url: str) -> str | None:
    from http.client import HTTPException
    from urllib.request import ProxyHandler, build_opener

    try:
        build_opener(ProxyHandler({})).open(url, timeout=_HTTP_TIMEOUT_S).close()
    except (OSError, HTTPException, ValueError) as error:
        return f"{url}: {error}"
    return None
