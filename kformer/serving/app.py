"""The built-in server: TF Serving's REST routes, LibreTranslate's, and a page to try the models."""

import asyncio
import contextlib
import functools
import json
import re
import secrets
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from kformer.messages import KformerError
from kformer.pages import render
from kformer.protection.faults import faults_to_report
from kformer.serving import libretranslate, rest, results
from kformer.serving.queues import Queues
from kformer.serving.rest import Refusal
from kformer.serving.versions import Version, Watcher

MAX_BODY = 4 << 20
MAX_REQUESTS = 256  # being read, waiting or running
_BODY_SECONDS, _DRAIN_SECONDS = 30, 1
_PAGE_POLICY = "default-src 'none'; connect-src 'self'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'"
_NO_SITE = re.compile(r"(?i)(?:[^.]*|[\d.]+|\[.*]|.*\.localhost)(?::\d+)?")  # no other site has such a host


class Server:
    """With no `key`, one that `is_local` answers only to this machine's own names, so no other site can read it."""

    def __init__(self, models: Mapping[str, Watcher], timeout: float, key: str | None, is_local: bool) -> None:
        self._models, self._timeout, self._key, self._is_local = models, timeout, key, is_local
        self._queues, self._requests = Queues(timeout + 1), 0  # so that `_in_time` notices first

    def app(self) -> Starlette:
        gets: dict[str, Callable[[Request], Any]] = {
            "/": self._page,
            "/v1/models": self._list,
            "/health": lambda _: {"status": "ok"},
            "/languages": lambda _: libretranslate.languages(self._versions),
            "/frontend/settings": lambda _: libretranslate.settings(self._versions, bool(self._key)),
        }
        posts = {"/translate": self._translate, "/v1/models/{name}:review": self._review}
        for path in ("/v1/models/{name}", "/v1/models/{name}/versions/{version}"):
            gets |= {path: self._status, f"{path}/metadata": self._metadata}
            posts[f"{path}:predict"] = self._predict
        routes = [Route(path, functools.partial(self._post, work), methods=["POST"]) for path, work in posts.items()]
        for path, read in gets.items():  # an older client posts to /languages
            routes += [
                Route(path, functools.partial(self._get, read), methods=["GET"] + ["POST"] * (path == "/languages"))
            ]
        app = Starlette(
            routes=routes, exception_handlers=dict.fromkeys((Refusal, KformerError, 404, 405, Exception), _error)
        )
        app.router.redirect_slashes = False
        return app

    @property
    def _versions(self) -> list[Version]:
        return [watcher.version for watcher in self._models.values()]

    async def _get(self, read: Callable[[Request], Any], request: Request) -> Response:
        self._check_host(request)
        await _read_body(request)  # some clients send a key as the body of a GET
        return _response(read(request))

    async def _post(self, work: Callable[[Request, bytes], Awaitable[Any]], request: Request) -> Response:
        self._check_host(request)
        if self._requests >= MAX_REQUESTS:  # Weblate would pause for half an hour after a 429
            status = 500 if request.url.path == "/translate" else 429
            raise Refusal(status, f"The server already has {MAX_REQUESTS} requests; try again shortly.")
        self._requests += 1
        try:
            return _response(await self._in_time(request, work(request, await _read_body(request))))
        finally:
            self._requests -= 1

    async def _in_time(self, request: Request, work: Awaitable[Any]) -> Any:
        answer = asyncio.ensure_future(work)
        left = asyncio.ensure_future(request.receive())  # after the body, the only message is a disconnection
        done, waiting = await asyncio.wait([answer, left], timeout=self._timeout, return_when=asyncio.FIRST_COMPLETED)
        for task in waiting:
            task.cancel()
        if answer not in done:  # after a 408, a browser would send it again
            advice = "send less text at a time, or start the server with a longer --timeout"
            raise Refusal(504, f"The request was stopped after {self._timeout:g} seconds; {advice}.")
        return answer.result()

    def _check_host(self, request: Request) -> None:
        if self._is_local and not self._key and not _NO_SITE.fullmatch(request.headers.get("host", "")):
            raise Refusal(400, "This server answers only to this machine's names; start it with --api-key for others.")

    def _check_key(self, request: Request, field: Any = None) -> None:
        header = request.headers.get("authorization", "")
        given = field or request.query_params.get("api_key") or re.sub("(?i)^bearer +", "", header)
        if self._key and not given:
            status = 400 if request.url.path == "/translate" else 401
            raise Refusal(status, "This server needs its API key, as a Bearer token or as api_key in the query.")
        if self._key and not secrets.compare_digest(str(given).encode(errors="replace"), self._key.encode()):
            raise Refusal(403, "Invalid API key")

    def _asking(self, version: Version) -> results.Ask:
        return functools.partial(self._queues.answer, version)

    async def _translate(self, request: Request, body: bytes) -> Any:
        content_type, query = request.headers.get("content-type", ""), request.query_params.multi_items()
        fields = await asyncio.to_thread(libretranslate.read_fields, body, content_type, query)
        self._check_key(request, fields.get("api_key"))
        return await libretranslate.translate(fields, self._versions, self._asking)

    async def _predict(self, request: Request, body: bytes) -> Any:
        self._check_key(request)
        predict = rest.parse(body, (version := self._version(request)).inputs)
        rows = await self._queues.answer(version, predict)
        return rest.answer(predict, version.signatures[predict.signature].outputs, rows)

    async def _review(self, request: Request, body: bytes) -> Any:
        """For the page: a text's translation with its faults or, given its `best` translation, the alternatives."""
        self._check_key(request)
        fields, version = libretranslate.read_fields(body, "json", ()), self._version(request)
        results.check_size([text := str(fields.get("text", ""))])
        if "best" in fields:
            return {"alternatives": (await results.alternatives(self._asking(version), [text], [fields["best"]]))[0]}
        (result,) = await results.translate(self._asking(version), [text], version.fullest_signature)
        is_protected = version.record.get("decoding", {}).get("protect", True)
        return result | {"version": version.number, "faults": faults_to_report(result["faults"], is_protected)}

    def _page(self, _: Request) -> Response:
        nonce = secrets.token_hex()
        headers = {
            "Content-Security-Policy": f"{_PAGE_POLICY}; script-src 'nonce-{nonce}'",
            "Cache-Control": "no-store",
        }
        return HTMLResponse(render("serving/page.html", nonce=nonce), headers=headers)

    def _list(self, _: Request) -> Any:
        """What an export was made from is told only where no key is needed."""
        models = [
            {
                "name": name,
                "version": version.number,
                "languages": str(version.languages) if version.languages.pair else "",
            }
            | {"record": {} if self._key else version.record}
            for name, version in zip(self._models, self._versions, strict=True)
        ]
        return {"models": models, "needs_key": bool(self._key)}

    def _status(self, request: Request) -> Any:
        number, status = str(self._version(request).number), {"error_code": "OK", "error_message": ""}
        return {"model_version_status": [{"version": number, "state": "AVAILABLE", "status": status}]}

    def _metadata(self, request: Request) -> Any:
        version = self._version(request)
        model = {"name": request.path_params["name"], "signature_name": "", "version": str(version.number)}
        return {"model_spec": model, "metadata": version.metadata()}

    def _version(self, request: Request) -> Version:
        """The version being served, if it is the one that the address names."""
        watcher, asked = self._models.get(request.path_params["name"]), request.path_params.get("version")
        if asked is not None and rest.version_number(asked) is None:
            raise Refusal(400, "Failed to convert version to numeric; give a whole number that fits in 64 bits.")
        if watcher and (version := watcher.version) and (asked is None or int(asked) == version.number):
            return version
        served = ", ".join(f"version {x.version.number} of {name}" for name, x in self._models.items())
        raise Refusal(404, f"Servable not found for request; this is {served}.")


def _response(content: Any, status: int = 200) -> Response:
    if isinstance(content, Response):
        return content
    body = content if isinstance(content, bytes) else json.dumps(content, ensure_ascii=False).encode(errors="replace")
    return Response(body, status, media_type="application/json")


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
    elif isinstance(error, KformerError):
        status, message = 400, str(error)
    elif hasattr(error, "status_code") and not request.url.path.startswith("/v1/"):
        status, message = error.status_code, f"kformer's server has no route {request.method} {request.scope['path']}"
    elif hasattr(error, "status_code"):
        status, message = 400, f"Malformed request: {request.method} {request.scope['path']}"
    else:
        status, message = 500, f"The model failed with {type(error).__name__}; see the server's output."
    return _response({"error": message}, status)
