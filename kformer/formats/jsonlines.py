"""JSON Lines: an object or an array on each line. Objects may nest, as `{"translation": {"en": ...}}` does."""

import json
from collections.abc import Iterator
from itertools import chain
from typing import Any

from kformer.formats.columns import Columns, choose_columns
from kformer.formats.lines import take_sample
from kformer.formats.notes import Notes, NumberedPair
from kformer.formats.tables import read_table

# Numbers stay as they were written: a sentence may be "1984".
_DECODER = json.JSONDecoder(
    strict=False, parse_int=str, parse_float=str, parse_constant=lambda _: None
)
_EXAMPLE = 'write each line as one object, such as {"en": "Hello", "de": "Hallo"}'
_MAX_DEPTH, _MAX_PREFIX = 8, 200  # of dotted keys, which repeat their prefix


def starts_with_json(text: str) -> bool:
    try:
        return (
            text.startswith(("{", "["))
            and json.loads(text.partition("\n")[0].partition("\r")[0]) is not None
        )
    except (ValueError, RecursionError) as error:
        return isinstance(error, RecursionError)


def read_jsonlines(
    lines: Iterator[str], columns: Columns | None, notes: Notes
) -> Iterator[NumberedPair]:
    records = _records(lines, notes)
    sample = take_sample(records)
    if not sample or isinstance(sample[0][1], list):
        yield from read_table(chain(sample, records), columns, notes)
        return
    texts: dict[str, list[str]] = {}
    for _, record in sorted(
        sample, key=lambda item: -len(item[1])
    ):  # the fullest record gives the keys their order
        for key, text in record.items():
            texts.setdefault(key, []).extend([text] if text else [])
    if len(keys := list(texts)) < 2:
        raise notes.error(sample[0][0], f"does not have two keys with text; {_EXAMPLE}")
    source, target = (
        keys[i] for i in choose_columns(keys, list(texts.values()), columns, sample[0][0], notes)
    )
    if not columns:  # keys are often sorted, so their order says less than that of columns does
        notes.remark("--columns chooses other keys, or the other direction")
    for number, record in chain(sample, records):
        if source in record and target in record:
            yield number, record[source], record[target]
        else:
            notes.count("skipped, odd row (no text under one of the two keys)", number)


def _records(lines: Iterator[str], notes: Notes) -> Iterator[tuple[int, Any]]:
    """Each line's number and texts: all in lists if the first line is an array, or else all in dicts."""
    are_arrays = None
    for number, line in enumerate(lines, 1):
        if not (
            line := line.strip("\ufeff \t")
        ):  # files joined with `cat` keep their byte-order marks
            continue
        try:
            value = (
                [{}] if line == "[" else _DECODER.decode(line)
            )  # a lone bracket opens an indented array
        except (json.JSONDecodeError, RecursionError) as error:
            problem = (
                "JSON that nests too deeply"
                if isinstance(error, RecursionError)
                else "not a whole JSON value"
            )
            raise notes.error(number, f"is {problem}; {_EXAMPLE}") from None
        is_array = isinstance(value, list)
        if is_array and value and all(isinstance(item, list | dict) for item in value):
            raise notes.error(
                number, "opens an array of records; write one per line, as jq -c '.[]' does"
            )
        are_arrays = is_array if are_arrays is None else are_arrays
        if not are_arrays:
            yield number, dict(_texts(value))
        elif is_array:
            yield number, [item if isinstance(item, str) else "" for item in value]
        else:
            notes.count("skipped, odd row (not an array)", number)


def _texts(value: Any, prefix: str = "", depth: int = 0) -> Iterator[tuple[str, str]]:
    """Each text in an object, under its dotted key in lower case. Null is an empty text."""
    if isinstance(value, dict) and depth < _MAX_DEPTH and len(prefix) < _MAX_PREFIX:
        for key, item in value.items():
            if item is None or isinstance(item, str):
                yield prefix + key.strip().lower(), item or ""
            else:
                yield from _texts(item, f"{prefix}{key.strip().lower()}.", depth + 1)
