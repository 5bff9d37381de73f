"""Letting a request in: first its key and its size, then its body, and only then a place."""

import asyncio
import contextlib
import functools
import time
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from starlette.requests import Request

from kformer.serving.access import Access
from kformer.serving.fields import read_fields
from kformer.serving.rest import Refusal
from kformer.serving.uploads import Lobby

MAX_REQUESTS = 256  # waiting or running
_SMALL_REQUEST = 1 << 15  # bytes; room for Weblate's 20 strings

Fields = dict[str, Any]


class _SlowLane:
    """A thread that parses one request at a time, and then rests for as long as that took.

    A parser holds Python's global lock, so without rests it would slow every other thread.
    """

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._turn = asyncio.Lock()  # the thread's queue would keep dropped requests' bodies

    async def run(self, parse: Callable[[], Fields]) -> Fields:
        async with self._turn:
            return await asyncio.wrap_future(self._thread.submit(self._parse_and_rest, parse))

    @staticmethod
    def _parse_and_rest(parse: Callable[[], Fields]) -> Fields:
        began = time.thread_time()
        try:
            return parse()
        finally:
            time.sleep(time.thread_time() - began)


class Admission:
    """Gives the server's places only to requests that have arrived whole and have shown the key.

    LibreTranslate's clients send the key inside the body. Until that is parsed, such a request is
    a *stranger*. Strangers have their own lobby and threads, and compete only with each other.
    """

    def __init__(self, access: Access) -> None:
        self._access = access
        self._places_taken = 0
        self._lobby = Lobby()
        self._strangers_lobby = Lobby()
        self._small_strangers = _SlowLane()
        self._large_strangers = _SlowLane()

    def places_taken(self) -> int:
        """Return how many requests are waiting for a model or running."""
        return self._places_taken

    def uploads(self) -> int:
        """Return how many requests are in the two lobbies."""
        return len(self._lobby) + len(self._strangers_lobby)

    @contextlib.asynccontextmanager
    async def with_body(self, request: Request) -> AsyncIterator[bytes]:
        """Give the body of a request with the key in its head, and hold a place for it."""
        self._access.check_head(request)
        body = await self._receive(request)
        with self._place(status_if_full=429):
            yield body

    @contextlib.asynccontextmanager
    async def with_fields(self, request: Request) -> AsyncIterator[Fields]:
        """Give the fields of a request to LibreTranslate's API, and hold a place for it."""
        place = self._place(status_if_full=500)  # Weblate would pause for half an hour after a 429
        if self._access.admits_head(request):
            body = await self._receive(request)
            with place:
                yield await asyncio.to_thread(_parser(request, body))
        else:
            fields = await self._strangers_fields(request)
            self._access.check_field(fields.get("api_key"))
            with place:
                yield fields

    async def _receive(self, request: Request) -> bytes:
        async with self._lobby.receiving(request) as body:
            return body

    async def _strangers_fields(self, request: Request) -> Fields:
        """Parse a stranger's request while it is in the lobby, which bounds how many can wait."""
        async with self._strangers_lobby.receiving(request) as body:
            size = len(body) + len(request.scope["query_string"])
            lane = self._small_strangers if size <= _SMALL_REQUEST else self._large_strangers
            return await lane.run(_parser(request, body))

    @contextlib.contextmanager
    def _place(self, status_if_full: int) -> Iterator[None]:
        if self._places_taken >= MAX_REQUESTS:
            raise Refusal(
                status_if_full,
                f"The server already has {MAX_REQUESTS} requests; try again shortly.",
            )
        self._places_taken += 1
        try:
            yield
        finally:
            self._places_taken -= 1


def _parser(request: Request, body: bytes) -> Callable[[], Fields]:
    content_type = request.headers.get("content-type", "")
    return functools.partial(read_fields, body, content_type, request.scope["query_string"])
