"""The built-in server: TF Serving's REST predict, status and metadata routes, and a page to try the model."""

import asyncio
import contextlib
import json
import secrets
from typing import Any

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from kformer.pages import render
from kformer.serving import rest
from kformer.serving.queues import Queues
from kformer.serving.rest import Refusal
from kformer.serving.versions import Version, Watcher

MAX_BODY = 4 << 20
MAX_REQUESTS = 64  # being read, waiting or running
_BODY_SECONDS, _DRAIN_SECONDS = 30, 1
_PAGE_POLICY = "default-src 'none'; connect-src 'self'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'"


class Server:
    def __init__(self, name: str, watcher: Watcher, timeout: float) -> None:
        self._name, self._watcher, self._timeout = name, watcher, timeout
        self._queues, self._requests = Queues(timeout + 1), 0  # so that `_answer` notices first

    def app(self) -> Starlette:
        routes = [Route("/", self._page)]
        for path in ("/v1/models/{name}", "/v1/models/{name}/versions/{version}"):
            routes += [Route(f"{path}:predict", self._predict, methods=["POST"]), Route(path, self._status)]
            routes += [Route(f"{path}/metadata", self._metadata)]
        app = Starlette(routes=routes, exception_handlers=dict.fromkeys((Refusal, 404, 405, Exception), _error))
        app.router.redirect_slashes = False
        return app

    async def _page(self, _: Request) -> Response:
        version, nonce = self._watcher.version, secrets.token_hex()
        record = json.dumps(version.record, indent=2) if version.record else ""
        about = {"version": version.number, "made_from": version.record.get("model_folder"), "record": record}
        headers = {
            "Content-Security-Policy": f"{_PAGE_POLICY}; script-src 'nonce-{nonce}'",
            "Cache-Control": "no-store",
        }
        return HTMLResponse(render("serving/page.html", name=self._name, nonce=nonce, **about), headers=headers)

    async def _status(self, request: Request) -> Response:
        number, status = str(self._version(request).number), {"error_code": "OK", "error_message": ""}
        return JSONResponse({"model_version_status": [{"version": number, "state": "AVAILABLE", "status": status}]})

    async def _metadata(self, request: Request) -> Response:
        version = self._version(request)
        model = {"name": self._name, "signature_name": "", "version": str(version.number)}
        return JSONResponse({"model_spec": model, "metadata": version.metadata()})

    async def _predict(self, request: Request) -> Response:
        version = self._version(request)
        if self._requests >= MAX_REQUESTS:
            raise Refusal(429, f"The server already has {MAX_REQUESTS} requests; try again shortly.")
        self._requests += 1
        try:
            predict = rest.parse(await _read_body(request), version.inputs)
            return Response(await self._answer(request, version, predict), media_type="application/json")
        finally:
            self._requests -= 1

    async def _answer(self, request: Request, version: Version, predict: rest.Predict) -> bytes:
        answer = asyncio.create_task(self._queues.answer(version, predict))
        left = asyncio.ensure_future(request.receive())  # after the body, the only message is a disconnection
        done, waiting = await asyncio.wait([answer, left], timeout=self._timeout, return_when=asyncio.FIRST_COMPLETED)
        for task in waiting:
            task.cancel()
        if answer not in done:
            advice = "send less text at a time, or start the server with a longer --timeout"
            raise Refusal(408, f"The request was stopped after {self._timeout:g} seconds; {advice}.")
        return rest.answer(predict, version.signatures[predict.signature].outputs, answer.result())

    def _version(self, request: Request) -> Version:
        """The version being served, if it is the one that the address names."""
        version, asked = self._watcher.version, request.path_params.get("version")
        number = version.number if asked is None else rest.version_number(asked)
        if number is None:
            raise Refusal(400, "Failed to convert version to numeric; give a whole number that fits in 64 bits.")
        if (request.path_params["name"], number) != (self._name, version.number):
            raise Refusal(404, f"Servable not found for request; this is version {version.number} of {self._name}.")
        return version


async def _read_body(request: Request) -> bytes:
    too_large, body = Refusal(413, f"The body is larger than {MAX_BODY >> 20} MiB; send less at a time."), bytearray()
    if int(request.headers.get("content-length", 0)) > MAX_BODY:
        raise too_large
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BODY:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise Refusal(408, f"The body did not arrive whole within {_BODY_SECONDS} seconds.") from None
    return bytes(body)


async def _error(request: Request, error: Any) -> Response:
    """A client that is still sending would meet a closed connection and miss the answer, so give it a moment."""
    with contextlib.suppress(TimeoutError, ClientDisconnect, RuntimeError):  # the last, if all has been read
        async with asyncio.timeout(_DRAIN_SECONDS):
            async for _ in request.stream():
                pass
    if isinstance(error, Refusal):
        status, message = error.status, str(error)
    elif hasattr(error, "status_code"):
        status, message = 400, f"Malformed request: {request.method} {request.scope['path']}"
    else:
        status, message = 500, f"The model failed with {type(error).__name__}; see the server's output."
    return Response(json.dumps({"error": message}), status, media_type="application/json")
