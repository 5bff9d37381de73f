"""The JSON of TF Serving's predict route, for signatures whose inputs are lists of strings."""

import base64
import json
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import regex

from kformer.text.sentences import MAX_ROW

MAX_ROWS = 1024
MAX_CHARACTERS = 16 * MAX_ROW

# However short a sentence or a protected span is, it costs this many bytes of ordinary text.
_EXTRA_WORK = 25
_SENTENCE_OR_SPAN = regex.compile(r"[\p{Sentence_Terminal}\n<\[{%$&@`]|\d{3,}")


class Refusal(Exception):
    """A request that gets an HTTP status and `{"error": message}`."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def too_long() -> Refusal:
    """Return the refusal of a request with more text than the server takes."""
    limits = f"{MAX_ROWS:,} texts and {MAX_CHARACTERS:,} characters"
    return Refusal(413, f"The request is too long; send at most {limits}.")


class Predict(NamedTuple):
    """A request to run one of a model's signatures on some rows."""

    signature: str
    rows: list[dict[str, bytes]]  # each input by its name
    by_rows: bool = True

    @property
    def characters(self) -> int:
        """How many characters the model will read."""
        return sum(len(_translated(text)) for row in self.rows for text in row.values())

    @property
    def work(self) -> list[int]:
        """The cost of each row, in bytes of ordinary text.

        A rare character, such as an emoji, takes a token for each byte.
        """
        work = []
        for row in self.rows:
            text = "".join(map(_translated, row.values()))
            pieces = 1 + len(_SENTENCE_OR_SPAN.findall(text))
            work.append(len(text.encode()) + _EXTRA_WORK * pieces)
        return work

    def only(self, rows: Iterable[int]) -> "Predict":
        """Return the same request with only these rows."""
        return self._replace(rows=[self.rows[row] for row in rows])


def version_number(text: str) -> int | None:
    """Return the version that a text names, if it is a 64-bit number as in TF Serving."""
    return (
        int(text)
        if text.isascii() and text.isdecimal() and len(text) < 20 and int(text) < 2**63
        else None
    )


def parse(body: bytes, signatures: Mapping[str, Collection[str]]) -> Predict:
    """Read the body of a request to `:predict`. `signatures` names each one's inputs."""
    try:
        # As in TF Serving, strings need not be UTF-8.
        content = json.loads(body.decode(errors="surrogateescape"))
    except (ValueError, RecursionError) as error:
        raise Refusal(400, f"JSON Parse error: {error}") from None
    if not isinstance(content, dict) or ("instances" in content) == ("inputs" in content):
        raise Refusal(400, "The body must be a JSON object with either 'instances' or 'inputs'.")
    signature = content.get("signature_name", "")
    if signature == "":
        signature = "serving_default"
    if not isinstance(signature, str) or signature not in signatures:
        known = ", ".join(signatures)
        raise Refusal(400, f"Serving signature name not found in signature def; there are {known}.")

    names = sorted(signatures[signature])
    by_rows = "instances" in content
    instances = (
        _from_rows(content["instances"], names)
        if by_rows
        else _from_columns(content["inputs"], names)
    )
    rows = [{name: _bytes(value) for name, value in instance.items()} for instance in instances]
    predict = Predict(signature, rows, by_rows)
    if predict.characters > MAX_CHARACTERS:
        raise too_long()
    return predict


def answer(request: Predict, names: Iterable[str], rows: list[dict[str, Any]]) -> bytes:
    """Every signature has several outputs, so they always come back by name."""
    columns = {name: [row[name] for row in rows] for name in sorted(names)}
    content = {"predictions": rows} if request.by_rows else {"outputs": columns}
    return json.dumps(content, default=bytes.decode, ensure_ascii=False).encode()


def _translated(text: bytes) -> str:
    return text.decode(errors="replace")[:MAX_ROW]


def _from_rows(instances: Any, names: list[str]) -> list[dict[str, Any]]:
    """Return each row's inputs by name, from a request's `instances`."""
    if not isinstance(instances, list):
        raise Refusal(400, "Expecting 'instances' to be a list.")
    if not instances:
        raise Refusal(400, "No values in 'instances' array; 'inputs' takes an empty list.")
    _check_row_count(len(instances))
    return [_named(instance, names) for instance in instances]


def _from_columns(inputs: Any, names: list[str]) -> list[dict[str, Any]]:
    """Return each row's inputs by name, from a request's `inputs`."""
    columns = _named(inputs, names)
    if not all(isinstance(column, list) for column in columns.values()):
        raise Refusal(400, "Each input must be a list of strings.")
    lengths = {len(column) for column in columns.values()}
    if len(lengths) > 1:
        raise Refusal(400, "The inputs must have the same number of rows.")
    _check_row_count(lengths.pop())
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _check_row_count(count: int) -> None:
    if count > MAX_ROWS:
        raise Refusal(413, f"The request has {count:,} rows; send at most {MAX_ROWS:,} at a time.")


def _named(value: Any, names: list[str]) -> dict[str, Any]:
    """Return the inputs by their names. A signature with one input does not need its name."""
    if isinstance(value, dict) and sorted(value) == names:
        return value
    if len(names) == 1 and (not isinstance(value, dict) or list(value) == ["b64"]):
        return {names[0]: value}
    raise Refusal(400, f"Expecting an object with exactly these keys: {', '.join(names)}.")


def _bytes(value: Any) -> bytes:
    if isinstance(value, str):
        try:
            return value.encode(errors="surrogateescape")
        except UnicodeEncodeError:  # an escape for half of a surrogate pair
            return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()
    try:
        if list(value) == ["b64"]:
            return base64.b64decode(value["b64"], validate=True)
    except (TypeError, ValueError):
        pass
    expected = 'string, or {"b64": ...}'
    raise Refusal(
        400, f"A value of type {type(value).__name__} is not of expected type: {expected}."
    )
