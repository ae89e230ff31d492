"""The listening socket, and the server's life from start to signal."""

from __future__ import annotations

import errno
import signal
import socket
from dataclasses import replace
from types import FrameType

import uvicorn
from starlette.types import ASGIApp

from sgate.model.errors import InputError
from sgate.model.site import ServerSettings
from sgate.site.shapes import parse_listen

_SHUTDOWN_TIMEOUT_S = 3


class WebServer:
    """The HTTP server: a listening socket that uvicorn serves.

    It takes the port when it is made, so that a second server fails before its bot does anything.
    """

    def __init__(self, settings: ServerSettings) -> None:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        try:
            self._socket = socket.create_server((settings.host, settings.port), family=family, backlog=1024)
        except (OSError, UnicodeError, TypeError) as error:
            in_use = isinstance(error, OSError) and error.errno == errno.EADDRINUSE
            why = "the port is in use" if in_use else str(error).partition(" (while")[0]
            raise InputError(
                f"Cannot listen on {settings.address}: {why}. "
                "Choose another address with --listen, or `server.listen` in the site file."
            ) from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port: int = self._socket.getsockname()[1]
        self.url = f"http://{replace(settings, port=self.port).address}"
        self._stopping = False
        self._server: uvicorn.Server | None = None

    def serve(self, app: ASGIApp) -> None:
        """Serve the application until SIGTERM or SIGINT."""
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,  # a proxy is trusted for its own address, never for one that a header claims
            server_header=False,
            timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_S,
        )
        self._server = uvicorn.Server(config)
        if not self._stopping:
            self._server.run([self._socket])

    def __enter__(self) -> WebServer:
        # uvicorn raises the signal again once it has stopped, which must not cut the bot's own ending short.
        self._handlers = {each: signal.signal(each, self._stop) for each in (signal.SIGTERM, signal.SIGINT)}
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def _stop(self, number: int, _: FrameType | None) -> None:
        self._stopping = True
        if self._server:  # uvicorn has not installed its own handlers yet
            self._server.should_exit = True
        signal.signal(number, signal.SIG_DFL)  # a second one ends the process at once


def with_address(settings: ServerSettings, address: str) -> ServerSettings:
    """The settings with the host and port of --listen."""
    if not (parsed := parse_listen(address)):
        raise InputError(f"--listen takes HOST:PORT, such as 127.0.0.1:8080, not {address!r}.")
    return replace(settings, host=parsed[0], port=parsed[1])
