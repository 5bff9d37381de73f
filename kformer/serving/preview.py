"""A small stand-in for TF Serving: its REST predict and status routes, over one version of a SavedModel."""

import asyncio
import contextlib
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import tensorflow as tf
import tensorflow_text  # noqa: F401  (registers the tokenizer's operations)
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from kformer.messages import KformerError
from kformer.serving import rest
from kformer.serving.rest import Refusal

MAX_BODY = 4 << 20
MAX_REQUESTS = 64  # being read, waiting or running
_RUNNING = 4
_BODY_SECONDS, _DRAIN_SECONDS = 30, 1


class Preview:
    def __init__(self, name: str, version: Path) -> None:
        self._name, self._version = name, int(version.name)
        try:
            self._saved = tf.saved_model.load(str(version))
        except Exception as error:  # a damaged export can raise nearly anything
            raise KformerError(
                f"{version} cannot be loaded ({type(error).__name__}); export the model again."
            ) from error
        self._inputs = {key: list(f.structured_input_signature[1]) for key, f in self._saved.signatures.items()}
        self._pool, self._requests = ThreadPoolExecutor(_RUNNING), 0
        for signature, names in self._inputs.items():  # a first call takes seconds
            self._run(rest.Predict(signature, {name: [b"a"] for name in names}, True))

    def app(self) -> Starlette:
        routes = []
        for path in ("/v1/models/{name}", "/v1/models/{name}/versions/{version:int}"):
            routes += [Route(f"{path}:predict", self._predict, methods=["POST"]), Route(path, self._status)]
        app = Starlette(routes=routes, exception_handlers=dict.fromkeys((Refusal, 404, 405, Exception), _error))
        app.router.redirect_slashes = False
        return app

    async def _status(self, request: Request) -> Response:
        self._check_model(request)
        status = {"error_code": "OK", "error_message": ""}
        return JSONResponse(
            {"model_version_status": [{"version": str(self._version), "state": "AVAILABLE", "status": status}]}
        )

    async def _predict(self, request: Request) -> Response:
        self._check_model(request)
        if self._requests >= MAX_REQUESTS:
            raise Refusal(429, f"The server already has {MAX_REQUESTS} requests; try again shortly.")
        self._requests += 1
        try:
            predict = rest.parse(await _read_body(request), self._inputs)
            answer = await asyncio.wrap_future(self._pool.submit(self._run, predict))
            return Response(answer, media_type="application/json")
        finally:
            self._requests -= 1

    def _run(self, predict: rest.Predict) -> bytes:
        inputs = {name: tf.constant(column, tf.string) for name, column in predict.columns.items()}
        outputs = self._saved.signatures[predict.signature](**inputs)
        return rest.answer(predict, {name: values.numpy().tolist() for name, values in outputs.items()})

    def _check_model(self, request: Request) -> None:
        name, version = request.path_params["name"], request.path_params.get("version", self._version)
        if (name, version) != (self._name, self._version):
            raise Refusal(404, f"Servable not found for request; this is version {self._version} of {self._name}.")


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
