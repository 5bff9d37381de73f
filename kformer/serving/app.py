"""The built-in server: TF Serving's REST routes, LibreTranslate's, and a page to try the models."""

import asyncio
import functools
import json
import secrets
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from kformer.serving import libretranslate, rest, results, review
from kformer.serving.access import Access
from kformer.serving.admission import Admission
from kformer.serving.fields import read_json
from kformer.serving.monitoring import Monitor, visit_of
from kformer.serving.queues import Queues
from kformer.serving.rest import Refusal
from kformer.serving.uploads import drain, is_holding_back_body
from kformer.serving.versions import Version, Watcher
from kformer.support.messages import KformerError, say
from kformer.support.pages import render

_CLIENT_LEFT = 499  # nginx's status for it; only the log and the metrics see it
_PAGE_POLICY = (
    "default-src 'none'; connect-src 'self'; img-src data:; style-src 'unsafe-inline'; "
    "base-uri 'none'"
)

Handler = Callable[[Request], Awaitable[Any]]


class Server:
    """The routes of the built-in server, for these models by their names."""

    def __init__(
        self,
        models: Mapping[str, Watcher],
        timeout: float,
        key: str | None,
        is_local: bool,
        log: Callable[[str], None] = say,
    ) -> None:
        self._models = models
        self._timeout = timeout
        self._access = Access(key, is_local)
        self._admission = Admission(self._access)
        self._queues = Queues(timeout + 1)  # so that `_in_time` notices first
        self._monitor = Monitor(models, self._admission, log)

    def app(self) -> ASGIApp:
        """Return the application for an ASGI server to run."""
        routes = [
            self._post("/translate", self._translate),
            self._post("/v1/models/{name}:review", self._review),
            self._post("/v1/models/{name}:predict", self._predict),
            self._post("/v1/models/{name}/versions/{version}:predict", self._predict),
            self._get("/", self._page),
            self._get("/health", lambda _: {"status": "ok"}),
            self._get("/metrics", self._metrics),
            self._get("/languages", self._languages, also="POST"),  # as an older client does
            self._get("/frontend/settings", self._settings),
            self._get("/v1/models", self._list),
            self._get("/v1/models/{name}", self._status),
            self._get("/v1/models/{name}/metadata", self._metadata),
            self._get("/v1/models/{name}/versions/{version}", self._status),
            self._get("/v1/models/{name}/versions/{version}/metadata", self._metadata),
        ]
        errors = (Refusal, KformerError, ClientDisconnect, HTTPException, Exception)
        app = Starlette(routes=routes, exception_handlers=dict.fromkeys(errors, _error))
        app.router.redirect_slashes = False
        return self._monitor.around(app)

    def _route(self, path: str, methods: list[str], handler: Handler) -> Route:
        async def endpoint(request: Request) -> Response:
            visit_of(request).route = path
            self._access.check_host(request)
            return _response(await handler(request))

        return Route(path, endpoint, methods=methods)

    def _post(self, path: str, handler: Handler) -> Route:
        return self._route(path, ["POST"], handler)

    def _get(self, path: str, read: Callable[[Request], Any], also: str = "HEAD") -> Route:
        async def handler(request: Request) -> Any:
            answer = read(request)
            await drain(request)  # some clients send a key as the body of a GET
            return answer

        return self._route(path, ["GET", also], handler)

    # The routes that translate

    async def _translate(self, request: Request) -> Any:
        async with self._admission.with_fields(request) as fields:
            work = libretranslate.translate(
                fields, self._versions, functools.partial(self._model, request)
            )
            return await self._in_time(request, work)

    async def _predict(self, request: Request) -> Any:
        async with self._admission.with_body(request) as body:
            version = self._version(request)
            predict = await asyncio.to_thread(rest.parse, body, version.inputs)
            rows = await self._in_time(request, self._ask(request, version, predict))
            return rest.answer(predict, version.outputs[predict.signature], rows)

    async def _review(self, request: Request) -> Any:
        async with self._admission.with_body(request) as body:
            version = self._version(request)
            fields = await asyncio.to_thread(read_json, body)
            work = review.answer(fields, version, self._model(request, version))
            return await self._in_time(request, work)

    async def _in_time(self, request: Request, work: Awaitable[Any]) -> Any:
        """Return the result of `work`, or stop it if it takes too long or the client leaves."""
        answer = asyncio.ensure_future(work)
        # After the body, the only message is a disconnection.
        left = asyncio.ensure_future(request.receive())
        done, waiting = await asyncio.wait(
            [answer, left], timeout=self._timeout, return_when=asyncio.FIRST_COMPLETED
        )
        for task in waiting:
            task.cancel()
        if answer in done:
            return answer.result()
        if left in done:
            raise ClientDisconnect
        advice = "send less text at a time, or start the server with a longer --timeout"
        # After a 408, a browser would send it again.
        raise Refusal(504, f"The request was stopped after {self._timeout:g} seconds; {advice}.")

    def _model(self, request: Request, version: Version) -> results.Model:
        ask = functools.partial(self._ask, request, version)
        task = version.record.get("task", "translation")
        return results.Model(ask, version.fullest_signature, version.languages, task)

    async def _ask(
        self, request: Request, version: Version, predict: rest.Predict
    ) -> list[dict[str, Any]]:
        visit = visit_of(request)
        visit.model = version.name
        visit.characters += predict.characters
        return await self._queues.answer(version, predict)

    # The routes that only tell

    def _page(self, _: Request) -> Response:
        nonce = secrets.token_hex()
        headers = {
            "Content-Security-Policy": f"{_PAGE_POLICY}; script-src 'nonce-{nonce}'",
            "Cache-Control": "no-store",
        }
        return HTMLResponse(render("serving/page.html", nonce=nonce), headers=headers)

    def _metrics(self, request: Request) -> Response:
        self._access.check_head(request)
        return self._monitor.metrics(request)

    def _languages(self, _: Request) -> Any:
        return libretranslate.languages(self._versions)

    def _settings(self, _: Request) -> Any:
        return libretranslate.settings(self._versions, self._access.needs_key)

    def _list(self, _: Request) -> Any:
        needs_key = self._access.needs_key
        models = [review.description(version, is_public=needs_key) for version in self._versions]
        return {"models": models, "needs_key": needs_key}

    def _status(self, request: Request) -> Any:
        number = str(self._version(request).number)
        status = {"error_code": "OK", "error_message": ""}
        return {
            "model_version_status": [{"version": number, "state": "AVAILABLE", "status": status}]
        }

    def _metadata(self, request: Request) -> Any:
        version = self._version(request)
        model = {"name": version.name, "signature_name": "", "version": str(version.number)}
        return {"model_spec": model, "metadata": version.metadata()}

    @property
    def _versions(self) -> list[Version]:
        return [watcher.version for watcher in self._models.values()]

    def _version(self, request: Request) -> Version:
        """Return the version being served, if it is the one that the address names."""
        asked = request.path_params.get("version")
        if asked is not None and rest.version_number(asked) is None:
            raise Refusal(
                400,
                "Failed to convert version to numeric; give a whole number that fits in 64 bits.",
            )
        versions = self._versions
        for version in versions:
            has_number = asked is None or int(asked) == version.number
            if version.name == request.path_params["name"] and has_number:
                return version
        served = ", ".join(f"version {version.number} of {version.name}" for version in versions)
        raise Refusal(404, f"Servable not found for request; this is {served}.")


def _response(content: Any, status: int = 200) -> Response:
    """Return `content` as a response. Bytes are JSON already."""
    if isinstance(content, Response):
        return content
    if not isinstance(content, bytes):
        content = json.dumps(content, ensure_ascii=False).encode(errors="replace")
    return Response(content, status, media_type="application/json")


async def _error(request: Request, error: Exception) -> Response:
    """Answer a request that has failed, in JSON."""
    refusal = _as_refusal(request, error)
    response = _response({"error": str(refusal)}, refusal.status)
    if refusal.status == 405:
        response.headers["Allow"] = _allowed_methods(error)
    if is_holding_back_body(request):
        response.headers["Connection"] = "close"  # or its next request would be read as that body
    elif refusal.status not in (408, _CLIENT_LEFT):  # those clients are not sending
        await drain(request)
    return response


def _as_refusal(request: Request, error: Exception) -> Refusal:
    """Return the status and the message that a client gets for an error."""
    if isinstance(error, Refusal):
        return error
    if isinstance(error, KformerError):
        return Refusal(400, str(error))
    if isinstance(error, ClientDisconnect):
        return Refusal(_CLIENT_LEFT, "The client has left.")
    if not isinstance(error, HTTPException):
        return Refusal(500, f"The server failed with {type(error).__name__}; see its output.")
    return _refusal_of_route(request, error)


def _refusal_of_route(request: Request, error: HTTPException) -> Refusal:
    """Return the refusal of a request whose address or method no route takes."""
    path = request.scope["path"]
    if path.startswith("/v1/"):  # as in TF Serving
        return Refusal(400, f"Malformed request: {request.method} {path}")
    if error.status_code == 405:
        return Refusal(
            405, f"{path} does not take {request.method}; use {_allowed_methods(error)}."
        )
    return Refusal(error.status_code, f"kformer's server has no route {request.method} {path}")


def _allowed_methods(error: Exception) -> str:
    """Return the methods that Starlette names in a 405, in a fixed order."""
    methods = getattr(error, "headers", {})["Allow"].split(", ")
    return ", ".join(sorted(methods))
