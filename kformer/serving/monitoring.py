"""The built-in server's log of requests, and its metrics."""

import contextlib
import functools
import queue
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from http import HTTPMethod
from urllib.parse import quote

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.exposition import choose_encoder
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kformer.serving.admission import Admission
from kformer.serving.versions import Watcher

_VISIT = "kformer.visit"  # its key in a request's scope
_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 60)  # seconds
_MAX_WAITING_LINES = 10_000


@dataclass
class Visit:
    """What is recorded of a request.

    Nothing here is copied from the request, where even a mistyped path may hold a text or a key.
    So a line of the log is safe to share and to show, and each label has only a few values.
    """

    method: str
    route: str = "other"  # as it is declared, such as `/v1/models/{name}:predict`
    model: str = ""  # the name of one that is served
    status: int = 500
    characters: int = 0  # that were given to the model


def visit_of(request: Request) -> Visit:
    """Return the record of a request, for its route to fill in."""
    return request.scope[_VISIT]


class Monitor:
    """Counts every request, and gives a line about it to `log`."""

    def __init__(
        self, models: Mapping[str, Watcher], admission: Admission, log: Callable[[str], None]
    ) -> None:
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        counter = functools.partial(Counter, namespace="kformer", registry=self._registry)
        gauge = functools.partial(Gauge, namespace="kformer", registry=self._registry)
        histogram = functools.partial(
            Histogram, namespace="kformer", registry=self._registry, buckets=_BUCKETS
        )

        self._requests = counter(
            "requests", "Requests that have ended.", ["route", "model", "status"]
        )
        self._seconds = histogram(
            "request_duration_seconds", "Time from a request's head to its answer.", ["route"]
        )
        self._characters = counter(
            "characters", "Characters that were given to a model.", ["model"]
        )
        self._lost_lines = counter(
            "lost_log_lines", "Lines left out of the log because nothing was reading it."
        )
        gauge("requests_in_progress", "Requests that hold a place.").set_function(
            admission.places_taken
        )
        gauge("uploads_in_progress", "Requests whose body is still arriving.").set_function(
            admission.uploads
        )
        versions = gauge("model_version", "The version that is served.", ["model"])
        for name, watcher in models.items():
            versions.labels(name).set_function(functools.partial(_version_number, watcher))

        self._lines = queue.Queue[str](_MAX_WAITING_LINES)
        threading.Thread(target=self._write_lines, args=[log], daemon=True).start()

    def around(self, app: ASGIApp) -> ASGIApp:
        """Return `app` with each of its requests recorded, however it ends."""

        async def recorded(scope: Scope, receive: Receive, send: Send) -> None:
            is_known = scope["method"] in HTTPMethod.__members__
            visit = Visit(scope["method"] if is_known else "OTHER")
            began = time.monotonic()

            async def send_and_note(message: Message) -> None:
                if message["type"] == "http.response.start":
                    visit.status = message["status"]
                await send(message)

            try:
                await app({**scope, _VISIT: visit}, receive, send_and_note)
            finally:
                seconds = time.monotonic() - began
                self._count(visit, seconds)
                self._log(visit, seconds, scope.get("client"))

        return recorded

    def metrics(self, request: Request) -> Response:
        """Return the metrics, in the one of Prometheus's formats that the request asks for."""
        try:
            encode, content_type = choose_encoder(request.headers.get("accept", ""))
        except (TypeError, ValueError):  # the version that it names is not a number
            encode, content_type = choose_encoder("")
        return Response(encode(self._registry), headers={"Content-Type": content_type})

    def _count(self, visit: Visit, seconds: float) -> None:
        self._requests.labels(visit.route, visit.model, visit.status).inc()
        self._seconds.labels(visit.route).observe(seconds)
        if visit.model:
            self._characters.labels(visit.model).inc(visit.characters)

    def _log(self, visit: Visit, seconds: float, client: tuple[str, int] | None) -> None:
        now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        address = client[0] if client else "-"
        line = f"{now} {address} {visit.method} {visit.route} {visit.status} {seconds:.3f}s"
        if visit.model:
            line += f" model={quote(visit.model)} characters={visit.characters}"
        try:
            self._lines.put_nowait(line)
        except queue.Full:
            self._lost_lines.inc()

    def _write_lines(self, log: Callable[[str], None]) -> None:
        """Write the log for ever, in a thread, so that an unread pipe holds up no request."""
        while True:
            line = self._lines.get()
            with contextlib.suppress(OSError):
                log(line)


def _version_number(watcher: Watcher) -> int:
    return watcher.version.number
