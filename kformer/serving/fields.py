"""Reading a request's fields from JSON, a form or a query, in time that is linear in their size."""

import asyncio
import json
import logging
from collections import defaultdict
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote_from_bytes

from python_multipart.multipart import parse_options_header
from starlette.formparsers import MultiPartException
from starlette.requests import Request

from kformer.serving.rest import MAX_CHARACTERS, MAX_ROWS, Refusal, too_long
from kformer.serving.uploads import MAX_BODY

_URL_ENCODED = "application/x-www-form-urlencoded"
_MULTIPART = "multipart/form-data"
_ASCII = bytes(range(128))
_LONGEST_CONTENT_TYPE = 1024
_NAMES = ("q", "source", "target", "format", "alternatives", "api_key")  # others are ignored

# Each of these costs a parser far more than a byte of plain text does. No request within the
# server's limits has more of them, so counting refuses the costliest bodies before they are parsed.
_MAX_FIELDS = MAX_ROWS + 32
_MAX_ESCAPES = 4 * MAX_CHARACTERS + 4096  # a character has up to four bytes
_MAX_JSON_VALUES = MAX_CHARACTERS + 2 * _MAX_FIELDS  # a text may be all commas

logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # its warnings quote the body


def read_fields(body: bytes, content_type: str, query: bytes) -> dict[str, Any]:
    """Return the fields of a request to `/translate`: from JSON, or from a form and the query.

    A repeated `q` is a list. This blocks and runs its own event loop, so call it in a thread.
    """
    if len(content_type) > _LONGEST_CONTENT_TYPE:
        raise Refusal(
            400,
            f"Invalid request: Content-Type is longer than {_LONGEST_CONTENT_TYPE:,} characters.",
        )
    media_type = content_type.partition(";")[0].strip().lower()
    starts_as_json = body.lstrip().startswith(b"{")  # `curl -d` calls JSON a form
    if starts_as_json or (body and "json" in media_type):
        return read_json(body)

    if media_type == _MULTIPART:
        in_body = _by_name(_read_multipart(body, content_type))
    else:
        in_body = _by_name(_read_url_encoded(body))
    in_query = _by_name(_read_url_encoded(query))
    for name in _NAMES:
        if name in in_body and name in in_query and in_body[name] != in_query[name]:
            raise Refusal(
                400, f"Invalid request: the query and the body differ in {name}; give it once."
            )
    return in_query | in_body


def read_json(body: bytes) -> dict[str, Any]:
    """Return the fields of a JSON object."""
    if sum(map(body.count, b",[{")) > _MAX_JSON_VALUES:
        raise too_long()
    try:
        fields = json.loads(body, object_pairs_hook=_without_repeats)
    except RecursionError:
        raise Refusal(400, "Invalid request: the body's JSON is nested too deeply.") from None
    except ValueError as error:
        raise Refusal(400, f"Invalid request: the body is not valid JSON ({error}).") from None
    if not isinstance(fields, dict):
        raise Refusal(400, "Invalid request: the body is not a JSON object.")
    return fields


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Return a JSON object's fields. Of a repeated name, `json` would keep only the last."""
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields and name in _NAMES:
            raise Refusal(400, f"Invalid request: the JSON has {name} twice; give it once.")
        fields[name] = value
    return fields


def _by_name(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """Return each field's value, or a list for a repeated `q`. Other empty fields are dropped."""
    values: dict[str, list[str]] = defaultdict(list)
    for name, value in pairs:
        if name == "api_key":  # a key has no spaces, so each was a `+` that nobody escaped
            value = value.replace(" ", "+")
        if name == "q" or (name in _NAMES and value):
            values[name].append(value.replace("\r\n", "\n"))

    fields: dict[str, Any] = {}
    for name, given in values.items():
        if name == "q" and len(given) > 1:
            fields[name] = given
        elif len(set(given)) > 1:
            raise Refusal(400, f"Invalid request: {name} has several values; give it once.")
        else:
            fields[name] = given[0]
    return fields


def _read_url_encoded(form: bytes) -> list[tuple[str, str]]:
    raw_bytes = len(form.translate(None, delete=_ASCII))
    if form.count(b"&") >= _MAX_FIELDS or form.count(b"%") + raw_bytes > _MAX_ESCAPES:
        raise too_long()
    # `curl -d` sends UTF-8 as it is, which Starlette would read as Latin-1.
    escaped = quote_from_bytes(form, safe=_ASCII).encode()
    return asyncio.run(_read_form(escaped, _URL_ENCODED))


def _read_multipart(form: bytes, content_type: str) -> list[tuple[str, str]]:
    _, parameters = parse_options_header(content_type)
    boundary = parameters.get(b"boundary")
    if not boundary:
        raise Refusal(
            400, "Invalid request: the Content-Type of a multipart form must name its boundary."
        )
    if b"\r\n--" + boundary + b"--" not in form:  # python-multipart would leave out the last field
        raise Refusal(400, "Invalid request: the multipart form lacks its closing boundary.")
    return asyncio.run(_read_form(form, f"{_MULTIPART};{content_type.partition(';')[2]}"))


async def _read_form(form: bytes, content_type: str) -> list[tuple[str, str]]:
    """Return the names and values that Starlette finds in a form that has already arrived."""

    async def receive() -> dict[str, Any]:
        return {"type": "http.request", "body": form}

    headers = [(b"content-type", content_type.encode("latin-1"))]
    request = Request({"type": "http", "headers": headers}, receive)
    longest_field = len("%00") * MAX_BODY
    try:
        fields = await request.form(
            max_files=0, max_fields=_MAX_FIELDS, max_part_size=longest_field
        )
    except MultiPartException as error:
        raise Refusal(400, f"Invalid request: the form cannot be read. {error.message}") from None
    return [(name, str(value)) for name, value in fields.multi_items()]
