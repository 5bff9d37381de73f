"""Receiving requests' bodies, so that slow or stalled clients cannot keep others out."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from starlette.requests import ClientDisconnect, Request

from kformer.serving.rest import Refusal

MAX_BODY = 4 << 20
MAX_UPLOADS = 512  # in one lobby
MAX_HELD = 32 * MAX_BODY  # bytes in one lobby
BODY_SECONDS = 30
_DRAIN_SECONDS = 1
_BODY_WAS_ASKED_FOR = "kformer.body_was_asked_for"  # a key in a request's scope


class Lobby:
    """Holds the requests that have no place yet, because their bodies are still arriving.

    A full lobby never turns a newcomer away, or stalled uploads would lock everyone out. It drops
    the upload that has been silent for longest or, if it holds too many bytes, the largest.
    """

    def __init__(self) -> None:
        # A request is known by its deadline. The one that was heard from last comes last.
        self._sizes: dict[asyncio.Timeout, int] = {}

    def __len__(self) -> int:
        return len(self._sizes)

    @contextlib.asynccontextmanager
    async def receiving(self, request: Request) -> AsyncIterator[bytes]:
        """Give a request's whole body. The request stays in the lobby until the block ends."""
        _check_size(int(request.headers.get("content-length", 0)))
        deadline = asyncio.timeout(BODY_SECONDS)
        try:
            async with deadline:
                self._sizes[deadline] = 0
                self._make_room()
                yield await self._read(request, deadline)
        except TimeoutError:
            if deadline in self._sizes:
                raise Refusal(
                    408, f"The body did not arrive whole within {BODY_SECONDS} seconds."
                ) from None
            raise Refusal(
                408, "Too many uploads were waiting, and this one was dropped; send it again."
            ) from None
        finally:
            self._sizes.pop(deadline, None)

    async def _read(self, request: Request, deadline: asyncio.Timeout) -> bytes:
        request.scope[_BODY_WAS_ASKED_FOR] = True
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            _check_size(len(body))
            if deadline not in self._sizes:  # it has just been dropped
                raise TimeoutError
            del self._sizes[deadline]
            self._sizes[deadline] = len(body)
            self._make_room()
        return bytes(body)

    def _make_room(self) -> None:
        while len(self._sizes) > MAX_UPLOADS:
            self._drop(next(iter(self._sizes)))
        while sum(self._sizes.values()) > MAX_HELD:
            self._drop(max(self._sizes, key=self._sizes.__getitem__))

    def _drop(self, deadline: asyncio.Timeout) -> None:
        del self._sizes[deadline]
        if not deadline.expired():
            deadline.reschedule(asyncio.get_running_loop().time())


def is_holding_back_body(request: Request) -> bool:
    """Return whether a client still waits for `100 Continue`, which reading its body would send."""
    expects_continue = "100-continue" in request.headers.get("expect", "").lower()
    return expects_continue and _BODY_WAS_ASKED_FOR not in request.scope


async def drain(request: Request) -> None:
    """Discard a body for a moment. A client that is still sending could miss the answer."""
    # Starlette raises RuntimeError if all has been read.
    with contextlib.suppress(TimeoutError, ClientDisconnect, RuntimeError):
        async with asyncio.timeout(_DRAIN_SECONDS):
            async for _ in request.stream():
                pass


def _check_size(size: int) -> None:
    if size > MAX_BODY:
        raise Refusal(413, f"The body is larger than {MAX_BODY >> 20} MiB; send less at a time.")
