"""Running the built-in server's application under uvicorn."""

import asyncio
import contextlib
import os
import resource
import socket

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

IDLE_SECONDS = 15
_LONGEST_HEAD = 1 << 18  # bytes; one client of LibreTranslate sends its text in the query


class _Connection(H11Protocol):
    """A connection that is closed when it has had no request for one to two times `IDLE_SECONDS`.

    uvicorn itself waits for ever for a request's head, and for the rest of a body that was refused.
    """

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._next_look = self.loop.call_later(IDLE_SECONDS, self._close_if_idle, None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_look.cancel()
        super().connection_lost(exc)

    def _close_if_idle(self, answered_before: object) -> None:
        """Close the connection if its latest request, if any, was answered by the last look."""
        if self.cycle is answered_before:
            self.transport.close()
            return
        answered = self.cycle if self.cycle.response_complete else None
        self._next_look = self.loop.call_later(IDLE_SECONDS, self._close_if_idle, answered)


class _StoppableServer(uvicorn.Server):
    def handle_exit(self, sig: int, frame: object) -> None:
        """Exit at once. There is nothing to save, and uvicorn would wait for every request."""
        os._exit(128 + sig)


def http_server(app: ASGIApp) -> uvicorn.Server:
    """Return a server for `app`. uvicorn's log of requests is off, as it shows the query."""
    config = uvicorn.Config(
        app,
        http=_Connection,
        ws="none",
        lifespan="off",
        log_level="error",
        access_log=False,
        proxy_headers=False,  # or a header's text would be logged as the client's address
        h11_max_incomplete_event_size=_LONGEST_HEAD,
    )
    return _StoppableServer(config)


def run(app: ASGIApp, listener: socket.socket) -> None:
    """Serve `app` until the process is stopped."""
    _allow_many_connections()
    http_server(app).run([listener])


def _allow_many_connections() -> None:
    """Raise the limit on open files, since stalled clients could use up the usual 1,024."""
    _, highest = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):  # macOS reports a limit that it does not grant
        resource.setrlimit(resource.RLIMIT_NOFILE, (highest, highest))
